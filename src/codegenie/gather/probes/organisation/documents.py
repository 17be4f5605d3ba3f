"""Notes, decisions, instructions and the user's outside documents, cut into passages for keyword search."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import msgspec

from codegenie import config
from codegenie.errors import BadInput
from codegenie.gather import authored, prose
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.externals import FileSignatures
from codegenie.gather.freshness import uncovered
from codegenie.gather.probes.organisation import decisions, instructions, notes
from codegenie.gather.prose import Heading, Prose
from codegenie.gather.records import Facts, Gap, Record
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, plural, tally
from codegenie.repo.paths import role_of
from codegenie.secrets.redact import redact
from codegenie.secrets.secretscan import RedactedBytes

_LONGEST = 2000
_SOURCES: tuple[Probe[Any], ...] = (notes.PROBE, decisions.PROBE, instructions.PROBE)
DATABASE = "documents.db"


class Passage(Record, frozen=True):
    source: str  # "notes", "decisions", "instructions", "repository", or the name in the user's settings
    file: str
    line: int
    title: str
    text: str


def database(rows: RedactedBytes) -> RedactedBytes:
    """The full-text index of the passages, in SQLite's FTS5."""
    import sqlite3

    passages = msgspec.json.Decoder(Passage).decode_lines(rows)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(
            "CREATE VIRTUAL TABLE passage USING fts5"
            "(source UNINDEXED, file UNINDEXED, line UNINDEXED, title, text, tokenize = 'porter unicode61')"
        )
        with db:
            db.executemany("INSERT INTO passage VALUES (?, ?, ?, ?, ?)", map(msgspec.structs.astuple, passages))
        return RedactedBytes(db.serialize())


class PassageCounts(Record, frozen=True):
    files: dict[str, int]  # by source
    passages: dict[str, int]


def _pieces(lines: list[str], first: int) -> Iterator[tuple[int, str]]:
    """A section's text in pieces of limited length, each with its first line."""
    start, text = first, ""
    for number, line in enumerate(lines, first):
        for part in _wrapped(line):
            if len(text) + len(part) > _LONGEST and text:
                yield start, text.rstrip()
                text = ""
            if text or part.strip():
                start, text = start if text else number, f"{text}{part}\n"
    if text:
        yield start, text.rstrip()


def _wrapped(line: str) -> Iterator[str]:
    """A long line in pieces. It is redacted before it is cut, since the redactor would not know half of a secret."""
    line, at = redact(line) if len(line) > _LONGEST else line, 0
    while len(line) - at > _LONGEST:
        end = line.rfind(" ", at, at + _LONGEST) + 1 or at + _LONGEST
        yield line[at:end]
        at = end
    yield line[at:]


def passages(origin: str, file: str, source: SourceText) -> list[Passage]:
    text = Prose(source)
    name = text.title() or file.rstrip("/").rpartition("/")[2]
    sections = [Heading(0, name, text.start + 1), *text.headings()]
    found = []
    for heading, end in zip(sections, [*(each.line for each in sections[1:]), len(text.lines) + 1], strict=True):
        title = name if heading.title == name else f"{name}: {heading.title}"
        pieces = list(_pieces(text.lines[heading.body - 1 : end - 1], heading.body))
        if heading.line:
            pieces[:1] = [(heading.line, pieces[0][1] if pieces else "")]
        found += [Passage(origin, file, line, title, piece) for line, piece in pieces]
    return found


def _external(docs: config.Docs, signatures: FileSignatures, gaps: list[Gap]) -> Iterator[Passage]:
    files = authored.by_relative_path(signatures, docs.place)
    if docs.url:
        url = urlsplit(docs.url)
        files = {f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}": path for path in files.values()}
        reason = "the page has not been fetched; run `codegenie gather --fetch-docs`"
    else:
        files = {
            name: path
            for name, path in files.items()
            if path.suffix[1:].lower() in prose.SUFFIXES and not path.name.startswith(".")
        }
        reason = "the folder is missing or has no .md, .rst, .adoc or .txt file; correct its `path` in your config.toml"
    if not files:
        gaps.append(Gap(f"docs:{docs.name}", reason, "unchecked"))
    for name, path in files.items():
        try:
            yield from passages(docs.name, name, authored.read_user_file(path))
        except BadInput as error:
            gaps.append(Gap(f"docs:{docs.name}/{name}", str(error), "unreadable"))


def _run(view: View) -> Facts[Passage]:
    rows: list[Passage] = []
    gaps: list[Gap] = []
    seen: set[str] = set()
    digests = view.digests()
    for probe in _SOURCES:
        paths = []
        for row in sorted(view.rows(probe), key=lambda row: getattr(row, "link", False)):
            if (probe is notes.PROBE or role_of(row.file) != "vendored") and digests[row.file] not in seen:
                seen.add(digests[row.file])
                paths.append(row.file)
        rows += [row for found in view.parsed(partial(passages, probe.name), paths) for row in found]
    for docs, signatures in view.externals.docs:
        rows += _external(docs, signatures, gaps)
    unread = [gap for probe in _SOURCES for gap in view.overview(probe).gaps if view.has(gap.file)]
    unread = [gap for gap in unread if gap.level != "note" or role_of(gap.file) in ("source", "example")]
    files = tally(source for source, _ in dict.fromkeys((row.source, row.file) for row in rows))
    origins = f"{plural(sum(files.values()), 'file')}: {counted(files)}"
    headline = f"{plural(len(rows), 'passage')} in the full-text index, from {origins}."
    return Facts(
        rows,
        [headline if rows else "No notes, decisions, instructions or outside documents to search."],
        PassageCounts(files, tally(row.source for row in rows)),
        gaps=gaps,
        freshness=uncovered([gap.file for gap in unread + gaps]),
        attachments={DATABASE: database} if rows else {},
        show_rows=False,
    )


_FILES = Select((f"/{notes.FOLDER}/**/{prose.ANY_NAME}", *decisions.FILES.patterns, *instructions.FILES.patterns))
_INPUTS = Inputs(_FILES, probes=_SOURCES, externals=("docs",))
PROBE = Probe("documents", "organisation", _run, Passage, PassageCounts, _INPUTS)
