"""The bench with its real packages, from the machine's registries."""

import json

import pytest

from tests.support.world import run

pytestmark = pytest.mark.slow


def evaluate(bench, command, *cases):
    flags = ["--task-class", bench.folder.name, "--bench-root", bench.folder.parent, "--format", "json"]
    return run("eval", command, *flags, *(f"--cases={case}" for case in cases))


def test_reference_passes_and_known_bad_answers_fail(bench):
    checked = json.loads(evaluate(bench, "check", "npm-deploy-flags").out)["benches"][0]
    assert (checked["problems"], checked["answers"]) == ([], 5)


def test_our_own_agent_passes_in_both_ecosystems(bench):
    result = evaluate(bench, "run", "npm-deploy-flags", "py-domain-names")
    assert [(case["status"], case["metrics"]) for case in result["cases"]] == [("passed", {"packages_changed": 1})] * 2


def test_the_distroless_bench_is_whole_and_its_rubric_tells_a_refusal_from_silence(bench):
    flags = ["--task-class=migration-chainguard-distroless", "--bench-root", bench.folder.parent, "--format=json"]
    checked = json.loads(run("eval", "check", *flags, "--cases=node-status-page", "--cases=py-tenants").out)["benches"][
        0
    ]
    assert (checked["problems"], checked["answers"], checked["cases"] >= 12) == ([], 6, True)
