from tests.support.described import WORKFLOW
from tests.support.world import run

CI = """\
on: push
jobs:
  test:
    defaults: {run: {working-directory: api}}
    services:
      db: {image: "postgres:14", env: {POSTGRES_PASSWORD: hunter}}
    env: {SECRET_KEY: hunter, MODE: test}
    steps:
      - run: touch ran --password hunter
      - run: flake8
      - run: pytest
"""


def test_doctor_shows_each_projects_environment_and_runs_nothing(world):
    manifest = {"scripts": {"test": "jest"}, "dependencies": {"a": "1"}}
    world.commit({WORKFLOW: CI, "api/requirements.txt": "flask\n", "web/package.json": manifest})
    result = run("doctor", world.repo, "--format", "json")
    api, web = result["projects"]
    assert (result.code, api["test_command"], web["test_command"]) == (0, "pytest", "npm test")
    assert (api["manager"], web["manager"]) == ("pip", "npm")
    assert {"name": "MODE", "value": "test", "file": WORKFLOW, "line": 7} in api["environment"]["variables"]
    text = run("doctor", world.repo / "api").out
    assert f"postgresql 14 on port 5432, also named db  ({WORKFLOW}:6)" in text
    assert "flake8: it lints or formats" in text
    assert "hunter" not in text + result.out
    assert not (world.repo / "api/ran").exists()


def test_doctor_warns_of_a_table_for_no_project(world):
    world.commit({"api/requirements.txt": "", ".codegenie/config.toml": "[project.api]\n[project.apo]\n"})
    (warning,) = run("doctor", world.repo, "--format", "json")["warnings"]
    assert "apo is not the folder or lockfile of a project" in warning


def test_doctor_names_a_wrong_key(world):
    world.commit({"requirements.txt": "", ".codegenie/config.toml": "services.oracle = true\n"})
    result = run("doctor", world.repo)
    assert result.code == 2
    assert ".codegenie/config.toml: Invalid enum value 'oracle'" in result.err
    assert "the services are postgresql, mysql" in result.err
