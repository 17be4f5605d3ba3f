"""Says whether the evidence supports a trust tier. A verdict is advice: only people change tiers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from statistics import fmean

import msgspec
from msgspec.structs import replace

from codegenie.errors import BadInput, Exit
from codegenie.eval import records, stats
from codegenie.eval.agents import changeable_parts
from codegenie.eval.bench import Bench, Case, problems_of, some, well_formed
from codegenie.eval.check import copies
from codegenie.eval.records import Attempt, BenchState, FinishedRun, Identity, Score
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

    def adding(self, reasons: Iterable[str] = (), notes: Iterable[str] = (), **fields: object) -> "Verdict":
        return replace(self, reasons=[*self.reasons, *reasons], notes=[*self.notes, *notes], **fields)


@dataclass(frozen=True)
class _Evidence:
    """An agent's first attempts at the held-out cases. Later attempts can never raise a score."""

    scores: list[float]  # one for each family, and for each case outside any
    blocking: dict[str, list[str]]  # the cases in which each blocking failure mode was seen
    missing: list[str]  # the cases with no score
    lost: list[str]  # the cases whose first result today's rubric never saw
    replayed: int  # first attempts that replayed a cassette
    later: int  # attempts that do not count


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
    cases, unreadable = well_formed(everything), bench.missing() + problems_of(bench.curated(everything))
    reasons, notes = list(unreadable), list(bench.stale(cases, today))
    if tier not in tiers:
        notes.append(f"bench.toml has no [tiers.{tier}], so no evidence can demote the present tier.")
    if broken := first_break(ledger):
        reasons.append(f"The ledger's chain is broken: {broken}. Restore it, or start a new one.")
    verdict = Verdict(bench.name, tier, target, reasons=reasons, notes=notes)
    try:
        for fuller in _weigh(ledger, bench, cases, wanted, verdict):
            verdict = fuller
    except BadInput as error:
        if not broken:
            raise
        verdict = verdict.adding([f"The rest cannot be judged: {error}"])
    code = Exit.SOMETHING_LEFT if verdict.reasons or verdict.demotion else Exit.DONE
    return replace(verdict, sufficient=not verdict.reasons, exit_code=Exit.BAD_INPUT if unreadable else code)


def _weigh(
    ledger: Ledger, bench: Bench, cases: list[Case], wanted: Identity | str | None, verdict: Verdict
) -> Iterator[Verdict]:
    """Adds the ledger's evidence to a verdict step by step, so that a damaged event loses only the later steps."""
    now, target = BenchState.of(bench, cases), verdict.target_tier
    started = {run: start.agent for run, start in records.runs(ledger, bench.name).items()}
    changed, unknown = _since_earned(ledger, bench, now)
    verdict, tier = verdict.adding(notes=unknown, changed=changed), bench.settings.tiers[target]
    yield verdict
    agent = wanted if isinstance(wanted, Identity) else _choose(list(started.values()), wanted)
    if agent is None:
        no_agent = f"No agent has run on {bench.name}; start with `codegenie eval run`."
        yield verdict.adding([no_agent, *_unmet(target, tier, 0, None)])
        return
    notes = [f"The agent is {agent}.", *verdict.notes]
    verdict = replace(verdict, agent=agent.id, isolation=agent.isolation, notes=notes)
    if not isinstance(wanted, Identity):
        parts = changeable_parts(agent.command is None, list(map(Path, agent.mounts)), agent.model, bench)
        if stale := [name for name, value in parts.items() if agent.parts.get(name) != value]:
            verdict = verdict.adding([f"The agent has changed since it ran (its {', '.join(stale)}); run it again."])
    yield verdict
    history = _history(ledger, [run for run, other in started.items() if other.id == agent.id], now)
    if history.support:
        verdict = replace(verdict, run_id=history.support.run_id)
    else:
        verdict = verdict.adding(history.shortfalls or ["This agent has not run; start with `codegenie eval run`."])
    yield verdict
    found = _evidence(ledger, bench, [case for case in cases if case.held_out], agent.id)
    bound = None if found.missing else stats.lower_bound(found.scores)
    if found.missing:
        verdict = verdict.adding([f"The bound is unknown, since held-out cases have no score: {some(found.missing)}."])
    blocking = [f"The blocking failure mode {mode} was seen in {some(ids)}." for mode, ids in found.blocking.items()]
    notes = [*_remarks(found, history, bench, len({other.id for other in started.values()})), *copies(cases)]
    present = bench.settings.tiers.get(bench.settings.tier)
    if present and not present.accepts(agent.isolation):
        notes.append(f"Evidence from {agent.isolation} can neither keep nor demote the present tier.")
    elif history.support and bound is not None:
        verdict = replace(verdict, demotion=_demotion(bench, bound, found, history.support))
    if not tier.accepts(agent.isolation):
        too_weak = (
            f"Evidence from {agent.isolation} does not count, since {target} requires {tier.isolation} (isolation); "
            f"run the agent with --sandbox {tier.isolation}."
        )
        yield verdict.adding([too_weak, *blocking], notes)
        return
    yield verdict.adding(
        [*_unmet(target, tier, len(found.scores), bound), *blocking],
        notes,
        count=len(found.scores),
        mean=fmean(found.scores) if found.scores else None,
        lower_bound_95=bound,
    )


