"""Collects what the hooks in a test run's processes write down.

The hooks find one folder by its path, since wrappers such as tox and turbo empty the environment. They read
`settings.json` there, and append to `events` one line of JSON for each thing that happens.
"""

import json
import os
import shlex
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from codegenie.ecosystems import junit, tap
from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.project import WorkArea
from codegenie.ecosystems.results import CUT_SHORT, CaseResults, Observed, Outcome, Reported, Statement, Watch
from codegenie.sandbox.background import alongside
from codegenie.sandbox.job import Run
from codegenie.sandbox.scratch import read_left_behind, remove
from codegenie.secrets.redact import redact, redact_values

PROGRESS_SECONDS = 15.0
_MOST_BYTES = 256 << 20
_MESSAGE_LINES = 12
_OUTCOMES: dict[str, Outcome] = {"passed": "passed", "failed": "failed", "skipped": "skipped"}

# Where no hook has seen a test, this gathers the XML files that the command wrote. Where one has failed, it
# looks for any new file. /tmp ends with the job.
_THEN_FIND_REPORTS = """/bin/sh -c {command}
code=$?
grep -qs '^."\\(passed\\|failed\\|skipped\\|tap\\)"' {folder}/events ||
find {top} "$HOME" "${{TMPDIR:-/tmp}}" \\( {unsearched} -o -path {folder} \\) -prune -o -type f -name '*.xml' \\
  -newer {folder}/settings.json -exec sh -c 'for f; do cp "$f" "$0/$(echo "$f" | cksum).xml"; done' {folder} {{}} + \\
  2>/dev/null
! grep -qs '^."failed"' {folder}/events ||
find {top} "${{TMPDIR:-/tmp}}" -xdev \\( {unsearched} -o -path {folder} -o -path "$HOME" -o -name '*-cache*' \\) \\
  -prune -o -type f -newer {folder}/settings.json -print 2>/dev/null | grep -q . || echo '["tidy"]' >>{folder}/events
exit $code"""


class _Event(NamedTuple):
    kind: Literal[
        "process",  # one was watched. `file` is its folder
        "package",  # `file` is a file or folder of a package whose code was loaded
        "source",  # some of the project's own code was loaded
        "project",  # or any file of the project, such as a test
        "threw",
        "watching",  # a process looks for the statements that are asked about
        "ran",  # the one of `file` at `name`, which is "LINE" or "LINE,COLUMN"
        "unwatched",  # that one, any of `file`, or any at all, may run unseen
        "runner",  # a hook has the last word, since this runner's own report counts a file with no test as one
        "excused",
        "tidy",  # a test failed, and the run wrote no file that a test could have read
        "shared",  # a runner loads several test files into one process
        "file",  # a test file is to be run
        "loaded",
        "unloaded",
        "planned",  # a test is to be run
        "passed",
        "failed",
        "skipped",
        "tap",  # `text` is the next part of the output of the process `name`
    ]
    file: str = ""
    name: str = ""
    text: str = ""


