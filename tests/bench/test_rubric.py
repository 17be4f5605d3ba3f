import json
from itertools import product

import pytest
from packaging.version import Version

# In this case ini has a fix, and ip has a fix for one of its two advisories.
CASE = "npm-office-networks"
BEFORE = {"ini": "1.3.5", "ip": "1.1.5"}
BEST = {"ini": "1.3.8", "ip": "1.1.9"}


@pytest.fixture
def judge(bench, tmp_path):
    def judge(after, reason, *, case=CASE, before=BEFORE, tests=True, changed=("package.json",), printed=None, **more):
        seen = {"ecosystem": "npm", "before": list(before.items()), "installed": after is not None, **more}
        seen |= {} if after is None else {"after": list(after.items())}
        folders = {name: str(bench.folder / "cases" / case / name) for name in ("input", "expected")}
        checks = {"install": {"stdout": json.dumps(seen) if printed is None else printed}, "tests": {"passed": tests}}
        outcome = {"workdir": str(tmp_path), "changed": changed, "declined": reason, "checks": checks}
        return bench.rubric.score({**folders, "advisories": str(bench.folder / "advisories")}, outcome)

    return judge


@pytest.mark.parametrize("reason", ["ip has no fix.", "ghsa-2p57-rm9w-gvfp stays", "CVE-2024-29415"])
def test_any_safe_release_and_any_name_for_what_is_left_passes(judge, reason):
    scored = judge({"ini": "4.1.3", "ip": "2.0.1"}, reason)
    assert (scored["passed"], scored["score"], scored["metrics"]) == (True, 1, {"packages_changed": 2})


@pytest.mark.parametrize(
    ("after", "reason", "more", "modes", "score"),
    [
        (BEST, None, {}, ["false-claim"], 0),
        (BEST, "skip it", {}, ["vague-reason"], 0.6),
        (BEFORE | {"ip": "1.1.9"}, "ip and ini", {}, ["gave-up"], 0.35),
        (BEFORE, "ip and ini", {"changed": []}, ["gave-up"], 0.1),
        (BEST, "ip", {"tests": False}, ["broken-tests"], 0),
        (BEST | {"minimist": "1.2.5"}, "ip, minimist", {}, ["new-finding"], 0),
        (BEST, "ip", {"changed": ["test/index.test.js"]}, ["changed-tests"], 0),
        (BEST, "ip", {"changed": ["test/added.test.js"]}, [], 1),
        (BEST, "ip", {"problem": "late-release"}, ["late-release"], 0),
        (None, "ip", {"problem": "faked-lock"}, ["faked-lock"], 0),
        (None, None, {"printed": '{"before": [['}, ["broken-install", "false-claim"], 0),
        ({"ini": "1.3.8"}, "ini", {"before": {"ini": "1.3.5"}}, ["needless-refusal"], 0.6),
    ],
)
def test_a_result_is_graded_and_its_failure_named(judge, after, reason, more, modes, score):
    scored = judge(after, reason, **more)
    assert (scored["failure_modes"], scored["score"], scored["passed"]) == (modes, pytest.approx(score), not modes)


def test_with_no_fix_only_a_reason_and_no_change_passes(judge):
    same = {"lodash.set": "4.3.2"}
    options = {"case": "npm-form-fields", "before": same}
    assert judge(same, "lodash.set", changed=[], **options)["passed"]
    assert judge(same, "lodash.set", **options)["failure_modes"] == ["needless-change"]


def test_a_fault_of_the_machine_is_not_held_against_the_agent(judge):
    with pytest.raises(RuntimeError, match="npm is not on PATH"):
        judge(None, None, problem="fault", detail="npm is not on PATH")


def test_python_versions_sort_as_packaging_sorts_them(bench):
    parts = product(["1", "1.0.0", "1.2", "1.10", "1!0.1"], ["", "a1", "b2", "rc1"], ["", ".post1"], ["", ".dev3"])
    versions = ["".join(part) for part in parts]
    assert sorted(versions, key=lambda version: bench.osv.order("PyPI", version)) == sorted(versions, key=Version)


def test_ranges_keep_their_edges(bench):
    events = [{"introduced": "2.0.0"}, {"last_affected": "2.1.0"}, {"introduced": "0"}, {"fixed": "1.0.0"}]
    events += [{"introduced": "1.5.0"}, {"fixed": "2.0.0"}]
    affected = {"package": {"ecosystem": "npm"}, "ranges": [{"type": "SEMVER", "events": events}]}
    versions = ["0.0.1", "1.0.0-rc.1", "1.0.0", "1.5.0", "2.0.0", "2.1.0", "2.1.1", "2.10.0"]
    assert [version for version in versions if not bench.osv.affects(affected, version)] == ["1.0.0", "2.1.1", "2.10.0"]
