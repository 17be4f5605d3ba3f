"""Turns commits that fixed a dependency into cases, which wait in `cases-pending/` for a person."""

import json
import posixpath
import re
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import msgspec
import tomlkit

from codegenie.advisories.source import Advisories
from codegenie.agents import trees
from codegenie.config import SandboxSettings
from codegenie.ecosystems.supported import MANAGERS, manager_of
from codegenie.environment import access
from codegenie.errors import BadInput, Exit, Unavailable, explain
from codegenie.eval import check, history
from codegenie.eval.bench import Bench, Case, some
from codegenie.eval.history import FixingCommit, LockfileCommit
from codegenie.eval.masking import mask_secrets
from codegenie.eval.stages import Stages, open_stages
from codegenie.repo.repository import Repo
from codegenie.sandbox.background import alongside
from codegenie.sandbox.host import end_tools, git
from codegenie.sandbox.scratch import remove
from codegenie.secrets.redact import redact
from codegenie.text import textfile

# A commit that changes more is about something else.
_MOST_FILES = 20
# A partial clone makes git download what it lacks, and a remote may never answer.
_GIT_SECONDS = 120.0
_QUIET_SECONDS = 15.0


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
    tried: int  # how many were validated, which is what `--limit` counts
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
    isolation: str = "bwrap"


def mine(request: MiningRequest, say: Callable[[str], None]) -> MiningReport:
    """An interrupt ends the work early, and the report then has what was finished."""
    if "rubric.py" not in request.bench.code:
        raise BadInput(request.bench.missing()[0])
    miner = _Miner(request, say)
    if git(request.repo.folder, "rev-parse", "--is-shallow-repository").text.strip() == "true":
        miner.warnings.append("This clone is shallow, so older commits were not read; run `git fetch --unshallow`.")
    try:
        with open_stages(request.bench, request.user, request.isolation, say) as stages:
            miner.run(stages)
    except KeyboardInterrupt:
        miner.stop("Interrupted. The finished cases are kept; repeat the command for the rest.", Exit.INTERRUPTED)
    return miner.report()


class _NoAdvisories(Unavailable):
    """Every older commit would fail in the same way."""


