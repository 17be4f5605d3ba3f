"""Turns commits that fixed a dependency into cases, which wait in `cases-pending/` for a person."""

import json
import posixpath
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import msgspec
import tomlkit

from codegenie.advisories.source import Advisories
from codegenie.agents import trees
from codegenie.config import SandboxSettings
from codegenie.ecosystems.supported import manager_of
from codegenie.errors import BadInput, Exit
from codegenie.eval import check, history
from codegenie.eval.bench import Bench, Case
from codegenie.eval.history import FixingCommit
from codegenie.eval.stages import Stages, open_stages
from codegenie.gather.source import SourceText
from codegenie.repo.paths import language_of
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import git
from codegenie.secrets import secretscan
from codegenie.secrets.redact import redact

# A commit that changes more is about something else.
_MOST_FILES = 20


class MinedCase(msgspec.Struct, frozen=True):
    id: str
    commit: str
    packages: list[str]
    reason: str | None  # why it was rejected


class MiningReport(msgspec.Struct, frozen=True):
    """What `eval mine` found in one history. These fields are the JSON output."""

    folder: str
    commits: int  # how many were read, of those that touch a lockfile
    known: int  # how many of them are cases already
    cases: list[MinedCase]
    rejected: list[MinedCase]
    warnings: list[str]
    exit_code: Exit


@dataclass(frozen=True)
class MiningRequest:
    repo: Repo
    bench: Bench
    advisories: Advisories
    user: SandboxSettings
    today: date
    limit: int
    test_command: str | None


def mine(request: MiningRequest, say: Callable[[str], None]) -> MiningReport:
    bench, repo = request.bench, request.repo
    if "rubric.py" not in bench.code:
        raise BadInput(bench.missing()[0])
    pending = bench.folder / "cases-pending"
    known = {path.name.rpartition("-")[2] for path in (*pending.glob("[!.]*"), *bench.folder.glob("cases/*"))}
    commits, tried, warnings = list[str](), list[MinedCase](), list[str]()
    with open_stages(bench, request.user) as stages:
        for step in history.steps(repo):
            if len(tried) >= request.limit:
                warnings.append(f"Older commits were not read, since --limit is {request.limit}.")
                break
            commits.append(commit := step.commit[:10])
            if commit in known or not (fix := history.fix_in(repo, step, request.advisories)):
                continue
            name = f"{_slug(repo.folder.name)}-{_slug(min(fix.cleared))}-{commit}"
            say(f"Validating {name}")
            folder = stages.box.folder("case") / name
            reason = _make_case(request, stages, fix, folder)
            tried.append(MinedCase(name, step.commit, sorted(fix.cleared), reason))
            if not reason:
                pending.mkdir(exist_ok=True)
                shutil.rmtree(pending / f".{name}", ignore_errors=True)  # from a run that was killed
                shutil.move(folder, pending / f".{name}")
                (pending / f".{name}").rename(pending / name)
    if git(repo.folder, "rev-parse", "--is-shallow-repository").text.strip() == "true":
        warnings.append("This clone is shallow, so older commits were not read; run `git fetch --unshallow`.")
    warnings += [*dict.fromkeys(request.advisories.warnings), *dict.fromkeys(request.advisories.problems)]
    cases, rejected = [case for case in tried if not case.reason], [case for case in tried if case.reason]
    code = Exit.SOMETHING_LEFT if rejected and not cases else Exit.DONE
    code = Exit.BAD_INPUT if request.advisories.problems else code
    return MiningReport(
        str(pending), len(commits), sum(commit in known for commit in commits), cases, rejected, warnings, code
    )


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40] or "project"


