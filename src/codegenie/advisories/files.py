"""Reads OSV records from zips, JSON files and folders of either."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

import msgspec

from codegenie.advisories import archive
from codegenie.advisories.osv import OsvRecord
from codegenie.errors import BadInput
from codegenie.text import textfile

_DECODER = msgspec.json.Decoder(OsvRecord | list[OsvRecord])


def expand(paths: Iterable[Path]) -> list[Path]:
    """The given files, and the JSON files and zips in the given folders."""

    def refuse(error: OSError) -> None:
        raise BadInput(f"{error.filename} cannot be read ({error.strerror}); check its permissions")

    found = []
    for path in paths:
        if not path.exists():
            raise BadInput(f"{path} does not exist; name an OSV zip, a JSON file or a folder of them")
        if not path.is_dir():
            found.append(path)
            continue
        for folder, folders, names in os.walk(path, onerror=refuse):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            found += [Path(folder, name) for name in sorted(names) if _named(name, ".json", ".zip")]
    return found


def read(files: Iterable[Path], problems: list[str]) -> Iterator[OsvRecord]:
    """Yields every record that can be read, and adds to `problems` a line for each that cannot."""
    for path in files:
        try:
            if _is_zip(path):
                yield from read_zip(path, str(path), problems)
            else:
                yield from parse(str(path), textfile.read_bytes(path, str(path)))
        except BadInput as error:
            problems.append(str(error))
        except archive.DamagedZip as error:
            problems.append(f"{path} is not a whole zip ({error}); download it again")
        except OSError as error:
            problems.append(f"{path} cannot be read ({error.strerror}); check its path and permissions")


def read_zip(path: Path, name: str, problems: list[str]) -> Iterator[OsvRecord]:
    for member, data in archive.members(path):
        if _named(member, ".json"):
            try:
                yield from parse(f"{name}:{member}", data)
            except BadInput as error:
                problems.append(str(error))


def parse(name: str, data: bytes) -> list[OsvRecord]:
    file = textfile.decode(name, data)
    try:
        parsed = _DECODER.decode(file.readable)
    except (msgspec.DecodeError, RecursionError) as error:
        raise file.syntax_error("OSV JSON", error) from error
    return parsed if isinstance(parsed, list) else [parsed]


def _named(name: str, *suffixes: str) -> bool:
    # macOS adds a `._name` companion to files that it zips or copies.
    return name.lower().endswith(suffixes) and not PurePosixPath(name).name.startswith(".")


def _is_zip(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) == b"PK" or path.suffix.lower() == ".zip"
