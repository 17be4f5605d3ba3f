import itertools
import json
import math

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from codegenie.errors import BadInput
from codegenie.eval import stats
from codegenie.eval.settings import Metric
from codegenie.eval.stages import parse_score

scores = st.lists(st.floats(0, 1), min_size=1, max_size=12)


@pytest.mark.parametrize(("passes", "bound"), [(14, 0.8), (29, 0.9), (59, 0.95)])
def test_straight_passes_that_each_bound_needs(passes, bound):
    assert stats.lower_bound([1] * (passes - 1)) < bound <= stats.lower_bound([1] * passes)


def test_graded_bound_meets_clopper_pearson_and_a_simulation():
    assert stats.lower_bound([1] * 9 + [0]) == pytest.approx(0.60584, abs=1e-5)
    assert stats.lower_bound([1] * 9 + [1e-9]) == pytest.approx(0.60584, abs=1e-5)
    random = numpy.random.default_rng(1)
    graded = list(random.random(20).round(1))
    simulated = numpy.quantile(random.dirichlet(numpy.ones(21), 50_000) @ [*graded, 0], 0.05)
    assert stats.lower_bound(graded) == pytest.approx(simulated, abs=0.003)


def test_bound_covers_the_true_mean_95_times_in_100():
    values, chances = [0, 0.5, 1], [0.1, 0.1, 0.8]
    covered = 0
    for counts in (c for c in itertools.product(range(11), repeat=3) if sum(c) == 10):
        ways = math.factorial(10) / math.prod(map(math.factorial, counts))
        sample = [value for value, count in zip(values, counts, strict=True) for _ in range(count)]
        if stats.lower_bound(sample) <= 0.85:
            covered += ways * math.prod(map(pow, chances, counts))
    assert covered >= 0.95


@given(scores)
def test_bound_is_below_the_mean_and_rises_with_a_score(values):
    bound = stats.lower_bound(values)
    assert 0 <= bound <= sum(values) / len(values)
    assert stats.lower_bound([1, *values[1:]]) >= bound - 1e-6


@given(st.lists(st.integers(-4, 4), max_size=7))
def test_paired_test_counts_every_way_the_signs_could_fall(steps):
    sums = [sum(signs) for signs in itertools.product(*((step, -step) for step in steps))]
    exact = sum(total <= sum(steps) for total in sums) / len(sums)
    assert stats.chance_of_as_low([step / 4 for step in steps]) == pytest.approx(exact)


anything = st.none() | st.booleans() | st.floats() | st.floats(0, 1) | st.integers() | st.text(max_size=2)


@given(anything, anything, st.dictionaries(st.sampled_from(["size", "other"]), anything))
def test_score_is_valid_or_refused(passed, value, metrics):
    def within(number, top):
        return type(number) in (int, float) and 0 <= number <= top

    valid = type(passed) is bool and within(value, 1) and all(k == "size" and within(v, 5) for k, v in metrics.items())
    answer = json.dumps({"passed": passed, "score": value, "metrics": metrics}).encode()
    if valid:
        assert parse_score(answer, {"size": Metric(0, 5, "lower")}, "rubric.py").score == value
    else:
        with pytest.raises(BadInput, match=r"rubric\.py gave no valid score"):
            parse_score(answer, {"size": Metric(0, 5, "lower")}, "rubric.py")


@pytest.mark.parametrize("extra", [{"cost_usd": 0}, {"failure_modes": "one"}, {"breakdown": {"a": "1"}}])
def test_rubric_cannot_add_a_cost_or_bend_a_type(extra):
    with pytest.raises(BadInput):
        parse_score(json.dumps({"passed": True, "score": 1, **extra}).encode(), {}, "rubric.py")
