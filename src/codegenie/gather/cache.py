"""What the last run of a repository found, in one file outside it.

The file is replaced whole and has a checksum, so a reader gets one complete run or nothing.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from blake3 import blake3

import codegenie
from codegenie import config
from codegenie.gather.outcome import GatherResult, Outcome
from codegenie.gather.writer import replace
from codegenie.secrets.secretscan import RedactedBytes

_REPOSITORIES_KEPT = 200
_LIBRARIES = (
    "tree_sitter", "tree_sitter_javascript", "tree_sitter_typescript", "tree_sitter_python",
    "ast_grep_py", "re2", "yaml", "pathspec", "packaging", "nodesemver",
)  # fmt: skip
_CHECKSUM = 32
KEY_BYTES = 16
Part = TypeVar("Part")


def digest(value: object) -> bytes:
    return blake3(msgspec.msgpack.encode(value)).digest(KEY_BYTES)


def content_key(data: bytes, language: str) -> bytes:
    return blake3(language.encode() + b"\0").update(data).digest(KEY_BYTES)


class CachedReadings(msgspec.Struct):
    inputs: bytes  # the key of the reader's own inputs
    by_content: dict[bytes, bytes]  # only the readings that are not empty


class CachedFiles(msgspec.Struct):
    """What was read from the files. Every reader that selects a file in `keys` has read it."""

    keys: dict[bytes, bytes] = {}  # of a file's content, by its signature
    seen: dict[str, bytes] = {}  # the content keys of each selection, joined
    readings: dict[str, CachedReadings] = {}


class CachedOutcome(msgspec.Struct):
    inputs: bytes
    readings: bytes
    digest: bytes
    outcome: Outcome
    contents: bytes = b""  # the keys of the files that were read for it, joined


class CachedWork(msgspec.Struct):
    listing: bytes = b""  # a digest of the paths that `selections` refers to
    selections: dict[str, list[int]] = {}
    files: CachedFiles = msgspec.field(default_factory=CachedFiles)
    probes: dict[str, CachedOutcome] = {}


class LastRun(msgspec.Struct):
    """Enough to tell, without loading a probe, that another run would write the same."""

    inputs: bytes
    written: dict[str, bytes]  # each output's digest
    result: GatherResult


class _Outcomes(msgspec.Struct):
    probes: dict[str, msgspec.Raw]


class _CacheBody(msgspec.Struct, Generic[Part]):
    last: LastRun | None
    work: Part


class Cache:
    def __init__(self, root: Path, read: bool, group: str) -> None:
        self._path = config.home() / "cache" / "gather" / f"{blake3(os.fsencode(root)).hexdigest(16)}-{group}"
        self._program = _program()
        self._body = self._load() if read else None

    def _load(self) -> memoryview | None:
        """The cache's body. None if there is none, it is damaged, or another build of codegenie wrote it."""
        try:
            data = memoryview(self._path.read_bytes())
        except OSError:
            return None
        return data[_CHECKSUM:] if data[:_CHECKSUM] == self._checksum(data[_CHECKSUM:]) else None

    def _checksum(self, body: bytes | memoryview) -> bytes:
        return blake3(body, key=self._program).digest()

    def last_run(self) -> LastRun | None:
        return msgspec.msgpack.decode(self._body, type=_CacheBody[msgspec.Raw]).last if self._body else None

    def outcomes(self) -> Callable[[str], Outcome]:
        """A function from a probe's name to its stored outcome, which is decoded only when it is asked for."""
        assert self._body
        stored = msgspec.msgpack.decode(self._body, type=_CacheBody[_Outcomes]).work.probes
        return lambda name: msgspec.msgpack.decode(stored[name], type=CachedOutcome).outcome

    def work(self) -> CachedWork:
        body, self._body = self._body, None
        return msgspec.msgpack.decode(body, type=_CacheBody[CachedWork]).work if body else CachedWork()

    def store(self, last: LastRun | None, work: CachedWork) -> None:
        """Replaces the cache. Both values hold only digests, and text that has been redacted."""
        body = msgspec.msgpack.encode(_CacheBody(last, work))
        folder, is_new = self._path.parent, not self._path.exists()
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._path.unlink(missing_ok=True)  # ext4 makes a rename over another file wait for the disk
        replace(self._path, RedactedBytes(self._checksum(body)), RedactedBytes(body))
        if is_new:
            with suppress(FileNotFoundError):  # another run is clearing up too
                for old in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime)[_REPOSITORIES_KEPT:]:
                    old.unlink()


def _program() -> bytes:
    """A digest of our code and of the libraries that shape the facts. It voids the cache, so no probe has a version."""
    files = [spec.origin for spec in map(find_spec, _LIBRARIES) if spec and spec.origin]
    for parent, folders, names in os.walk(Path(codegenie.__file__).parent):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        files += [f"{parent}/{name}" for name in sorted(names)]
    marks = [(status.st_size, status.st_ctime_ns) for status in map(os.stat, files)]
    return blake3(repr((sys.version, marks)).encode()).digest()
