"""The jobs of continuous integration: when they run, on what, and which commands."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.probes.repository import ci_systems
from codegenie.gather.probes.repository.ci_jobs import CiJob
from codegenie.gather.records import Facts, Gap, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import joined, listed, plural, tally
from codegenie.repo.paths import role_of
from codegenie.text import nested

_READERS: dict[str, Callable[[str, dict[str, Any]], Iterator[CiJob]]] = {
    ".github/": ci_systems.github,
    ".circleci/": ci_systems.circleci,
    "azure-pipelines": ci_systems.azure,
    "bitbucket-pipelines": ci_systems.bitbucket,
    ".travis.": ci_systems.travis,
}
_UNREAD = (".buildkite/pipeline.yml", ".drone.yml", ".woodpecker.yml", "appveyor.yml", ".appveyor.yml", ".cirrus.yml",
           "cloudbuild.yaml", "buildspec.yml", ".semaphore/semaphore.yml")  # fmt: skip
_FILES = Select(
    (
        "/.github/workflows/*.{yml,yaml}", "/.github/actions/**/action.{yml,yaml}", "*.gitlab-ci.{yml,yaml}",
        "/.circleci/config.{yml,yaml}", "*azure-pipelines*.{yml,yaml}",
        "/.azure-pipelines/**/*.{yml,yaml}", "/bitbucket-pipelines.yml", "/.travis.yml", "Jenkinsfile",
        "Jenkinsfile.*", "*.{j,J}enkinsfile", "/{ci,.ci,gitlab,.gitlab,gitlab-ci,.gitlab-ci}/**/*.{yml,yaml}",
        *(f"/{path}" for path in _UNREAD),
    )
)  # fmt: skip
_BY_NAME = r"^(?!\.?(?:ci|gitlab|gitlab-ci)/)|^\.gitlab/ci/|\.gitlab-ci\.ya?ml$|azure-pipelines|enkinsfile"


def is_pipeline(path: str) -> bool:
    """Whether a file is one from which a CI system starts, and that is written in YAML."""
    names = r"\.github/workflows/[^/]+|\.circleci/config|\.gitlab-ci|\.travis|(?:azure|bitbucket)-pipelines"
    return bool(re.fullmatch(rf"(?:{names})\.ya?ml", path))


def jobs_in(path: str, source: SourceText) -> Iterator[CiJob]:
    """The jobs of one YAML file, without those that it includes. Raises BadInput."""
    for document in filter(None, map(nested.table, source.yaml)):
        yield from _reader(path)(path, document)


def _reader(path: str) -> Callable[[str, dict[str, Any]], Iterator[CiJob]]:
    return next((reader for sign, reader in _READERS.items() if sign in path), ci_systems.gitlab)


def _jobs(view: View) -> list[CiJob]:
    """Every job. A file whose name does not show that it is for CI is read only if a GitLab file includes it."""
    paths = [path for path in view.files if re.search(_BY_NAME, path)]

    def include(path: str, entry: Any) -> None:
        local = (nested.text(entry) or nested.text(entry, "local")).removeprefix("./").lstrip("/")
        pattern = ".*".join("[^/]*".join(map(re.escape, part.split("*"))) for part in local.split("**", 1))
        found = [name for name in view.files if local.count("*") < 5 and re.fullmatch(pattern, name)]
        paths.extend(name for name in found if name not in paths)
        if not found:
            reason = f"the include on line {nested.line(entry)} is not read, so its jobs and templates are missing"
            view.gaps.append(Gap(path, reason))

    def read(path: str, source: SourceText) -> Iterator[CiJob]:
        if path in _UNREAD:
            view.gaps.append(Gap(path, "it is for a CI system whose jobs are not read"))
            return
        if source.language != "YAML":
            yield from ci_systems.jenkins(path, source.text)
            return
        reader = _reader(path)
        for document in filter(None, map(nested.table, source.yaml)):
            yield from reader(path, document)
            if reader is ci_systems.gitlab and (included := document.get("include")):
                for entry in nested.array(included) or [included]:
                    include(path, entry)

    return [job for jobs in view.parsed(lambda path, source: list(read(path, source)), paths) for job in jobs]


def _sentences(jobs: list[CiJob]) -> list[str]:
    systems, files = joined(tally(job.system for job in jobs)), plural(len({job.file for job in jobs}), "file")
    triggers = tally(trigger for job in jobs for trigger in job.triggers)
    runtimes = tally(runtime for job in jobs for runtime in job.runtimes if "${{" not in runtime)
    checks = tally(
        command.text
        for job in jobs
        for command in job.commands
        if re.search(r"\b(?:test|pytest|tox|nox|jest|vitest|lint|build|typecheck)\b", command.text)
        and not re.match(r"(?:echo|if|for|test|cd|git|cp|mv|rm|mkdir)\b|\w+=[\"$]|[\"'\[]", command.text)
    )
    outside = {action.uses: action.pinned for job in jobs for action in job.actions if action.pinned is not None}
    loose = [uses for uses, pinned in outside.items() if not pinned]
    pins = f"{len(loose):,} not pinned to a commit: {listed(loose, 3)}" if loose else "each pinned to a commit"
    secrets = tally(name for job in jobs for name in job.secrets if name != "(inherited)")
    return [
        f"CI on {systems}: {plural(len(jobs), 'job')} in {files}.",
        f"Triggered by {listed(triggers, 5)}." if triggers else "",
        f"Builds and checks with {listed(checks, 4)}." if checks else "",
        f"Sets up {listed(runtimes, 8)}." if runtimes else "",
        f"Uses {plural(len(outside), 'outside action')}, {pins}." if outside else "",
        f"Refers to {plural(len(secrets), 'secret')}: {listed(secrets, 5)}." if secrets else "",
    ]


def _run(view: View) -> Facts[CiJob]:
    rows = _jobs(view)
    rows.sort(key=lambda job: (role_of(job.file) != "source", not {"push", "pull_request"}.intersection(job.triggers)))
    own = in_source(rows)
    nothing = "No CI job could be read." if view.gaps else "No CI job of a known system."
    return Facts(rows, _sentences(own) if own else [nothing])


PROBE = Probe("ci", "repository", _run, CiJob, inputs=Inputs(_FILES))
