"""Reads an index's page of a package's files, in JSON or HTML.

pypi-simple and mousebender both drop `data-upload-time` from an HTML page, which the cool-down needs, and pypi-simple
takes 200 ms to import.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from html.parser import HTMLParser
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

import msgspec

from codegenie.ecosystems.python import pep440, pep503
from codegenie.ecosystems.web import parse_time

_ARCHIVE = re.compile(r"(.+)\.(?:tar\.(?:gz|bz2|xz)|tgz|zip)")


class IndexFile(NamedTuple):
    url: str
    sha256: str | None = None
    engines: str | None = None
    yanked: bool = False
    has_metadata: bool = False
    published: datetime | None = None
    size: int | None = None

    @property
    def name(self) -> str:
        return unquote(self.url.partition("?")[0].rpartition("/")[2])

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")

    @property
    def suits_linux(self) -> bool:
        return bool(re.search(r"-any\.whl$|linux\w*_x86_64", self.name))

    @property
    def pythons(self) -> str:
        """The Pythons that a wheel's tags allow, as a range. A source archive suits any."""
        parts = self.name.split("-")
        if not self.is_wheel or len(parts) < 5:
            return ""
        ranges = []
        for kind, major, minor in re.findall(r"(py|cp)(\d)(\d*)", parts[-3]):
            is_exact = kind == "cp" and minor and parts[-2] != "abi3"
            ranges.append(f"=={major}.{minor}.*" if is_exact else f">={major}.{minor or 0},=={major}.*")
        return " || ".join(ranges) or "<0"

    def version_of(self, package: str) -> str | None:
        """The version in the file's name. None if the file is not a release of this package."""
        archive = _ARCHIVE.fullmatch(self.name)
        if not (archive or self.is_wheel):
            return None
        stem = archive[1] if archive else self.name
        for dash in re.finditer("-", stem):
            if pep503.normalise(stem[: dash.start()]) == package:
                version = stem[dash.end() :].partition("-")[0] if stem.endswith(".whl") else stem[dash.end() :]
                return version if pep440.parse(version) else None
        return None


class _ListedFile(msgspec.Struct, rename="kebab"):
    url: str
    hashes: dict[str, str] = {}
    requires_python: str | None = None
    yanked: bool | str = False
    core_metadata: Any = None
    dist_info_metadata: Any = None
    upload_time: str | None = None
    size: int | None = None


class _Page(msgspec.Struct):
    files: list[_ListedFile]


class _Anchors(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[dict[str, str | None]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.found.append(dict(attrs))


def files(page: bytes, url: str) -> Iterator[IndexFile]:
    """The files that a page lists. Raises ValueError if the page cannot be read."""
    if page.lstrip().startswith(b"{"):
        for f in msgspec.json.decode(page, type=_Page).files:
            described = bool(f.core_metadata or f.dist_info_metadata)
            link, sha256 = urljoin(url, f.url).partition("#")[0], f.hashes.get("sha256")
            published = parse_time(f.upload_time)
            yield IndexFile(link, sha256, f.requires_python, bool(f.yanked), described, published, f.size)
        return
    anchors = _Anchors()
    anchors.feed(page.decode(errors="replace"))
    for anchor in anchors.found:
        link, _, digest = urljoin(url, anchor.get("href") or "").partition("#")
        described = bool(anchor.get("data-core-metadata") or anchor.get("data-dist-info-metadata"))
        sha256, engines = digest[7:] if digest.startswith("sha256=") else None, anchor.get("data-requires-python")
        yield IndexFile(
            link, sha256, engines, "data-yanked" in anchor, described, parse_time(anchor.get("data-upload-time"))
        )
