"""Says whether the evidence supports a trust tier. A verdict is advice: only people change tiers."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from statistics import fmean

import msgspec
from msgspec.structs import replace

from codegenie.errors import BadInput, Exit
from codegenie.eval import drift, evidence, records, stats
from codegenie.eval.agents import changeable_parts
from codegenie.eval.bench import Bench, Case, problems_of, some, well_formed
from codegenie.eval.check import copies
from codegenie.eval.records import BenchState, FinishedRun, Identity
from codegenie.eval.runner import state
from codegenie.eval.settings import Tier
from codegenie.eval.summary import slice_of
from codegenie.ledger.chain import first_break
from codegenie.ledger.events import Ledger
from codegenie.scan.render import count


class Verdict(msgspec.Struct, frozen=True):
    """Whether one agent has earned a tier, and if not, why. These fields are the JSON output."""

    task_class: str
    tier: str
    target_tier: str
    sufficient: bool = False
    reasons: list[str] = []
    agent: str | None = None
    isolation: str | None = None
    run_id: str | None = None
    count: int = 0
    mean: float | None = None
    lower_bound_95: float | None = None
    changed: list[str] = []
    demotion: str | None = None
    notes: list[str] = []
    exit_code: Exit = Exit.SOMETHING_LEFT


@dataclass(frozen=True)
class _History:
    """One agent's runs on one bench."""

    support: FinishedRun | None  # the newest run that is complete, and of today's bench
    shortfalls: list[str]  # why the newest run that cannot support a tier cannot
    redrawn: set[str]  # held-out cases that it failed, and that have changed since
    modes: dict[str, set[str]]  # cases by failure mode, under today's scoring
    errors: int


def judge(ledger: Ledger, bench: Bench, target: str, wanted: Identity | str | None, today: date) -> Verdict:
    """`wanted` is an agent, the start of one's id, or None for the one that ran last."""
    tiers = bench.settings.tiers
    if target not in tiers:
        known = f"choose from {', '.join(tiers)}" if tiers else "add one with `min_cases` and `lower_bound`"
        raise BadInput(f"{bench.folder / 'bench.toml'} has no [tiers.{target}]; {known}")
    everything, tier = bench.cases(), bench.settings.tier
    cases, unreadable = well_formed(everything), bench.missing() + problems_of(everything)
    reasons, notes = list(unreadable), list(bench.stale(cases, today))
    if tier not in tiers:
        notes.append(f"bench.toml has no [tiers.{tier}], so no evidence can demote the present tier.")
    if broken := first_break(ledger):
        reasons.append(f"The ledger's chain is broken: {broken}. Restore it, or start a new one.")
    verdict = Verdict(bench.name, tier, target, reasons=reasons, notes=notes)
    try:
        verdict = _weigh(ledger, bench, cases, wanted, verdict)
    except BadInput as error:
        if not broken:
            raise
        verdict = replace(verdict, reasons=[*reasons, f"The rest cannot be judged: {error}"])
    code = Exit.SOMETHING_LEFT if verdict.reasons or verdict.demotion else Exit.DONE
    return replace(verdict, sufficient=not verdict.reasons, exit_code=Exit.BAD_INPUT if unreadable else code)


def _weigh(ledger: Ledger, bench: Bench, cases: list[Case], wanted: Identity | str | None, base: Verdict) -> Verdict:
    """`base` with the evidence from the ledger added."""
    now, target = state(bench, cases), base.target_tier
    started = {run: start.agent for run, start in records.runs(ledger, bench.name).items()}
    changed, unknown = _since_earned(ledger, bench, now)
    agent = wanted if isinstance(wanted, Identity) else _choose(list(started.values()), wanted)
    reasons, notes, tier = list(base.reasons), base.notes + unknown, bench.settings.tiers[target]
    if agent is None:
        reasons += [
            f"No agent has run on {bench.name}; start with `codegenie eval run`.",
            *_unmet(target, tier, 0, None),
        ]
        return replace(base, reasons=reasons, changed=changed, notes=notes)
    if not isinstance(wanted, Identity):
        parts = changeable_parts(agent.command is None, list(map(Path, agent.mounts)), agent.model, bench)
        if stale := [name for name, value in parts.items() if agent.parts.get(name) != value]:
            reasons.append(f"The agent has changed since it ran (its {', '.join(stale)}); run it again.")
    history = _history(ledger, [run for run, other in started.items() if other.id == agent.id], now)
    if not history.support:
        reasons += history.shortfalls or ["This agent has not run; start with `codegenie eval run`."]
    found = evidence.gather(ledger, bench, [case for case in cases if case.held_out], agent.id)
    bound = None if found.missing else stats.lower_bound(found.scores)
    if found.missing:
        reasons.append(f"The bound is unknown, since held-out cases have no score: {some(found.missing)}.")
    reasons += _unmet(target, tier, len(found.scores), bound)
    reasons += [f"The blocking failure mode {mode} was seen in {some(ids)}." for mode, ids in found.blocking.items()]
    notes += [*_remarks(found, history, bench, len({other.id for other in started.values()})), *copies(cases)]
    return replace(
        base,
        reasons=reasons,
        agent=agent.id,
        isolation=agent.isolation,
        run_id=history.support.run_id if history.support else None,
        count=len(found.scores),
        mean=fmean(found.scores) if found.scores else None,
        lower_bound_95=bound,
        changed=changed,
        demotion=_demotion(bench, bound, found, history.support) if history.support and bound is not None else None,
        notes=[f"The agent is {agent}.", *notes],
    )


