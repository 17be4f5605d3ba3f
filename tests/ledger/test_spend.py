from datetime import UTC, datetime, timedelta

import pytest

from codegenie.errors import OverBudget
from codegenie.ledger import spend, transfer
from codegenie.ledger.events import open_ledger

NOW = datetime(2026, 1, 1, 23, 59, tzinfo=UTC)
CAPS = spend.Caps(call=spend.nano(0.1), run=spend.nano(0.3), day=spend.nano(0.4))


@pytest.fixture
def ledger():
    with open_ledger() as opened:
        yield opened


def reserve(ledger, run="a", usd=0.1, now=NOW):
    return spend.reserve(ledger, spend.Payer(run, f"session of {run}", "case", "p/m"), spend.nano(usd), CAPS, now)


def test_each_cap_can_be_reached_exactly_and_not_passed(ledger):
    with pytest.raises(OverBudget, match="max_call_usd"):
        reserve(ledger, usd=0.100000001)
    for _ in range(3):
        reserve(ledger)
    with pytest.raises(OverBudget, match=r"could cost \$0.000000001, and \$0.30 of the run's cap of \$0.30"):
        reserve(ledger, usd=1e-9)
    reserve(ledger, "b")
    with pytest.raises(OverBudget, match="max_day_usd"):
        reserve(ledger, "b")
    assert (spend.spent(ledger, "a"), spend.spent(ledger, "b"), ledger.head()[0]) == (0.3, 0.1, 4)
    reserve(ledger, "b", now=NOW + timedelta(minutes=1))


def test_settling_returns_the_rest_to_the_run_and_the_day(ledger):
    for run in "aaaaab":
        spend.settle(ledger, reserve(ledger, run), spend.nano(0.02), "answered", {"input": 1})
    assert (spend.spent(ledger, "a"), spend.spent(ledger, "session of b", "session")) == (0.1, 0.02)
    assert spend.spent(ledger, "unknown") == 0


def test_the_event_and_the_total_change_together_or_not_at_all(ledger):
    with pytest.raises(KeyboardInterrupt), ledger.transaction():
        reserve(ledger)
        raise KeyboardInterrupt
    assert (spend.spent(ledger, "a"), ledger.head()[0]) == (0, 0)


def test_reserving_takes_no_more_steps_in_a_large_ledger(ledger):
    def steps():
        counted = []
        with ledger.reading() as db:
            db.set_progress_handler(lambda: counted.append(1), 1)
            reserve(ledger, usd=0.001)
            db.set_progress_handler(None, 1)
        return len(counted)

    small = [steps(), steps()][-1]
    with ledger.transaction():
        for number in range(300):
            reserve(ledger, "a" if number % 2 else str(number), usd=1e-9)
    assert steps() <= small + 10


@pytest.mark.parametrize(
    "edit", ["UPDATE spend SET nano_usd = 0", "DELETE FROM spend WHERE scope = 'day'", "DROP TABLE spend"]
)
def test_verify_holds_the_totals_to_this_ledgers_own_calls(ledger, other, command, tmp_path, edit):
    early = reserve(ledger)
    for source, target in ((ledger, other), (other, ledger)):
        reserve(source, "b")
        transfer.export_to(source, tmp_path / "export")
        transfer.import_from(target, tmp_path / "export")
    spend.settle(ledger, early, 5, "answered", {})
    assert command("verify").code == 0
    with ledger.transaction() as db:
        db.execute(edit)
    result = command("verify")
    assert result.code == 1 and "spend" in result["problem"]