class _Miner:
    def __init__(self, request: MiningRequest, say: Callable[[str], None]) -> None:
        self.request, self.say, self.warnings = request, say, list[str]()
        self._pending = request.bench.folder / "cases-pending"
        folders = (*self._pending.glob("[!.]*"), *request.bench.folder.glob("cases/*"))
        self._known = {path.name.rpartition("-")[2] for path in folders}
        scripts = _check_scripts(request.bench)
        self._managers = _managers_named_in(scripts)
        self._needs_npm_test = "npm test" in scripts and not request.test_command
        self._required = set[str]()  # the ecosystems whose advisories are ready
        self._commits, self._results, self._tried, self._code = list[str](), list[MinedCase](), 0, Exit.DONE
        self._last_said = time.monotonic()

    def run(self, stages: Stages) -> None:
        steps = history.steps(self.request.repo)
        while True:
            try:
                with self._doing("reading the history", _GIT_SECONDS):
                    step = next(steps, None)
            except BadInput as error:
                return self.stop(f"Older commits could not be read: {error}", Exit.BAD_INPUT)
            if step is None:
                return None
            if self._tried >= self.request.limit:
                return self.stop(f"Older commits were not read, since --limit is {self.request.limit}.", Exit.DONE)
            try:
                if step.commit[:10] not in self._known and (result := self._try(stages, step)):
                    self._results.append(result)
            except _NoAdvisories as error:
                if not self._results:
                    raise
                return self.stop(f"Older commits were not read: {error}", Exit.UNAVAILABLE)
            self._commits.append(step.commit[:10])
            if time.monotonic() - self._last_said > _QUIET_SECONDS:
                self._tell(f"Read {len(self._commits):,} commits that touch a lockfile, back to {step.day}")

    def stop(self, warning: str, code: Exit) -> None:
        self.warnings.append(warning)
        self._code = max(self._code, code)

    def report(self) -> MiningReport:
        advisories = self.request.advisories
        warnings = list(dict.fromkeys([*self.warnings, *advisories.warnings, *advisories.problems]))
        cases, rejected = [c for c in self._results if not c.reason], [c for c in self._results if c.reason]
        code = Exit.SOMETHING_LEFT if rejected and not cases else Exit.DONE
        code = max(self._code, Exit.BAD_INPUT if advisories.problems else code)
        known = sum(commit in self._known for commit in self._commits)
        return MiningReport(str(self._pending), len(self._commits), known, self._tried, cases, rejected, warnings, code)

    def _try(self, stages: Stages, step: LockfileCommit) -> MinedCase | None:
        """Makes a case of a commit, or rejects it. None if it cleared no finding."""
        request, short = self.request, step.commit[:10]
        name, packages = f"{_slug(request.repo.folder.name)}-{short}", list[str]()
        touched = [manager.name for manager in step.managers]
        if self._managers.isdisjoint(touched):
            reason = f"the bench's checks name no lockfile of {' or '.join(touched)}, so it was not read"
            return MinedCase(name, step.commit, packages, reason)
        scratch = None
        try:
            if not (fixes := self._fixes(step)):
                return None
            with self._doing(f"copying {short}", _GIT_SECONDS):
                tested = (f for f in fixes if not (self._needs_npm_test and history.lacks_npm_test(request.repo, f)))
                fix = next(tested, None)
                packages = sorted((fix or fixes[0]).cleared)
                name = f"{_slug(request.repo.folder.name)}-{_slug(packages[0])}-{short}"
                if fix is None:
                    raise BadInput(f"the project of {fixes[0].project.file} has no test script; pass --test-command")
                scratch = stages.box.folder("case")
                paths = _export(request, fix, scratch)
            with self._doing(f"masking the secrets in {short}"):
                masked = mask_secrets(scratch / "before", scratch / "b")
            with self._doing(f"writing {name}", _GIT_SECONDS):
                _write(request, fix, paths, scratch, scratch / name)
            self._validate(stages, scratch / name, masked)
            self._keep(scratch / name)
        except _NoAdvisories:
            raise
        except Exception as error:  # noqa: BLE001 (it becomes this commit's reason, and the others go on)
            reason, code = explain(error)
            if code != Exit.BAD_INPUT:  # the fault is not the commit's
                self._code = max(self._code, code)
            self._tell(f"Rejected {name}: {reason.splitlines()[0]}")
            return MinedCase(name, step.commit, packages, redact(reason))
        finally:
            if scratch:
                remove(scratch)
        self._tell(f"Kept {name}")
        return MinedCase(name, step.commit, packages, None)

    def _fixes(self, step: LockfileCommit) -> list[FixingCommit]:
        """What a commit fixed in each project, first where it cleared the most."""
        with self._doing(f"reading {step.commit[:10]}", _GIT_SECONDS):
            projects = history.changed_projects(self.request.repo, step, self._managers)
        advisories = self.request.advisories
        for ecosystem in sorted({old.ecosystem for old, _ in projects} - self._required):
            try:
                advisories.require([ecosystem])
            except Unavailable as error:
                raise _NoAdvisories(str(error)) from error
            self._required.add(ecosystem)
        fixes = filter(None, (history.fix_in(step, old, new, advisories.index) for old, new in projects))
        return sorted(fixes, key=lambda fix: -sum(map(len, fix.cleared.values())))

    def _validate(self, stages: Stages, folder: Path, masked: list[str]) -> None:
        """Raises BadInput unless the commit passes and doing nothing fails."""
        case = self.request.bench.case(folder)
        if not isinstance(case, Case):
            raise BadInput(case.problems[0])
        self._tried += 1
        self._tell(f"Validating {case.id} ({self._tried} of at most {self.request.limit})")
        for answer in (
            check.ScriptedAnswer(case, "the commit", check.reference(case), True),
            check.ScriptedAnswer(case, "silence", "true", False),
        ):
            try:
                with self._doing(f"checking {answer.name} for {case.id}"):
                    problem = check.problem_with(stages, answer)
            except BadInput as error:
                problem = f"could not be scored: {error}"
            if problem and answer.right and masked:
                problem += f"\nSecrets were masked in {some(masked)}, which can break tests."
            if problem:
                # A check may print JSON for the rubric, and its start tells a person nothing.
                raise BadInput(re.sub(r'\n\{".*', "", f"{answer.name} {problem}"))

    def _keep(self, folder: Path) -> None:
        self._pending.mkdir(exist_ok=True)
        hidden = self._pending / f".{folder.name}"
        shutil.rmtree(hidden, ignore_errors=True)  # from a run that was killed
        shutil.move(folder, hidden)
        hidden.rename(self._pending / folder.name)

    def _tell(self, text: str) -> None:
        self._last_said = time.monotonic()
        self.say(text)

    @contextmanager
    def _doing(self, what: str, seconds: float | None = None) -> Iterator[None]:
        """Says now and then that a step is still going, and ends its git after `seconds`. Checks have own limits."""
        started, late = time.monotonic(), threading.Event()

        def watch(done: threading.Event) -> None:
            while not done.wait(0.1):
                if seconds and time.monotonic() - started > seconds:
                    late.set()
                    end_tools()
                elif time.monotonic() - max(started, self._last_said) > _QUIET_SECONDS:
                    self._tell(f"Still {what}")

        try:
            with alongside(watch):
                yield
        finally:
            if late.is_set():  # whatever was read may be incomplete
                raise BadInput(f"{what} took over {seconds:g} seconds; if this clone is partial, use a full one")


