"""When two runs of an image count as a proof."""

import pytest
from msgspec.structs import replace

from codegenie.sandbox.images import Observation
from codegenie.tasks.distroless.judging import differences, doubt

SERVING = Observation(1, 1, 65532, [], [(80, "/", 200)], None, stopped=True, health=0, smoke=0, stop_code=0)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"user": 0}, "as root"),
        ({"ended": 1}, "exits with 1"),
        ({"ended": 0}, "exits with 0"),
        ({"answers": []}, "does not listen"),
        ({"answers": [(80, "/", None)]}, "gives no HTTP"),
        ({"health": 1}, "health check fails"),
        ({"health": None}, "health check fails"),
        ({"smoke": 2}, "smoke command fails"),
        ({"stopped": False}, "does not stop"),
        ({"stop_code": 1}, "fails as it stops"),
        ({"local": [80]}, "only on the loopback"),
    ],
)
def test_each_difference_is_a_break(change, said):
    assert list(differences(SERVING, SERVING, [80])) == []
    assert said in next(differences(SERVING, replace(SERVING, **change), [80]))


def test_a_job_that_no_longer_ends_is_a_break():
    job = Observation(1, 1, 65532, [], [], 0)
    assert doubt(job, job, [], exposes=False) is None
    assert "keeps running" in next(differences(job, replace(job, ended=None, stopped=False), []))


@pytest.mark.parametrize(
    "old", [{"answers": [(80, "/", 503)]}, {"ended": 1, "answers": [(80, "/", 404)]}, {"health": 127}]
)
def test_doing_better_than_the_old_image_is_no_break(old):
    assert list(differences(replace(SERVING, **old), replace(SERVING, stop_code=143), [80])) == []


@pytest.mark.parametrize(
    "change",
    [
        {"ended": 1},
        {"ended": 0, "answers": []},
        {"smoke": 1},
        {"health": 1},
        {"answers": []},
        {"answers": [(80, "/", 503)]},
        {"answers": [(80, "/", None)]},
    ],
)
def test_an_old_image_that_shows_nothing_proves_nothing(change):
    plain = replace(SERVING, health=None, smoke=None)
    assert doubt(plain, plain, [80], exposes=True) is None
    assert doubt(both := replace(plain, **change), both, [80], exposes=True)
