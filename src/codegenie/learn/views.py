"""What the `learn` commands print, as JSON and as text."""

from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import Any

import msgspec

from codegenie.learn import daemon
from codegenie.learn.induce import Induced
from codegenie.learn.loop import PassSummary
from codegenie.ledger import episodes, reviews, spend, switches
from codegenie.ledger.memory import CANDIDATE, PROMOTED, REJECTED, RETIRED, SIGNED, EntryState, Memory, MemoryEntry
from codegenie.recipes import model
from codegenie.recipes.example import Example
from codegenie.scan.render import columns, count, one_line
from codegenie.secrets.redact import short

_STEPS = (CANDIDATE, REJECTED, SIGNED, PROMOTED, RETIRED)


class ListedEntry(msgspec.Struct, frozen=True):
    id: str
    kind: str
    state: EntryState
    name: str
    origin: str
    iteration: str
    hash: str
    reason: str | None

    @classmethod
    def of(cls, entry: MemoryEntry) -> "ListedEntry":
        return cls(*(getattr(entry, name) for name in cls.__struct_fields__))


class ListedExample(msgspec.Struct, frozen=True):
    id: str
    name: str
    made_by: str
    origin: str

    @classmethod
    def of(cls, hash: str, example: Example) -> "ListedExample":
        return cls(hash[:12], example.title, example.made_by, example.origin)


class MemoryListing(msgspec.Struct, frozen=True):
    entries: list[ListedEntry]
    examples: list[ListedExample]

    def text(self) -> str:
        rows = [(e.id, e.kind, e.state, e.name, short(e.reason or e.origin, 90)) for e in self.entries]
        lines = [*columns([("Id", "Kind", "State", "Upgrade", "Why"), *rows])] if rows else ["No recipes or skills."]
        if examples := [(e.id, e.name, e.made_by, e.origin) for e in self.examples]:
            lines += ["", *columns([("Example", "Upgrade", "Made by", "From"), *examples])]
        elif not rows:
            lines.append("Teach one with `codegenie learn add REPO COMMIT`.")
        return "\n".join(lines)


def listing(memory: Memory) -> MemoryListing:
    stored = episodes.examples(memory.ledger)
    examples = [ListedExample.of(hash, Example.decode(text, hash)) for hash, text in stored.items()]
    return MemoryListing(list(map(ListedEntry.of, memory.select())), examples)


def shown(memory: Memory, entry: MemoryEntry) -> tuple[dict[str, Any], str]:
    events = sorted((event for kind in _STEPS for event in memory.ledger.about(kind, entry.id)), key=lambda e: e.seq)
    history = [{"event": e.seq, "time": e.time, "actor": e.actor, "step": e.kind, **e.read(dict)} for e in events]
    past = episodes.recent(memory.ledger, entry.subject)
    outcomes = {name: len({e.project for e in past if entry.id in getattr(e, name)}) for name in ("helped", "harmed")}
    outcomes |= reviews.of_recipe(memory.ledger, entry.id)._asdict()
    content = model.decode(entry.content, entry.id)
    lines = [
        one_line(f"{entry.id}: a {entry.state} {entry.kind} for {entry.name}, {entry.origin}"),
        f"Hash: {entry.hash}" + ("" if entry.intact else ", WHICH IS NOT THAT OF ITS CONTENT"),
        f"Since then it has repaired {count(outcomes['helped'], 'project')} and harmed {outcomes['harmed']}.",
        f"Repositories that merged its pull request: {outcomes['merged']}. That closed it: {outcomes['closed']}.",
        "",
        indent(model.dump(content), "  "),
    ]
    for step in history:
        said = step.get("reason") or step.get("origin")
        lines.append(one_line(f"{step['time'][:19].replace('T', ' ')}Z  {step['step']}  {step['actor']}  {said}"))
        if step["step"] == SIGNED:
            lines.append(f"    tested against the live set {step['live_set'][:16]}")
        lines += ["    " + one_line(f"{e['target']}: {e['outcome']}; {e['detail']}") for e in step.get("evidence", ())]
    data = {**msgspec.to_builtins(ListedEntry.of(entry)), **outcomes, "content": content, "history": history}
    return data, "\n".join(lines)


