"""Bounds and tests that assume nothing about how scores in [0, 1] are distributed. None draws a random number."""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

ALPHA = 0.05


def units(cases: Iterable[tuple[str, str | None, float]]) -> list[float]:
    """The independent values among (id, family, value) rows: each family's mean, and each case outside a family."""
    groups: dict[tuple[bool, str], list[float]] = {}
    for name, family, value in cases:
        groups.setdefault((family is None, family or name), []).append(value)
    return [fmean(values) for values in groups.values()]


def lower_bound(scores: Sequence[float]) -> float:
    """Gaffke's one-sided bound on the mean, which is Clopper and Pearson's when every score is 0 or 1.

    It is the 5% quantile of a weighted mean of the scores and one more 0, with weights uniform on the simplex.
    """
    top = max(scores, default=0.0)
    if top <= 0:
        return 0.0
    points = [0.0, *(score / top for score in scores)]
    if set(points) == {0, 1}:
        return top * _quantile(lambda level: _binomial_tail(len(scores), points.count(1), level))
    return top * _quantile(lambda level: _share_below(points, level))


def _quantile(distribution: Callable[[float], float]) -> float:
    low, high = 0.0, 1.0
    while high - low > 1e-7:
        middle = (low + high) / 2
        low, high = (middle, high) if distribution(middle) <= ALPHA else (low, middle)
    return low


def _binomial_tail(trials: int, least: int, chance: float) -> float:
    whole, yes, no = math.lgamma(trials + 1), math.log(chance), math.log1p(-chance)
    return sum(
        math.exp(whole - math.lgamma(k + 1) - math.lgamma(trials - k + 1) + k * yes + (trials - k) * no)
        for k in range(least, trials + 1)
    )


def _share_below(points: Sequence[float], level: float) -> float:
    """Varsi's recurrence for the part of a simplex that a plane cuts off, a diagonal of its table at a time."""
    import numpy

    shifted = numpy.array(points) - level
    below, above = -shifted[shifted < 0][::-1], shifted[shifted >= 0]
    if not above.size:
        return 1.0
    table = numpy.zeros(above.size + 1)
    table[0] = 1
    for diagonal in range(below.size + above.size - 1):
        first, last = max(0, diagonal - below.size + 1), min(above.size, diagonal + 1)
        up, down = above[first:last], below[below.size - 1 - diagonal + first :][: last - first]
        table[first + 1 : last + 1] = (down * table[first:last] + up * table[first + 1 : last + 1]) / (up + down)
    return float(table[-1])


def chance_of_as_low(differences: Sequence[float]) -> float:
    """The paired permutation test: were each sign a coin toss, how often would the sum be this low or lower?"""
    largest = max(map(abs, differences), default=0.0)
    if largest < 1e-9:
        return 1.0
    import numpy

    # Sums are counted on a grid of 240 steps, which holds halves, thirds, quarters, fifths and tenths exactly.
    steps = [round(240 * difference / largest) for difference in differences]
    unit = math.gcd(*steps)
    gained = sum(step for step in steps if step > 0) // unit
    chances = numpy.zeros(gained + 1)
    chances[0] = 1
    for size in (abs(step) // unit for step in steps if step):
        chances[size:] += chances[: max(0, gained + 1 - size)].copy()
        chances /= 2
    return min(1.0, float(chances.sum()))


def shown(bound: float) -> str:
    """A bound as text, rounded down, so that one that misses a threshold never prints as meeting it."""
    return f"{math.floor(bound * 1000) / 1000:.3f}"