class Observer:
    def __init__(
        self, area: WorkArea, unsearched: tuple[str, ...], read_log: Callable[[str], list[Reported]] = lambda log: []
    ) -> None:
        """`unsearched` names folders of packages and caches. `read_log` is for a runner that no hook can reach."""
        self._read_log = read_log
        self._area, self._unsearched = area, (".git", *unsearched)
        self._top = area.checkout.resolve()
        self.folder = area.box.folder("observed") / "run"

    def observe(
        self,
        command: str,
        watch: Watch,
        execute: Callable[[str], Run],
        owners: Mapping[str, Pin],
        settings: Mapping[str, object] = {},
    ) -> Observed:
        """`execute` must let the job write to `folder`. `owners` gives the package at each path that a hook names."""
        self.folder.mkdir()
        try:
            common = {
                "top": str(self._top),
                "skip": [str(self._top / file) for file in watch.skip_files],
                "only": [str(self._top / file) for file in watch.only_files],
                "excuse_failures": not (watch.source_throws or watch.packages_throw),
                "source_throws": watch.source_throws,
                "throwing": [path for path, pin in owners.items() if pin in watch.packages_throw],
                "lines": self._by_file(watch.statements),
            }
            (self.folder / "settings.json").write_text(json.dumps({**common, **settings}))
            with self._showing_progress():
                run = execute(self._wrapped(command))
            events = list(self._events())
            kinds = {event.kind for event in events}
            if results := self._from_hooks(events):
                isolated = "tidy" in kinds and "shared" not in kinds
                results = msgspec.structs.replace(results, isolated=isolated, excused="excused" in kinds)
            # A linter can write these formats too, and it runs none of the project's files.
            elif "runner" not in kinds and ("project" in kinds or "process" not in kinds):
                results = self._from_reports() or self._from_log(run)
            results = results or self._results(self._read_log(run.output), {})
        finally:
            remove(self.folder)
        folders = frozenset(self._relative(event.file) for event in events if event.kind == "process")
        loaded = frozenset(owners[e.file] for e in events if e.kind == "package" and e.file in owners)
        ran = self._ran(watch.statements, events) if "watching" in kinds else {}
        return Observed(run, results, loaded if folders else None, folders, "source" in kinds, "threw" in kinds, ran)

    def _by_file(self, statements: Collection[Statement]) -> dict[str, list[tuple[int, int]]]:
        found = defaultdict(list)
        for file, line, column in {each[:3] for each in statements}:
            found[str(self._top / file)].append((line, -1 if column is None else column))
        return found

    def _ran(self, statements: Collection[Statement], events: list[_Event]) -> dict[Statement, bool]:
        ran, unwatched = ({(e.file, e.name) for e in events if e.kind == kind} for kind in ("ran", "unwatched"))
        found = {}
        for statement in statements:
            file, column = str(self._top / statement.file), -1 if statement.column is None else statement.column
            places = {(file, str(statement.line)), (file, f"{statement.line},{column}")}
            if ran & places and statement.is_sure:
                found[statement] = True
            elif ran.isdisjoint(places) and unwatched.isdisjoint([*places, (file, ""), ("", "")]):
                found[statement] = False
        return found

    def _wrapped(self, command: str) -> str:
        return _THEN_FIND_REPORTS.format(
            command=shlex.quote(command),
            folder=shlex.quote(str(self.folder)),
            top=shlex.quote(str(self._top)),
            unsearched=" -o ".join(f"-name {shlex.quote(name)}" for name in self._unsearched),
        )

    def _events(self) -> Iterator[_Event]:
        for line in (read_left_behind(self.folder / "events", _MOST_BYTES) or b"").splitlines():
            with suppress(ValueError, RecursionError):  # a process that is killed may leave half a line
                yield msgspec.convert(json.loads(line), _Event)

    def _from_hooks(self, events: list[_Event]) -> CaseResults | None:
        """A test or a file that was to be run, and of which no more was heard, has failed."""
        reported: list[Reported] = []
        waiting: Counter[tuple[str, str]] = Counter()
        unloaded: dict[str, str] = {}
        unheard: set[str] = set()
        streams: dict[tuple[str, str], list[str]] = defaultdict(list)
        for kind, file, name, text in events:
            if kind in _OUTCOMES:
                reported.append((file, name, _OUTCOMES[kind], text))
                waiting[file, name] -= 1
            elif kind == "planned":
                waiting[file, name] += 1
            elif kind == "file":
                unheard.add(file)
            elif kind == "loaded":
                unheard.discard(file)
            elif kind == "unloaded":
                unloaded[file] = text
            elif kind == "tap":
                streams[file, name].append(text)
        reported += [(file, name, "failed", CUT_SHORT) for file, name in waiting.elements()]
        for (file, _), parts in streams.items():
            points, is_whole = tap.read("".join(parts))
            reported += [(file, *point) for point in points]
            if not is_whole:
                unheard.add(file)
        unloaded = dict.fromkeys(sorted(unheard), CUT_SHORT) | unloaded
        return self._results(reported, unloaded)

    def _from_reports(self) -> CaseResults | None:
        reports = (read_left_behind(path, _MOST_BYTES) or b"" for path in sorted(self.folder.glob("*.xml")))
        return self._results([case for report in reports for case in junit.read(report)], {})

    def _from_log(self, run: Run) -> CaseResults | None:
        points, is_whole = tap.read(run.output)
        return self._results([("", *point) for point in points], {}) if is_whole else None

    def _results(self, reported: list[Reported], unloaded: dict[str, str]) -> CaseResults | None:
        files = {file: self._relative(file) for file in {*unloaded, *(case[0] for case in reported)}}
        return CaseResults.of(
            (
                (files[file], redact_values(" ".join(self._portable(name).split())), outcome, self._message(message))
                for file, name, outcome, message in reported
            ),
            {files[file]: self._message(error) for file, error in unloaded.items()},
        )

    def _relative(self, path: str) -> str:
        relative = os.path.relpath(path, self._top) if path.startswith("/") else path
        return redact(self._portable(relative))

    def _portable(self, text: str) -> str:
        """The text without the checkout's path, which differs from run to run, and without broken characters."""
        return text.replace(f"{self._top}/", "").encode(errors="replace").decode()

    def _message(self, text: str) -> str:
        if not text:
            return ""
        lines = [line.rstrip()[:300] for line in redact(self._portable(text)).splitlines() if line.strip()]
        return "\n".join(lines[:_MESSAGE_LINES])

    @contextmanager
    def _showing_progress(self) -> Iterator[None]:
        def show(ended: threading.Event) -> None:
            seconds = 0.0
            while not ended.wait(PROGRESS_SECONDS):
                seconds += PROGRESS_SECONDS
                data = read_left_behind(self.folder / "events", _MOST_BYTES) or b""
                done = sum(data.count(f'\n["{outcome}"'.encode()) for outcome in _OUTCOMES)
                planned, failed = data.count(b'\n["planned"'), data.count(b'\n["failed"')
                total = f" of {planned:,}" if planned >= done else ""
                counts = f": {done:,}{total} done, {failed:,} failed" if done else ""
                self._area.say(f"The tests have run for {seconds:.0f} s{counts}")

        with alongside(show):
            yield


def real_paths(root: Path, folders: Mapping[str, str], pins: Mapping[str, Pin]) -> dict[str, Pin]:
    """The package at each of an install's `folders`, by absolute path."""
    start = root.resolve()
    return {os.path.normpath(f"{start}/{place}"): pins[key] for place, key in folders.items()}
