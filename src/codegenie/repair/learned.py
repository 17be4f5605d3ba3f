"""What `fix` reads from the ledger's memory, and what it adds to it.

A fix stands without its memory, so a ledger that cannot be used gives a warning and no error.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.supported import subject_of
from codegenie.errors import UserError
from codegenie.ledger import episodes
from codegenie.ledger.episodes import Episode
from codegenie.ledger.events import ledger_path
from codegenie.ledger.memory import Memory, MemoryEntry, open_memory
from codegenie.repair.upgrades import Upgrade

if TYPE_CHECKING:
    from codegenie.recipes.example import Example

Found = TypeVar("Found")

_LEFT_OUT = "What has been learned was left out of this run: {}."


class Learned:
    """Reads the live recipes and skills, solved examples and past upgrades of a package, as they are asked for."""

    def __init__(self, extra: Sequence[MemoryEntry] = (), use_ledger: bool = True) -> None:
        """`extra` entries count as live: the verifier's candidate, or all that a fleet's worker was sent."""
        self._extra, self._use_ledger = extra, use_ledger
        self._warnings: list[str] = []

    @property
    def warnings(self) -> list[str]:
        """What could not be read or trusted so far."""
        return list(dict.fromkeys(self._warnings))

    def entries(self, subject: str) -> list[MemoryEntry]:
        def intact(memory: Memory) -> list[MemoryEntry]:
            found = []
            for entry in memory.live(subject):
                if fault := memory.fault(entry):
                    self._warnings.append(f"{fault}, so it was not used; run `codegenie ledger verify`.")
                else:
                    found.append(entry)
            return found

        return self._read(intact) + [entry for entry in self._extra if entry.subject == subject]

    def has_entries(self) -> bool:
        return bool(self._extra) or any(self._read(lambda memory: [int(memory.live_set(), 16) != 0]))

    def usually_breaks(self, upgrade: Upgrade, inventory: Inventory) -> bool:
        """Whether most of the projects that crossed some of the same releases were broken by them."""
        subject, key = subject_of(inventory.ecosystem, upgrade.name), inventory.scheme.key
        history = self._read(lambda memory: episodes.recent(memory.ledger, subject))
        known = episodes.fact([past for past in history if key(upgrade.old) < key(past.new) <= key(upgrade.new)])
        return known.broke * 2 > known.tried

    def examples(self, subject: str) -> list["Example"]:
        from codegenie.recipes.example import Example

        def decoded(memory: Memory) -> list[Example]:
            return [Example.decode(text, hash) for hash, text in episodes.examples(memory.ledger, subject).items()]

        return self._read(decoded)

    def _read(self, read: Callable[[Memory], list[Found]]) -> list[Found]:
        if not (self._use_ledger and ledger_path().exists()):
            return []
        try:
            with open_memory() as memory:
                return read(memory)
        except (UserError, OSError) as error:
            self._warnings.append(_LEFT_OUT.format(error))
            return []


class Lessons(NamedTuple):
    """What one run has to teach later ones."""

    episodes: Sequence[tuple[str, Episode]] = ()  # what came of each upgrade, with its subject
    examples: Sequence["Example"] = ()  # the repairs that no recipe made


def remember(lessons: Lessons) -> list[str]:
    """Adds the lessons to the ledger, and returns warnings."""
    if not lessons.episodes:
        return []
    try:
        with open_memory() as memory, memory.ledger.transaction():
            for example in lessons.examples:
                episodes.add_example(memory.ledger, example.subject, example.encode(), example.origin)
            return record_episodes(memory, lessons.episodes)
    except (UserError, OSError) as error:
        return [_LEFT_OUT.format(error)]


def record_episodes(memory: Memory, outcomes: Sequence[tuple[str, Episode]]) -> list[str]:
    """Records what came of each upgrade, and returns a note for each recipe that this retires."""
    retired = [id for subject, episode in outcomes for id in episodes.record(memory, subject, episode)]
    return [f"The recipe {id} has done harm again, and is now retired." for id in retired]