def _write(request: MiningRequest, fix: FixingCommit, folder: Path) -> None:
    step, project, repo = fix.step, fix.project, request.repo
    paths = [path for path in step.paths if not request.bench.restores(path)]
    if not 0 < len(paths) <= _MOST_FILES:
        raise BadInput(f"it changes {len(paths)} files besides tests, and a case may have 1 to {_MOST_FILES}")
    for name in ("input", "expected", "advisories"):
        (folder / name).mkdir(parents=True)
    history.export(repo, step.parent, folder / "input")
    (folder / "expected/reference.patch").write_bytes(history.patch(repo, step, paths))
    _mask_secrets(folder)
    top = project.folder or "."
    expected: dict[str, object] = {"version": 1, "project": top}
    if manager_of(project).told_its_files:
        expected["project"] = top = re.sub(r"/?(?<![^/])requirements$", "", top) or "."
        expected["requirements"] = [posixpath.relpath(file, top) for file in project.roots or [project.file]]
    if request.test_command:
        expected["test_command"] = request.test_command
    (folder / "expected/case.json").write_text(json.dumps(expected, indent=2) + "\n")
    for number, record in enumerate(_records(fix), 1):
        (folder / f"advisories/{number}.json").write_text(json.dumps(record, indent=2) + "\n")
    settings = {
        "split": "held-out",
        "tags": ["mined", project.manager],
        "family": _slug(repo.folder.name),
        "provenance": redact(f"Mined from commit {step.commit} of {repo.folder.name}."),
        "last_validated": request.today,
        "as_of": step.day,
    }
    (folder / "case.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")


def _mask_secrets(folder: Path) -> None:
    """Masks a case's secrets before it is validated, since a bench is shared more widely than the repository."""
    found: list[secretscan.Secret] = []
    for name, kind in trees.walk(folder / "input", lambda name: False):
        if kind in ("file", "program"):
            found += _mask(folder / "input", name, [])
    _mask(folder / "expected", "reference.patch", found)


def _mask(folder: Path, name: str, known: list[secretscan.Secret]) -> list[secretscan.Secret]:
    """Masks a file's own secrets and the `known` ones, and returns those that it had."""
    data, language = (folder / name).read_bytes(), language_of(name)
    secrets = SourceText(data, language).secrets + [secret for secret in known if secret.value.encode() in data]
    if secrets:
        data = secretscan.masked(data, secrets)
        if {s.value for s in SourceText(data, language).secrets} & {s.value for s in secrets}:
            raise BadInput(f"{name} holds a secret that cannot be masked")
        (folder / name).write_bytes(data)
    return secrets


def _records(fix: FixingCommit) -> list[dict[str, object]]:
    """OSV records of only the flaws that the commit was clear of, since its author could not know of later ones."""
    affected: dict[tuple[str, ...], list[object]] = {}
    for name, flaws in fix.avoided.items():
        for flaw in flaws:
            ranges = [{"type": "ECOSYSTEM", "events": events} for a in flaw.advisories for events in a.ranges]
            versions = sorted({version for advisory in flaw.advisories for version in advisory.versions})
            package = {"ecosystem": fix.project.ecosystem, "name": name}
            entry = {"package": package, "ranges": ranges, "versions": versions}
            affected.setdefault((flaw.id, *sorted(flaw.names - {flaw.id})), []).append(entry)
    return [{"id": names[0], "aliases": names[1:], "affected": entries} for names, entries in affected.items()]


def _make_case(request: MiningRequest, stages: Stages, fix: FixingCommit, folder: Path) -> str | None:
    """Writes a case, and returns the reason to reject it, if any. The commit must pass, and doing nothing must fail."""
    try:
        _write(request, fix, folder)
    except BadInput as error:
        return str(error)
    case = request.bench.case(folder)
    if not isinstance(case, Case):
        return case.problems[0]
    for answer in (
        check.ScriptedAnswer(case, "the commit", check.reference(case), True),
        check.ScriptedAnswer(case, "silence", "true", False),
    ):
        try:
            if problem := check.problem_with(stages, answer):
                return f"{answer.name} {problem}"
        except BadInput as error:
            return f"{answer.name} could not be scored: {error}"
    return None
