"""Reads each new or changed file once, on every core, for all the probes that work file by file."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import filterfalse
from typing import Any

import msgspec

from codegenie.errors import BadInput, Unavailable, is_out_of_memory
from codegenie.gather.cache import Read, Readings
from codegenie.gather.contract import Each, Probe
from codegenie.gather.paths import language_of, prominence
from codegenie.gather.snapshot import Inaccessible
from codegenie.gather.source import Source
from codegenie.gather.view import FAULT, KEY_BYTES, UNREAD, Known, View, content_key, digest
from codegenie.sandbox.workers import Beat, Died, Workers, describe, tickets
from codegenie.secrets.secretscan import json_lines

MAX_READ_BYTES = 32 << 20
_COST_OF_A_FILE = 1500  # in bytes of source that take as long
_COST_OF_A_WORKER = 150_000
_MOST_DEATHS = 3


class _Share(msgspec.Struct):
    keys: dict[str, bytes]
    inaccessible: list[str]
    readings: dict[str, dict[bytes, bytes]]


@dataclass
class _Plan:
    known: Known
    probes: list[tuple[str, Each[Any]]]
    seen: dict[str, bytes] = field(default_factory=dict)  # the joined keys that each has a reading of
    deadly: dict[tuple[str, str], str] = field(default_factory=dict)  # why a probe's reader died on a path
    abandoned: dict[str, str] = field(default_factory=dict)  # the probes whose readers died too often
    faulty: set[bytes] = field(default_factory=set)  # contents that a reader failed on; the next run tries again


def read_files(known: Known, probes: Sequence[Probe[Any]], last: Read, jobs: int, seconds: float) -> Read:
    """Fills in `known.keys` and `known.readings`, and returns what is worth storing."""
    plan, stored, seen = _Plan(known, [(p.name, p.each) for p in probes if p.each]), last.readings, last.seen
    known.keys = {path: key for path, mark in known.snapshot.signatures.items() if (key := last.keys.get(mark))}
    due = known.snapshot.statuses.keys() - known.keys.keys()
    bases = {}
    for name, each in plan.probes:
        for path in known.snapshot.select(each.inputs.files):
            known.keys[path] = known.keys.get(path) or _load(known, path)[0]
        bases[name] = known.key(each.inputs)
        if name in stored and stored[name].base == bases[name]:
            known.readings[name], plan.seen[name] = stored[name].by_content, seen[repr(each.files)]
        else:
            known.readings[name], plan.seen[name] = {}, b""
            due.update(known.read_by(each) if last.keys else ())
    _share_out(plan, due, jobs, seconds)
    present, kept = set(known.keys.values()) - plan.faulty, {}
    for name, table in known.readings.items():
        kept[name] = Readings(bases[name], dict(table) if plan.faulty else table)
        for key in list(filterfalse(present.__contains__, table)):
            del kept[name].by_content[key]
    contents = {repr(each.files): known.contents(each) for _, each in plan.probes}
    joined = {
        name: b"".join(filter(present.__contains__, keys) if plan.faulty else keys) for name, keys in contents.items()
    }
    marks = known.snapshot.signatures
    by_signature = dict(zip(marks.values(), map(known.keys.__getitem__, marks), strict=True))
    for path in known.snapshot.unsettled.union(
        p for p in (marks if plan.faulty else ()) if known.keys[p] in plan.faulty
    ):
        by_signature.pop(marks[path], None)
    return Read(by_signature, joined, kept)


def _share_out(plan: _Plan, due: set[str], jobs: int, seconds: float) -> None:
    """Workers take batches as they get free. What one had read when it died is read again, without the cause."""
    statuses, deaths = plan.known.snapshot.statuses, Counter[str]()
    while due:
        # The largest first, so that the workers end together. Copies of a file are neighbours, and are parsed once.
        paths = sorted(sorted(due), key=lambda path: -statuses[path].st_size)
        cost = sum(statuses[path].st_size + _COST_OF_A_FILE for path in paths)
        with closing(Workers[None]()) as workers, tickets(len(paths)) as take:
            for _ in range(min(jobs, len(paths), 1 + cost // _COST_OF_A_WORKER)):
                workers.start(None, partial(_read_share, plan, paths, take), seconds)
            _warm_up(plan.known)
            while workers:
                if isinstance(answer := workers.next()[1], Died):
                    _blame(plan, paths, answer, deaths)
                    continue
                share = msgspec.msgpack.decode(answer, type=_Share)
                plan.known.keys |= share.keys
                plan.known.snapshot.unsettled.update(share.inaccessible)
                due = due - share.keys.keys()
                for name, table in share.readings.items():
                    plan.known.readings[name] |= table
                    plan.faulty |= {key for key, reading in table.items() if reading.startswith(FAULT)}


def _blame(plan: _Plan, paths: list[str], death: Died, deaths: Counter[str]) -> None:
    if death.step < 0:
        raise Unavailable(f"the repository's files cannot be read: {death.cause}; check the disk and memory")
    place, number = divmod(death.step, len(plan.probes))
    name = plan.probes[number][0]
    plan.deadly[paths[place], name] = death.cause
    deaths[name] += 1
    if deaths[name] >= _MOST_DEATHS:
        plan.abandoned[name] = f"it failed on {_MOST_DEATHS} other files, and was given up"


def _warm_up(known: Known) -> None:
    """While this process waits, it does once what each probe's process would otherwise do for itself."""
    json_lines(["-"])
    for path in known.snapshot.paths:
        prominence(path)


