from contextlib import closing

import pytest

from codegenie.cli import main
from codegenie.ledger.events import Ledger, open_ledger
from tests.support.world import Result


@pytest.fixture
def five():
    """The user's ledger, with five events."""
    with open_ledger() as ledger:
        for number in range(1, 6):
            ledger.append("note.odd" if number % 2 else "notebook", f"run-{number}", "subject", {"number": number})
        yield ledger


@pytest.fixture
def other(tmp_path):
    with closing(Ledger(tmp_path / "other.db")) as ledger:
        yield ledger


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `codegenie ledger` in this process."""
    monkeypatch.setattr("signal.signal", lambda *args: None)
    monkeypatch.setattr("gc.set_threshold", lambda *args: None)

    def run(*args, format="json"):
        monkeypatch.setattr("sys.argv", ["codegenie", "ledger", *map(str, args), "--format", format])
        with pytest.raises(SystemExit) as end:
            main()
        return Result(end.value.code, *capsys.readouterr())

    return run
