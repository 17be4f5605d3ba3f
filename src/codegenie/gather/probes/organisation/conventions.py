"""Conventions written as data, each checked against the repository."""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.errors import BadInput
from codegenie.gather import authored
from codegenie.gather.authored import Texts
from codegenie.gather.contract import Inputs, PerFile, Probe, Select, View
from codegenie.gather.probes.repository import manifests
from codegenie.gather.records import Facts, Flag, Gap, Record, Severity
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, listed, places, plural, quoted, tally
from codegenie.repo.paths import prominence, role_of

_MOST_MATCHES, _MOST_PLACES = 100, 200

Kind = Literal["must-exist", "must-not-exist", "must-contain", "must-not-contain", "must-depend", "must-not-depend"]


class _ConventionEntry(authored.AuthoredEntry, frozen=True):
    kind: Kind
    description: str = ""
    files: Texts = ()
    pattern: str = ""
    package: str = ""
    when: Texts = ()
    severity: Severity = "low"

    def __post_init__(self) -> None:
        subject = self.kind.rpartition("-")[2]
        for key, needed in (("pattern", subject == "contain"), ("package", subject == "depend")):
            if bool(getattr(self, key)) != needed:
                raise ValueError(f"`{self.kind}` {'needs a' if needed else 'takes no'} `{key}`")
        if not self.files and subject != "depend":
            raise ValueError(f"`{self.kind}` needs `files`")
        authored.globs(self.files)
        authored.globs(self.when)
        authored.regex(self.pattern)


class Breach(Record, frozen=True):
    file: str
    line: int | None = None


class Convention(Record, frozen=True):
    id: str
    result: Literal["fail", "pass", "not-applicable"]
    kind: Kind
    file: str  # where it is written
    line: int
    description: str | None = None
    checked: int = 0  # files
    breaking: int = 0  # files
    breaches: tuple[Breach, ...] = ()  # the first few
    unread: tuple[str, ...] = ()  # the first of the files that might break it


def _load(view: View) -> list[tuple[_ConventionEntry, Convention]]:
    """Each convention as it is written, and its row before it is checked."""

    def parse(path: str, source: SourceText) -> list[tuple[_ConventionEntry, Convention]]:
        found = []
        for line, rule in authored.entries(source, "conventions", _ConventionEntry):
            name, description = (authored.without_secrets(text, source) for text in (rule.id, rule.description))
            found.append((rule, Convention(name, "not-applicable", rule.kind, path, line, description or None)))
        return found

    return list(chain(*authored.load(view, view.externals.user_conventions, "conventions", parse)))


def _lines(pattern: Any, data: bytes) -> list[int]:
    lines, line, at = [], 1, 0
    for match in islice(pattern.finditer(data), _MOST_MATCHES):
        line, at = line + data.count(b"\n", at, match.start()), match.start()
        lines.append(line)
    return list(dict.fromkeys(lines))


def _reader(view: View) -> Callable[[SourceText], dict[int, list[int]] | None]:
    """Makes the function that gives a file's matching lines, by each convention's place in the list."""
    patterns = {n: authored.regex(rule.pattern) for n, (rule, _) in enumerate(_load(view)) if rule.pattern}

    def read(source: SourceText) -> dict[int, list[int]]:
        if source.binary and source.language:
            raise BadInput("it is not text; save it as UTF-8")
        return {number: lines for number, pattern in patterns.items() if (lines := _lines(pattern, source.unmasked))}

    return read if patterns else lambda source: None


_FILES = Select(("/.codegenie/conventions.{yaml,yml}", "/.codegenie/conventions/**/*.{yaml,yml}"))
_PER_FILE = PerFile(
    Select(("*",), links=True), dict[int, list[int]], _reader, Inputs(_FILES, externals=("user_conventions",))
)


class _Evidence(NamedTuple):
    checked: list[str]
    found: list[Breach]  # where the file, the pattern or the package is
    unread: list[Gap]