def _choose(agents: list[Identity], prefix: str | None) -> Identity | None:
    matching = [agent for agent in agents if agent.id.startswith(prefix or "")]
    if prefix is not None and len({agent.id for agent in matching}) != 1:
        known = "".join(f"\n  {agent}" for agent in list({agent.id: agent for agent in agents}.values())[:20])
        raise BadInput(f"--agent {prefix} does not name one agent that has run; choose from:{known or ' none yet'}")
    return next(iter(matching), None)


def _history(ledger: Ledger, run_ids: list[str], now: BenchState) -> _History:
    support, shortfalls, errors = None, list[str](), 0
    redrawn, modes = set[str](), dict[str, set[str]]()
    for run_id in run_ids:
        lacks = [f"The run {run_id} did not finish; run it again, and it resumes."]
        for run in (event.read(FinishedRun) for event in ledger.of_run(run_id, records.FINISHED)):
            lacks = list(_shortfalls(run, now))
            support = support or (None if lacks else run)
            failed = (row.id for row in run.cases if row.split == "held-out" and row.status == "failed")
            redrawn |= {name for name in failed if run.bench.cases[name] != now.cases.get(name)}
            if (run.bench.rubric, run.bench.checks) == (now.rubric, now.checks):
                for row in run.cases:
                    for mode in row.failure_modes:
                        modes.setdefault(mode, set()).add(row.id)
            errors += len(run.errors)
        shortfalls = shortfalls or lacks
    return _History(support, shortfalls, redrawn, modes, errors)


def _shortfalls(run: FinishedRun, now: BenchState) -> Iterator[str]:
    if run.filtered:
        yield f"The run {run.run_id} was filtered, and so is incomplete; run the whole bench."
    if run.errors:
        yield f"The run {run.run_id} is incomplete, with errors in {some(run.errors)}; deal with those and run again."
    if changes := drift.evidence_changes(run.bench, now):
        yield f"The bench has changed since the run {run.run_id} ({'; '.join(changes)}); run again."


def _unmet(name: str, tier: Tier, cases: int, bound: float | None) -> Iterator[str]:
    if cases < tier.min_cases:
        yield f"There is evidence from {count(cases, 'held-out case')}, and {name} needs {tier.min_cases} (min_cases)."
    if bound is not None and bound < tier.lower_bound:
        yield f"The lower bound is {stats.shown(bound)}, and {name} needs {tier.lower_bound:g} (lower_bound)."


def _since_earned(ledger: Ledger, bench: Bench, now: BenchState) -> tuple[list[str], list[str]]:
    """What has changed in the bench since its tier was earned, and a note if that is unknown."""
    own = bench.settings
    events = ledger.of_run(own.earned_by, records.FINISHED) if own.earned_by else []
    if events and events[0].subject == bench.name:
        return drift.all_changes(events[0].read(FinishedRun).bench, now), []
    if own.earned_by:
        return [], [f"The ledger has no run {own.earned_by} of this bench, so what changed since it is unknown."]
    if own.tier in own.tiers:
        return [], [f"bench.toml has no `earned_by`, so what changed since {own.tier} was earned is unknown."]
    return [], []


def _demotion(bench: Bench, bound: float, found: evidence.Evidence, newest: FinishedRun) -> str | None:
    """Advice to lower the tier. The newest run counts too: a model or registry can decay under an unchanged agent."""
    own = bench.settings
    rows = [row for row in newest.cases if row.split == "held-out"]
    bound = min(bound, slice_of("", rows).lower_bound_95 or 0)
    blocking = sorted({*found.blocking, *filter(own.blocks, (mode for row in rows for mode in row.failure_modes))})
    met = [name for name, tier in own.ladder() if not (blocking or any(_unmet(name, tier, len(found.scores), bound)))]
    if own.tier not in own.tiers or own.tier in met:
        return None
    causes = [*_unmet(own.tier, own.tiers[own.tier], len(found.scores), bound), *(f"{m} was seen." for m in blocking)]
    return f"Demote from {own.tier} to {met[-1] if met else 'below every listed tier'}. {' '.join(causes)}"


def _remarks(found: evidence.Evidence, history: _History, bench: Bench, agents: int) -> Iterator[str]:
    if found.later:
        yield f"{count(found.later, 'later attempt')} at held-out cases did not count."
    if found.lost:
        yield f"Today's rubric has no score for the first result, whose old one caps the next: {some(found.lost)}."
    if found.replayed:
        yield f"{count(found.replayed, 'attempt')} replayed a cassette, and so called no model."
    if redrawn := some(sorted(history.redrawn)):
        yield f"Cases that it failed have since been edited, regrouped or taken out of the held-out split: {redrawn}."
    for mode, cases in history.modes.items():
        if bench.settings.blocks(mode) and (others := sorted(cases - set(found.blocking.get(mode, ())))):
            yield f"The blocking failure mode {mode} was seen in attempts that do not count: {some(others)}."
    if history.errors:
        yield f"Its runs had {count(history.errors, 'error')} in all."
    if agents > 1:
        yield f"{agents} agents have been tried on this bench. The best of many looks better than it is."
