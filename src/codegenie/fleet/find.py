"""`fleet find`: who has an advisory or a package, by the stored packages and today's advisories."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

import msgspec

from codegenie.advisories.exploits import FeedAge
from codegenie.advisories.records import Severity
from codegenie.advisories.source import Advisories, DataAge
from codegenie.ecosystems.supported import ECOSYSTEM_NAMES, ecosystem_named
from codegenie.errors import Exit, Unavailable
from codegenie.fleet.packages import Facts, Fix, Locked, PackageStore, StoredRepo
from codegenie.fleet.question import Subject, subjects_of
from codegenie.repo.files import Given
from codegenie.scan.findings import Finding
from codegenie.scan.ignores import Ignores
from codegenie.scan.render import unchecked_lines
from codegenie.scan.scanner import finding_of

_NO_FIX = Fix(None, None)


class Found(msgspec.Struct, frozen=True, kw_only=True):
    """A package in a lockfile with one of its advisories. `id` is None for a package that has none."""

    ecosystem: str
    package: str
    version: str
    file: str
    path: tuple[str, ...]
    dev: bool
    id: str | None = None
    aliases: tuple[str, ...] = ()
    severity: Severity | None = None
    summary: str = ""
    fixed_in: str | None = None
    malware: bool | None = False
    known_exploited: bool | None = None
    epss: float | None = None
    ignored: str | None = None  # the reason of the ignore that covers it
    branch: str | None = None
    pull_request: str | None = None


class RepoAnswer(msgspec.Struct, frozen=True):
    repo: str
    commit: str | None
    read_at: datetime | None
    findings: list[Found] = []
    reason: str | None = None  # why it could not be checked, or not wholly


class Answer(msgspec.Struct, frozen=True):
    query: str
    repos: list[RepoAnswer]
    ignored: list[RepoAnswer]  # those that have it, and ignore all of it
    unknown: list[RepoAnswer]
    total: int
    oldest: datetime | None  # of the stored facts
    advisories: list[DataAge]
    feeds: list[FeedAge]
    warnings: list[str]
    exit_code: Exit


def find(query: str, store: PackageStore, advisories: Advisories, now: datetime) -> Answer:
    if not (repos := store.repos()):
        raise Unavailable("no repository's packages are stored; run `codegenie fleet scan LIST` first")
    used = {name for repo in repos if repo.facts for name in repo.facts.ecosystems}
    ages, missing = advisories.require(used or ECOSYSTEM_NAMES)
    found = defaultdict[int, list[Found]](list)
    with store.snapshot():
        repos, subjects = store.repos(), subjects_of(query, store, advisories)
        facts = {repo.id: repo.facts for repo in repos}
        for subject in subjects:
            for holder, each in _matches(subject, store, advisories, facts, now):
                found[holder].append(each)
    names = Counter(repo.name for repo in repos)
    affected, ignored, unknown = (list[RepoAnswer]() for _ in range(3))
    for repo in repos:
        reason = "\n".join(_gaps(repo, subjects, missing)) or None
        findings = sorted(found[repo.id], key=lambda each: (each.dev, each.file, each.package, each.version))
        name, commit = repo.name if names[repo.name] == 1 else repo.subject, repo.facts.commit if repo.facts else None
        answer = RepoAnswer(name, commit, repo.read_at, findings, reason)
        if findings:
            (affected if any(each.ignored is None for each in findings) else ignored).append(answer)
        if reason:
            unknown.append(msgspec.structs.replace(answer, findings=[]))
    affected.sort(key=lambda answer: answer.findings[0].dev)
    oldest = min((repo.read_at for repo in repos if repo.read_at), default=None)
    warnings = [*advisories.warnings, *advisories.problems, *missing.values()]
    code = Exit.BAD_INPUT if advisories.problems else Exit.SOMETHING_LEFT if affected or unknown else Exit.DONE
    feeds = list(advisories.index.exploits.ages.values())
    return Answer(query, affected, ignored, unknown, len(repos), oldest, ages, feeds, warnings, code)


def _matches(
    subject: Subject, store: PackageStore, advisories: Advisories, facts: Mapping[int, Facts | None], now: datetime
) -> Iterator[tuple[int, Found]]:
    known = advisories.index.vulnerabilities(subject.ecosystem, subject.package)
    flaws = [each for each in known if not subject.ids or subject.ids.intersection(map(str.upper, each.names))]
    fixes, by_version = store.fixes_for(subject.package), dict[str, list[Finding] | None]()

    def findings_at(version: str) -> list[Finding] | None:
        """None if the version is not asked about."""
        if not subject.has_version(version):
            return None
        made = (finding_of(flaw, subject.ecosystem, subject.package, version, advisories.index) for flaw in flaws)
        return list(filter(None, made)) or (None if subject.ids else [])

    for repo, locked in store.named(subject.ecosystem, subject.package):
        if locked.version not in by_version:
            by_version[locked.version] = findings_at(locked.version)
        if (findings := by_version[locked.version]) == []:
            yield repo, _found(locked)
        for finding in findings or ():
            fix = fixes.get((repo, finding.id, locked.file), _NO_FIX)
            yield repo, _found(locked, finding, fix, _ignored(finding, locked.file, facts[repo], now))
    if subject.specs and all(findings is None for findings in by_version.values()):
        versions = sorted(by_version, key=ecosystem_named(subject.ecosystem).scheme.key)
        advisories.warnings.append(f"The stored versions of {subject.package} are {', '.join(versions)}.")


def _found(locked: Locked, flaw: Finding | None = None, fix: Fix = _NO_FIX, ignored: str | None = None) -> Found:
    shared = ("id", "aliases", "severity", "summary", "fixed_in", "malware", "known_exploited", "epss")
    return Found(
        ecosystem=locked.ecosystem,
        package=locked.name,
        version=locked.version,
        file=locked.file,
        path=locked.path,
        dev=locked.dev and not (flaw and flaw.malware),
        ignored=ignored,
        **fix._asdict(),
        **{name: getattr(flaw, name) for name in shared if flaw},
    )


def _ignored(finding: Finding, file: str, facts: Facts | None, now: datetime) -> str | None:
    """An ignore which states that the project is affected sets nothing aside here."""
    if not (facts and (facts.ignores or facts.ignore_files)):
        return None
    files = Given({path: text.encode() for path, text in facts.ignore_files.items()})
    rule = Ignores(facts.ignores, files, [file], now).rule_for(msgspec.structs.replace(finding, file=file))
    return rule.reason if rule and not rule.expired(now) and rule.status != "affected" else None


def _gaps(repo: StoredRepo, subjects: Sequence[Subject], no_data: Mapping[str, str]) -> Iterator[str]:
    """All that may hide the packages. A package that could not be checked hides whatever it brings in."""
    if repo.failure:
        yield repo.failure
    if not (facts := repo.facts):
        return
    asked = {subject.ecosystem for subject in subjects}
    for entry in facts.unchecked:
        if facts.files.get(entry.file) in (None, *asked):
            yield from unchecked_lines([entry])
    for subject in (each for each in subjects if each.package in facts.unpinned.get(each.ecosystem, ())):
        yield f"no file locks {subject.package}, so an install that is in use may have any version that it allows"
    if not subjects or subjects[0].ids:  # a package is found by its name alone
        yield from (f"there are no {name} advisories" for name in facts.ecosystems if name in no_data)