class _Checker:
    def __init__(self, view: View) -> None:
        self._view = view
        self.gaps: list[Gap] = []

    def _matching(self, patterns: Texts) -> list[str]:
        return sorted(filter(authored.globs(patterns), self._view.listing), key=prominence)

    def _unlisted(self, patterns: Texts) -> list[Gap]:
        """The folders that could not be listed, such as absent submodules, and might hold a file that matches."""
        taken_out = [pattern for pattern in patterns if pattern.startswith("!")]
        starts = [
            re.split(r"[*?\[{]", pattern.removeprefix("./").lstrip("/"))[0] if "/" in pattern[:-1] else ""
            for pattern in patterns
            if pattern not in taken_out
        ]
        return [
            gap
            for gap in self._view.unlisted
            if any(start.startswith(f"{gap.file}/") or f"{gap.file}/".startswith(start) for start in starts)
            and authored.globs(["*", *taken_out])(f"{gap.file}/_")
        ]

    @cached_property
    def _readings(self) -> tuple[dict[str, dict[int, list[int]]], dict[str, Gap]]:
        """The readings, and the files that could not be read. Those matter only if a convention names them."""
        unread: list[Gap] = []
        return self._view.readings(_PER_FILE, unread), {gap.file: gap for gap in unread}

    def _contents(self, number: int, rule: _ConventionEntry) -> _Evidence:
        readings, unread = self._readings
        paths = [path for path in self._matching(rule.files) if not self._view.has(path)]
        found = [Breach(path, line) for path in paths for line in readings.get(path, {}).get(number, ())]
        gaps = [unread[path] for path in paths if path in unread] + self._unlisted(rule.files)
        return _Evidence([path for path in paths if path not in unread], found, gaps)

    def _declarations(self, rule: _ConventionEntry) -> _Evidence:
        chosen = authored.globs(rule.files) if rule.files else lambda path: role_of(path) == "source"
        rows = [row for row in self._view.rows(manifests.PROBE) if chosen(row.file)]
        unread = [gap for gap in self._view.overview(manifests.PROBE).gaps if chosen(gap.file)]
        names = {ecosystem.name: ecosystem.normalise(rule.package) for ecosystem in ECOSYSTEMS}
        if rule.files:
            unread += [Gap(row.file, "its dependencies are not read") for row in rows if row.ecosystem not in names]
        rows = [row for row in rows if row.ecosystem in names]
        found = [
            Breach(row.file, need.line)
            for row in rows
            for need in row.requires
            if need.name == names[row.ecosystem] or f"{need.spec}@".startswith(f"npm:{rule.package}@")
        ]
        return _Evidence([row.file for row in rows], found, unread)

    def check(self, number: int, rule: _ConventionEntry, row: Convention) -> Convention:
        if rule.when and not self._matching(rule.when):
            return row
        if rule.pattern or rule.package:
            checked, found, unread = self._contents(number, rule) if rule.pattern else self._declarations(rule)
            if not checked and not unread:
                return row
        else:
            checked = self._matching(rule.files)
            found, unread = [Breach(path) for path in checked], self._unlisted(rule.files)
        breaches, absent = found, False
        if rule.kind == "must-contain":
            having = {breach.file for breach in found}
            breaches = [Breach(path) for path in checked if path not in having]
        elif rule.kind in ("must-exist", "must-depend") and found:  # one is enough
            breaches, unread = [], []
        elif rule.kind in ("must-exist", "must-depend"):
            breaches, absent = [Breach(path) for path in checked], True
        self.gaps += [Gap(gap.file, gap.reason, "fault" if gap.level == "fault" else "unchecked") for gap in unread]
        return replace(
            row,
            result="fail" if breaches or unread or absent else "pass",
            checked=len(checked),
            breaking=len({breach.file for breach in breaches}),
            breaches=tuple(breaches[:_MOST_PLACES]),
            unread=tuple(gap.file for gap in unread[:_MOST_PLACES]),
        )


def _failure(row: Convention) -> str:
    name = f"The convention {quoted(row.id)}{f' ({quoted(row.description)})' if row.description else ''}"
    if row.breaches:
        return f"{name} fails in {plural(row.breaking, 'file')}: {places(row.breaches, 3)}."
    if row.unread:
        return f"{name} cannot pass, since {listed(row.unread, 3)} could not be read."
    return f"{name} fails: no file matches."


def _run(view: View) -> Facts[Convention]:
    loaded, checker = _load(view), _Checker(view)
    unread = f" {listed([gap.file for gap in view.gaps], 3)} could not be read." if view.gaps else ""
    rows = [checker.check(number, *each) for number, each in enumerate(loaded)]
    flags = [
        Flag(rule.severity, "convention", _failure(row), row.file, row.line)
        for (rule, _), row in zip(loaded, rows, strict=True)
        if row.result == "fail"
    ]
    rows.sort(key=lambda row: ("fail", "pass", "not-applicable").index(row.result))
    headline = f"{plural(len(rows), 'convention')}: {counted(tally(row.result for row in rows))}."
    sentences = [(headline if rows else "No conventions to check.") + unread]
    for result, label in (("fail", "Failing"), ("pass", "Passing")):
        if names := [row.id for row in rows if row.result == result]:
            sentences.append(f"{label}: {listed(names)}.")
    return Facts(rows, sentences, flags=flags, gaps=checker.gaps)


_INPUTS = Inputs(_FILES, listing=True, probes=(manifests.PROBE,), externals=("user_conventions",))
PROBE = Probe("conventions", "organisation", _run, Convention, inputs=_INPUTS, per_file=_PER_FILE)
