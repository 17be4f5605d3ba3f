"""What has happened to upgrades, and the examples of repairs. Facts about an upgrade are read from its episodes."""

from typing import Literal, NamedTuple

import msgspec

from codegenie.errors import BadInput
from codegenie.ledger.events import Ledger, new_run_id
from codegenie.ledger.memory import Memory, digest

EPISODE, EXAMPLE = "learn.episode", "learn.example"
HARMS_TO_RETIRE = 2
_REMEMBERED = 500  # for each package


class Episode(msgspec.Struct, frozen=True, omit_defaults=True, rename={"old": "from", "new": "to"}):
    """One try of one upgrade in one project."""

    project: str
    old: str
    new: str
    broke: bool
    repaired_by: Literal["recipe", "derived", "model", "agent"] | None = None
    helped: tuple[str, ...] = ()  # the ids of recipes
    harmed: tuple[str, ...] = ()


class UpgradeFact(NamedTuple):
    """How many projects tried an upgrade, broke, and were not repaired. Each counts once, by its latest try."""

    tried: int
    broke: int
    unrepaired: int


def record(memory: Memory, subject: str, episode: Episode) -> list[str]:
    """Records an episode, and retires each recipe that has now harmed too many projects. Returns their ids."""
    run = new_run_id()
    with memory.ledger.transaction():
        memory.ledger.append(EPISODE, run, subject, episode)
        past = recent(memory.ledger, subject) if episode.harmed else []
        retired = []
        for id in dict.fromkeys(episode.harmed):
            projects = len({each.project for each in past if id in each.harmed})
            reason = f"its edits broke what passed without them, in {projects} projects"
            if projects >= HARMS_TO_RETIRE and memory.retire(id, run, reason):
                retired.append(id)
    return retired


def recent(ledger: Ledger, subject: str) -> list[Episode]:
    """A package's latest episodes, newest first."""
    return [event.read(Episode) for event in ledger.latest(EPISODE, subject, _REMEMBERED)]


def fact(episodes: list[Episode]) -> UpgradeFact:
    latest = {episode.project: episode for episode in reversed(episodes)}.values()
    broke = [episode for episode in latest if episode.broke]
    return UpgradeFact(len(latest), len(broke), sum(not episode.repaired_by for episode in broke))


def add_example(ledger: Ledger, subject: str, content: str, origin: str) -> tuple[str, bool]:
    """Stores an example. Returns its hash, and whether it is new. Events are never purged, so its event has no code."""
    hash = digest(content)
    with ledger.transaction():
        if new := bool(ledger.change("INSERT OR IGNORE INTO examples VALUES (?, ?, ?)", hash, subject, content)):
            ledger.append(EXAMPLE, new_run_id(), subject, {"hash": hash, "origin": origin})
    return hash, new


def examples(ledger: Ledger, subject: str | None = None) -> dict[str, str]:
    """The examples' contents by hash, oldest first."""
    condition, values = ("subject = ?", (subject,)) if subject else ("1", ())
    found = dict(ledger.rows(f"SELECT hash, content FROM examples WHERE {condition} ORDER BY rowid", *values))
    if changed := next((hash[:12] for hash, content in found.items() if digest(content) != hash), None):
        raise BadInput(f"the example {changed} has been changed; run `codegenie learn forget {changed}`")
    return found


def forget_example(ledger: Ledger, start: str) -> bool:
    """Erases the example whose hash starts so, and discards its candidates. False unless exactly one matches."""
    with ledger.transaction() as db:
        rows = db.execute("SELECT hash FROM examples WHERE hash >= ? AND hash < ?", (start, f"{start}~")).fetchall()
        if len(rows) != 1 or not start:
            return False
        db.execute("PRAGMA secure_delete = ON")
        db.execute("DELETE FROM examples WHERE hash = ?", rows[0])
        run, memory = ledger.append("learn.forgotten", new_run_id(), "", {"hash": rows[0][0]}).run, Memory(ledger)
        for entry in memory.select("instr(sources, ?)", rows[0][0]):  # the gate could no longer tell their source
            memory.discard(entry.id, run, "its example has been forgotten")
    return True
