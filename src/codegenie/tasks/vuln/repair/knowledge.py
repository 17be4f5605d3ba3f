"""What `fix` takes from memory and gives back to it. A fix stands without its memory, so failures are warnings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from codegenie.errors import UserError
from codegenie.ledger import episodes
from codegenie.ledger.episodes import Episode
from codegenie.ledger.events import ledger_path, new_run_id
from codegenie.ledger.memory import Memory, MemoryEntry, open_memory

if TYPE_CHECKING:
    from codegenie.models.chat import Chat
    from codegenie.recipes.example import Example
    from codegenie.tasks.vuln.repair.workbench import Workbench

Found = TypeVar("Found")


@dataclass
class Knowledge:
    chat: "Chat | None" = None
    extra: list[MemoryEntry] = field(default_factory=list)  # the verifier tries a candidate beside the live entries
    examine: "Callable[[Workbench], None] | None" = None  # is shown each project once its search has ended
    episodes: list[tuple[str, Episode]] = field(default_factory=list)
    solved: list["Example"] = field(default_factory=list)
    warnings: dict[str, None] = field(default_factory=dict)
    halted: UserError | None = None  # why the model is asked no more
    reads: bool = True  # this machine's memory; a fleet's worker has only `extra`
    writes: bool = True  # in a fleet, the process that submits does that
    run: str = field(default_factory=new_run_id)  # which pays for the model

    def entries(self, subject: str) -> list[MemoryEntry]:
        def sound(memory: Memory) -> list[MemoryEntry]:
            faults = {entry: memory.fault(entry) for entry in memory.live(subject)}
            self.warnings |= {
                f"{f}, so it was not used; run `codegenie ledger verify`.": None for f in faults.values() if f
            }
            return [entry for entry, fault in faults.items() if not fault]

        return self._recall(sound) + [entry for entry in self.extra if entry.subject == subject]

    def any_entries(self) -> bool:
        return bool(self.extra) or any(self._recall(lambda memory: [int(memory.live_set(), 16)]))

    def history(self, subject: str) -> list[Episode]:
        return self._recall(lambda memory: episodes.recent(memory.ledger, subject))

    def examples(self, subject: str) -> list["Example"]:
        from codegenie.recipes.example import Example

        def decoded(memory: Memory) -> list[Example]:
            return [Example.decode(text, hash) for hash, text in episodes.examples(memory.ledger, subject).items()]

        return self._recall(decoded)

    def remember(self) -> None:
        def write(memory: Memory) -> list[str]:
            with memory.ledger.transaction():
                for example in self.solved:
                    episodes.add_example(memory.ledger, example.subject, example.encode(), example.origin)
                return [id for subject, episode in self.episodes for id in episodes.record(memory, subject, episode)]

        for id in self._use(write) if self.writes and self.episodes else ():
            self.warnings[f"The recipe {id} has done harm again, and is now retired."] = None

    def _recall(self, read: Callable[[Memory], list[Found]]) -> list[Found]:
        return self._use(read) if self.reads and ledger_path().exists() else []

    def _use(self, action: Callable[[Memory], list[Found]]) -> list[Found]:
        try:
            with open_memory() as memory:
                return action(memory)
        except (UserError, OSError) as error:
            self.warnings[f"What has been learned was left out of this run: {error}."] = None
            return []
