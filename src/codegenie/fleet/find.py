"""`fleet find`: who has an advisory or a package, by the stored packages and today's advisories."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from functools import cache
from typing import NamedTuple

import msgspec

from codegenie.advisories.matching import Vulnerability
from codegenie.advisories.records import Severity
from codegenie.advisories.source import Advisories, DataAge
from codegenie.ecosystems.supported import ECOSYSTEM_NAMES, ecosystem_named
from codegenie.errors import BadInput, Exit, Unavailable
from codegenie.fleet.packages import Facts, Fix, Locked, PackageStore, StoredRepo
from codegenie.repo.files import Given
from codegenie.scan.findings import Finding
from codegenie.scan.ignores import Ignores
from codegenie.scan.render import unchecked_lines
from codegenie.scan.scanner import finding_of

_LIKE_AN_ID = re.compile(r"(?i)(CVE|GHSA|PYSEC|MAL|OSV|GO|RUSTSEC)(-[a-z\d]{4,})(-[a-z\d]+)+")
_NO_FIX = Fix(None, None)
_PACKAGE = re.compile(r"(@?[^@<>=!~^\s]+)\s*@?\s*(.*)")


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
    warnings: list[str]
    exit_code: Exit


class _Subject(NamedTuple):
    ecosystem: str
    package: str
    spec: str = ""
    id: str | None = None  # in upper case


def find(query: str, store: PackageStore, advisories: Advisories, now: datetime) -> Answer:
    repos = {repo.id: repo for repo in store.repos()}
    if not repos:
        raise Unavailable("no repository's packages are stored; run `codegenie fleet scan LIST` first")
    used = {name for repo in repos.values() if repo.facts for name in repo.facts.ecosystems}
    ages, missing = advisories.require(used or ECOSYSTEM_NAMES)
    subjects = _subjects(query.strip(), store, advisories)
    found = defaultdict[int, list[Found]](list)
    for subject in subjects:
        for holder, each in _matches(subject, store, advisories, repos, now):
            found[holder].append(each)
    names = {subject.package for subject in subjects}
    # A package is found by its name alone, with or without advisories.
    no_data = missing if not subjects or subjects[0].id else {}
    affected, ignored, unknown = (list[RepoAnswer]() for _ in range(3))
    for repo in repos.values():
        reason = next(_gaps(repo, names, no_data), None)
        findings = sorted(found[repo.id], key=lambda each: (each.dev, each.file, each.package, each.version))
        answer = RepoAnswer(repo.name, repo.facts.commit if repo.facts else None, repo.read_at, findings, reason)
        if findings:
            (affected if any(each.ignored is None for each in findings) else ignored).append(answer)
        if reason:
            unknown.append(msgspec.structs.replace(answer, findings=[]))
    affected.sort(key=lambda answer: answer.findings[0].dev)
    oldest = min((repo.read_at for repo in repos.values() if repo.read_at), default=None)
    warnings = [*advisories.warnings, *advisories.problems, *missing.values()]
    code = Exit.BAD_INPUT if advisories.problems else Exit.SOMETHING_LEFT if affected or unknown else Exit.DONE
    return Answer(query, affected, ignored, unknown, len(repos), oldest, ages, warnings, code)


def _subjects(query: str, store: PackageStore, advisories: Advisories) -> list[_Subject]:
    """Refuses what nothing knows. A mistyped name would find nobody, which would read as all clear."""
    index, parts = advisories.index, _PACKAGE.fullmatch(query)
    named = [(each, ecosystem_named(each).normalise(parts[1])) for each in ECOSYSTEM_NAMES] if parts else []
    stored = [subject for subject in named if query.isprintable() and next(store.named(*subject), None)]
    if parts and stored:
        return [_Subject(ecosystem, name, _range(parts[2], ecosystem)) for ecosystem, name in stored]
    if packages := index.packages_of(query):
        return [_Subject(ecosystem, name, id=query.upper()) for ecosystem, name in packages]
    if index.knows(query):
        advisories.warnings.append(f"{query} has been withdrawn, or names no package that codegenie reads.")
    elif _LIKE_AN_ID.fullmatch(query) or not (parts and query.isprintable()):
        raise BadInput(
            f"{query!r} is not known to {advisories.origin}; check its spelling, or run `codegenie advisories sync`. "
            "Until there is an advisory, ask for the package, as in `fleet find 'braces@<3.0.3'`"
        )
    else:
        advisories.warnings.append(f"No stored repository has any version of {parts[1]}; check its spelling.")
    return [_Subject(*subject) for subject in named]


def _range(text: str, ecosystem: str) -> str:
    """People write a range as their own manager does, so the other's separators and `=` are understood too."""
    terms = re.findall(r"[<>=!~^]*\s*[^\s,<>=!~^]+", text)
    spellings = (
        " ".join(term.replace("==", "=") for term in terms),
        ",".join(re.sub(r"^=?(?=\s*\d)", "==", term.strip()) for term in terms),
    )
    if (spec := next(filter(ecosystem_named(ecosystem).scheme.is_range, spellings), None)) is None and text:
        raise BadInput(f"{text!r} is no range of {ecosystem} versions; write it like '>=1.2 <1.4.1'")
    return spec if spec and text else ""


def _matches(
    subject: _Subject, store: PackageStore, advisories: Advisories, repos: Mapping[int, StoredRepo], now: datetime
) -> Iterator[tuple[int, Found]]:
    known = advisories.index.vulnerabilities(subject.ecosystem, subject.package)
    flaws: list[Vulnerability] = [each for each in known if subject.id in (None, *map(str.upper, each.names))]
    scheme, fixes = ecosystem_named(subject.ecosystem).scheme, store.fixes_for(subject.package)

    @cache
    def findings_at(version: str) -> list[Finding] | None:
        """None if the version is not asked about."""
        if subject.spec and not scheme.satisfies(version, subject.spec):
            return None
        made = (finding_of(flaw, subject.ecosystem, subject.package, version, advisories.index) for flaw in flaws)
        return list(filter(None, made)) or (None if subject.id else [])

    for repo, locked in store.named(subject.ecosystem, subject.package):
        findings, facts = findings_at(locked.version), repos[repo].facts
        if findings == []:
            yield repo, _found(locked)
        for finding in findings or ():
            fix = fixes.get((repo, finding.id, locked.file), _NO_FIX)
            yield repo, _found(locked, finding, fix, _ignored(finding, locked.file, facts, now) if facts else None)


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


def _ignored(finding: Finding, file: str, facts: Facts, now: datetime) -> str | None:
    if not (facts.ignores or facts.ignore_files):
        return None
    files = Given({path: text.encode() for path, text in facts.ignore_files.items()})
    rule = Ignores(facts.ignores, files, [file], now).rule_for(msgspec.structs.replace(finding, file=file))
    return rule.reason if rule and not rule.expired(now) else None


def _gaps(repo: StoredRepo, names: Collection[str], no_data: Mapping[str, str]) -> Iterator[str]:
    """What may hide the packages from us. Another package that could not be checked hides none."""
    if repo.failure:
        yield repo.failure
    if repo.facts:
        yield from unchecked_lines([entry for entry in repo.facts.unchecked if entry.package in (None, *names)])
        yield from (f"there are no {name} advisories" for name in repo.facts.ecosystems if name in no_data)
