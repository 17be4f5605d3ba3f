"""Runs an iteration once for each of its SQL statements, with an accident there, and prints what is left each time.

`python -m tests.learn.accidents kill|fill FOLDER`. For `fill`, FOLDER is a small file system.
"""

import json
import os
import shutil
import signal
import sqlite3
import sys
from contextlib import suppress
from itertools import count
from multiprocessing import get_context
from pathlib import Path

from codegenie.errors import UserError
from codegenie.ledger import audit, chain
from codegenie.ledger import memory as kinds
from codegenie.ledger.iterations import clean_up_dead, iteration
from codegenie.ledger.memory import open_memory
from tests.support.lessons import drafted, sign

FINISHED, REFUSED = 0, 7


def live(folder, accident, step):
    steps, connect = count(), sqlite3.connect

    def strike(statement):
        if next(steps) != step:
            return
        (folder / "struck").touch()
        if accident == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 16))

    def traced(*args, **options):
        (db := connect(*args, **options)).set_trace_callback(
            lambda statement: statement.startswith(("SELECT", "PRAGMA", "--")) or strike(statement)
        )
        return db

    sqlite3.connect = traced
    try:
        with open_memory() as memory, iteration(memory) as run:
            recipe, skill = memory.add(run, drafted("a")), memory.add(run, drafted("a", "skill"))
            sign(memory, recipe)
            memory.promote(recipe.id, run, None)
            memory.retire(recipe.id, run, "enough")
            sign(memory, skill)
            memory.promote(skill.id, run, None)
    except UserError:
        sys.exit(REFUSED)


def remains():
    with open_memory() as memory:
        chain.verify(memory.ledger)
        audit.verify_memory(memory.ledger)
        clean_up_dead(memory)
        chain.verify(memory.ledger)
        steps = (kinds.CANDIDATE, kinds.SIGNED, kinds.PROMOTED, kinds.RETIRED)
        return [
            [entry.kind, entry.state, sum(len(memory.ledger.about(kind, entry.id)) for kind in steps)]
            for entry in memory.select()
        ], [path.name for path in memory.ledger.path.parent.glob("iterations/*")]


def main(accident, folder):
    os.environ["CODEGENIE_HOME"] = str(folder / "empty")
    with open_memory():
        os.environ["CODEGENIE_HOME"] = str(folder / "run/home")
    for step in count():
        shutil.copytree(folder / "empty", folder / "run/home")
        (child := get_context("fork").Process(target=live, args=(folder / "run", accident, step))).start()
        child.join()
        if not (folder / "run/struck").exists():
            return
        (folder / "run/filler").unlink(missing_ok=True)
        print(json.dumps([child.exitcode, *remains()]), flush=True)
        shutil.rmtree(folder / "run")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
