"""Runs the shell steps of action.yml as GitHub's runner would. Steps that use another action are only recorded."""

import glob
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.tools import program
from tests.support.world import BRANCH

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}


class Job:
    def __init__(self, forge, workspace, skipping=("install", "sandbox"), **inputs):
        self.temp, self.used, self.log = workspace.parent / "runner temp", {}, ""
        shutil.rmtree(self.temp, ignore_errors=True)
        self.temp.mkdir()
        self.context = {"runner.temp": str(self.temp), "github.token": forge.token}
        for name, declared in ACTION["inputs"].items():
            self.context[f"inputs.{name}"] = inputs.pop(name.replace("-", "_"), self._filled(declared["default"]))
        assert not inputs
        self._env = os.environ | {"RUNNER_TEMP": str(self.temp), "RUNNER_OS": "Linux", "RUNNER_ARCH": "X64"}
        self._env |= {"GITHUB_SERVER_URL": forge.url, "GITHUB_API_URL": forge.api, "GITHUB_ACTION_PATH": str(ROOT)}
        self._env |= {f"GITHUB_{name}": str(self.temp / name) for name in ("OUTPUT", "PATH", "STEP_SUMMARY")}
        steps = (step for id, step in STEPS.items() if id not in skipping and self._holds(step.get("if")))
        self.code = next(filter(None, (self._run(step, workspace) for step in steps)), 0)

    def _filled(self, text):
        return re.sub(r"\${{ (\S+) }}", lambda found: self.context.get(found[1], ""), text)

    def _holds(self, condition):
        terms = (re.fullmatch(r"(\S+) ([=!])= '(.*)'", term) for term in condition.split(" && ")) if condition else ()
        return all((self.context.get(term[1], "") == term[3]) == (term[2] == "=") for term in terms)

    def _run(self, step, workspace):
        if "uses" in step:
            self.used[step["id"]] = {name: self._filled(value) for name, value in step["with"].items()}
            return 0
        for name in ("OUTPUT", "PATH"):
            (self.temp / name).write_text("")
        env = self._env | {name: self._filled(value) for name, value in step.get("env", {}).items()}
        command = [shutil.which("bash"), "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, cwd=workspace, env=env, capture_output=True, text=True)
        self.log += done.stdout + done.stderr
        outputs = (line.split("=", 1) for line in (self.temp / "OUTPUT").read_text().splitlines())
        self.context |= {f"steps.{step['id']}.outputs.{name}": value for name, value in outputs}
        self._env["PATH"] = ":".join([*(self.temp / "PATH").read_text().splitlines(), self._env["PATH"]])
        return done.returncode

    def output(self, name):
        return self._filled(ACTION["outputs"][name]["value"])

    def cached(self):
        patterns = self.used["save"]["path"].splitlines()
        kept, left_out = (
            {Path(path).name for each in patterns if each.startswith(start) for path in glob.glob(each.lstrip("!"))}  # noqa: PTH207
            for start in "/!"
        )
        return kept - left_out


def test_a_scan_fails_on_findings_after_it_has_reported_and_uploaded_them(estate, github, check_out):
    ignore = '[[IgnoredVulns]]\nid = "KIT"\nreason = "Unused."'
    github.host(project := estate.project("app", "leaf", "kit", **{"osv-scanner.toml": ignore}), "acme/app")
    workspace = check_out(github, project)
    arguments = f"--advisories '{estate.world.advisories}'\n--exclude '$(touch run) `touch run`; *'"
    job = Job(github, workspace, arguments=arguments, upload_sarif="true")
    assert (job.code, job.output("exit-code"), (workspace / "run").exists()) == (1, "1", False), job.log
    assert "LEAF" in (job.temp / "STEP_SUMMARY").read_text() == Path(job.output("report")).read_text()
    (uploaded,) = json.loads(Path(job.used["upload"]["sarif_file"]).read_text())["runs"]
    assert [result["ruleId"] for result in uploaded["results"]] == ["LEAF"]
    assert re.search(r"(?s)::stop-commands::(\w{32})\n.*LEAF.*\n::\1::\n::error::", job.log)

    assert Job(github, workspace, arguments=arguments, fail_if_left="false").code == 0
    broken = Job(github, workspace, arguments=arguments, path="--help", fail_if_left="false", upload_sarif="true")
    assert (broken.code, "upload" in broken.used) == (2, False)


def test_a_nightly_fix_opens_a_pull_request_and_fails_only_if_it_could_not_work(estate, github, check_out):
    github.host(project := estate.project("app", "leaf", "kit"), "acme/app")
    workspace, arguments = check_out(github, project), f"--advisories {estate.world.advisories}"
    job = Job(github, workspace, command="fix", arguments=arguments, config='[fix]\nmax_method = "range"')
    assert (job.code, job.output("exit-code"), github.token in job.log) == (0, "1", False), job.log
    assert BRANCH in [pull["head"]["ref"] for pull in github.pulls("acme/app")]
    assert list(job.temp.glob("codegenie/home/cache/store-*"))
    assert "npm" in job.cached() and not [name for name in job.cached() if name.startswith(("store", "ledger"))]
    assert job.used["restore"] == job.used["save"] | {"restore-keys": "codegenie-fix-Linux-X64-"}
    assert Job(github, workspace, command="fix", arguments=arguments, token="expired").code == 2


@pytest.mark.parametrize(
    "inputs", [{"command": "scan; id"}, {"fail_if_left": "yes"}, {"arguments": "--exclude 'a"}, {"cache": "no"}]
)
def test_a_bad_input_is_named(github, tmp_path, inputs):
    job = Job(github, tmp_path / "tmp", **inputs)
    assert (job.code, f'::error::The input "{min(inputs).replace("_", "-")}"' in job.log) == (2, True)


@pytest.mark.parametrize("restricted", ["0", "1"])
def test_the_profile_of_the_docs_is_loaded_where_apparmor_restricts_namespaces(
    github, tmp_path, add_program, monkeypatch, restricted
):
    add_program("sysctl", f"echo {restricted}")
    add_program("sudo", f'echo "$@" >> {tmp_path}/asked; [ "$1" != apparmor_parser ] || cat >> {tmp_path}/asked')
    for name in ("mkdir", "xargs", "date", "printf", "cat"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    (tmp_path / "bin/bash").symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert Job(github, tmp_path / "tmp", skipping=("install", "run", "judge"), command="fix").code == 0
    profile = re.search(r"(?s)<<'PROFILE'\n(.*?)PROFILE", (ROOT / "docs/sandbox.md").read_text())[1]
    loading = f"apparmor_parser --replace\n{profile}" if restricted == "1" else ""
    assert (tmp_path / "asked").read_text() == f"apt-get update -qq\napt-get install -qq --yes bubblewrap\n{loading}"


def test_the_action_installs_its_own_copy(github, world, add_program, monkeypatch):
    add_program("codegenie", "exit 99")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    world.commit({"requirements.txt": "twig==1.0\n"})
    world.advise("B", "twig", "1.1", ecosystem="PyPI")
    job = Job(github, world.repo, skipping=(), arguments=f"--advisories {world.advisories}")
    assert (job.code, "twig" in Path(job.output("report")).read_text()) == (1, True), job.log


def test_no_expression_reaches_a_shell_and_the_action_and_its_examples_are_valid(tmp_path):
    assert [id for id, step in STEPS.items() if "${{" in step.get("run", "")] == []
    subprocess.run([program("check-jsonschema"), "--builtin-schema", "github-actions", ROOT / "action.yml"], check=True)
    examples = re.findall(r"(?s)```yaml\n(name:.*?)```", (ROOT / "docs/ci.md").read_text())
    (folder := tmp_path / ".github/workflows").mkdir(parents=True)
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    for number, example in enumerate(examples):
        (folder / f"{number}.yml").write_text(example.replace("you/codegenie@COMMIT", "./"))
    assert (len(examples), subprocess.run([program("actionlint")], cwd=tmp_path).returncode) == (2, 0)
