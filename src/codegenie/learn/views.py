"""What is in memory, as the JSON output and as text."""

from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import Any

import msgspec

from codegenie.learn import daemon
from codegenie.learn.induce import Induced
from codegenie.learn.loop import Summary
from codegenie.ledger import episodes, memory, reviews, spend, switches
from codegenie.ledger.memory import EntryState, Memory, MemoryEntry
from codegenie.recipes import model
from codegenie.recipes.example import Example
from codegenie.scan.render import columns, count, one_line
from codegenie.secrets.redact import short

_STEPS = (memory.CANDIDATE, memory.REJECTED, memory.SIGNED, memory.PROMOTED, memory.RETIRED)


class Listed(msgspec.Struct, frozen=True):
    id: str
    kind: str
    state: EntryState
    name: str
    origin: str
    iteration: str
    hash: str
    reason: str | None

    @classmethod
    def of(cls, entry: MemoryEntry) -> "Listed":
        return cls(*(getattr(entry, name) for name in cls.__struct_fields__))


class Taught(msgspec.Struct, frozen=True):
    id: str
    name: str
    made_by: str
    origin: str

    @classmethod
    def of(cls, hash: str, example: Example) -> "Taught":
        return cls(hash[:12], example.title, example.made_by, example.origin)


class Listing(msgspec.Struct, frozen=True):
    entries: list[Listed]
    examples: list[Taught]

    def text(self) -> str:
        rows = [(e.id, e.kind, e.state, e.name, short(e.reason or e.origin, 90)) for e in self.entries]
        lines = [*columns([("Id", "Kind", "State", "Upgrade", "Why"), *rows])] if rows else ["No recipes or skills."]
        taught = [(e.id, e.name, e.made_by, e.origin) for e in self.examples]
        if taught:
            return "\n".join([*lines, "", *columns([("Example", "Upgrade", "Made by", "From"), *taught])])
        return "\n".join([*lines, *["Teach one with `codegenie learn add REPO COMMIT`."] * (not rows)])


def listing(held: Memory) -> Listing:
    examples = [Taught.of(hash, Example.decode(text, hash)) for hash, text in episodes.examples(held.ledger).items()]
    return Listing(list(map(Listed.of, held.select())), examples)


def shown(held: Memory, entry: MemoryEntry) -> tuple[dict[str, Any], str]:
    events = sorted((event for kind in _STEPS for event in held.ledger.about(kind, entry.id)), key=lambda e: e.seq)
    history = [{"event": e.seq, "time": e.time, "actor": e.actor, "step": e.kind, **e.read(dict)} for e in events]
    past = episodes.recent(held.ledger, entry.subject)
    outcomes = {name: len({e.project for e in past if entry.id in getattr(e, name)}) for name in ("helped", "harmed")}
    outcomes |= reviews.of_recipe(held.ledger, entry.id)._asdict()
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
        lines += [f"    tested against the live set {step['live_set'][:16]}"] if step["step"] == memory.SIGNED else []
        lines += ["    " + one_line(f"{e['target']}: {e['outcome']}; {e['detail']}") for e in step.get("evidence", ())]
    data = {**msgspec.to_builtins(Listed.of(entry)), **outcomes, "content": content, "history": history}
    return data, "\n".join(lines)


def added(found: Sequence[tuple[str, bool, Example, Induced]]) -> tuple[dict[str, Any], str]:
    listed, lines = [], []
    for hash, is_new, example, (recipe, missed) in found:
        parts = list(map(model.describe, recipe.parts)) if recipe else []
        listed.append(
            {**msgspec.to_builtins(Taught.of(hash, example)), "new": is_new, "gives": parts, "missed": missed}
        )
        lines.append(
            one_line(f"{'Added' if is_new else 'Already had'} {hash[:12]}: {example.title}, from {example.origin}")
        )
        lines += ["  " + one_line(part) for part in parts] or [
            "  No recipe can be induced; a model is shown it as it is."
        ]
        lines += ["  Not generalised: " + short(", ".join(missed))] * bool(missed)
    next_step = "Nothing is live until `codegenie learn run --repo PATH` proves it on another repository."
    return {"examples": listed}, "\n".join([*lines, next_step if lines else "No commit gave a recipe."])


def passed(summary: Summary) -> str:
    return "\n".join(_passed(summary))


def _passed(summary: Summary) -> Iterator[str]:
    for entry in summary.entries:
        yield one_line(f"{entry.id}, a {entry.state} {entry.kind} for {entry.name}: {entry.reason}")
        yield from ("    " + one_line(f"{each.target}: {each.outcome}; {each.detail}") for each in entry.evidence)
    live = sum(
        entry.state == "live" and not any(e.outcome == "worse" for e in entry.evidence) for entry in summary.entries
    )
    waiting = sum(entry.state in ("candidate", "verified") for entry in summary.entries)
    if summary.entries:
        yield f"Promoted {live}; {waiting} not."
    elif not summary.stopped:
        yield "No candidate is waiting. Teach one with `codegenie learn add REPO COMMIT`."
    if summary.stopped:
        yield one_line(f"Stopped: {summary.stopped}.")


def status(held: Memory, budget: switches.LearningBudget) -> tuple[dict[str, Any], str]:
    ledger, beat = held.ledger, daemon.heartbeat(held.ledger)
    facts = {subject: episodes.fact(episodes.recent(ledger, subject)) for subject in ledger.subjects(episodes.EPISODE)}
    broken = sorted(((s, f) for s, f in facts.items() if f.broke), key=lambda pair: (-pair[1].unrepaired, pair[0]))
    usd, verified, stopped = (
        spend.spent(ledger, switches.day_run()),
        switches.verifications(ledger),
        switches.stopped(ledger),
    )
    data = {
        "stopped": stopped,
        "daemon": beat and {"alive": beat.alive, **msgspec.to_builtins(beat)},
        "today": {"usd": usd, "verifications": verified, "spent": switches.is_budget_spent(ledger, budget)},
        "live_set": held.live_set(),
        "pull_requests": (pulls := reviews.of_all(ledger))._asdict(),
        "upgrades": [{"package": subject, **fact._asdict()} for subject, fact in broken],
    }
    seen = f"last seen at {beat.time:%Y-%m-%d %H:%M:%S}Z" if beat else "never started"
    lines = [
        one_line(f"Learning is stopped ({stopped})." if stopped else "Learning is allowed."),
        one_line(f"Daemon: {beat.doing if beat and beat.alive else 'not running'}, {seen}."),
        f"Today: ${usd:.2f} of ${budget.usd:.2f}, and {verified} of {count(budget.verifications, 'verification')}."
        + " The budget is spent." * switches.is_budget_spent(ledger, budget),
    ]
    lines += [f"Pull requests: {pulls.merged} merged, {pulls.closed} closed."] * any(pulls)
    rows = [(subject, *map(str, fact)) for subject, fact in broken[:30]]
    lines += ["", *columns([("Upgrades of", "Projects", "Broke", "Not repaired"), *rows])] if rows else []
    return data, "\n".join(lines)
