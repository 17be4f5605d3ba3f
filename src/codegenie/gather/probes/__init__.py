"""Every probe, in the order of the report."""

from typing import Any

from codegenie.gather.contract import Probe
from codegenie.gather.probes.code import definitions, dynamic, environment, generated, imports, package_graph
from codegenie.gather.probes.repository import (
    commands,
    dependencies,
    frameworks,
    languages,
    manifests,
    native,
    tests,
    toolchain,
    workspaces,
)
from codegenie.gather.probes.runtime import sbom, signals, subprocesses, vulnerabilities
from codegenie.gather.probes.scans import secrets

PROBES: tuple[Probe[Any], ...] = (
    languages.PROBE,
    frameworks.PROBE,
    workspaces.PROBE,
    toolchain.PROBE,
    commands.PROBE,
    manifests.PROBE,
    dependencies.PROBE,
    native.PROBE,
    tests.PROBE,
    definitions.PROBE,
    imports.PROBE,
    package_graph.PROBE,
    generated.PROBE,
    dynamic.PROBE,
    environment.PROBE,
    signals.PROBE,
    subprocesses.PROBE,
    sbom.PROBE,
    vulnerabilities.PROBE,
    secrets.PROBE,
)
