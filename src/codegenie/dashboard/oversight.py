"""What has been learned, what has been spent, and the chain that records both."""

from datetime import UTC, datetime, timedelta
from typing import get_args

from codegenie import config
from codegenie.dashboard.page import ROWS, NotFound, PageRequest
from codegenie.learn import daemon, views
from codegenie.ledger import recent, spend, switches
from codegenie.ledger.events import GENESIS, Event
from codegenie.ledger.memory import EntryState, Memory
from codegenie.recipes import model

_DAYS = 30


def memory(request: PageRequest) -> str:
    held, state = Memory(request.ledger), request.query.get("state", "")
    found = held.page(state, request.number("before"), ROWS + 1)
    entries, before = [each for _, each in found[:ROWS]], found[ROWS - 1][0] if len(found) > ROWS else None
    return request.render("memory", "Memory", entries=entries, before=before, state=state, states=get_args(EntryState))


def entry(request: PageRequest, id: str) -> str:
    held = Memory(request.ledger)
    if not (found := held.get(id)):
        raise NotFound(f"No recipe or skill has the id {id}.")
    shown = views.shown(held, found)[0]
    fault = None if found.intact else "its content has been changed"
    if found.state == "live":
        fault = held.fault(found)
    return request.render("entry", found.name, entry=shown, text=model.dump(shown["content"]), fault=fault)


def spending(request: PageRequest) -> str:
    ledger, user, today = request.ledger, config.load_user(), datetime.now(UTC).date()
    days = [(today - timedelta(days=back)).isoformat() for back in reversed(range(_DAYS))]
    runs = recent.last_of_each_run(ledger, spend.RESERVED, request.number("before"), ROWS + 1)
    by_day = [(day, spend.spent(ledger, day, "day")) for day in days]
    by_run = [(event, _model_of(event), spend.spent(ledger, event.run)) for event in runs[:ROWS]]
    learning = spend.spent(ledger, switches.day_run())
    before = runs[ROWS - 1].seq if len(runs) > ROWS else None
    return request.render("spend", "Spend", user=user, days=by_day, learning=learning, runs=by_run, before=before)


def _model_of(call: Event) -> object:
    data = recent.data_of(call)
    return data.get("model") if isinstance(data, dict) else "unknown, since the event is damaged"


def events(request: PageRequest) -> str:
    ledger, learn = request.ledger, config.load_user().learn
    budget = switches.LearningBudget(learn.max_day_usd, learn.max_day_verifications)
    found = recent.before(ledger, request.number("before"), ROWS + 1)
    earlier = {event.seq + 1: event.hash for event in found} | {1: GENESIS}
    return request.render(
        "events",
        "Events",
        events=[(e, e.hash == e.expected_hash() and e.prev == earlier.get(e.seq)) for e in found[:ROWS]],
        before=found[ROWS - 1].seq if len(found) > ROWS else None,
        beat=daemon.heartbeat(ledger),
        stopped=switches.stopped(ledger),
        verifications=switches.verifications(ledger),
        spent=switches.is_budget_spent(ledger, budget),
        learn=learn,
    )
