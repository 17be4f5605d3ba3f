"""Reads what a release needs from its wheel or source archive. Nothing is built, and no archive is held in memory."""

import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from email.parser import BytesHeaderParser
from typing import IO

from codegenie.ecosystems.python import needs
from codegenie.ecosystems.python.needs import Need

_LONGEST_METADATA = 8 << 20
_WHEEL_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
_SOURCE_METADATA = re.compile(r"[^/]+/PKG-INFO|[^/]+/(?:[^/]+/)?[^/]+\.egg-info/(?:PKG-INFO|requires\.txt)")


def needs_in_metadata(metadata: bytes) -> list[Need]:
    return _parsed(map(str, BytesHeaderParser().parsebytes(metadata).get_all("Requires-Dist", [])))


def needs_in_archive(name: str, archive: IO[bytes]) -> list[Need] | None:
    """The dependencies that a wheel or source archive declares. None if it does not say, or is damaged."""
    try:
        if name.endswith(".whl"):
            metadata = next(iter(_zip_members(archive, _WHEEL_METADATA).values()), None)
            return None if metadata is None else needs_in_metadata(metadata)
        read = _zip_members if name.endswith(".zip") else _tar_members
        return _needs_in_source(read(archive, _SOURCE_METADATA))
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError):
        return None


def _zip_members(archive: IO[bytes], wanted: re.Pattern[str]) -> dict[str, bytes]:
    with zipfile.ZipFile(archive) as opened:
        return {path: opened.open(path).read(_LONGEST_METADATA) for path in opened.namelist() if wanted.fullmatch(path)}


def _tar_members(archive: IO[bytes], wanted: re.Pattern[str]) -> dict[str, bytes]:
    archive.seek(0)
    with tarfile.open(fileobj=archive) as opened:
        members = (member for member in opened if member.isfile() and wanted.fullmatch(member.name))
        return {m.name: file.read(_LONGEST_METADATA) for m in members if (file := opened.extractfile(m))}


def _needs_in_source(members: dict[str, bytes]) -> list[Need] | None:
    """A source archive's dependencies. Before metadata 2.2, setuptools may list them only in its egg-info."""
    metadata = next((data for path, data in members.items() if path.count("/") == 1), b"")
    headers = BytesHeaderParser().parsebytes(metadata)
    dynamic = "requires-dist" in (str(field).lower() for field in headers.get_all("Dynamic", []))
    is_complete = re.fullmatch(r"2\.([2-9]|\d\d)", str(headers["Metadata-Version"])) and not dynamic
    if is_complete or headers["Requires-Dist"]:
        return needs_in_metadata(metadata)
    egg_info = [path for path in members if ".egg-info/" in path]
    if not egg_info:
        return None
    listed = b"\n".join(members[path] for path in egg_info if path.endswith("requires.txt"))
    return _parsed(_egg_requirements(listed.decode(errors="replace")))


def _egg_requirements(text: str) -> Iterator[str]:
    """The requirements in a requires.txt. Those under `[EXTRA:MARKER]` apply only there; either part may be absent."""
    condition = ""
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            condition = " and ".join(filter(None, [marker and f"({marker})", extra and f'extra == "{extra}"']))
        elif line:
            yield f"{line}; {condition}" if condition else line


def _parsed(lines: Iterator[str]) -> list[Need]:
    return [need._replace(written="") for need in map(_parse, lines) if need]


def _parse(line: str) -> Need | None:
    """Parses a requirement. Old releases have ranges such as `>=1.0.*`, which only `pep440` still reads."""
    written = re.search(r"[(<>=!~][^;]*", line)
    if (need := needs.parse(line)) or not written:
        return need
    need = needs.parse(line.replace(written[0], "", 1))
    return need and need._replace(spec=written[0].strip("() "))
