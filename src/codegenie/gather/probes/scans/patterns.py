"""Where the code matches an ast-grep rule: a built-in one, the repository's or the user's."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from codegenie.errors import BadInput
from codegenie.gather import authored
from codegenie.gather.contract import Inputs, PerFile, Probe, Select, View
from codegenie.gather.probes.scans import rules
from codegenie.gather.records import Facts, Flag, Gap, Record, Severity, in_source
from codegenie.gather.source import MAX_PARSED_BYTES, SourceText
from codegenie.gather.words import places, plural, quoted, tally
from codegenie.repo.paths import language_of, role_of

_FLAGGED: dict[str, Severity] = {"error": "high", "warning": "medium"}
_IGNORE = "ast-grep-ignore"

Lines = dict[int, list[int] | None]
"""The lines that match, by each rule's place in the list. None for a rule on which ast-grep failed."""


class PatternMatch(Record, frozen=True):
    rule: str
    file: str
    line: int
    severity: str


class PatternCounts(Record, frozen=True):
    rules: int
    matches: dict[str, int]  # by rule


def _is_ignored(lines: list[str], at: int, rule: str) -> bool:
    """Whether an `ast-grep-ignore` comment, on the same line or alone on the one above, covers the rule."""
    above = lines[at - 1] if at and re.match(r"\s*(?:\{?/[/*]|#|--|<!--)", lines[at - 1]) else ""
    tails = (line.partition(_IGNORE)[2] for line in (lines[at], above) if _IGNORE in line)
    return any(not tail.startswith(":") or rule in re.findall(r"[\w./-]+", tail) for tail in tails)


def _reader(view: View) -> Callable[[SourceText], Lines | None]:
    loaded = rules.load(view)

    @cache
    def for_language(language: str) -> tuple[Any, list[tuple[int, Any]]]:
        prefilter = {number: rule.prefilter for number, rule in enumerate(loaded) if language in rule.languages}
        either = authored.regex("|".join(f"(?:{each})" for each in prefilter.values())) if prefilter else None
        return either, [(number, authored.regex(each)) for number, each in prefilter.items()]

    def read(source: SourceText) -> Lines | None:
        either, each = for_language(source.language)
        if either is not None and source.binary:
            raise BadInput("it is not text")
        if either is None or not either.search(data := source.unmasked):
            return None
        if len(data) > MAX_PARSED_BYTES:
            raise BadInput(f"it is over {MAX_PARSED_BYTES >> 20} MB, so it is not parsed")
        text = data.decode(errors="replace")
        with rules.as_bad_input():
            root = rules.parse(text, source.language)
        lines = text.split("\n") if _IGNORE in text else []
        found: Lines = {}
        for number in (number for number, prefilter in each if prefilter.search(data)):
            rule = loaded[number]
            try:
                with rules.as_bad_input():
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


def _flag(rule: rules.PatternRule, row: PatternMatch) -> Flag:
    message = f"{quoted(rule.message.removesuffix('.'), 200)}." if rule.file else rule.message
    text = f"Matches {quoted(rule.id)}{f': {message}' if rule.message else '.'}"
    return Flag(_FLAGGED[rule.severity], "pattern", text, row.file, row.line)


def _run(view: View) -> Facts[PatternMatch]:
    loaded, broken = rules.load(view), len(view.gaps)
    unread: list[Gap] = []
    found, gaps = [], []
    for path, reading in view.readings(_PER_FILE, unread).items():
        for number, lines in reading.items():
            if not (rule := loaded[number]).applies(path):
                continue
            if lines is None:
                gaps.append(Gap(path, f"ast-grep failed on it with the rule {rule.id}", "unchecked"))
            else:
                found += [(rule, PatternMatch(rule.id, path, line, rule.severity)) for line in lines]
    for gap in unread:
        if any(language_of(gap.file) in rule.languages and rule.applies(gap.file) for rule in loaded):
            view.gaps.append(gap)
    found.sort(key=lambda pair: (role_of(pair[1].file) != "source", pair[1].severity not in _FLAGGED))
    rows = [row for _, row in found]
    own = in_source(rows)
    count = plural(len(own), "match", "matches") if own else "No match"
    headline = f"{count} of {plural(len(loaded), 'code pattern')} in the source files"
    headline += f", and {len(rows) - len(own):,} in tests, examples and vendored code." if len(rows) > len(own) else "."
    if broken:
        headline += f" {plural(broken, 'rule or file of rules', 'rules or files of rules')} did not load."
    commonest = list(tally(row.rule for row in own))[:5]
    details = [f"{quoted(name)}: {places([row for row in own if row.rule == name], 3)}." for name in commonest]
    flags = [_flag(rule, row) for rule, row in found[: len(own)] if row.severity in _FLAGGED]
    return Facts(rows, [headline, *details], PatternCounts(len(loaded), tally(row.rule for row in rows)), flags, gaps)


PROBE = Probe("patterns", "scans", _run, PatternMatch, PatternCounts, _INPUTS, _PER_FILE)
