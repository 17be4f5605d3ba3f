"""Repairs by asking a model for edits."""

from collections.abc import Callable
from typing import Annotated

import msgspec

from codegenie.errors import OverBudget, Unavailable
from codegenie.models import chat
from codegenie.proof.trial import Failure
from codegenie.repair import prompt
from codegenie.repair.contract import Assistant, Attempt, Breakage, Declined, Repaired
from codegenie.repair.edits import Replacement, replaced
from codegenie.repair.learned import Learned
from codegenie.repair.workspace import Repair, Texts, Workspace
from codegenie.repo.repository import Repo
from codegenie.secrets.redact import short

_ATTEMPTS = 3


class _Answer(msgspec.Struct):
    edits: Annotated[list[Replacement], msgspec.Meta(min_length=1, max_length=200)]


class ModelRepairer(Assistant):
    def __init__(self, model: chat.Chat, learned: Learned, repo: Repo, say: Callable[[str], None]) -> None:
        super().__init__()
        self._chat, self._learned, self._repo, self._say = model, learned, repo, say

    def ask(self, breakage: Breakage, failure: Failure, workspace: Workspace, attempt: Attempt) -> Repaired | Declined:
        upgrade, name = breakage.upgrades[0], self._chat.model
        sections, warnings = prompt.sections(breakage, failure, workspace, self._learned, self._repo)
        self.warnings += [warning for warning in warnings if warning not in self.warnings]
        if not sections:
            fitting = f"may be edited, leads to the package and has under {prompt.MOST_CHARACTERS:,} characters"
            return Declined(f"{name} was not asked, since no file {fitting}.")
        note = ""
        for number in range(1, _ATTEMPTS + 1):
            self._say(f"Asking {name} to repair {upgrade}, attempt {number} of {_ATTEMPTS}")
            try:
                answer = self._chat.ask(f"repair {upgrade} #{number}", prompt.TASK, sections)
            except (OverBudget, Unavailable) as error:
                self.halted = error
                self.warnings.append(f"The model was asked no more: {error}.")
                break
            try:
                repair = Repair(upgrade, _read(answer, workspace.sources(breakage.earlier)), "model", name)
            except ValueError as error:
                problem = f"The answer was refused: {error}."
            else:
                if not (left := attempt([repair])):
                    return Repaired([repair])
                problem = str(left)
            sections |= {f"your answer {number}, which was undone": answer[:8000], f"its result {number}": problem}
            note = f"{name} did not repair it in {number} of {_ATTEMPTS} attempts. {problem}"
        return Declined(note)


def _read(answer: str, texts: Texts) -> Callable[[Texts], Texts]:
    """The edit that an answer asks for. Raises ValueError, with what to tell the model."""
    edits = chat.parse(answer, _Answer).edits
    changed, unplaced = replaced(texts, edits)
    if unplaced:
        raise ValueError(f"{short(unplaced[0].old, 100)!r} does not occur exactly once in {unplaced[0].file}")
    if changed.items() <= texts.items():
        raise ValueError("it changes nothing")
    return lambda texts: replaced(texts, edits)[0]
