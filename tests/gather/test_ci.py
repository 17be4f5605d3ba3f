import pytest

from codegenie.gather.probes.repository import ci

WORKFLOW = f"""\
on: {{push: , pull_request: }}
env: {{A: "${{{{ secrets.SHARED }}}}"}}
jobs:
  test:
    runs-on: ${{{{ matrix.os }}}}
    strategy: {{matrix: {{os: [linux], node: [20.10], include: [{{os: mac, node: 22}}]}}}}
    steps:
      - uses: actions/checkout@{"a" * 40}
      - uses: actions/setup-node@v4
        with: {{node-version: "${{{{ matrix.node }}}}"}}
      - uses: ./local
      - run: |
          # install
          npm ci \\
            --silent
          cat secrets.json ${{{{ secrets.NPM }}}}
  odd: [1]
"""
GITLAB = """\
default: {image: "node:22"}
.base: {extends: test, before_script: [npm ci]}
.more: {script: [lint]}
test:
  extends: .base
  script:
    - !reference [.more, script]
    - deploy $DEPLOY_TOKEN $HOME
"""
CIRCLE = """\
executors: {main: {docker: [{image: "cimg/node:22"}]}}
commands: {setup: {steps: [{run: npm ci}, setup]}}
jobs:
  test: {executor: main, steps: [checkout, setup, {run: {command: npm test}}]}
"""
AZURE = """\
stages:
  - stage: one
    jobs:
      - job: test
        steps:
          - {task: NodeTool@0, inputs: {versionSpec: "22"}}
          - ${{ if true }}:
              - script: npm test
"""
BITBUCKET = (
    "image: node:22\npipelines:\n  branches:\n    main:\n      - parallel:\n          - step: {name: test, script: [a]}"
)
JENKINS = """\
pipeline { agent { docker { image 'node:22' } }
  stage('test') { // sh 'no'
    sh label: 'Install', script: "npm ci"
    sh '''
      npm test
    '''
} }
"""


def test_a_workflow_gives_commands_with_lines_and_expands_its_matrix(gathered):
    job, odd = gathered({".github/workflows/ci.yml": WORKFLOW}, ci.PROBE).rows("ci")
    assert (job["triggers"], job["runners"]) == (["push", "pull_request"], ["linux", "mac"])
    assert (job["runtimes"], job["secrets"]) == (["node 20.10", "node 22"], ["SHARED", "NPM"])
    assert [action.get("pinned") for action in job["actions"]] == [True, False, None]
    assert job["commands"][0] == {"text": "npm ci --silent", "line": 14}
    assert (job["commands"][1]["line"], odd["name"]) == (16, "odd")


@pytest.mark.parametrize(
    ("path", "text", "commands"),
    [
        (".gitlab-ci.yml", GITLAB, [("npm ci", 2), ("lint", 3), ("deploy $DEPLOY_TOKEN $HOME", 8)]),
        (".circleci/config.yml", CIRCLE, [("npm ci", 2), ("npm test", 4)]),
        ("azure-pipelines.yml", AZURE, [("npm test", 8)]),
        ("bitbucket-pipelines.yml", BITBUCKET, [("a", 6)]),
        (".travis.yml", "node_js: [22]\nscript: npm test\n", [("npm test", 2)]),
        ("Jenkinsfile", JENKINS, [("npm ci", 3), ("npm test", 5)]),
    ],
    ids=["gitlab", "circleci", "azure", "bitbucket", "travis", "jenkins"],
)
def test_other_systems_give_the_same_facts(gathered, path, text, commands):
    (job,) = gathered({path: text}, ci.PROBE).rows("ci")
    assert (job["name"], job["runtimes"]) == ("test", ["node 22"])
    assert [(command["text"], command["line"]) for command in job["commands"]] == commands
    assert job.get("secrets", []) == (["DEPLOY_TOKEN"] if "gitlab" in path else [])


def test_gitlab_includes_are_read_or_named_as_missing(gathered):
    files = {
        ".gitlab-ci.yml": "include:\n  - local: /ci/jobs/*.yml\n  - template: SAST.gitlab-ci.yml\n",
        "ci/jobs/deploy.yml": "include: ./.gitlab-ci.yml\ndeploy: {script: [make]}\n",
        "ci/values.yml": "image: {tag: 1}\nother: {a: 1}\n",
    }
    done = gathered(files, ci.PROBE)
    assert done.rows("ci", "file", "name") == [("ci/jobs/deploy.yml", "deploy")]
    assert [file for file, reason in done.rows("gaps", "file", "reason") if "line 3" in reason] == [".gitlab-ci.yml"]


def test_another_ci_system_is_not_reported_as_no_ci(gathered):
    assert "No CI job could be read" in gathered({".drone.yml": "kind: pipeline"}, ci.PROBE).report
