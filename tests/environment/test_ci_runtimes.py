"""The runtimes of CI's test jobs, however their versions reach them."""

import pytest

from tests.support.described import WORKFLOW, described

CIRCLE, GITLAB = ".circleci/config.yml", ".gitlab-ci.yml"
MATRIX = "on: push\njobs:\n  test:\n    strategy: {matrix: {v: [14, 16]}}\n"
SET_UP = "{uses: actions/setup-node@v4, with: {node-version: '${{ inputs.v }}'}}"
CASES = {
    "github-container": {WORKFLOW: MATRIX + "    container: node:${{ matrix.v }}\n    steps: [{run: npm test}]"},
    "github-matrix-with-no-word-of-tests": {
        WORKFLOW: MATRIX.replace("test", "build") + "    container: node:${{ matrix.v }}\n    steps: [{run: ./verify}]"
    },
    "github-nvm": {
        WORKFLOW: MATRIX + "    steps:\n    - run: |\n        # nvm install 12\n"
        "        nvm install --default ${{ matrix.v }}\n    - run: npm test"
    },
    "github-composite": {
        WORKFLOW: MATRIX + "    steps: [{uses: ./set-up, with: {v: '${{ matrix.v }}'}}, {run: npm test}]",
        "set-up/action.yml": f"runs: {{steps: [{SET_UP}]}}",
    },
    "github-reusable": {
        WORKFLOW: MATRIX + "    uses: ./.github/workflows/b.yml\n    with: {v: '${{ matrix.v }}'}",
        ".github/workflows/b.yml": f"on: workflow_call\njobs: {{b: {{steps: [{SET_UP}, {{run: npm test}}]}}}}",
    },
    "gitlab-include": {
        "unit.yml": "unit:\n  image: node:$V-slim\n  parallel:\n    matrix: [{V: [14, 16]}]\n  script: npm test",
        GITLAB: "include: unit.yml",
    },
    "circleci-parameter": {
        CIRCLE: "jobs:\n  a: {docker: [{image: 'cimg/node:<< parameters.v >>'}], steps: [{run: npm test}]}\n"
        "workflows:\n  w: {jobs: [{a: {matrix: {parameters: {v: ['14.21', '16.20']}}}}]}"
    },
    "circleci-orb": {
        CIRCLE: "orbs:\n  node: circleci/node@5\n"
        "workflows:\n  w: {jobs: [{node/test: {matrix: {parameters: {version: ['14.21', '16.20']}}}}]}"
    },
}


@pytest.mark.parametrize("case", CASES)
def test_a_version_is_found_at_the_line_that_names_it(case):
    found, origin = described(CASES[case]), f"{next(iter(CASES[case]))}:4"
    assert found.runtime.version == "16"
    assert [(each.version, each.origin) for each in found.runs_on] == [("14", origin), ("16", origin)]


def test_a_job_that_installs_the_latest_of_something_is_no_test_job():
    text = "on: push\njobs:\n  release: {container: 'node:24', steps: [{run: npm i -g npm@latest}]}"
    assert described({WORKFLOW: text}).runs_on == ()


def test_the_steps_are_those_of_the_leg_whose_runtime_is_used():
    steps = "    steps: [{run: 'nvm install ${{ matrix.v }}'}, {run: 'npm test -- ${{ matrix.v }}'}]"
    found = described({WORKFLOW: MATRIX.replace("14, 16", "'14.21', '16.20'") + steps})
    assert (found.runtime.version, found.test.command) == ("16", "npm test -- 16.20")
