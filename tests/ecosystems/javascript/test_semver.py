import itertools
import json
import random
import subprocess

import pytest

from codegenie.ecosystems.javascript import semver
from codegenie.ecosystems.javascript.nodes import Toolchain

VERSIONS = [
    "0.0.1",
    "0.0.2",
    "0.1.0",
    "0.1.5",
    "1.0.0-2",
    "1.0.0-10",
    "1.0.0-a",
    "1.0.0-a.1",
    "1.0.0",
    "1.2.3",
    "1.3.0",
    "1.10.0",
    "2.0.0",
]
BOUNDS = ["0", "0.0.1", "0.1", "1", "1.x", "1.2", "1.2.3", "v1.2.3", "1.0.0-a", "2.0.0"]
RANGES = [sign + bound for sign in ("", "=", "^", "~", "~>", ">", ">= ", "<", "<=") for bound in BOUNDS]
RANGES += ["*", "x", "", "1 - 2", "0.1 - 1.2", ">=1 <1.3", "^0.1 || ^2", "1.2.3||2", "latest", "next"]


def drawn(seed):
    """Ranges of several parts, as people combine them."""
    draw = random.Random(seed)
    options = (" ".join(draw.sample(RANGES[:90], draw.randint(1, 2))) for _ in range(draw.randint(1, 3)))
    return draw.choice(["||", " || "]).join(options)


@pytest.mark.parametrize("ranges", [RANGES, [drawn(seed) for seed in range(1000)]], ids=["single", "combined"])
def test_order_and_ranges_agree_with_npms_own_semver(ranges):
    script = """
        const semver = require(require.resolve('semver', { paths: [process.argv[1]] }));
        const [versions, ranges] = JSON.parse(process.argv[2]);
        const met = ranges.map((range) => versions.filter((version) => semver.satisfies(version, range, true)));
        console.log(JSON.stringify([semver.sort([...versions]), met]));
    """
    command = ["node", "-e", script, Toolchain.find().npm, json.dumps([VERSIONS, ranges])]
    order, met = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert sorted(VERSIONS[::2] + VERSIONS[1::2], key=semver.key) == order
    assert {spec: [v for v in VERSIONS if semver.satisfies(v, spec)] for spec in ranges} == dict(
        zip(ranges, met, strict=True)
    )


def test_ranges_that_share_a_version_intersect():
    for one, other in itertools.combinations(RANGES[::3], 2):
        if any(semver.satisfies(v, one) and semver.satisfies(v, other) for v in VERSIONS if semver.is_stable(v)):
            assert semver.intersects(one, other), (one, other)
    assert not semver.intersects("^1.0.0", ">=2")


@pytest.mark.parametrize(
    ("spec", "raised"),
    [
        ("1.0.0", "2.1.0"),
        ("=1.0.0", "=2.1.0"),
        ("~1.0.0", "~2.1.0"),
        ("1.0.x", "~2.1.0"),
        ("1.x", "^2.1.0"),
        (">=1 <2", "^2.1.0"),
    ],
)
def test_a_raised_range_is_as_tight_as_before(spec, raised):
    assert semver.raised(spec, "2.1.0") == raised
