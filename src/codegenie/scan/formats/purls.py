"""Package URLs for packages and projects."""

from collections.abc import Mapping

from packageurl import PackageURL

from codegenie.ecosystems.model import Inventory, Package, Pin
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.secrets.redact import redact

GENERIC = "generic"
"""The type for what did not come from a registry, and must not be taken for the registry's package of that name."""


def purl(ecosystem: str, pin: Pin, qualifiers: Mapping[str, str] | None = None, subpath: str = "") -> str:
    version = pin.version if ecosystem == GENERIC else ecosystem_named(ecosystem).purl_version(pin)
    # Once it is percent-encoded, a secret would pass the redactor.
    mark = "" if ecosystem == GENERIC else ecosystem_named(ecosystem).group_mark
    namespace, _, name = redact(pin.name).rpartition(mark or "/")
    # Names are normalised already. Given the real type, the library would also lower the case of those where it counts.
    url = PackageURL(
        type=GENERIC,
        namespace=namespace.strip("/ ") or None,
        name=name.strip() or "unnamed",
        version=redact(version) or None,
        qualifiers=dict(qualifiers or {}),
        subpath=redact(subpath) or None,
    ).to_string()
    return url if ecosystem == GENERIC else url.replace(GENERIC, ecosystem_named(ecosystem).purl_type, 1)


def root_of(inventory: Inventory) -> Package | None:
    local = (package for package in inventory.packages.values() if package.source == "local")
    return min(local, key=lambda package: len(package.location), default=None)


def project(inventory: Inventory, repository: str, revision: Mapping[str, str]) -> tuple[Pin, str]:
    """A project's name and version, and its package URL. A project with no name takes the repository's."""
    root, folder = root_of(inventory), inventory.folder
    if root and root.name[:1] not in ("", "(", "."):
        return root.pin, purl(inventory.ecosystem, root.pin, revision, folder)
    return Pin(repository, ""), purl(GENERIC, Pin(repository, ""), revision, folder)
