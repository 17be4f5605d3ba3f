"""Every probe, in the order of the report."""

from typing import Any

from codegenie.gather.contract import Probe
from codegenie.gather.probes.repository import dependencies, languages, manifests
from codegenie.gather.probes.scans import secrets

PROBES: tuple[Probe[Any], ...] = (
    languages.PROBE,
    manifests.PROBE,
    dependencies.PROBE,
    secrets.PROBE,
)
