"""The rules for names, versions and ranges that each ecosystem follows."""

from typing import Any, Protocol

ECOSYSTEMS = ("npm", "PyPI")


class Scheme(Protocol):
    """`semver` documents each of these."""

    RUNTIME: str
    ENGINES: str

    def normalise(self, name: str) -> str: ...
    def parse(self, version: str) -> Any | None: ...
    def key(self, version: str) -> Any: ...
    def is_stable(self, version: str) -> bool: ...
    def line(self, version: str) -> tuple[int, ...]: ...
    def is_range(self, spec: str) -> bool: ...
    def satisfies(self, version: str, spec: str) -> bool: ...
    def accepts(self, spec: str, version: str) -> bool: ...
    def runs_on(self, runtime: str, engines: str) -> bool: ...
    def corners(self, *specs: str) -> list[str]: ...
    def lowest(self, spec: str) -> str: ...
    def raised(self, spec: str, version: str) -> str: ...


def scheme_of(ecosystem: str) -> Scheme:
    """Imported on demand, so that a scan pays only for the ecosystems that it meets."""
    if ecosystem == "PyPI":
        from codegenie.ecosystems.python import pep440

        return pep440
    from codegenie.ecosystems.javascript import semver

    return semver


def subject_of(ecosystem: str, package: str) -> str:
    """What is learned about a package is kept under this name."""
    return f"{ecosystem}/{scheme_of(ecosystem).normalise(package)}"
