"""Shows an evaluation's cases as they end: a table on a terminal, and otherwise a line each."""

import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from codegenie.cli import output
from codegenie.eval.records import CaseRow
from codegenie.eval.render import number, remark
from codegenie.scan.render import one_line
from codegenie.secrets.redact import redact

_COLOURS = {"passed": "green", "failed": "red", "error": "yellow"}


@contextmanager
def live_cases() -> Iterator[Callable[[CaseRow, int], None]]:
    tally: Counter[str] = Counter()
    latest: deque[CaseRow] = deque(maxlen=12)
    lock, say = threading.Lock(), output.progress()
    on_terminal, cases = sys.stderr.isatty(), 0

    def ended(row: CaseRow, total: int) -> None:
        nonlocal cases
        with lock:
            tally[row.status] += 1
            latest.append(row)
            cases = total
            if not (on_terminal or (row.agent_cached and row.score_cached)):
                say(f"{tally.total()}/{total} {row.id}: {row.status}")

    if not on_terminal:
        yield ended
        return
    from rich.console import Console, Group
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.table import Table
    from rich.text import Text

    spinner = Spinner("dots")

    def draw() -> Group:
        table = Table("Case", "Status", "Score", "Seconds", "Why", box=None)
        with lock:
            for row in latest:
                cells = (number(row.score), "cached" if row.agent_cached else f"{row.seconds:.1f}", remark(row))
                status = Text(row.status, _COLOURS[row.status])
                table.add_row(Text(redact(row.id)), status, *(Text(redact(one_line(cell, 60))) for cell in cells))
            counts = ", ".join(f"{tally[status]} {status}" for status in _COLOURS)
            spinner.text = Text(f"{tally.total()} of {cases}: {counts}" if cases else "Running")
        return Group(table, spinner)

    with Live(get_renderable=draw, console=Console(stderr=True), transient=True, redirect_stdout=False):
        yield ended
