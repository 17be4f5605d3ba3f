import pytest

from codegenie.environment.ci.expressions import fill
from tests.support.described import WORKFLOW, commands, described, services, variables, workflow


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("matrix.os || 'other'", "Linux"),
        ("matrix.absent || format('py{0}', matrix.python)", "py3.10"),
        ("matrix.os == 'linux' && 'yes' || 'no'", "yes"),
        ("!(matrix.flag) && matrix['os']", "Linux"),
        ("contains(fromJSON('[3.9, 3.10]'), matrix.python)", "true"),
        ("startsWith(matrix.os, 'win')", "false"),
        ("matrix.python >= '3.9'", "true"),
        ("'it''s }}'", "it's }}"),
        ("not valid ((", ""),
    ],
)
def test_expression(expression, value):
    assert fill(f"${{{{ {expression} }}}}", {"matrix": {"os": "Linux", "python": "3.10", "flag": "false"}}) == value


def test_unit_job_is_chosen_over_browser_release_and_windows_jobs():
    text = """
        on: [push]
        jobs:
          e2e: {runs-on: ubuntu-latest, steps: [{run: jest e2e}]}
          release: {runs-on: ubuntu-latest, steps: [{run: jest release}, {run: npm publish}]}
          windows: {runs-on: windows-latest, steps: [{run: jest windows}]}
          off: {if: false, runs-on: ubuntu-latest, steps: [{run: jest off}]}
          lint: {runs-on: ubuntu-latest, steps: [{run: npm run lint}]}
          verify: {runs-on: ubuntu-latest, steps: [{run: jest unit}]}
        """
    found = described({WORKFLOW: text})
    assert (found.job.name, found.test.command, found.test.origin) == ("verify", "jest unit", f"{WORKFLOW}:9")


def test_matrix_leg_is_on_linux_and_starts_no_other_legs_database():
    text = """
        on: push
        jobs:
          test:
            runs-on: ${{ matrix.os }}
            strategy:
              matrix:
                os: [macos-14, ubuntu-latest]
                db: [oracle, mysql, postgres]
                exclude: [{os: ubuntu-latest, db: mysql}]
                include: [{db: postgres, port: 5432}]
            services:
              mysql: {image: "mysql:8"}
              postgres: {image: "postgres:14-alpine", ports: [5432]}
            steps:
              - {run: touch mac, if: runner.os == 'macOS'}
              - {run: touch pg, if: "${{ matrix.db == 'postgres' }}"}
              - {run: touch failed, if: failure()}
              - run: npm test
                env: {DB: "${{ matrix.db }}:${{ job.services.postgres.ports[matrix.port] }}"}
        """
    found = described({WORKFLOW: text})
    assert (commands(found.steps), variables(found)) == (["touch pg"], {"DB": "postgres:5432"})
    assert services(found) == [("postgresql", "14", 5432, None, None, None)]


def test_variables_come_from_every_level_and_hold_no_secret():
    text = """
        on: push
        env: {A: workflow, B: workflow, C: workflow, D: workflow, PATH: /x, https_proxy: x, CODEGENIE_HOME: x, MINE: x}
        jobs:
          test:
            env:
              B: job
              API_TOKEN: ${{ secrets.API_TOKEN }}
              SECRET_KEY: ${{ secrets.SECRET_KEY }}
            steps:
              - run: |
                  echo "C=written-$B" >> "$GITHUB_ENV"
                  { echo D=written; echo 'E=e f'; } >> $GITHUB_ENV
                  echo "HOME=/elsewhere" >> $GITHUB_ENV
              - run: F=inline npm test
                env: {D: step}
        """
    found = variables(described({WORKFLOW: text}, given={"MINE"}))
    assert found.pop("SECRET_KEY").startswith("placeholder")
    assert found == {"A": "workflow", "B": "job", "C": "written-job", "D": "step", "E": "e f", "F": "inline"}


def test_each_project_gets_the_job_of_its_folder():
    text = """
        on: push
        jobs:
          web:
            defaults: {run: {working-directory: ./web}}
            steps: [{run: npm ci}, {run: mkdir shared, working-directory: .}, {run: npm run test}]
          admin:
            steps: [{run: npm --prefix admin ci --legacy-peer-deps}, {run: cd admin && npx vitest run}]
          api:
            steps: [{run: "pip install -r api/requirements.txt -e ./api[test]"}, {run: pytest api/tests}]
        """
    names = ["web/package-lock.json", "admin/package-lock.json", "docs/package-lock.json", "api/requirements.txt"]
    texts = {WORKFLOW: text, "api/tests/test_a.py": "", **dict.fromkeys(names, "")}
    web, admin, docs, api = (described(texts, name) for name in names)
    assert (commands(web.steps), web.test.command) == (["cd .. && mkdir shared"], "npm test")
    assert (commands(admin.installs), admin.test.command) == (["npm ci --legacy-peer-deps"], "npx vitest run")
    assert (docs.job, docs.test) == (None, None)
    assert commands(api.installs) == ["pip install -r requirements.txt -e .[test]"]
    assert api.test.command == "cd .. && pytest api/tests"


def test_local_actions_and_workflows_are_followed():
    texts = {
        WORKFLOW: "on: push\njobs: {call: {uses: ./.github/workflows/shared.yml, with: {suite: unit}}}",
        ".github/workflows/shared.yml": """
            on: {workflow_call: {inputs: {suite: {default: all}}}}
            jobs:
              run:
                steps:
                  - {uses: ./.github/actions/prepare, with: {name: data}}
                  - run: jest ${{ inputs.suite }}
            """,
        ".github/actions/prepare/action.yml": """
            inputs: {name: {}, mode: {default: -p}}
            runs:
              using: composite
              steps:
                - {run: "mkdir ${{ inputs.mode }} ${{ inputs.name }}", shell: bash}
                - {uses: supercharge/redis-github-action@1, with: {redis-version: 6, redis-port: 6380}}
                - {uses: ./.github/actions/prepare, if: false}
            """,
    }
    found = described(texts)
    assert (found.test.command, commands(found.steps)) == ("jest unit", ["mkdir -p data"])
    assert found.steps[0].origin == ".github/actions/prepare/action.yml:6"
    assert services(found) == [("redis", "6", 6380, None, None, None)]


def test_broken_workflow_is_named_and_the_others_are_read():
    found = described({**workflow("npm test"), ".github/workflows/a.yml": "jobs: [\n"})
    assert found.test.command == "npm test"
    assert "a.yml is not valid YAML" in found.warnings[0]


@pytest.mark.parametrize(
    "encode", [lambda t: t.replace("\n", "\r\n").encode("utf-8-sig"), lambda t: t.encode("utf-16")]
)
def test_files_saved_on_windows_read_the_same(encode):
    texts = {**workflow("mkdir a \\\n  b\nmake test"), "Makefile": "test:\n\tjest\n", ".env.example": "A=1\nB='2'\n"}
    assert described({name: encode(text) for name, text in texts.items()}) == described(texts)