def _check_scripts(bench: Bench) -> str:
    paths = (path for path in (bench.folder / "checks").rglob("*") if path.is_file() and path.suffix != ".pyc")
    return "\n".join(textfile.read_bytes(path, str(path)).decode(errors="replace") for path in paths)


def _managers_named_in(scripts: str) -> set[str]:
    """The managers whose lockfiles a bench's checks name. Checks that name none are taken to suit every manager."""
    words = {word.rstrip(".") for word in re.findall(r"[\w./-]+", scripts.replace("*", ""))}
    return {each.name for each in MANAGERS if any(map(each.claims, words))} or {each.name for each in MANAGERS}


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40] or "project"


def _export(request: MiningRequest, fix: FixingCommit, scratch: Path) -> list[str]:
    """Writes the parent's tree to `before`, and the commit's changed files to `b`. Returns the paths that changed."""
    step, project, repo = fix.step, fix.project, request.repo
    paths = [path for path in step.paths if not request.bench.restores(path)]
    if not 0 < len(paths) <= _MOST_FILES:
        raise BadInput(f"it changes {len(paths)} files besides tests, and a case may have 1 to {_MOST_FILES}")
    for name in ("before", "a", "b", "registries"):
        (scratch / name).mkdir()
    history.export(repo, step.parent, scratch / "before")
    history.export(repo, step.commit, scratch / "b", paths)
    if project.manager == "npm" and project.file in paths and any(c.registry for c in request.bench.settings.checks):
        hosts = access.registries(request.user, scratch / "registries").hosts
        for commit, tree in ((step.parent, scratch / "before"), (step.commit, scratch / "b")):
            if dict(trees.walk(tree, lambda name: False)).get(project.file) not in ("file", "program"):
                raise BadInput(f"{project.file} is a link")
            (tree / project.file).write_bytes(history.npm_lock(repo, commit, project.file, hosts))
    return paths


def _write(request: MiningRequest, fix: FixingCommit, paths: list[str], scratch: Path, folder: Path) -> None:
    """Makes a case of what `_export` left in `scratch`."""
    step, project, repo = fix.step, fix.project, request.repo
    for name in ("expected", "advisories"):
        (folder / name).mkdir(parents=True)
    before = (scratch / "before").rename(folder / "input")
    for name, kind in trees.walk(before, lambda name: False):
        if name in paths and kind != "folder":
            trees.write(scratch / "a" / name, kind, trees.content(before / name, kind))
    (folder / "expected/reference.patch").write_bytes(history.patch(scratch))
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
