"""Keyword search over notes and documents, with SQLite's FTS5."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from codegenie.errors import Unavailable
from codegenie.gather import run
from codegenie.gather.contract import Record
from codegenie.gather.freshness import Freshness
from codegenie.gather.writer import DATA
from codegenie.secretscan import RedactedBytes

PROBE, FILE = "documents", "documents.db"


class Passage(Record, frozen=True):
    source: str  # "notes", "decisions", "instructions", or the name in the user's settings
    file: str
    line: int
    title: str
    text: str


class Hit(Record, frozen=True):
    file: str
    line: int
    source: str
    title: str
    excerpt: str


class Answer(Record, frozen=True):
    results: list[Hit]
    freshness: Freshness


def database(rows: RedactedBytes) -> RedactedBytes:
    passages = msgspec.json.Decoder(Passage).decode_lines(rows)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(
            "CREATE VIRTUAL TABLE passage USING fts5"
            "(source UNINDEXED, file UNINDEXED, line UNINDEXED, title, text, tokenize = 'porter unicode61')"
        )
        with db:
            db.executemany("INSERT INTO passage VALUES (?, ?, ?, ?, ?)", map(msgspec.structs.astuple, passages))
        return RedactedBytes(db.serialize())


def ask(root: Path, words: Sequence[str], limit: int) -> Answer:
    """Gathers first, so the answer is never from old files. What a run with other flags wrote is left as it is."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="codegenie-") as out:
        state = run.gather(root, run.Options(Path(out))).probes[PROBE]
        if state.freshness is None:
            raise Unavailable(f"the documents could not be indexed: {state.reason}; run `codegenie gather` to see why")
        return Answer(_best(Path(out, DATA, FILE), words, limit), state.freshness)


def _best(path: Path, words: Sequence[str], limit: int) -> list[Hit]:
    """Between double quotes, nothing is an operator to FTS5."""
    terms = " ".join(words).encode(errors="replace").decode().replace('"', " ").replace("\0", " ").split()
    if not terms:
        return []
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as db:
        found = db.execute(
            "SELECT file, line, source, title, snippet(passage, 4, '', '', '...', 40) FROM passage "
            "WHERE passage MATCH ? ORDER BY bm25(passage, 0, 0, 0, 3, 1), rowid LIMIT ?",
            (" OR ".join(f'"{term}"' for term in terms), limit),
        )
        return [Hit(file, line, source, title, " ".join(text.split())) for file, line, source, title, text in found]
