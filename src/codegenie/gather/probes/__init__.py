"""Every probe, in the order of the report."""

from typing import Any

from codegenie.gather.contract import Probe
from codegenie.gather.probes.code import (
    definitions,
    dynamic,
    environment,
    generated,
    imports,
    index_health,
    package_graph,
)
from codegenie.gather.probes.operations import contracts, owners, slos, topology
from codegenie.gather.probes.organisation import (
    conventions,
    decisions,
    documents,
    exceptions,
    instructions,
    notes,
    policies,
    skills,
)
from codegenie.gather.probes.repository import (
    ci,
    commands,
    dependencies,
    deployment,
    frameworks,
    languages,
    manifests,
    native,
    tests,
    toolchain,
    workspaces,
)
from codegenie.gather.probes.runtime import (
    certificates,
    dockerfiles,
    entrypoints,
    sbom,
    shell_use,
    signals,
    subprocesses,
    vulnerabilities,
)
from codegenie.gather.probes.scans import container_flags, patterns, secrets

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
    ci.PROBE,
    deployment.PROBE,
    definitions.PROBE,
    imports.PROBE,
    package_graph.PROBE,
    generated.PROBE,
    dynamic.PROBE,
    environment.PROBE,
    index_health.PROBE,
    dockerfiles.PROBE,
    entrypoints.PROBE,
    signals.PROBE,
    shell_use.PROBE,
    subprocesses.PROBE,
    certificates.PROBE,
    sbom.PROBE,
    vulnerabilities.PROBE,
    instructions.PROBE,
    skills.PROBE,
    decisions.PROBE,
    conventions.PROBE,
    policies.PROBE,
    exceptions.PROBE,
    notes.PROBE,
    documents.PROBE,
    owners.PROBE,
    topology.PROBE,
    contracts.PROBE,
    slos.PROBE,
    secrets.PROBE,
    patterns.PROBE,
    container_flags.PROBE,
)
