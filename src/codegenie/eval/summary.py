"""A run's figures. These fields are the JSON output."""

from collections.abc import Sequence
from statistics import fmean

import msgspec

from codegenie.errors import Exit
from codegenie.eval import stats
from codegenie.eval.records import CaseRow, FinishedRun
from codegenie.eval.settings import Metric


class AgentSummary(msgspec.Struct, frozen=True):
    id: str
    command: str | None
    mounts: list[str]
    model: str | None


class Slice(msgspec.Struct, frozen=True):
    name: str
    count: int  # with a family counted once
    mean: float | None
    lower_bound_95: float | None


class MetricSummary(msgspec.Struct, frozen=True):
    name: str
    better: str
    count: int
    mean: float
    bound_95: float | None  # on the worse side


class Summary(msgspec.Struct, frozen=True):
    run_id: str
    task_class: str
    agent: AgentSummary
    isolation: str
    complete: bool
    count: int
    mean: float | None
    lower_bound_95: float | None
    cost_usd: float
    splits: list[Slice]
    slices: list[Slice]
    metrics: list[MetricSummary]
    blocking: list[str]
    cases: list[CaseRow]
    warnings: list[str]
    exit_code: Exit


def summarise(run: FinishedRun) -> Summary:
    whole = slice_of("all", run.cases)
    tagged: dict[str, list[CaseRow]] = {}
    for row in run.cases:
        for tag in set(row.tags):
            tagged.setdefault(tag, []).append(row)
    slices = [slice_of(tag, rows) for tag, rows in tagged.items()]
    splits = sorted({row.split for row in run.cases if row.split})
    return Summary(
        run_id=run.run_id,
        task_class=run.task_class,
        agent=AgentSummary(run.agent.id, run.agent.command, run.agent.mounts, run.agent.model),
        isolation=run.agent.isolation,
        complete=run.complete,
        count=whole.count,
        mean=whole.mean,
        lower_bound_95=whole.lower_bound_95,
        cost_usd=run.cost_usd,
        # A malformed case has no split, and could belong to any.
        splits=[slice_of(split, [row for row in run.cases if row.split in (split, None)]) for split in splits],
        slices=sorted(slices, key=lambda s: (s.mean or 0, s.lower_bound_95 or 0, s.name)),
        metrics=[found for name, metric in run.bench.metrics.items() if (found := _metric(name, metric, run))],
        blocking=run.blocking,
        cases=run.cases,
        warnings=run.warnings,
        exit_code=run.exit_code,
    )


def slice_of(name: str, rows: Sequence[CaseRow]) -> Slice:
    """The figures of some cases. The bound is unknown if any of them has no score."""
    scores = stats.units((row.id, row.family, row.score) for row in rows if row.score is not None)
    known = all(row.score is not None for row in rows)
    return Slice(name, len(scores), fmean(scores) if scores else None, stats.lower_bound(scores) if known else None)


def _metric(name: str, metric: Metric, run: FinishedRun) -> MetricSummary | None:
    values = stats.units((row.id, row.family, row.metrics[name]) for row in run.cases if name in row.metrics)
    if not values:
        return None
    worst, best = (metric.min, metric.max) if metric.better == "higher" else (metric.max, metric.min)
    bound = worst + (best - worst) * stats.lower_bound([(value - worst) / (best - worst) for value in values])
    return MetricSummary(name, metric.better, len(values), fmean(values), None if run.errors else bound)
