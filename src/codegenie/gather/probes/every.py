"""Every probe, in the order of the report."""

from importlib import import_module
from typing import Any

from codegenie.gather.contract import Probe

# The modules of each layer's folder. Each ends in a PROBE.
_MODULES = {
    "repository": "languages frameworks workspaces toolchain commands manifests dependencies native tests ci "
    "deployment",
    "code": "definitions imports package_graph generated dynamic environment scip scip_typescript index_health",
    "runtime": "dockerfiles entrypoints signals shell_use subprocesses certificates sbom vulnerabilities trace syft "
    "image_sbom grype",
    "organisation": "instructions skills decisions conventions policies exceptions notes documents",
    "operations": "owners topology contracts slos",
    "scans": "secrets patterns container_flags coverage semgrep gitleaks",
}
PROBES: tuple[Probe[Any], ...] = tuple(
    import_module(f"{__package__}.{layer}.{name}").PROBE for layer, names in _MODULES.items() for name in names.split()
)
