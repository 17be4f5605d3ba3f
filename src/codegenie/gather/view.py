"""What a probe can see: its declared inputs, and nothing else."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, count, filterfalse, repeat
from operator import not_
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import msgspec
from blake3 import blake3

from codegenie.errors import BadInput, Exit, UserError
from codegenie.gather.contract import Each, Gap, Inputs, Probe, Reading, Row, Select
from codegenie.gather.outcome import Head, Outcome
from codegenie.gather.paths import language_of, prominence, role_of
from codegenie.gather.snapshot import Snapshot
from codegenie.gather.source import Source
from codegenie.gather.tokens import Tokens
from codegenie.secrets.redact import MASK

Parsed = TypeVar("Parsed")
KEY_BYTES = 16
_REDACTED = (MASK.encode(), "\ufffd".encode())
UNREAD, FAULT = b"!", b"?"
"""They start a stored reading that holds the reason why there is none. No JSON value starts so."""


class Undeclared(LookupError):
    """A probe asked for something that is not among its inputs."""


class Missing(Exception):
    """What a probe needs is not there, so it is skipped."""


class Moved(UserError):
    exit_code = Exit.SOMETHING_LEFT


def content_key(data: bytes, language: str) -> bytes:
    return blake3(language.encode() + b"\0").update(data).digest(KEY_BYTES)


@dataclass
class Known:
    """All that a run knows so far."""

    snapshot: Snapshot
    tokens: Tokens
    keys: dict[str, bytes] = field(default_factory=dict)  # of each file's content
    readings: dict[str, dict[bytes, bytes]] = field(default_factory=dict)  # by probe and content
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    digests: dict[str, bytes] = field(default_factory=dict)  # of the outcomes
    _files: dict[Select, bytes] = field(default_factory=dict)
    _read_by: dict[Select, list[str]] = field(default_factory=dict)
    _contents: dict[Select, list[bytes]] = field(default_factory=dict)

    def key(self, inputs: Inputs) -> bytes:
        """Changes whenever anything that a View of these inputs offers does."""
        if (files := self.files_of(inputs)) not in self._files:
            paths = self.snapshot.select(files)
            self._files[files] = digest((paths, list(map(self.keys.__getitem__, paths))))
        parts = (
            self._files[files],
            self._listing if inputs.listing else None,
            [self.digests[probe.name] for probe in inputs.probes],
            [getattr(self.tokens, name) for name in inputs.tokens],
        )
        return digest(parts)

    def files_of(self, inputs: Inputs) -> Select:
        wanted = not inputs.only_with or any(getattr(self.tokens, name) for name in inputs.only_with)
        return inputs.files if wanted else Select()

    def readings_key(self, probe: Probe[Any]) -> bytes:
        if probe.each is None:
            return b""
        every = self.stored(probe) if self.readings[probe.name] else []
        paths = self.read_by(probe.each)
        return digest((bool(paths), list(compress(paths, every)), list(filter(None, every))))

    def stored(self, probe: Probe[Any]) -> list[bytes]:
        """A probe's readings, in the order of `read_by`. One is empty where there is nothing to say."""
        assert probe.each
        return list(map(self.readings[probe.name].get, self.contents(probe.each), repeat(b"")))

    def contents(self, each: Each[Any]) -> list[bytes]:
        if each.files not in self._contents:
            self._contents[each.files] = list(map(self.keys.__getitem__, self.read_by(each)))
        return self._contents[each.files]

    def read_by(self, each: Each[Any]) -> list[str]:
        if each.files not in self._read_by:
            is_link = ({} if each.files.links else self.snapshot.links).__contains__
            self._read_by[each.files] = list(filterfalse(is_link, self.snapshot.select(each.files)))
        return self._read_by[each.files]

    @cached_property
    def _listing(self) -> bytes:
        return digest((self.snapshot.paths, self.snapshot.links, self.snapshot.gaps))


def digest(value: object) -> bytes:
    return blake3(msgspec.msgpack.encode(value)).digest(KEY_BYTES)


