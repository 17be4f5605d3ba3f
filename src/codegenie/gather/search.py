"""The full-text index of notes and documents, in SQLite's FTS5."""

from contextlib import closing

import msgspec

from codegenie.gather.records import Record
from codegenie.secrets.secretscan import RedactedBytes

FILE = "documents.db"


class Passage(Record, frozen=True):
    source: str  # "notes", "decisions", "instructions", "repository", or the name in the user's settings
    file: str
    line: int
    title: str
    text: str


def database(rows: RedactedBytes) -> RedactedBytes:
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
