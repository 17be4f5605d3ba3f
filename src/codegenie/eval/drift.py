"""How a bench differs from what it was in some run."""

from collections.abc import Iterator

from codegenie.eval.bench import some
from codegenie.eval.records import BenchState, CaseState


def case_changes(then: dict[str, CaseState], now: dict[str, CaseState], noun: str = "cases") -> Iterator[str]:
    both = sorted(then.keys() & now.keys())
    kinds = {
        "added": sorted(now.keys() - then.keys()),
        "removed": sorted(then.keys() - now.keys()),
        "with another input, instructions or limits": [c for c in both if then[c].task != now[c].task],
        "with other expected files": [c for c in both if then[c].answers != now[c].answers],
        "in another split": [c for c in both if then[c].split != now[c].split],
        "in another family": [c for c in both if then[c].family != now[c].family],
    }
    return (f"{noun} {kind}: {some(names)}" for kind, names in kinds.items() if names)


def scoring_changes(then: BenchState, now: BenchState) -> Iterator[str]:
    if then.rubric != now.rubric:
        yield "the rubric changed"
    if then.checks != now.checks:
        yield "the checks or advisories changed"
    if then.metrics != now.metrics:
        yield "the metrics changed"
    if then.repeats != now.repeats:
        yield f"repeats went from {then.repeats} to {now.repeats}"


def held_out(state: BenchState) -> dict[str, CaseState]:
    return {name: case for name, case in state.cases.items() if case.split == "held-out"}


def evidence_changes(then: BenchState, now: BenchState) -> list[str]:
    """The changes that keep an earlier run from counting as evidence for today's bench."""
    return [*case_changes(held_out(then), held_out(now), "held-out cases"), *scoring_changes(then, now)]


def all_changes(then: BenchState, now: BenchState) -> list[str]:
    thresholds = ["thresholds or severities changed"] if then.thresholds != now.thresholds else []
    return [*case_changes(then.cases, now.cases), *scoring_changes(then, now), *thresholds]