def _evidence(ledger: Ledger, bench: Bench, cases: list[Case], agent: str) -> _Evidence:
    means, missing, lost, blocking = [], [], [], dict[str, list[str]]()
    replayed = later = 0
    for case in cases:
        keys = (records.attempt_key(agent, case.id, case.task, n) for n in range(1, bench.settings.repeats + 1))
        repeats = [records.attempts(ledger, key) for key in keys]
        counted = [_counted_scores(ledger, bench, case, attempts) for attempts in repeats]
        if not all(counted):
            missing.append(case.id)
            continue
        means.append((case.id, case.settings.family, fmean(min(s.score for s in scores) for scores in counted)))
        modes = {mode for scores in counted for score in scores for mode in score.failure_modes}
        for mode in sorted(filter(bench.settings.blocks, modes)):
            blocking.setdefault(mode, []).append(case.id)
        if any(len(scores) > 1 for scores in counted):
            lost.append(case.id)
        replayed += sum(attempts[0].replayed for attempts in repeats)
        later += sum(len(attempts) - 1 for attempts in repeats)
    return _Evidence(stats.units(means), blocking, missing, lost, replayed, later)


def _counted_scores(ledger: Ledger, bench: Bench, case: Case, attempts: list[Attempt]) -> list[Score]:
    """The first attempt's first score by today's rubric, or nothing if that rubric has scored no attempt.

    If the first result left the store too soon, or breaks that rubric, its last score (or 0) caps the next attempt's.
    """
    scorer, cap = bench.scorer(case), None
    for attempt in attempts:
        scored = records.scores(ledger, records.score_key(attempt, case.task))
        if today := next((entry.score for entry in scored if entry.scorer == scorer), None):
            return [today] if cap is None else [today, cap]
        if cap is None:
            cap = next((e.score for e in scored if e.scorer == scored[-1].scorer), Score(passed=False, score=0))
    return []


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
    if changes := run.bench.evidence_changes(now):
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
        run, tier = events[0].read(FinishedRun), own.tiers.get(own.tier)
        if tier and not tier.accepts(run.agent.isolation):
            weak = f"The run in `earned_by` does not count: it ran in {run.agent.isolation}, and {own.tier} requires"
            return run.bench.all_changes(now), [f"{weak} {tier.isolation}."]
        return run.bench.all_changes(now), []
    if own.earned_by:
        return [], [f"The ledger has no run {own.earned_by} of this bench, so what changed since it is unknown."]
    if own.tier in own.tiers:
        return [], [f"bench.toml has no `earned_by`, so what changed since {own.tier} was earned is unknown."]
    return [], []


def _demotion(bench: Bench, bound: float, found: _Evidence, newest: FinishedRun) -> str | None:
    """Advice to lower the tier. The newest run counts too: a model or registry can decay under an unchanged agent."""
    own = bench.settings
    rows = [row for row in newest.cases if row.split == "held-out"]
    bound = min(bound, slice_of("", rows).lower_bound_95 or 0)
    blocking = sorted({*found.blocking, *filter(own.blocks, (mode for row in rows for mode in row.failure_modes))})
    ladder = [(name, tier) for name, tier in own.ladder() if tier.accepts(newest.agent.isolation)]
    met = [name for name, tier in ladder if not (blocking or any(_unmet(name, tier, len(found.scores), bound)))]
    if own.tier not in own.tiers or own.tier in met:
        return None
    causes = [*_unmet(own.tier, own.tiers[own.tier], len(found.scores), bound), *(f"{m} was seen." for m in blocking)]
    return f"Demote from {own.tier} to {met[-1] if met else 'below every listed tier'}. {' '.join(causes)}"


def _remarks(found: _Evidence, history: _History, bench: Bench, agents: int) -> Iterator[str]:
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
