"""Runs the template's scripts as GitLab's runner would: two in one shell, and `after_script` in another."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.tools import program
from tests.support.world import BRANCH, Result

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
TEMPLATE = ROOT / "templates/codegenie.gitlab-ci.yml"


def run_job(name, forge, folder, **variables):
    jobs = yaml.safe_load(TEMPLATE.read_text())
    job = jobs[jobs[name]["extends"]] | jobs[name]
    env = os.environ | {"CI_SERVER_URL": forge.url, "CI_API_V4_URL": forge.api, "CI_JOB_TOKEN": "of-the-job"}
    env |= {"CI_PROJECT_DIR": str(folder), "CI_PROJECT_URL": f"{forge.url}/acme/web/app", "GITLAB_TOKEN": ""}
    options = {"cwd": folder, "env": env | job["variables"] | variables, "capture_output": True, "text": True}
    main, after = (
        subprocess.run(["bash", "-eo", "pipefail", "-c", "\n".join(scripts)], **options)
        for scripts in (job["before_script"] + job["script"], job["after_script"])
    )
    assert after.returncode == 0, after.stderr
    return Result(main.returncode, main.stdout, main.stderr)


def test_a_scan_fails_on_findings_and_its_cache_comes_back(estate, gitlab, check_out):
    gitlab.host(project := estate.project("app", "leaf"), "acme/web/app")
    folder = check_out(gitlab, project)
    arguments = f"--advisories '{estate.world.advisories}' --exclude '$(touch run); *'"
    (cached := folder / ".codegenie-cache/cache/downloaded/package-lock.json").parent.mkdir(parents=True)
    cached.write_text("A scan must not read this")
    done = run_job("codegenie-scan", gitlab, folder, CODEGENIE_ARGUMENTS=arguments)
    assert (done.code, cached.exists(), (folder / "run").exists()) == (1, True, False), done.err
    assert "LEAF" in done.out == (folder / "codegenie-report.md").read_text()
    lenient = {"CODEGENIE_ARGUMENTS": arguments, "CODEGENIE_FAIL_IF_LEFT": "false"}
    assert run_job("codegenie-scan", gitlab, folder, **lenient).code == 0
    assert run_job("codegenie-scan", gitlab, folder, **lenient, CODEGENIE_PATH="missing").code == 2


def test_a_nightly_fix_needs_a_token_and_opens_a_merge_request(estate, gitlab, check_out):
    gitlab.host(project := estate.project("app", "leaf", "kit"), "acme/web/app")
    folder = check_out(gitlab, project)
    project.git("remote", "set-url", "origin", "http://gitlab-ci-token:x@127.0.0.1:9/acme/web/app.git", cwd=folder)
    variables = {"CODEGENIE_ARGUMENTS": f"--advisories {estate.world.advisories}"}
    refused = run_job("codegenie-fix", gitlab, folder, **variables)
    assert (refused.code, "set GITLAB_TOKEN" in refused.err) == (2, True)
    variables |= {"GITLAB_TOKEN": gitlab.token, "CODEGENIE_CONFIG": '[fix]\nmax_method = "range"'}
    done = run_job("codegenie-fix", gitlab, folder, **variables)
    assert (done.code, "KIT" in done.out, gitlab.token in done.out + done.err) == (0, True, False), done.err
    assert BRANCH in [pull["head"]["ref"] for pull in gitlab.pulls("acme/web/app")]
    cached = [path.name for path in (folder / ".codegenie-cache").rglob("*")]
    assert "npm" in cached and not [name for name in cached if name.startswith(("store-", "ledger", "config.toml"))]
    assert run_job("codegenie-fix", gitlab, folder, **variables | {"GITLAB_TOKEN": "expired"}).code == 2


def test_an_image_without_codegenie_gets_it_from_the_source(gitlab, world):
    world.commit({"requirements.txt": "twig==1.0\n"})
    world.advise("B", "twig", "1.1", ecosystem="PyPI")
    path = ":".join(each for each in os.environ["PATH"].split(":") if not Path(each, "codegenie").exists())
    variables = {"PATH": path, "PYTHONPATH": "", "CODEGENIE_ARGUMENTS": f"--advisories {world.advisories}"}
    assert "Set CODEGENIE_SOURCE" in run_job("codegenie-scan", gitlab, world.repo, **variables).err
    done = run_job("codegenie-scan", gitlab, world.repo, **variables, CODEGENIE_SOURCE=str(ROOT))
    assert (done.code, "twig" in done.out) == (1, True), done.err


def test_the_template_and_its_example_fit_gitlabs_schema(tmp_path):
    example = re.search(r"(?s)```yaml\n(include:.*?)```", (ROOT / "docs/ci.md").read_text())[1]
    (tmp_path / "example.yml").write_text(example)
    command = [program("check-jsonschema"), "--builtin-schema", "gitlab-ci", TEMPLATE, tmp_path / "example.yml"]
    assert subprocess.run(command).returncode == 0
    assert ROOT / yaml.safe_load(example)["include"][0]["file"] == TEMPLATE
