"""Package URLs for packages and projects."""

import posixpath
from collections.abc import Mapping

from packageurl import PackageURL

from codegenie.ecosystems.model import Inventory, Package, Pin
from codegenie.secrets.redact import redact

GENERIC = "generic"
"""For what did not come from a registry, and must not be taken for the registry's package of that name."""


def purl(ecosystem: str, pin: Pin, qualifiers: Mapping[str, str] | None = None, subpath: str = "") -> str:
    # Once it is percent-encoded, a secret would pass the redactor.
    namespace, _, name = redact(pin.name).rpartition("/")
    # The library puts npm's names in lower case, but JSONStream and jsonstream are two packages.
    kind = GENERIC if ecosystem == "npm" else ecosystem.lower()
    url = PackageURL(
        type=kind,
        namespace=namespace.strip("/ ") or None,
        name=name.strip() or "unnamed",
        version=redact(pin.version) or None,
        qualifiers=dict(qualifiers or {}),
        subpath=redact(subpath) or None,
    ).to_string()
    return url.replace(kind, ecosystem.lower(), 1)


def root_of(inventory: Inventory) -> Package | None:
    local = (package for package in inventory.packages.values() if package.source == "local")
    return min(local, key=lambda package: len(package.location), default=None)


def project(inventory: Inventory, repository: str, revision: Mapping[str, str]) -> tuple[Pin, str]:
    """A project's name and version, and its URL. One that has no name takes the repository's."""
    root, folder = root_of(inventory), posixpath.dirname(inventory.file)
    if root and root.name[:1] not in ("", "(", "."):
        return root.pin, purl(inventory.ecosystem, root.pin, revision, folder)
    return Pin(repository, ""), purl(GENERIC, Pin(repository, ""), revision, folder)
