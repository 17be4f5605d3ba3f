"""Learns without end: one package in each interval, starting where the most projects are still broken."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

import msgspec

from codegenie import config
from codegenie.errors import BadInput, Exit, Unavailable, UserError
from codegenie.learn.loop import LearnRequest, PassSummary, open_pass
from codegenie.ledger import switches
from codegenie.ledger.events import Ledger
from codegenie.ledger.memory import Memory

BEAT_SECONDS = 10
_LOOK_SECONDS = 0.2


class Heartbeat(msgspec.Struct, frozen=True):
    time: datetime
    pid: int
    doing: str | None  # None once it has ended

    @property
    def alive(self) -> bool:
        return self.doing is not None and (datetime.now(UTC) - self.time).total_seconds() < 3 * BEAT_SECONDS


def heartbeat(ledger: Ledger) -> Heartbeat | None:
    text = switches.read(ledger, switches.HEARTBEAT)
    return msgspec.json.decode(text, type=Heartbeat) if text else None


def serve(
    memory: Memory,
    request: LearnRequest,
    passes: int | None,
    show: Callable[[PassSummary], None],
    say: Callable[[str], None],
) -> Exit:
    """Runs passes until the stop switch, or until `passes` are done. With the budget spent, waits for the next day."""
    tried: dict[str, int] = {}  # each pending package's last pass, so that it holds up no other
    done, code = 0, Exit.DONE

    def run_pass(request: LearnRequest) -> Exit:
        if switches.is_budget_spent(memory.ledger, request.budget):
            say("Today's budget is spent")
            return Exit.STOPPED
        with open_pass(memory, request, say) as work:
            pending = work.pending()
            for subject in tried.keys() - pending:
                del tried[subject]
            if not pending:
                if not done:
                    say("Nothing new to learn")
                return Exit.DONE
            subject = min(pending, key=lambda subject: tried.get(subject, -1))
            tried[subject] = done
            doing(f"working on {subject}")
            show(summary := work.run(subject))
            return summary.exit_code

    with _beating(memory.ledger, say) as doing:
        while not (reason := switches.stopped(memory.ledger)):
            try:
                request = replace(request, user=config.load_user())
                code = run_pass(request)
            except (BadInput, Unavailable) as error:
                if not done:
                    raise
                say(f"This pass failed: {error}")
                code = error.exit_code
            if (done := done + 1) == passes:
                return code
            doing("waiting" if code != Exit.STOPPED else "waiting for tomorrow's budget")
            until = time.monotonic() + request.user.learn.interval_seconds
            while (left := until - time.monotonic()) > 0 and not switches.stopped(memory.ledger):
                time.sleep(min(left, _LOOK_SECONDS))
    say(f"Learning is stopped ({reason}); `codegenie learn resume` allows it again")
    return Exit.STOPPED


@contextmanager
def _beating(ledger: Ledger, say: Callable[[str], None]) -> Iterator[Callable[[str], None]]:
    """Writes the heartbeat from a thread. Gives a function that sets what the daemon is said to be doing."""
    ended, state = threading.Event(), ["starting"]

    def beat(doing: str | None) -> None:
        try:
            now = Heartbeat(datetime.now(UTC), os.getpid(), doing)
            switches.write(ledger, switches.HEARTBEAT, msgspec.json.encode(now).decode())
        except UserError as error:
            say(f"The heartbeat could not be written: {error}")

    def keep_on() -> None:
        while not ended.wait(BEAT_SECONDS):
            beat(state[0])

    def doing(text: str) -> None:
        state[0] = text
        beat(text)

    beat(state[0])
    (thread := threading.Thread(target=keep_on)).start()
    try:
        yield doing
    finally:
        ended.set()
        thread.join()
        beat(None)
