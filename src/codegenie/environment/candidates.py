"""Finds the jobs that test a project, and chooses one."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from codegenie.config import REPO_CONFIG
from codegenie.ecosystems.commands import Purpose, Script
from codegenie.environment import make
from codegenie.environment.ci.job import NOT_LINUX, Container, Job
from codegenie.environment.ci.systems import pipelines
from codegenie.environment.containers import KINDS, kind_of
from codegenie.environment.reading import Action, read_job
from codegenie.environment.scope import Scope
from codegenie.errors import BadInput

_MOST_LEGS_READ = 12
_TARGETS = ("test", "tests", "unit-test", "test-unit", "unittest", "check")
_SPECIAL = re.compile(
    r"(?i)e2e|end.to.end|browser|cypress|playwright|selenium|release|publish|deploy|nightly|bench|perf\b|smoke|fuzz"
    r"|downstream|canary|example|\bdocs?\b|mutation|acceptance|visual|ecosystem"
)
_UNUSUAL = re.compile(
    r"(?i)pypy|py2\d|^2\.7$|graal|nightly|canary|experimental|-dev\b|\b(dev|devel|main|master|head|next|beta|rc|pre|min|minimum"
    r"|minimal|lowest|oldest|deno|bun|arm|arm64|alpine|browser|chrome|firefox|oracle|mssql)\b|\dt$"
)


@dataclass(frozen=True)
class Candidate:
    job: Job
    actions: list[Action]
    containers: list[Container]
    is_ci: bool

    @property
    def tests(self) -> list[Action]:
        return [action for action in self.actions if action.purpose == Purpose.TEST]


def choose(scope: Scope, named: str | None) -> tuple[Candidate | None, list[str]]:
    """The job that tests the project, and warnings about the files that cannot be read. Raises BadInput."""
    found, warnings = [], []
    for system, path, read_jobs in pipelines(scope.files):
        legs: dict[str, list[Job]] = {}
        try:
            for job in read_jobs(scope.files, path):
                if not named or _is_named(job, named):
                    legs.setdefault(job.name, []).append(job)
        except BadInput as error:
            warnings.append(f"the jobs of {path} are not read: {error}")
        for name, own in legs.items():
            try:
                found += [(system, candidate) for candidate in _read(own, scope) if candidate.tests or named]
            except BadInput as error:
                if named:
                    raise
                warnings.append(f"the job {name} of {path} is not read: {error}")
    if found:
        return min(found, key=lambda pair: _rank(pair[0], pair[1], scope))[1], warnings
    if named:
        raise BadInput(f"{REPO_CONFIG}: ci_job is {named!r}, but no job for Linux has that name; correct or remove it")
    for job in _local_jobs(scope):
        try:
            candidate = Candidate(job, *read_job(job, scope), is_ci=False)
            # A target that the file lacks is left as it was typed, with only its name to say that it tests.
            if any(not test.is_guess for test in candidate.tests):
                return candidate, warnings
        except BadInput as error:
            warnings.append(f"`{job.name}` is not read: {error}")
    return None, list(dict.fromkeys(warnings))


def _is_named(job: Job, name: str) -> bool:
    return name in (job.name, f"{job.file}:{job.name}", f"{posixpath.basename(job.file)}:{job.name}")


def _read(legs: list[Job], scope: Scope) -> Iterator[Candidate]:
    """Reads the likeliest legs of a job."""
    for job in sorted(legs, key=lambda job: _leg_rank(job, scope))[:_MOST_LEGS_READ]:
        actions, containers = read_job(job, scope)
        yield Candidate(job, actions, [each for each in containers if _is_used(each, job)], is_ci=True)


def _is_used(container: Container, job: Job) -> bool:
    """Whether a container is a service, and not that of another leg in a matrix of databases."""
    if not (kind := kind_of(container.image)):
        return False
    words = re.compile(KINDS[kind].words, re.IGNORECASE)
    return any(map(words.search, job.leg)) or not any(map(words.search, job.matrix))


def _leg_rank(job: Job, scope: Scope) -> tuple[int, ...]:
    versions = {re.sub(r"\.x$", "", value) + "." for value in job.leg if value}
    runtime = f"{scope.runtime}."
    return (
        sum(bool(NOT_LINUX.search(value) or _UNUSUAL.search(value)) for value in job.leg),
        sum(bool(re.search(kind.words, " ".join(job.leg).lower())) for kind in KINDS.values()),
        not any(runtime.startswith(version) or version.startswith(runtime) for version in versions),
        not any(scope.folder and value.strip("./") in (*scope.folder.split("/"), scope.folder) for value in job.leg),
    )


def _rank(system: int, candidate: Candidate, scope: Scope) -> tuple[int, ...]:
    job = candidate.job
    called = f"{job.name} {job.title}".lower().replace("_", " ")
    title = f"{posixpath.basename(job.file).lower()} {called}"
    unusual, databases, *others = _leg_rank(job, scope)
    return (
        not candidate.tests,
        all(test.is_guess for test in candidate.tests),
        bool(_SPECIAL.search(title)),
        not job.routine,
        system,
        unusual + bool(_UNUSUAL.search(re.sub(r"\b(main|master|dev)\b", "", title))),
        bool(re.search(r"integration|functional|compat|lint|types|typing", called)),
        all(scope.owner(test.folder) == scope.folder != test.folder for test in candidate.tests),
        databases,
        len({kind_of(container.image) for container in candidate.containers}),
        "cov" in title,
        not re.search(r"unit|test", called),
        *others,
    )


def _local_jobs(scope: Scope) -> Iterator[Job]:
    """The usual ways of running tests by hand, for a project that no CI job tests."""
    usual = [*scope.rules.usual_tests, *((name, f"make {target}") for name in make.NAMES for target in _TARGETS)]
    for folder in dict.fromkeys([scope.folder, ""]):
        for name, command in usual:
            if (path := posixpath.join(folder, name)) in scope.files.paths:
                yield Job(command, path, None, [Script(command, path, None, folder)])
