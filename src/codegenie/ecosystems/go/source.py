"""Finds what Go files import, without a Go toolchain. Imports stand before all other declarations."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

_GAP = rb"(?:[\s;]++|//[^\n]*+|/\*.*?\*/)*+"
_PACKAGE = re.compile(rb"(?:\xef\xbb\xbf)?(" + _GAP + rb")package\s+[^\s;/]+", re.DOTALL)
_IMPORT = re.compile(_GAP + rb"import\b" + _GAP + rb"(\()?", re.DOTALL)
_SPEC = re.compile(_GAP + rb"""[^\s"`()/]*+""" + _GAP + rb"""["`]([^"`\n]+)["`]""", re.DOTALL)
_CLOSE = re.compile(_GAP + rb"\)", re.DOTALL)
_CONSTRAINT = re.compile(rb"(?m)^//(?:go:build| ?\+build)[ \t]+(ignore|tools)\s*$")
_NOT_BUILT = re.compile(r"(?:^|/)(?:[._]|testdata/|vendor/)")


class Import(NamedTuple):
    package: str
    file: str
    line: int
    use: str  # "product", "development", or "none" for a file that the go command ignores


def is_built(path: str) -> bool:
    """Whether `./...` takes in a file, which is named from its module's folder."""
    return not _NOT_BUILT.search(path)


def is_standard(package: str) -> bool:
    return "." not in package.partition("/")[0]


def imports(path: str, data: bytes) -> list[Import] | None:
    """None if the file does not start as Go does."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = data.decode("utf-16", errors="replace").encode()
    if not (head := _PACKAGE.match(data)):
        return None
    tag = _CONSTRAINT.search(head[1])
    use = "none" if tag and tag[1] == b"ignore" else "development" if tag or path.endswith("_test.go") else "product"
    found, line, counted = [], 1, 0
    for spec in _specs(data, head.end()):
        line, counted = line + data.count(b"\n", counted, spec.start(1)), spec.start(1)
        found.append(Import(spec[1].decode(errors="replace"), path, line, use))
    return found


def _specs(data: bytes, at: int) -> Iterator[re.Match[bytes]]:
    while declaration := _IMPORT.match(data, at):
        at = declaration.end()
        while spec := _SPEC.match(data, at):
            yield spec
            at = spec.end()
            if not declaration[1]:
                break
        if declaration[1] and (close := _CLOSE.match(data, at)):
            at = close.end()


def provider(package: str, modules: Container[str]) -> str | None:
    """The module that has a package: the one with the longest path that leads to it."""
    while package and package not in modules:
        package = package.rpartition("/")[0]
    return package or None
