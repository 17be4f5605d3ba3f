"""Times a promotion among 50,000 entries against one among 100, and counts how often tripwires fire on advisories.

`learning.py FOLDER` reads the summaries of the OSV records under FOLDER.
"""

import json
import statistics
import sys
import tempfile
import time
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path

from codegenie.ledger.events import Ledger
from codegenie.ledger.iterations import iteration
from codegenie.ledger.memory import EntryDraft, Memory, SignOff
from codegenie.ledger.switches import LearningBudget
from codegenie.recipes import tripwires

SMALL, LARGE, PROMOTIONS, TARGET, MOST_FIRING = 100, 50_000, 50, 2, 0.001


def promote(memory, run, number):
    """The time of all that an entry takes of the ledger, from its first write to its promotion."""
    started = time.perf_counter()
    draft = EntryDraft("recipe", f"npm/p{number % 997}", "a name", str(number), "a benchmark", "", f"{number} " * 100)
    entry = memory.add(run, draft)
    memory.sign_off(entry.id, run, SignOff(entry.hash, memory.live_set(), "it passed"))
    memory.promote(entry.id, run, LearningBudget(5, 200))
    return time.perf_counter() - started


@contextmanager
def filled(path, count):
    with closing(Ledger(path)) as ledger, iteration(memory := Memory(ledger)) as run, ledger.transaction():
        for number in range(count):
            promote(memory, run, number)
    with closing(Ledger(path)) as ledger, iteration(memory := Memory(ledger)) as run:
        yield lambda number: promote(memory, run, count + number)


def summaries(folder):
    for path in folder.rglob("*.json"):
        yield json.loads(path.read_bytes()).get("summary")
    for path in folder.rglob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            yield from (json.loads(archive.read(name)).get("summary") for name in archive.namelist())


def main(advisories):
    with (
        tempfile.TemporaryDirectory() as one,
        tempfile.TemporaryDirectory() as other,
        filled(Path(one, "ledger.db"), SMALL) as small,
        filled(Path(other, "ledger.db"), LARGE) as large,
    ):
        # In turns, so that a change in the machine's load falls on both.
        pairs = [(small(number), large(number)) for number in range(PROMOTIONS)]
    at_small, at_large = map(statistics.median, zip(*pairs, strict=True))
    print(f"promotion: {at_small * 1000:.2f} ms at {SMALL:,} live entries, {at_large * 1000:.2f} ms at {LARGE:,}")
    print(f"ratio: {at_large / at_small:.2f} (target: at most {TARGET})")
    texts = list(filter(None, summaries(advisories)))
    fired = list(filter(tripwires.in_prose, texts))
    print(*fired, f"tripwires: {len(fired)} of {len(texts):,} summaries (target: under {MOST_FIRING:.1%})", sep="\n")
    return at_large > TARGET * at_small or len(fired) >= MOST_FIRING * len(texts)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
