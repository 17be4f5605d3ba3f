"""Times an append to a ledger of 100,000 events against one of 100, and `verify` of the larger."""

import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from codegenie.ledger.chain import verify
from codegenie.ledger.events import Ledger

SMALL, LARGE, APPENDS, TARGET = 100, 100_000, 100, 2


def append(ledger, number):
    started = time.perf_counter()
    ledger.append("note", f"run-{number // 200}", f"case-{number % 997}", {"score": 1.0, "text": "x" * 300})
    return time.perf_counter() - started


def filled(path, count):
    with closing(Ledger(path)) as ledger, ledger.transaction():
        for number in range(count):
            append(ledger, number)
    return closing(Ledger(path))


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        filled(Path(folder, "small.db"), SMALL) as small,
        filled(Path(folder, "large.db"), LARGE) as large,
    ):
        # In turns, so that a change in the machine's load falls on both.
        pairs = [(append(small, number), append(large, number)) for number in range(APPENDS)]
        at_small, at_large = map(statistics.median, zip(*pairs, strict=True))
        started = time.perf_counter()
        head = verify(large)
        seconds = time.perf_counter() - started
    print(f"append, median of {APPENDS}: {at_small * 1000:.2f} ms at {SMALL:,}, {at_large * 1000:.2f} ms at {LARGE:,}")
    print(f"ratio: {at_large / at_small:.2f} (target: at most {TARGET})")
    print(f"verify: {seconds:.2f} s for {head.seq:,} events")
    return at_large > TARGET * at_small


if __name__ == "__main__":
    sys.exit(main())
