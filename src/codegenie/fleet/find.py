"""`fleet find`: who has an advisory or a package, by the stored packages and today's advisories."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime

import msgspec

from codegenie.advisories.exploits import FeedAge
from codegenie.advisories.source import Advisories, DataAge, ecosystems_to_sync
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.errors import Exit, Unavailable
from codegenie.fleet.found import NO_FIX, Found, StoredIgnores
from codegenie.fleet.gaps import gaps_of, not_locked
from codegenie.fleet.packages import PackageStore, StoredRepo
from codegenie.fleet.question import Question, Subject, read_question
from codegenie.scan.findings import Finding
from codegenie.scan.scanner import finding_of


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
    if not ((repos := store.repos()) or store.unlisted()):
        raise Unavailable("no repository's packages are stored; run `codegenie fleet scan LIST` first")
    used = {name for repo in repos if repo.facts for name in repo.facts.ecosystems}
    ages, missing = advisories.require(used or ecosystems_to_sync(advisories.index))
    found = defaultdict[int, list[Found]](list)
    with store.snapshot():
        repos, question, unlisted = store.repos(), read_question(query, store, advisories), store.unlisted()
        ignores = {repo.id: StoredIgnores(repo.facts, now) for repo in repos}
        for subject in question.subjects:
            for holder, each in _matches(subject, store, advisories, ignores):
                found[holder].append(each)
    names = Counter(repo.name for repo in repos)
    affected, ignored = list[RepoAnswer](), list[RepoAnswer]()
    unknown = [RepoAnswer(organisation, None, None, reason=reason) for organisation, reason in unlisted.items()]
    for repo in repos:
        reason = "\n".join(dict.fromkeys(_gaps(repo, question, missing))) or None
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
    subject: Subject, store: PackageStore, advisories: Advisories, ignores: Mapping[int, StoredIgnores]
) -> Iterator[tuple[int, Found]]:
    known = advisories.index.vulnerabilities(subject.ecosystem, subject.package)
    flaws = [each for each in known if not subject.ids or subject.ids.intersection(map(str.upper, each.names))]
    if subject.ids and not flaws:  # whoever asks for a notice by its id wants to know who has the package
        notices = advisories.index.notices(subject.ecosystem, subject.package)
        flaws = [each for each in notices if subject.ids.intersection(map(str.upper, each.names))]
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
            yield repo, Found.of(locked)
        for finding in findings or ():
            fix = fixes.get((repo, locked.version, finding.id, locked.file), NO_FIX)
            yield repo, Found.of(locked, finding, fix, ignores[repo].reason_for(finding, locked))
    if subject.specs and all(findings is None for findings in by_version.values()):
        versions = sorted(by_version, key=ecosystem_named(subject.ecosystem).scheme.key)
        advisories.warnings.append(f"The stored versions of {subject.package} are {', '.join(versions)}.")


def _gaps(repo: StoredRepo, question: Question, no_data: Mapping[str, str]) -> Iterator[str]:
    """All that may hide the packages."""
    yield from (gap.reason for gap in gaps_of(repo) if gap.concerns(question.ecosystems))
    if not repo.facts:
        return
    for subject in question.subjects:
        if subject.package in repo.facts.unpinned.get(subject.ecosystem, ()):
            yield not_locked(subject.package)
        # A package is found by its name alone.
        if subject.ids and subject.ecosystem in no_data and subject.ecosystem in repo.facts.ecosystems:
            yield f"there are no {subject.ecosystem} advisories"
