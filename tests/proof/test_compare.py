"""Two tries of a step, taken as one."""

import pytest

from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.results import CaseResults
from codegenie.proof.compare import merged
from codegenie.proof.trial import TESTS, Step, StepResult

A, B = frozenset({Pin("a", "1.0.0")}), frozenset({Pin("b", "1.0.0")})


def attempt(outcome, loaded):
    cases = CaseResults.of([("test.js", "works", outcome, "")], {})
    return StepResult(Step(TESTS), "test", 1.0, None, cases=cases, loaded=loaded)


@pytest.mark.parametrize(
    ("first", "second", "only", "expected"),
    [
        (A, B, (), A | B),
        (frozenset(), B, (), B),
        (A, None, (), A),
        (None, B, (), B),
        (None, B, ("test.js",), None),
    ],
)
def test_what_either_try_loaded_was_loaded(first, second, only, expected):
    assert merged(attempt("failed", first), attempt("passed", second), only).loaded == expected
