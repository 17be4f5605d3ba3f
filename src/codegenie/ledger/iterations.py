"""An iteration is one pass of learning. If it does not end properly, the entries that it added are discarded."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from codegenie.errors import UserError
from codegenie.ledger.events import new_run_id
from codegenie.ledger.memory import Memory


@contextmanager
def iteration(memory: Memory) -> Iterator[str]:
    """Runs an iteration, and gives its id. It locks a file, which the kernel frees however the process dies."""
    id = new_run_id()
    clean_up_dead(memory)
    with ExitStack() as held:
        with memory.ledger.transaction() as db:
            _locks(memory).mkdir(exist_ok=True)
            fcntl.flock(held.enter_context((_locks(memory) / id).open("w")), fcntl.LOCK_EX)
            db.execute("INSERT INTO iterations VALUES (?)", (id,))
        try:
            yield id
        except BaseException:
            with suppress(UserError, OSError):  # as on a full disk; the next iteration then does it
                clean_up(memory, id)
            raise
        _end(memory, id)


def running(memory: Memory) -> set[str]:
    return {id for (id,) in memory.ledger.rows("SELECT id FROM iterations")}


def clean_up(memory: Memory, id: str) -> None:
    """Discards an iteration's waiting entries, and ends it. Live and retired ones have passed a gate, and stay."""
    with memory.ledger.transaction():
        for entry in memory.select("iteration = ?", id):
            memory.discard(entry.id, id, "its iteration did not end")
        _end(memory, id)


def clean_up_dead(memory: Memory) -> None:
    with memory.ledger.transaction():
        begun = running(memory)
        for id in begun | {path.name for path in _locks(memory).glob("*")}:
            if _is_held(_locks(memory) / id):
                continue
            if id in begun:
                clean_up(memory, id)
            else:
                _end(memory, id)


def _end(memory: Memory, id: str) -> None:
    with memory.ledger.transaction() as db:
        db.execute("DELETE FROM iterations WHERE id = ?", (id,))
        (_locks(memory) / id).unlink(missing_ok=True)


def _locks(memory: Memory) -> Path:
    return memory.ledger.path.with_name("iterations")


def _is_held(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False
