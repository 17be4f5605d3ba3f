"""Reads each new or changed file once, on every core, for all the probes that work file by file."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import cache, partial
from itertools import filterfalse
from typing import Any

import msgspec

from codegenie.errors import BadInput, Unavailable, is_out_of_memory
from codegenie.gather.cache import KEY_BYTES, CachedFiles, CachedReadings, content_key, digest
from codegenie.gather.contract import Probe
from codegenie.gather.externals import Externals
from codegenie.gather.selection import Selector
from codegenie.gather.snapshot import Inaccessible
from codegenie.gather.source import SourceText
from codegenie.gather.state import FAULT, UNREAD, RunState
from codegenie.gather.view import RunView
from codegenie.repo.paths import language_of, prominence
from codegenie.sandbox.workers import ReportStep, TaskFailure, Workers, describe, tickets
from codegenie.secrets.secretscan import json_lines

MAX_READ_BYTES = 32 << 20
_COST_OF_A_FILE = 1500  # in bytes of source that take as long
_COST_OF_A_WORKER = 150_000
_MOST_DEATHS = 3


class _WorkerOutput(msgspec.Struct):
    keys: dict[str, bytes]
    inaccessible: list[str]
    readings: dict[str, dict[bytes, bytes]]


class FileReader:
    def __init__(self, selector: Selector, externals: Externals, probes: Sequence[Probe[Any]], last: CachedFiles):
        """Takes over the keys and readings of the last run that still hold, and works out which files are due."""
        self._selector, self._snapshot = selector, selector.snapshot
        self._probes = [(probe.name, probe.per_file) for probe in probes if probe.per_file]
        self._keys = {path: key for path, mark in self._snapshot.signatures.items() if (key := last.keys.get(mark))}
        self._readings: dict[str, dict[bytes, bytes]] = {}
        self._state = RunState(selector, externals, self._keys, self._readings)
        self._due = self._snapshot.statuses.keys() - self._keys.keys()
        self._inputs: dict[str, bytes] = {}  # the key of each reader's own inputs
        self._seen: dict[str, bytes] = {}  # the joined keys of the contents that each reader has read before
        self._deaths: dict[tuple[str, str], str] = {}  # why a reader's process died, by path and probe
        self._abandoned: dict[str, str] = {}  # the probes whose readers died too often, with the reason
        self._faulty: set[bytes] = set()  # the contents that a reader failed on; the next run tries them again
        self.unsettled = set(self._snapshot.unsettled)  # the files that the next run must read again
        for name, per_file in self._probes:
            for path in selector.select(per_file.inputs.files):
                self._keys[path] = self._keys.get(path) or self._load(path)[0]
            self._inputs[name] = self._state.inputs_key(per_file.inputs)
            if (old := last.readings.get(name)) and old.inputs == self._inputs[name]:
                self._readings[name], self._seen[name] = old.by_content, last.seen[repr(per_file.files)]
            else:
                self._readings[name], self._seen[name] = {}, b""
                if last.keys:  # otherwise every file is due already
                    self._due.update(selector.to_read(per_file.files))

    def read(self, jobs: int, seconds: float) -> RunState:
        """Workers take batches as they get free. What one had read when it died is read again, without the cause."""
        statuses = self._snapshot.statuses
        while self._due:
            # The largest first, so that the workers end together. Copies of a file are neighbours, and are parsed once.
            paths = sorted(sorted(self._due), key=lambda path: -statuses[path].st_size)
            cost = sum(statuses[path].st_size + _COST_OF_A_FILE for path in paths)
            with closing(Workers[None]()) as workers, tickets(len(paths)) as take:
                for _ in range(min(jobs, len(paths), 1 + cost // _COST_OF_A_WORKER)):
                    workers.start(None, partial(self._work, paths, take), seconds)
                # While it waits, this process fills the caches that each probe's process would otherwise fill again.
                json_lines(["-"])
                for path in self._snapshot.paths:
                    prominence(path)
                while workers:
                    if isinstance(answer := workers.next()[1], TaskFailure):
                        self._record_death(paths, answer)
                    else:
                        self._merge(msgspec.msgpack.decode(answer, type=_WorkerOutput))
        return self._state

    def for_cache(self) -> CachedFiles:
        """The keys and readings, less those of files that are gone, unsettled, or that a reader failed on."""
        present, readings = set(self._keys.values()) - self._faulty, {}
        for name, table in self._readings.items():
            readings[name] = CachedReadings(self._inputs[name], dict(table))
            for key in filterfalse(present.__contains__, table):
                del readings[name].by_content[key]
        seen = {
            repr(files): b"".join(filterfalse(self._faulty.__contains__, self._state.content_keys(files)))
            for files in {per_file.files for _, per_file in self._probes}
        }
        by_signature = {
            signature: key
            for path, signature in self._snapshot.signatures.items()
            if (key := self._keys[path]) not in self._faulty and path not in self.unsettled
        }
        return CachedFiles(by_signature, seen, readings)

    def _merge(self, output: _WorkerOutput) -> None:
        self._keys |= output.keys
        self._due -= output.keys.keys()
        self.unsettled.update(output.inaccessible)
        for name, table in output.readings.items():
            self._readings[name] |= table
            self._faulty |= {key for key, reading in table.items() if reading.startswith(FAULT)}

    def _record_death(self, paths: list[str], death: TaskFailure) -> None:
        """A worker's last step names the file and the reader that it died in."""
        if death.step < 0:
            raise Unavailable(f"the repository's files cannot be read: {death.cause}; check the disk and memory")
        place, number = divmod(death.step, len(self._probes))
        name = self._probes[number][0]
        self._deaths[paths[place], name] = death.cause
        if Counter(probe for _, probe in self._deaths)[name] >= _MOST_DEATHS:
            self._abandoned[name] = f"it failed on {_MOST_DEATHS} other files, and was given up"

    def _load(self, path: str) -> tuple[bytes, SourceText | BadInput]:
        try:
            data, language = self._snapshot.read(path), language_of(path)
        except BadInput as error:
            return digest(str(error)), error
        source = SourceText(data, language)
        if len(data) > MAX_READ_BYTES and not source.binary:
            return content_key(data, language), BadInput(f"it is over {MAX_READ_BYTES >> 20} MB, so it is not read")
        return content_key(data, language), source

    def _work(self, paths: list[str], take: Callable[[], Iterator[int]], report_step: ReportStep) -> bytes:
        """Runs in a worker: gives each file that it takes to each reader that has not seen its content."""
        readers: dict[str, Callable[[SourceText], object]] = {}
        found: dict[str, dict[bytes, tuple[bytes, object]]] = {name: {} for name, _ in self._probes}
        keys, inaccessible = {}, []

        @cache
        def searchable(joined: bytes) -> bytes | set[bytes]:
            if len(paths) < 100:  # for a few files it is quicker to search the keys as they are
                return joined
            return {joined[at : at + KEY_BYTES] for at in range(0, len(joined), KEY_BYTES)}

        due_in = cache(lambda files: self._due.intersection(self._selector.to_read(files)))
        work = [
            (number, name, per_file, due_in(per_file.files), searchable(self._seen[name]), found[name])
            for number, (name, per_file) in enumerate(self._probes)
            if due_in(per_file.files)
        ]
        for place in take():
            path = paths[place]
            report_step(-1)
            key, source = self._load(path)
            keys[path] = key
            if isinstance(source, Inaccessible):
                inaccessible.append(path)
            for number, name, per_file, selected, old, new in work:
                if path not in selected or key in old or key in new:
                    continue
                if isinstance(source, BadInput):
                    new[key] = UNREAD, str(source)
                elif cause := self._deaths and (self._deaths.get((path, name)) or self._abandoned.get(name)):
                    new[key] = FAULT, f"the reader failed: {cause}"
                else:
                    report_step(place * len(self._probes) + number)
                    try:
                        if name not in readers:
                            readers[name] = per_file.reader(RunView(self._state, per_file.inputs))
                        new[key] = b"", readers[name](source)
                    except BadInput as error:
                        new[key] = UNREAD, str(error)
                    except Exception as error:
                        if is_out_of_memory(error):
                            raise
                        new[key] = FAULT, f"the reader failed: {describe(error)}"
            del source  # or the two largest files would be in memory together
        report_step(-1)
        readings = {name: _redacted(table) for name, table in found.items()}
        return msgspec.msgpack.encode(_WorkerOutput(keys, inaccessible, readings))


def _redacted(table: dict[bytes, tuple[bytes, object]]) -> dict[bytes, bytes]:
    """Each reading that is not empty, as its prefix and its redacted JSON."""
    kept = {key: entry for key, entry in table.items() if entry[1]}
    lines = json_lines(reading for _, reading in kept.values()).splitlines()
    return {key: kept[key][0] + line for key, line in zip(kept, lines, strict=True)}
