"""What a rubric may return."""

import math
from collections.abc import Mapping
from typing import Annotated

import msgspec

from codegenie.errors import BadInput
from codegenie.eval.settings import Metric, Name


class Score(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    passed: bool
    score: Annotated[float, msgspec.Meta(ge=0, le=1)]
    breakdown: dict[str, float] = {}
    failure_modes: list[Name] = []
    metrics: dict[str, float] = {}


def parse(answer: bytes, metrics: Mapping[str, Metric], rubric: str) -> Score:
    try:
        if not answer:
            raise ValueError("it exited before it returned")
        score = msgspec.json.decode(answer, type=Score)
        if not all(map(math.isfinite, score.breakdown.values())):
            raise ValueError("`breakdown` has a number that is not finite")
        for name, value in score.metrics.items():
            if name not in metrics:
                raise ValueError(f"bench.toml has no [metrics.{name}]")
            if not metrics[name].min <= value <= metrics[name].max:
                raise ValueError(f"{name} is {value:g}, outside {metrics[name].min:g} to {metrics[name].max:g}")
    except (msgspec.DecodeError, ValueError) as error:
        raise BadInput(f"{rubric} gave no valid score ({error}); correct it (docs/benches.md has the keys)") from error
    return score
