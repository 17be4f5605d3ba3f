"""Collects an agent's first attempts at the held-out cases. Later attempts can never raise a score."""

from dataclasses import dataclass
from statistics import fmean

from codegenie.eval import records, stats
from codegenie.eval.bench import Bench, Case
from codegenie.eval.records import Attempt
from codegenie.eval.score import Score
from codegenie.ledger.events import Ledger


@dataclass(frozen=True)
class Evidence:
    scores: list[float]  # one for each family, and for each case outside any
    blocking: dict[str, list[str]]  # the cases in which each blocking failure mode was seen
    missing: list[str]  # the cases with no score
    lost: list[str]  # the cases whose first result today's rubric never saw
    replayed: int  # first attempts that replayed a cassette
    later: int  # attempts that do not count


def gather(ledger: Ledger, bench: Bench, cases: list[Case], agent: str) -> Evidence:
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
    return Evidence(stats.units(means), blocking, missing, lost, replayed, later)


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