class View:
    def __init__(
        self, known: Known, inputs: Inputs, probe: Probe[Any] | None = None, earlier: tuple[bytes, bytes] = (b"", b"")
    ) -> None:
        """`earlier` has the rows and the content keys of a run with the same inputs."""
        self._known, self._inputs, self._probe, self._earlier = known, inputs, probe, earlier
        self.tokens = cast(Tokens, SimpleNamespace(**{name: getattr(known.tokens, name) for name in inputs.tokens}))
        self.gaps: list[Gap] = []
        """The files that `parsed` and `readings` could not read. They are added to the probe's own."""

    @cached_property
    def files(self) -> list[str]:
        """The declared files, the most prominent first."""
        return sorted(self._declared, key=prominence)

    @cached_property
    def _declared(self) -> frozenset[str]:
        return frozenset(self._known.snapshot.select(self._known.files_of(self._inputs)))

    def has(self, path: str) -> bool:
        """Whether it is one of the declared files."""
        return path in self._declared

    @property
    def listing(self) -> list[str]:
        return self._listed.paths

    @property
    def links(self) -> Mapping[str, str | None]:
        return self._listed.links

    @property
    def unlisted(self) -> list[Gap]:
        """Folders whose files are missing from the listing."""
        return self._listed.gaps

    @property
    def _listed(self) -> Snapshot:
        if not self._inputs.listing:
            raise Undeclared("the listing")
        return self._known.snapshot

    def source(self, path: str) -> Source:
        """Raises BadInput, with a message that begins with "it", if the file cannot be read."""
        if not self.has(path):
            raise Undeclared(path)
        data, language = self._known.snapshot.read(path), language_of(path)
        if content_key(data, language) != self._known.keys[path]:
            raise Moved(f"{path} changed while it was being read; run again")
        return Source(data, language)

    def parsed(
        self, parse: Callable[[str, Source], Parsed], paths: list[str] | None = None, strict: bool = False
    ) -> Iterator[Parsed]:
        """For each declared file, or each of `paths`. With `strict`, one that cannot be read makes the exit code 2."""
        for path in self.files if paths is None else paths:
            try:
                yield parse(path, self.source(path))
            except BadInput as error:
                self.gaps.append(Gap(path, str(error), "unreadable") if strict else self._gap(path, str(error)))

    def readings(self, each: Each[Reading]) -> dict[str, Reading]:
        """By path, the most prominent first. Files with nothing to say are left out."""
        decode = msgspec.json.Decoder(each.shape).decode
        return {path: decode(stored) for path, stored in self._stored(each).items()}

    def _stored(self, each: Each[Any]) -> dict[str, bytes]:
        if self._probe is None or each is not self._probe.each:
            raise Undeclared("another probe's readings")
        every = self._known.stored(self._probe)
        stored = dict(zip(compress(self._known.read_by(each), every), filter(None, every), strict=True))
        readings = {}
        for path in sorted(stored, key=prominence):
            if (data := stored[path]).startswith((UNREAD, FAULT)):
                reason = msgspec.json.decode(data[1:], type=str)
                self.gaps.append(Gap(path, reason, "fault") if data.startswith(FAULT) else self._gap(path, reason))
            else:
                readings[path] = data
        return readings

    def rows_by_file(self, each: Each[Reading], derive: Callable[[str, Reading], list[Row]]) -> list[Row]:
        """For a probe whose rows each follow from one `file` and the inputs. Those of unchanged files are kept."""
        readings, (data, contents) = self._stored(each), self._earlier
        kept = defaultdict(list)
        if contents and self._probe:
            for row in msgspec.json.Decoder(self._probe.row).decode_lines(data):
                kept[row.file].append(row)
            same = map(contents.startswith, self._known.contents(each), count(0, KEY_BYTES))
            for path in compress(self._known.read_by(each), map(not_, same)):
                kept.pop(path, None)
            for mark in filter(data.__contains__, _REDACTED):  # such a row is no longer the one that was derived
                for line in [line for line in data.splitlines() if mark in line]:
                    kept.pop(msgspec.json.decode(line)["file"], None)
        decode = msgspec.json.Decoder(each.shape).decode
        return [row for path, stored in readings.items() for row in kept.get(path) or derive(path, decode(stored))]

    @staticmethod
    def _gap(path: str, reason: str) -> Gap:
        """Tests and examples are full of files that are broken on purpose."""
        return Gap(path, reason, "unchecked" if role_of(path) == "source" else "note")

    def head(self, probe: Probe[Any]) -> Head:
        """Of a probe that may have been skipped, or have failed."""
        return self._outcome(probe).head

    def rows(self, probe: Probe[Row]) -> list[Row]:
        outcome = self._outcome(probe)
        if outcome.head.status != "ok":
            raise Missing(
                f"it needs {probe.name}, which {'failed' if outcome.head.status == 'failed' else 'was skipped'}"
            )
        return msgspec.json.Decoder(probe.row).decode_lines(outcome.rows)

    def attachment(self, probe: Probe[Any], name: str) -> bytes:
        return self._outcome(probe).attachments[name]

    def _outcome(self, probe: Probe[Any]) -> Outcome:
        if probe not in self._inputs.probes:
            raise Undeclared(probe.name)
        return self._known.outcomes[probe.name]

    def digests(self) -> Mapping[str, str]:
        """Of each declared file's content."""
        return {path: self._known.keys[path].hex() for path in sorted(self._declared)}

    def copy_to(self, folder: Path) -> None:
        """The declared files as they are, secrets included, for a program to work on."""
        for path, data in self.parsed(lambda path, source: (path, source.raw)):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
            (folder / path).chmod(self._known.snapshot.statuses[path].st_mode & 0o755 | 0o600)
