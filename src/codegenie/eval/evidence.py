"""An agent's first attempts at the held-out cases. Later ones can never raise a score."""

from dataclasses import dataclass, field
from statistics import fmean

from codegenie.eval import records, stats
from codegenie.eval.bench import Bench, Case
from codegenie.eval.records import Attempt
from codegenie.eval.score import Score
from codegenie.ledger.events import Ledger


@dataclass
class Evidence:
    scores: list[float] = field(default_factory=list)  # one for each family or lone case
    blocking: dict[str, list[str]] = field(default_factory=dict)  # cases by failure mode
    missing: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)  # whose first result today's rubric never saw
    replayed: int = 0
    later: int = 0


def gather(ledger: Ledger, bench: Bench, cases: list[Case], agent: str) -> Evidence:
    found, means = Evidence(), []
    for case in cases:
        slots = [
            records.attempts(ledger, records.attempt_key(agent, case.id, case.task, repeat))
            for repeat in range(1, bench.settings.repeats + 1)
        ]
        standing = [_standing(ledger, bench, case, attempts) for attempts in slots]
        if not all(standing):
            found.missing.append(case.id)
            continue
        means.append((case.id, case.settings.family, fmean(min(s.score for s in scores) for scores in standing)))
        for mode in sorted({mode for scores in standing for score in scores for mode in score.failure_modes}):
            if bench.settings.blocks(mode):
                found.blocking.setdefault(mode, []).append(case.id)
        found.lost += [case.id] * any(len(scores) > 1 for scores in standing)
        found.replayed += sum(attempts[0].replayed for attempts in slots)
        found.later += sum(len(attempts) - 1 for attempts in slots)
    found.scores = stats.units(means)
    return found


def _standing(ledger: Ledger, bench: Bench, case: Case, attempts: list[Attempt]) -> list[Score]:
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
