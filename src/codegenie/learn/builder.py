"""Makes candidates from examples. The builder is shown nothing else, and the gate trusts nothing that it says."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from codegenie.errors import BadInput
from codegenie.learn.induce import induce
from codegenie.ledger import episodes, iterations
from codegenie.ledger.memory import EntryDraft, Memory
from codegenie.models import chat
from codegenie.recipes import model
from codegenie.recipes.example import Example
from codegenie.recipes.model import Content, Recipe
from codegenie.recipes.symbols import Symbol

INDUCED, PROPOSED_BY = "induced from ", "proposed by "
_BUILT = "learn.built"

FORMAT = """A recipe is data that rewrites the code which uses a package. A symbol is written MODULE#name.member, \
with () for the result of a call. A recipe may have these lists:
- "moves": {"old": SYMBOL, "new": SYMBOL}, for what was renamed or moved. If the old function still works \
for other arguments, add "calls": [[KIND, ...]], with the kind of each argument in the calls to change: text, number, \
boolean, list, mapping, function or unknown. A rule takes "calls" too.
- "options": {"of": SYMBOL, "old": NAME, "new": NAME, "value": CODE, "argument": N}, to rename, remove or add a \
keyword argument, or a key of the object at place N.
- "rules": {"match": AST_GREP_PATTERN, "fix": CODE, "bind": {VARIABLE: SYMBOL}, "uses": {VARIABLE: SYMBOL}}. \
"bind" says what a $VARIABLE of the pattern must stand for, and "uses" what one of the fix imports.
A skill is advice in prose for a model that repairs the same upgrade."""

_TASK = f"""You are shown how a project was adapted to an upgrade, and a recipe that makes part of that change. \
Generalise the rest, so that it serves other projects.

{FORMAT}

Answer with one JSON object:
{{"recipe": {{"moves": [], "options": [], "rules": []}} or null, "skill": TEXT or null}}."""


class _Answer(msgspec.Struct):
    recipe: dict[str, Any] | None = None
    skill: str | None = None


def draft(content: Content, origin: str, sources: Sequence[str] = ()) -> EntryDraft:
    kind = "recipe" if isinstance(content, Recipe) else "skill"
    essence, text = model.essence(content), model.encode(content)
    return EntryDraft(kind, content.subject, content.title, essence, origin, " ".join(sources), text)


def _lacks_calls(content: Content) -> bool:
    """Whether a recipe changes a method without saying for which arguments, which its example could tell."""
    if not isinstance(content, Recipe):
        return False
    members = [(move, Symbol.parse(move.old)) for move in content.moves if not Symbol.parse(move.old).static]
    called = {old.path[-1] for move, old in members if move.guess}  # induction guesses only about what is called
    moves = [move for move, old in members if not move.guess and old.path[-1] in called]
    rules = [rule for rule in content.rules if "VALUE" in rule.bind and "($" in rule.fix]
    return any(not move.calls for move in moves) or any(not rule.calls for rule in rules)


def unbuilt(memory: Memory, subject: str | None, builder: str | None) -> dict[str, Example]:
    """The examples, by hash, that no finished iteration has built candidates from."""
    running = iterations.running(memory)

    def is_built(hash: str) -> bool:
        marks = [(event.run, event.read(Built)) for event in memory.ledger.about(_BUILT, hash)]
        ended = (mark for run, mark in marks if run not in running and builder in (None, mark.builder))
        return any(all(is_current(mark, id) for id in mark.entries) for mark in ended)

    def is_current(mark: Built, id: str) -> bool:
        entry = memory.get(id)
        if entry is None:
            return False
        return mark.records_calls or entry.state == "retired" or not _lacks_calls(model.decode(entry.content, id))

    stored = episodes.examples(memory.ledger, subject)
    return {hash: Example.decode(text, hash) for hash, text in stored.items() if not is_built(hash)}


class Built(msgspec.Struct):
    builder: str | None
    entries: list[str]
    records_calls: bool = False


def mark_built(memory: Memory, run: str, hash: str, built: Built) -> None:
    memory.ledger.append(_BUILT, run, hash, built)


def build(hash: str, example: Example, builder: chat.Chat | None) -> Iterator[EntryDraft | str]:
    """Yields candidates and warnings.

    A model is asked only about an example that induction does not wholly reproduce.
    """
    recipe, missed = induce(example)
    if recipe:
        yield draft(recipe, INDUCED + example.origin, [hash])
    if not builder or (recipe and not missed):
        return
    induced = model.encode(recipe) if recipe else ""
    data = {"upgrade": example.title, "change": example.diff()[:30_000], "recipe": induced}
    header = {"version": model.VERSION, "ecosystem": example.ecosystem, "package": example.package}
    header |= {"from": example.old, "to": example.new}
    try:
        answer = chat.parse(builder.ask(f"build {hash[:12]}", _TASK, data), _Answer)
    except ValueError as error:
        yield f"The answer of {builder.model} about {example.title} cannot be read: {error}."
        return
    for kind, fields in (("recipe", answer.recipe), ("skill", answer.skill and {"text": answer.skill})):
        try:
            proposed = fields and model.convert({**fields, **header, "kind": kind}, f"The {kind} of {builder.model}")
        except BadInput as error:
            yield str(error)
            continue
        if proposed:
            yield draft(proposed, PROPOSED_BY + builder.model, [hash])
