"""Times each page of the dashboard with 100,000 events against 1,000, which are the same mix a hundred times less."""

import http.client
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from codegenie.errors import Exit
from codegenie.eval import records
from codegenie.ledger import spend
from codegenie.ledger.events import Ledger
from codegenie.ledger.iterations import iteration
from codegenie.ledger.memory import EntryDraft, Memory
from codegenie.recipes import model
from codegenie.tasks.record import FIX, Summary

SMALL, LARGE, ROUNDS, TARGET = 1000, 100_000, 30, 2
SUMMARY = Summary(
    outcome="changed", exit_code=0, dry_run=False, proof="tested", fixed=3, remaining=1, commit="c" * 40,
    sandbox="bwrap", seconds=9, task="vuln-remediation",
)  # fmt: skip


def fill(ledger, count):
    """In rounds of ten events. Gives the pages."""
    agent, state = records.Identity("a", None, [], None, "bwrap", {}), records.BenchState({}, "", "", "", 1, {})
    rows = [
        records.CaseRow(f"c{n}", "passed", float(n % 3 > 0), split="held-out", tags=(f"t{n % 4}",)) for n in range(20)
    ]
    tries, memory = {row.id: [] for row in rows}, Memory(ledger)
    with iteration(memory) as learning, ledger.transaction():
        for number in range(count // 10):
            run = f"run-{number}"
            for step in range(5):
                fix = ledger.append(FIX, run, f"/srv/repository-{(5 * number + step) // 2}", SUMMARY)
            for step in range(3):
                payer = spend.Payer(run, f"{run}-{step}", "a repair", "a/model")
                spend.reserve(ledger, payer, 1000, spend.Caps(*[10**12] * 3), datetime.now(UTC))
            recipe = model.Recipe("npm", f"p{number}", "1.0.0", "2.0.0", moves=(model.SymbolMove("p#a", "p#b"),))
            entry = memory.add(
                learning, EntryDraft("recipe", recipe.subject, recipe.title, run, "", "", model.encode(recipe))
            )
            finished = records.FinishedRun(run, "a-bench", agent, state, False, rows, tries, [], 0, [], Exit.DONE)
            ledger.append(records.FINISHED, run, "a-bench", finished)
    details = {"a fix": f"/fix/{fix.seq}", "a run": f"/evals/{run}", "a case": f"/evals/{run}/c1"}
    pages = {path: path for path in ("/", "/evals", "/memory", "/spend", "/events")}
    return pages | details | {"a recipe": f"/memory/{entry.id}"}


def serve_events(stack, count):
    home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    with closing(Ledger(home / "ledger.db")) as ledger:
        pages = fill(ledger, count)
    return serve(stack, home, pages)


def serve(stack, home, pages):
    command, env = [sys.executable, "-m", "codegenie", "dashboard", "--port=0"], {"CODEGENIE_HOME": str(home)}
    options = {"env": os.environ | env, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    stack.callback((process := stack.enter_context(subprocess.Popen(command, **options))).terminate)
    address = urlsplit(process.stdout.readline().strip())
    with closing(http.client.HTTPConnection(address.netloc)) as connection:
        connection.request("GET", f"/?{address.query}")
        cookie = connection.getresponse().headers["Set-Cookie"].partition(";")[0]
    return address.netloc, pages, cookie, process.pid


def timed(site, name):
    started = time.perf_counter()
    with closing(http.client.HTTPConnection(site[0])) as connection:
        connection.request("GET", site[1][name], headers={"Cookie": site[2]})
        response = connection.getresponse()
        assert response.read() and response.status == 200, name
    return time.perf_counter() - started


def main():
    ratios = []
    with ExitStack() as stack:
        sites = serve_events(stack, SMALL), serve_events(stack, LARGE)
        for name in sites[0][1]:
            pairs = [[timed(site, name) for site in sites] for _ in range(ROUNDS)]
            small, large = map(statistics.median, zip(*pairs, strict=True))
            ratios.append(large / small)
            print(f"{name:10} {small * 1000:6.1f} ms {large * 1000:6.1f} ms  {ratios[-1]:.2f}x")
    print(f"worst: {max(ratios):.2f}x (target: at most {TARGET})")
    return max(ratios) > TARGET


if __name__ == "__main__":
    sys.exit(main())