def _load(known: Known, path: str) -> tuple[bytes, Source | BadInput]:
    try:
        data, language = known.snapshot.read(path), language_of(path)
    except BadInput as error:
        return digest(str(error)), error
    source = Source(data, language)
    if len(data) > MAX_READ_BYTES and not source.binary:
        return content_key(data, language), BadInput(f"it is over {MAX_READ_BYTES >> 20} MB, so it is not read")
    return content_key(data, language), source


def _read_share(plan: _Plan, paths: list[str], take: Callable[[], Iterator[int]], beat: Beat) -> bytes:
    known, keys = plan.known, {}
    readers: dict[str, Callable[[Source], object]] = {}
    found: dict[str, dict[bytes, tuple[bytes, object]]] = {name: {} for name, _ in plan.probes}
    mine, inaccessible = set(paths), []

    @cache
    def split(joined: bytes) -> bytes | set[bytes]:
        """For a few files it is quicker to search the keys as they are."""
        return joined if len(paths) < 100 else {joined[at : at + KEY_BYTES] for at in range(0, len(joined), KEY_BYTES)}

    selected_by = {
        files: mine.intersection(known.read_by(each)) for files, each in {e.files: e for _, e in plan.probes}.items()
    }
    work = [
        (number, name, each, selected_by[each.files], split(plan.seen[name]), found[name])
        for number, (name, each) in enumerate(plan.probes)
        if selected_by[each.files]
    ]
    for place in take():
        path = paths[place]
        beat(-1)
        key, source = _load(known, path)
        keys[path] = key
        if isinstance(source, Inaccessible):
            inaccessible.append(path)
        for number, name, each, selected, old, new in work:
            if path not in selected or key in old or key in new:
                continue
            if isinstance(source, BadInput):
                new[key] = UNREAD, str(source)
            elif cause := plan.deadly and (plan.deadly.get((path, name)) or plan.abandoned.get(name)):
                new[key] = FAULT, f"the reader failed: {cause}"
            else:
                beat(place * len(plan.probes) + number)
                try:
                    if name not in readers:
                        readers[name] = each.reader(View(known, each.inputs))
                    new[key] = b"", readers[name](source)
                except BadInput as error:
                    new[key] = UNREAD, str(error)
                except Exception as error:
                    if is_out_of_memory(error):
                        raise
                    new[key] = FAULT, f"the reader failed: {describe(error)}"
        del source  # or the two largest files would be in memory together
    beat(-1)
    return msgspec.msgpack.encode(_Share(keys, inaccessible, {name: _redacted(table) for name, table in found.items()}))


def _redacted(table: dict[bytes, tuple[bytes, object]]) -> dict[bytes, bytes]:
    telling = {key: entry for key, entry in table.items() if entry[1]}
    lines = json_lines(reading for _, reading in telling.values()).splitlines()
    return {key: telling[key][0] + line for key, line in zip(telling, lines, strict=True)}
