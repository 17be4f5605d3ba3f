"""Where the code matches an ast-grep rule: a built-in one, the repository's or the user's."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from codegenie.errors import BadInput
from codegenie.gather import authored
from codegenie.gather.contract import Inputs, PerFile, Probe, Select, View
from codegenie.gather.probes.scans import rules
from codegenie.gather.records import Facts, Flag, Gap, Record, Severity
from codegenie.gather.source import MAX_PARSED_BYTES, SourceText
from codegenie.gather.words import joined, place, plural, quoted, tally
from codegenie.repo.paths import language_of, role_of

_FLAGGED: dict[str, Severity] = {"error": "high", "warning": "medium"}
_IGNORE = "ast-grep-ignore"

Lines = dict[int, list[int] | None]
"""By each rule's place in the list. None if ast-grep failed."""


class PatternMatch(Record, frozen=True):
    rule: str
    file: str
    line: int
    severity: str


class PatternCounts(Record, frozen=True):
    rules: int
    matches: dict[str, int]  # by rule


def _is_ignored(lines: list[str], at: int, rule: str) -> bool:
    """By ast-grep's comment, on the same line or alone on the one above."""
    above = lines[at - 1] if at and re.match(r"\s*(?:\{?/[/*]|#|--|<!--)", lines[at - 1]) else ""
    tails = (line.partition(_IGNORE)[2] for line in (lines[at], above) if _IGNORE in line)
    return any(not tail.startswith(":") or rule in re.findall(r"[\w./-]+", tail) for tail in tails)


def _reader(view: View) -> Callable[[SourceText], Lines | None]:
    loaded = rules.load(view)

    @cache
    def for_language(language: str) -> tuple[Any, list[tuple[int, Any]]]:
        needs = {number: rule.needs for number, rule in enumerate(loaded) if language in rule.languages}
        either = authored.regex("|".join(f"(?:{each})" for each in needs.values())) if needs else None
        return either, [(number, authored.regex(each)) for number, each in needs.items()]

    def read(source: SourceText) -> Lines | None:
        either, each = for_language(source.language)
        if either is not None and source.binary:
            raise BadInput("it is not text")
        if either is None or not either.search(data := source.unmasked):
            return None
        if len(data) > MAX_PARSED_BYTES:
            raise BadInput(f"it is over {MAX_PARSED_BYTES >> 20} MB, so it is not parsed")
        text = data.decode(errors="replace")
        with rules.guarded():
            root = rules.parse(text, source.language)
        lines = text.split("\n") if _IGNORE in text else []
        found: Lines = {}
        for number in (number for number, needs in each if needs.search(data)):
            rule = loaded[number]
            try:
                with rules.guarded():
                    starts = sorted({node.range().start.line for node in root.find_all(rule.config)})
            except BadInput:
                found[number] = None
                continue
            if kept := [at + 1 for at in starts if not (lines and _is_ignored(lines, at, rule.id))]:
                found[number] = kept
        return found

    return read


_INPUTS = Inputs(Select(("/.codegenie/rules/**/*.{yaml,yml}",)), externals=("user_rules",))
_PER_FILE = PerFile(Select(languages=tuple(rules.LANGUAGES)), Lines, _reader, _INPUTS)


def _flag(rule: rules.Rule, row: PatternMatch) -> Flag:
    message = f"{quoted(rule.message.removesuffix('.'), 200)}." if rule.file else rule.message
    text = f"Matches {quoted(rule.id)}{f': {message}' if rule.message else '.'}"
    return Flag(_FLAGGED[rule.severity], "pattern", text, row.file, row.line)


def _run(view: View) -> Facts[PatternMatch]:
    loaded, broken = rules.load(view), len(view.gaps)
    readings = view.readings(_PER_FILE)
    view.gaps[broken:] = [
        gap
        for gap in view.gaps[broken:]
        if any(language_of(gap.file) in rule.languages and rule.applies(gap.file) for rule in loaded)
    ]
    found, gaps = [], []
    for path, reading in readings.items():
        for number, lines in reading.items():
            if (rule := loaded[number]).applies(path):
                found += [(rule, PatternMatch(rule.id, path, line, rule.severity)) for line in lines or ()]
                gaps += [Gap(path, f"ast-grep failed on it with the rule {rule.id}", "unchecked")] * (lines is None)
    found.sort(key=lambda pair: (role_of(pair[1].file) != "source", pair[1].severity not in _FLAGGED))
    rows = [row for _, row in found]
    own = [row for row in rows if role_of(row.file) == "source"]
    count = plural(len(own), "match", "matches") if own else "No match"
    headline = f"{count} of {plural(len(loaded), 'code pattern')} in the source files"
    headline += f", and {len(rows) - len(own):,} in tests, examples and vendored code." if len(rows) > len(own) else "."
    sentences = [
        headline
        + (f" {plural(broken, 'rule or file of rules', 'rules or files of rules')} did not load." * bool(broken))
    ]
    for name, total in list(tally(row.rule for row in own).items())[:5]:
        places = [place(row.file, row.line) for row in own if row.rule == name]
        sentences.append(f"{quoted(name)}: {joined(places, 3, total)}.")
    flags = [_flag(rule, row) for rule, row in found[: len(own)] if row.severity in _FLAGGED]
    return Facts(rows, sentences, PatternCounts(len(loaded), tally(row.rule for row in rows)), flags, gaps)


PROBE = Probe("patterns", "scans", _run, PatternMatch, PatternCounts, _INPUTS, _PER_FILE)
