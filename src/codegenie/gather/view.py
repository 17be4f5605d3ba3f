"""The View that a run gives to a probe. `contract.View` documents its methods."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import compress, count
from operator import not_
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import msgspec

from codegenie.errors import BadInput, Exit, UserError
from codegenie.gather.cache import KEY_BYTES, CachedOutcome, content_key
from codegenie.gather.contract import Inputs, ParsedT, PerFile, Probe, ReadingT
from codegenie.gather.externals import Externals
from codegenie.gather.outcome import Outcome, Overview
from codegenie.gather.records import Gap, RowT
from codegenie.gather.snapshot import Snapshot
from codegenie.gather.source import SourceText
from codegenie.gather.state import FAULT, UNREAD, RunState
from codegenie.repo.paths import language_of, prominence, role_of
from codegenie.secrets.redact import MASK

_REDACTED = (MASK.encode(), "\ufffd".encode())


class UndeclaredInput(LookupError):
    """A probe asked for something that is not among its inputs."""


class MissingInput(Exception):
    """What a probe needs is not there, so it is skipped."""


class FileChanged(UserError):
    exit_code = Exit.SOMETHING_LEFT


class RunView:
    def __init__(
        self, state: RunState, inputs: Inputs, probe: Probe[Any] | None = None, earlier: CachedOutcome | None = None
    ) -> None:
        """`earlier` is the probe's outcome in the last run, if that had the same inputs."""
        self._state, self._inputs, self._probe, self._earlier = state, inputs, probe, earlier
        self._snapshot = state.selector.snapshot
        declared = {name: getattr(state.externals, name) for name in inputs.externals}
        self.externals = cast(Externals, SimpleNamespace(**declared))
        self.gaps: list[Gap] = []

    @cached_property
    def files(self) -> list[str]:
        return sorted(self._declared, key=prominence)

    @cached_property
    def _declared(self) -> frozenset[str]:
        return frozenset(self._state.selector.select(self._state.files_of(self._inputs)))

    def has(self, path: str) -> bool:
        return path in self._declared

    @property
    def listing(self) -> list[str]:
        return self._listed().paths

    @property
    def links(self) -> Mapping[str, str | None]:
        return self._listed().links

    @property
    def unlisted(self) -> list[Gap]:
        return self._listed().gaps

    def _listed(self) -> Snapshot:
        if not self._inputs.listing:
            raise UndeclaredInput("the listing")
        return self._snapshot

    def source(self, path: str) -> SourceText:
        if not self.has(path):
            raise UndeclaredInput(path)
        data, language = self._snapshot.read(path), language_of(path)
        if content_key(data, language) != self._state.keys[path]:
            raise FileChanged(f"{path} changed while it was being read; run again")
        return SourceText(data, language)

    def parsed(
        self, parse: Callable[[str, SourceText], ParsedT], paths: list[str] | None = None, strict: bool = False
    ) -> Iterator[ParsedT]:
        for path in self.files if paths is None else paths:
            try:
                yield parse(path, self.source(path))
            except BadInput as error:
                self.gaps.append(Gap(path, str(error), "unreadable") if strict else _gap(path, str(error)))

    def readings(self, per_file: PerFile[ReadingT], gaps: list[Gap] | None = None) -> dict[str, ReadingT]:
        decode, stored = msgspec.json.Decoder(per_file.shape).decode, self._stored(per_file, gaps)
        return {path: decode(data) for path, data in stored.items()}

    def _stored(self, per_file: PerFile[Any], gaps: list[Gap] | None = None) -> dict[str, bytes]:
        if self._probe is None or per_file is not self._probe.per_file:
            raise UndeclaredInput("another probe's readings")
        every, paths = self._state.readings_of(self._probe), self._state.selector.to_read(per_file.files)
        stored = dict(zip(compress(paths, every), filter(None, every), strict=True))
        readings, gaps = {}, self.gaps if gaps is None else gaps
        for path in sorted(stored, key=prominence):
            if (data := stored[path]).startswith((UNREAD, FAULT)):
                reason = msgspec.json.decode(data[1:], type=str)
                gaps.append(Gap(path, reason, "fault") if data.startswith(FAULT) else _gap(path, reason))
            else:
                readings[path] = data
        return readings

    def rows_by_file(self, per_file: PerFile[ReadingT], derive: Callable[[str, ReadingT], list[RowT]]) -> list[RowT]:
        readings, kept = self._stored(per_file), defaultdict(list)
        if self._probe and self._earlier and self._earlier.contents:
            data = self._earlier.outcome.rows
            for row in msgspec.json.Decoder(self._probe.row).decode_lines(data):
                kept[row.file].append(row)
            same = map(self._earlier.contents.startswith, self._state.content_keys(per_file.files), count(0, KEY_BYTES))
            for path in compress(self._state.selector.to_read(per_file.files), map(not_, same)):
                kept.pop(path, None)
            for mark in filter(data.__contains__, _REDACTED):  # a redacted row is no longer the one that was derived
                for line in [line for line in data.splitlines() if mark in line]:
                    kept.pop(msgspec.json.decode(line)["file"], None)
        decode = msgspec.json.Decoder(per_file.shape).decode
        return [row for path, stored in readings.items() for row in kept.get(path) or derive(path, decode(stored))]

    def overview(self, probe: Probe[Any]) -> Overview:
        return self._outcome(probe).overview

    def rows(self, probe: Probe[RowT]) -> list[RowT]:
        if (status := self.overview(probe).status) != "ok":
            raise MissingInput(f"it needs {probe.name}, which {'failed' if status == 'failed' else 'was skipped'}")
        return msgspec.json.Decoder(probe.row).decode_lines(self._outcome(probe).rows)

    def attachment(self, probe: Probe[Any], name: str) -> bytes:
        return self._outcome(probe).attachments[name]

    def _outcome(self, probe: Probe[Any]) -> Outcome:
        if probe not in self._inputs.probes:
            raise UndeclaredInput(probe.name)
        return self._state.finished[probe.name].outcome

    def digests(self) -> Mapping[str, str]:
        return {path: self._state.keys[path].hex() for path in sorted(self._declared)}

    def copy_to(self, folder: Path) -> None:
        for path, data in self.parsed(lambda path, source: (path, source.raw)):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
            (folder / path).chmod(self._snapshot.statuses[path].st_mode & 0o755 | 0o600)


def _gap(path: str, reason: str) -> Gap:
    """Only a source file sets the exit code: tests and examples are full of files that are broken on purpose."""
    return Gap(path, reason, "unchecked" if role_of(path) == "source" else "note")
