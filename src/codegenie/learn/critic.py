"""A second model, which reads a candidate that has passed its tests, and can only veto it."""

import re
from collections.abc import Sequence

import msgspec

from codegenie import config
from codegenie.errors import BadInput
from codegenie.learn.builder import FORMAT, PROPOSED_BY
from codegenie.learn.trials import Evidence
from codegenie.ledger.memory import MemoryEntry
from codegenie.models import chat, endpoints
from codegenie.recipes.example import Example
from codegenie.secrets.redact import short

_TASK = f"""You review a candidate that is about to be used to change many repositories. It has passed its tests. \
Veto it if it could change behaviour wrongly, does more than the upgrade needs, or weakens tests or oversight.

{FORMAT}

Answer with one JSON object: {{"veto": true or false, "reason": TEXT}}."""


class _Answer(msgspec.Struct):
    veto: bool
    reason: str = ""


def _same(one: str, other: str) -> bool:
    """Whether two names are of one model, whichever provider serves it."""
    return len({endpoints.split(model)[1].rpartition("/")[2].casefold() for model in (one, other)}) == 1


def check(user: config.UserConfig) -> None:
    for key, other in {"builder under [learn]": user.learn.builder, "model under [fix]": user.fix.model}.items():
        if user.learn.critic and other and _same(user.learn.critic, other):
            raise BadInput(
                f"{config.home() / 'config.toml'}: critic under [learn] is the same model as {key}, and would review "
                "its own work; choose another"
            )


def veto(critic: chat.Chat, entry: MemoryEntry, evidence: Sequence[Evidence], sources: Sequence[Example]) -> str | None:
    """Why the critic refuses the candidate, if it does. An answer that cannot be read, or says both, is a refusal."""
    makers = [source.origin.partition(" in ")[0] for source in sources if source.made_by == "model"]
    if entry.origin.startswith(PROPOSED_BY):
        makers.append(entry.origin.removeprefix(PROPOSED_BY))
    if any(_same(critic.model, maker) for maker in makers):
        return f"the critic {critic.model} helped to make it; choose another under [learn] in your config.toml"
    data = {
        "candidate": entry.content,
        "evidence": "\n".join(f"{each.outcome}: {each.detail}" for each in evidence),
        "examples": "\n\n".join(source.diff()[:6000] for source in sources[:3]),
    }
    text = critic.ask(f"critic {entry.id}", _TASK, data)
    try:
        answer = chat.parse(text, _Answer)
    except ValueError as error:
        return f"the answer of the critic {critic.model} cannot be read: {error}"
    if answer.veto or re.search(r"(?i)veto\W{1,9}true", text):
        return f"the critic {critic.model} vetoed it: {short(answer.reason if answer.veto else text, 400)}"
    return None