def added(found: Sequence[tuple[str, bool, Example, Induced]]) -> tuple[dict[str, Any], str]:
    listed, lines = [], []
    for hash, is_new, example, (recipe, missed) in found:
        parts = list(map(model.describe, recipe.parts)) if recipe else []
        row, verb = ListedExample.of(hash, example), "Added" if is_new else "Already had"
        listed.append({**msgspec.to_builtins(row), "new": is_new, "gives": parts, "missed": missed})
        lines.append(one_line(f"{verb} {row.id}: {example.title}, from {example.origin}"))
        for part in parts or ["No recipe can be induced; a model is shown it as it is."]:
            lines.append("  " + one_line(part))
        if missed:
            lines.append("  Not generalised: " + short(", ".join(missed)))
    next_step = "Nothing is live until `codegenie learn run --repo PATH` proves it on another repository."
    return {"examples": listed}, "\n".join([*lines, next_step if lines else "No commit gave a recipe."])


def pass_lines(summary: PassSummary) -> Iterator[str]:
    for entry in summary.entries:
        yield one_line(f"{entry.id}, a {entry.state} {entry.kind} for {entry.name}: {entry.reason}")
        yield from ("    " + one_line(f"{each.target}: {each.outcome}; {each.detail}") for each in entry.evidence)
    live = sum(e.state == "live" and all(each.outcome != "worse" for each in e.evidence) for e in summary.entries)
    waiting = sum(entry.state in ("candidate", "verified") for entry in summary.entries)
    if summary.entries:
        yield f"Promoted {live}; {waiting} not."
    elif not summary.stopped:
        yield "No candidate is waiting. Teach one with `codegenie learn add REPO COMMIT`."
    if summary.stopped:
        yield one_line(f"Stopped: {summary.stopped}.")


def status(memory: Memory, budget: switches.LearningBudget) -> tuple[dict[str, Any], str]:
    ledger, beat = memory.ledger, daemon.heartbeat(memory.ledger)
    facts = {subject: episodes.fact(episodes.recent(ledger, subject)) for subject in ledger.subjects(episodes.EPISODE)}
    broken = sorted(((s, f) for s, f in facts.items() if f.broke), key=lambda pair: (-pair[1].unrepaired, pair[0]))
    usd, verified = spend.spent(ledger, switches.day_run()), switches.verifications(ledger)
    stopped, is_spent = switches.stopped(ledger), switches.is_budget_spent(ledger, budget)
    pulls = reviews.of_all(ledger)
    data = {
        "stopped": stopped,
        "daemon": beat and {"alive": beat.alive, **msgspec.to_builtins(beat)},
        "today": {"usd": usd, "verifications": verified, "spent": is_spent},
        "live_set": memory.live_set(),
        "pull_requests": pulls._asdict(),
        "upgrades": [{"package": subject, **fact._asdict()} for subject, fact in broken],
    }
    seen = f"last seen at {beat.time:%Y-%m-%d %H:%M:%S}Z" if beat else "never started"
    lines = [
        one_line(f"Learning is stopped ({stopped})." if stopped else "Learning is allowed."),
        one_line(f"Daemon: {beat.doing if beat and beat.alive else 'not running'}, {seen}."),
        f"Today: ${usd:.2f} of ${budget.usd:.2f}, and {verified} of {count(budget.verifications, 'verification')}."
        + (" The budget is spent." if is_spent else ""),
    ]
    if any(pulls):
        lines.append(f"Pull requests: {pulls.merged} merged, {pulls.closed} closed.")
    if rows := [(subject, *map(str, fact)) for subject, fact in broken[:30]]:
        lines += ["", *columns([("Upgrades of", "Projects", "Broke", "Not repaired"), *rows])]
    return data, "\n".join(lines)
