"""A paired test of two runs. These fields are the JSON output."""

from statistics import fmean

import msgspec

from codegenie.errors import BadInput, Exit
from codegenie.eval import stats
from codegenie.eval.bench import some
from codegenie.eval.records import CaseRow, FinishedRun


class ScoreChange(msgspec.Struct, frozen=True):
    id: str
    before: float
    after: float


class PairedTest(msgspec.Struct, frozen=True):
    name: str
    count: int
    before: float
    after: float
    p_worse: float
    p_better: float


class Comparison(msgspec.Struct, frozen=True):
    base: str
    new: str
    regression: bool
    reasons: list[str]
    score: PairedTest
    metrics: list[PairedTest]
    worse: list[ScoreChange]
    better: list[ScoreChange]
    not_compared: list[str]
    notes: list[str]
    exit_code: Exit


def compare(base: FinishedRun, new: FinishedRun) -> Comparison:
    for what, one, other in (
        ("benches", base.task_class, new.task_class),
        ("isolation", base.agent.isolation, new.agent.isolation),
    ):
        if one != other:
            raise BadInput(f"the runs differ in their {what} ({one} and {other}); compare two that do not")
    before = {row.id: row for row in base.cases if row.score is not None}
    pairs = [
        (before[row.id], row)
        for row in new.cases
        if row.id in before and row.score is not None and base.bench.cases[row.id] == new.bench.cases[row.id]
    ]
    moved = [ScoreChange(row.id, old.score or 0, row.score or 0) for old, row in pairs]
    if not moved:
        raise BadInput(f"{base.run_id} and {new.run_id} scored no unchanged case in common; run both on today's bench")
    score = _paired("score", [(row, m.before, m.after) for (_, row), m in zip(pairs, moved, strict=True)], 1)
    # A case that now passes may cost more than its failure did. That is no regression, so its metrics are left out.
    alike = [(old, row) for old, row in pairs if (old.status, row.status) != ("failed", "passed")]
    metrics = []
    for name, metric in new.bench.metrics.items():
        values = [(b, a.metrics[name], b.metrics[name]) for a, b in alike if name in a.metrics and name in b.metrics]
        if values:
            metrics.append(_paired(name, values, 1 if metric.better == "higher" else -1))
    # The metrics share one allowance for a false alarm.
    tests = [(score, stats.ALPHA), *((metric, stats.ALPHA / len(metrics)) for metric in metrics)]
    reasons = [
        f"{test.name} is worse: {test.before:.3g} became {test.after:.3g} (p = {test.p_worse:.2g})."
        for test, allowed in tests
        if test.p_worse <= allowed
    ]
    for mode in new.blocking:
        if fresh := [row.id for old, row in pairs if mode in row.failure_modes and mode not in old.failure_modes]:
            reasons.append(f"The blocking failure mode {mode} is new in {some(fresh)}.")
    notes = [f"Between the runs, {change}." for change in base.bench.scoring_changes(new.bench)]
    unknown = [f"{run.run_id} has errors in {some(run.errors)}." for run in (base, new) if run.errors]
    return Comparison(
        base=base.run_id,
        new=new.run_id,
        regression=bool(reasons),
        reasons=reasons,
        score=score,
        metrics=metrics,
        worse=sorted((m for m in moved if m.after < m.before), key=lambda m: m.after - m.before),
        better=sorted((m for m in moved if m.after > m.before), key=lambda m: m.before - m.after),
        not_compared=sorted({row.id for row in (*base.cases, *new.cases)} - {m.id for m in moved}),
        notes=notes + [f"{text} A regression may be hidden." for text in unknown],
        exit_code=Exit.SOMETHING_LEFT if reasons or unknown else Exit.DONE,
    )


def _paired(name: str, values: list[tuple[CaseRow, float, float]], direction: int) -> PairedTest:
    before = stats.units((row.id, row.family, value) for row, value, _ in values)
    after = stats.units((row.id, row.family, value) for row, _, value in values)
    gains = [direction * (b - a) for a, b in zip(before, after, strict=True)]
    chances = stats.chance_of_as_low(gains), stats.chance_of_as_low([-gain for gain in gains])
    return PairedTest(name, len(gains), fmean(before), fmean(after), *chances)
