"""Turns each entry of a manifest into the rows or files that it stands for, the most telling first."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any

import msgspec

from codegenie.context import skills
from codegenie.context.answers import Answer, Passage
from codegenie.context.bundle import ranking
from codegenie.context.bundle.entries import BANDS, FACTS, SEEDS, Band, ManifestEntry
from codegenie.context.bundle.manifest import Manifest
from codegenie.context.bundle.model import Candidate, Section, ShownFile, ShownRow
from codegenie.context.facts import Context
from codegenie.context.queries import consumers, docs, importers, refs, tests
from codegenie.errors import BadInput
from codegenie.gather import authored
from codegenie.gather.freshness import Fresh, Freshness, Stale
from codegenie.gather.probes.code import definitions
from codegenie.gather.probes.code.definitions import Definition
from codegenie.gather.probes.organisation import documents, instructions
from codegenie.gather.probes.repository import languages
from codegenie.gather.source import MAX_PARSED_BYTES
from codegenie.gather.words import listed, plural, quoted
from codegenie.repo.paths import PARSED, holds_only_a_secret, language_of, prominence, role_of
from codegenie.secrets.redact import redact, redact_values, short
from codegenie.secrets.secretscan import STAND_IN

_QUERIES: dict[str, Callable[[Context, str], Answer[Any]]] = {
    "importers": importers.ask, "tests": tests.ask, "consumers": consumers.ask, "refs": refs.ask, "docs": docs.ask,
}  # fmt: skip
_MOST_TARGETS, _MOST_LISTED = 50, 20
_SIGNATURES, _SIGNATURES_OF_A_SEED = 4, 12
_NO_FILE, _NO_TARGET = "No file matches.", "There is nothing to ask about."
_MOST_LINES, _WIDTH = 12, 110  # of a signature


def _row(value: Any, fields: tuple[str, ...] = ()) -> ShownRow:
    data = redact_values(msgspec.to_builtins(value))
    data = {key: data[key] for key in fields or data if data.get(key) not in (None, "", [], {})}
    shown = {key: each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for key, each in data.items()}
    return ShownRow("; ".join(f"{key}: {each}" for key, each in shown.items()), data)


def _result(target: str, result: Any, named: bool) -> ShownRow:
    data = _row({"target": target} | msgspec.structs.asdict(result)).data
    return ShownRow(f"{target}: {result}" if named else str(result), data)


def _equals(value: object, wanted: str) -> bool:
    """Whether a field meets a `where` condition. `true` and `false` also ask whether it has a value."""
    return str(value) == wanted or wanted.lower() == str(bool(value)).lower()


@dataclass
class Sections:
    context: Context
    manifest: Manifest
    seeds: list[str]
    ranked: list[str]

    def __iter__(self) -> Iterator[Section]:
        for band in BANDS:
            if band == "should_read":
                yield from (each for each in self._guidance() if each.candidates or each.notes)
            for entry in getattr(self.manifest.written, band):
                if self.seeds or entry.taken_from != SEEDS:
                    section = self._section(band, entry)
                    if band == "must_read" or not self._is_idle(section):
                        yield section

    def _section(self, band: Band, entry: ManifestEntry) -> Section:
        if entry.fact:
            return self._fact(band, entry)
        return self._glob(band, entry) if entry.glob else self._query(band, entry)

    def _is_idle(self, section: Section) -> bool:
        """Whether to drop an empty section. A shipped manifest asks for much that few repositories have."""
        is_empty = not section.candidates and isinstance(section.freshness, Fresh)
        return is_empty and self.manifest.origin == "shipped" and section.notes in ([], [_NO_FILE], [_NO_TARGET])

    @cached_property
    def _places(self) -> dict[str, int]:
        return {file: number for number, file in enumerate(self.ranked)}

    def _place(self, file: str) -> tuple[int, tuple[int, int, str]]:
        return self._places.get(file, len(self.ranked)), prominence(file)

    def _guidance(self) -> Iterator[Section]:
        context = self.context
        rows = [row for row in context.rows(instructions.PROBE) if role_of(row.scope) in ("source", "example")]
        found = [Candidate(partial(_row, row, ("file", "agent", "scope", "globs"))) for row in rows]
        freshness = context.freshness(instructions.PROBE)
        notes = self._gaps("instructions")
        if not notes and isinstance(freshness, Stale):
            notes = ["They could not be listed."]
        yield Section("should_read", "agent instructions", freshness, notes, found, _MOST_LISTED)
        index = skills.index(context)
        used = [row.name for row in context.rows(languages.PROBE)]
        found = [
            Candidate(partial(_row, {"name": skill.name, "description": short(skill.description, 300)}))
            for skill in index.applying(self.manifest.task, used or ["none"])
        ]
        notes = ["`codegenie skills show NAME` prints one."] if found else []
        if index.problems:
            notes.append(f"{len(index.problems)} did not load; `codegenie skills list` says why.")
        yield Section("should_read", "skills", Fresh(), notes, found, _MOST_LISTED)

    def _gaps(self, name: str) -> list[str]:
        gaps = [gap for gap in self.context.overview(FACTS[name]).gaps if role_of(gap.file) == "source"]
        if not (first := min(filter(self._allowed, gaps), key=lambda gap: gap.level == "note", default=None)):
            return []
        reason = short(first.reason.removeprefix(f"{first.file}: ")).rstrip(".")
        return [f"{plural(len(gaps), 'gap')}, the first in {quoted(first.file)}: {reason}."]

    def _allowed(self, row: Any) -> bool:
        """Whether a row may be shown. A repository's manifest may not ask for what comes from the user's own files."""
        if self.manifest.origin != "repository":
            return True
        if isinstance(row, Passage | documents.Passage):
            return all(row.source != outside.name for outside in self.context.gathering.user.gather.docs)
        return not getattr(row, "file", "").startswith((authored.USER, "docs:"))

    def _rows(self, name: str, where: dict[str, str]) -> list[Any]:
        rows = filter(self._allowed, self.context.rows(FACTS[name]))
        return [row for row in rows if all(_equals(getattr(row, key), value) for key, value in where.items())]

    def _targets(self, entry: ManifestEntry) -> tuple[list[str], Freshness]:
        if entry.taken_from in ("", SEEDS):
            return self.seeds if entry.taken_from else list(entry.target), Fresh()
        name, _, field = entry.taken_from.partition(".")
        values = (getattr(row, field) for row in self._rows(name, entry.where))
        flat = (each for value in values for each in (value if isinstance(value, tuple | list) else [value]))
        found = dict.fromkeys(each for each in flat if each and isinstance(each, str))
        return list(found), self.context.freshness(FACTS[name])

    def _fact(self, band: Band, entry: ManifestEntry) -> Section:
        probe, only_summary = FACTS[entry.fact], entry.limit == 0
        overview, rows = self.context.overview(probe), [] if only_summary else self._rows(entry.fact, entry.where)
        notes = [short(text, 300) for text in overview.sentences[: 2 if only_summary else 1]] + self._gaps(entry.fact)
        said = band != "must_read" and any(each.fact == entry.fact for each in self.manifest.written.must_read)
        notes = [] if said else notes
        if not only_summary:
            notes += _withheld(sum(not self._allowed(row) for row in self.context.rows(probe)))
            if entry.where and overview.count and not rows:
                notes.append("No row matches.")
        title = f"{entry.fact}{' in short' if only_summary else ''}{_conditions(entry)}"
        found = [Candidate(partial(_row, row, entry.fields)) for row in rows]
        return Section(band, title, self.context.freshness(probe), notes, found, entry.limit)

    def _glob(self, band: Band, entry: ManifestEntry) -> Section:
        context, (taken_from, freshness) = self.context, self._targets(entry)
        every = [file for file in taken_from if file in context.files] if entry.taken_from else context.paths
        if entry.show == "signatures":
            every = [file for file in every if file in self._places]
            freshness = freshness if isinstance(freshness, Stale) else context.freshness(definitions.PROBE)
        files = sorted(filter(authored.globs(entry.glob), every), key=self._place)
        load = self._outline if entry.show == "signatures" else partial(self._text, band)
        title = f"{entry.show} of {entry.taken_from or listed(entry.glob, 3)}{_conditions(entry)}"
        notes = [_NO_FILE] if not files and isinstance(freshness, Fresh) else []
        if entry.show == "signatures" and any(language_of(file) not in PARSED for file in files):
            notes.append("Only JavaScript, TypeScript and Python have signatures.")
        return Section(band, title, freshness, notes, [Candidate(partial(load, f), f) for f in files], entry.limit)

    def _text(self, band: Band, file: str) -> ShownFile:
        if band != "must_read" and self.context.gathering.snapshot.statuses[file].st_size > MAX_PARSED_BYTES:
            raise BadInput(f"{file} is over {MAX_PARSED_BYTES >> 20} MB")
        # What counts as a secret depends on the name of the file that a link leads to.
        path = self.context.path_of(file)
        if (source := self.context.source(path)).binary:
            raise BadInput(f"{file} is not text")
        if holds_only_a_secret(path):
            return ShownFile(file, "text", redact(re.sub(r"(?m)^.+$", STAND_IN, source.text)))
        return ShownFile(file, "text", redact(source.text))

    @cached_property
    def _names_in_seeds(self) -> set[str]:
        return {name for seed in self.seeds for name in self.context.derived(ranking.shared_names).words.get(seed, ())}

    def _outline(self, file: str) -> ShownFile:
        rows = self.context.derived(ranking.CodeIndex).definitions.get(file, [])
        most = _SIGNATURES_OF_A_SEED if file in self.seeds else _SIGNATURES
        text = _signatures(rows, self.context.source(file).text, self._names_in_seeds, most) if rows else ""
        return ShownFile(file, "signatures", redact(text), max(len(rows) - most, 0))

    def _query(self, band: Band, entry: ManifestEntry) -> Section:
        assert entry.query
        targets, freshness = self._targets(entry)
        notes = [_NO_TARGET] if not targets and isinstance(freshness, Fresh) else []
        if len(targets) > _MOST_TARGETS:
            notes.append(f"Only the first {_MOST_TARGETS} of {len(targets)} were asked about.")
        columns, methods, empty, refused, withheld = [], set(), [], [], 0
        for target in targets[:_MOST_TARGETS]:
            try:
                answer = _QUERIES[entry.query](self.context, target)
            except BadInput as error:
                refused.append(short(str(error)))
                continue
            results = list(filter(self._allowed, answer.results))
            if entry.query in ("importers", "tests"):
                results.sort(key=lambda result: (result.depth or 0, self._place(result.file)))
            named = len(targets) > 1 and entry.query != "consumers"
            columns.append([Candidate(partial(_result, target, result, named)) for result in results])
            freshness = freshness if isinstance(freshness, Stale) else answer.freshness
            methods.add(answer.method)
            withheld += len(answer.results) - len(results)
            if not answer.results:
                empty.append(target)
            if len(targets) == 1:
                notes += answer.notes
        if methods:
            notes.append(f"By {' and '.join(sorted(methods))}.")
        if empty:
            notes.append(f"None was seen for {listed(empty, 8)}.")
        notes += _withheld(withheld)
        if refused:
            notes.append(f"{len(refused)} could not be asked about: {refused[0]}.")
        # Each target has its first result before any has its second.
        found = [each for results in zip_longest(*columns) for each in results if each]
        title = f"{entry.query} of {entry.taken_from or listed(targets, 3)}{_conditions(entry)}"
        return Section(band, title, freshness, notes, found, entry.limit)


def _withheld(count: int) -> list[str]:
    return [f"Withheld, as not from the repository's files: {plural(count, 'row')}."] if count else []


def _conditions(entry: ManifestEntry) -> str:
    return short("".join(f", {key}: {value}" for key, value in entry.where.items()), 100)


def _signature(row: Definition, lines: list[str]) -> str:
    """A definition's text up to the line on which its parameters end, as one line."""
    owner, _, name = row.name.rpartition(".")
    own = lines[row.line - 1 : min(row.end_line, row.line + _MOST_LINES)]
    text = ""
    for line in redact("\n".join(line[:2000] for line in own)).split("\n"):
        if text or name in line or not line.lstrip().startswith("@"):
            text += " " + (line.partition("  # ")[0].partition(" // ")[0]).strip()
        if text and (row.kind == "variable" or text.count("(") <= text.count(")")):
            break
    text = text.partition(" = ")[0] if row.kind == "variable" else re.sub(r"(?<=\() |,? (?=\))", "", text)
    return f"{row.line}: {f'({owner}) ' if owner else ''}{short(text.strip().rstrip(' {:=<') or row.name, _WIDTH)}"


def _signatures(rows: list[Definition], text: str, wanted: Collection[str], most: int) -> str:
    """The signatures of `most` definitions: those whose names are wanted, then the exported, then the long."""

    def worth(row: Definition) -> tuple[bool, bool, bool, int]:
        return row.kind != "variable", row.name.rpartition(".")[2] in wanted, row.exported, row.end_line - row.line

    chosen, lines = sorted(rows, key=worth, reverse=True)[:most], text.split("\n")
    return "\n".join(_signature(row, lines) for row in sorted(chosen, key=lambda row: row.line))
