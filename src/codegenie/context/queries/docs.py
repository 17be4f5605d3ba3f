"""Keyword search over the repository's documents, notes, decisions, agent instructions and outside documents."""

import sqlite3
from contextlib import closing

from codegenie.context.answers import Answer, Passage
from codegenie.context.facts import Context
from codegenie.gather.probes.organisation import documents, passages


def ask(context: Context, words: str, limit: int = 10) -> Answer[Passage]:
    if (database := context.outcome(passages.PROBE.name).attachments.get(documents.DATABASE)) is None:
        return Answer([], context.freshness(passages.PROBE), "full text")
    # Between double quotes, nothing is an operator to FTS5.
    terms = words.encode(errors="replace").decode().replace('"', " ").replace("\0", " ").split()
    with closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(database)
        found = db.execute(
            "SELECT file, line, source, title, snippet(passage, 4, '', '', '...', 40) FROM passage "
            "WHERE passage MATCH ? ORDER BY bm25(passage, 0, 0, 0, 3, 1), rowid LIMIT ?",
            (" OR ".join(f'"{term}"' for term in terms or [""]), limit),
        )
        results = [
            Passage(file, line, source, title, " ".join(text.split())) for file, line, source, title, text in found
        ]
    searched = "Documents are searched, but not code, changelogs or the files of tests."
    return Answer(results, context.freshness(passages.PROBE), "full text", [] if results else [searched])
