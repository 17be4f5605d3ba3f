"""Search, and the pages of one advisory and of one package. No answer leaves out who could not be checked."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from codegenie.dashboard.overview import Group, Overview, PackageKey, PackageLine
from codegenie.dashboard.page import NotFound, PageRequest, Rows
from codegenie.ecosystems.supported import ECOSYSTEM_NAMES, ecosystem_named
from codegenie.errors import BadInput
from codegenie.fleet import question
from codegenie.fleet.packages import Locked, open_packages
from codegenie.fleet.present import Present, RepoState
from codegenie.secrets.redact import short

_ROWS = 10
_MOST_IDS = 10


class _Doubt(NamedTuple):
    repo: RepoState
    reasons: list[str]


class _Copy(NamedTuple):
    repo: RepoState
    locked: Locked
    open: int  # its findings


class _Answer(NamedTuple):
    """Who has one advisory."""

    id: str
    group: Group | None  # None if no finding has it
    is_known: bool
    summary: str
    packages: list[PackageKey]
    findings: Rows[Present]
    doubts: Rows[_Doubt]


def search(request: PageRequest) -> str:
    overview, text = request.overview, question.tidied(request.query.get("q", ""))
    title = f"Search for {short(text, 100)}" if text else "Search"
    if ids := list(dict.fromkeys(question.ids_in(text) or ([text] if overview.advisory(text) else []))):
        return _answers(request, title, ids)
    name, versions = question.package_in(text) or (text, "")
    exact = [key for each in ECOSYSTEM_NAMES for key in overview.spellings(each, ecosystem_named(each).normalise(name))]
    similar = [] if exact and versions else overview.packages_with(text.lower())
    packages = [overview.packages[key] for key in exact] + [line for line in similar if line[:2] not in exact]
    repos = [repo for repo in overview.repos if text.lower() in repo.name.lower()]
    advisories = overview.advisories_with((name if exact else text).lower().split())
    # Asking for an alias reads the whole index, so it comes last.
    if not (packages or repos or advisories) and text and overview.index and overview.index.knows(text):
        return _answers(request, title, [text])
    return request.render(
        "search",
        title,
        answers=[],
        versions=versions if exact else "",
        packages=request.rows(packages, _ROWS, "packages"),
        advisories=request.rows(advisories, _ROWS, "advisories"),
        repos=request.rows(repos, _ROWS, "repositories"),
        doubts=request.rows(_doubts(overview, exact, (), False), _ROWS, "unknown"),
    )


def _answers(request: PageRequest, title: str, ids: list[str]) -> str:
    answers = [_answer(request, id, f"-{number}") for number, id in enumerate(ids[:_MOST_IDS])]
    return request.render("search", title, answers=answers, asked=len(ids))


def advisory(request: PageRequest, id: str) -> str:
    return request.render("advisory", short(id, 100), answer=_answer(request, id))


def _answer(request: PageRequest, id: str, suffix: str = "") -> _Answer:
    """`suffix` tells the tables of one answer from those of another on the same page."""
    overview, group = request.overview, request.overview.advisory(id)
    index = overview.index
    packages = sorted({*(group.packages if group else ()), *(index.packages_of(id) if index else ())})
    flaws = (flaw for key in packages if index for flaw in index.vulnerabilities(*key))
    summaries = (flaw.advisories[0].summary for flaw in flaws if id.upper() in map(str.upper, flaw.names))
    doubts = _doubts(overview, packages, group.affected if group else (), True)
    return _Answer(
        id,
        group,
        bool(packages or (index and index.knows(id))),
        group.worst.summary if group else next(summaries, ""),
        packages,
        request.rows(group.findings if group else [], 2 * _ROWS, f"findings{suffix}"),
        request.rows(doubts, _ROWS, f"unknown{suffix}"),
    )


def package(request: PageRequest, ecosystem: str, name: str) -> str:
    if ecosystem not in ECOSYSTEM_NAMES:
        raise NotFound(f"codegenie reads no packages of {ecosystem}.")
    overview, key = request.overview, (ecosystem, ecosystem_named(ecosystem).normalise(name))
    line, problem = overview.packages.get(key) or PackageLine(*key, 0, None), None
    try:
        subject = question.Subject(*key, question.ranges(request.query.get("versions", ""), ecosystem))
    except BadInput as error:
        subject, problem = question.Subject(*key), str(error)
    copies = _copies(overview, line)
    scheme, holders = ecosystem_named(ecosystem).scheme, {(copy.locked.version, copy.repo) for copy in copies}
    versions = Counter(version for version, _ in holders)
    only = request.query.get("version")  # as a range, it would take in its prereleases
    wanted = {only} if only else set(filter(subject.has_version, versions))
    copies = [copy for copy in copies if copy.locked.version in wanted]
    ids = dict.fromkeys(each.finding.id for each in line.group.findings) if line.group else {}
    groups = {group.name: group for group in map(overview.advisory, ids) if group}
    return request.render(
        "package",
        name,
        line=line,
        problem=problem,
        versions=sorted(versions.items(), key=lambda each: scheme.key(each[0])),
        holders=len({copy.repo for copy in copies}),
        copies=request.rows(copies, name="copies"),
        advisories=request.rows(list(groups.values()), _ROWS, "advisories"),
        doubts=request.rows(_doubts(overview, [key], (), False), _ROWS, "unknown"),
    )


def _copies(overview: Overview, line: PackageLine) -> list[_Copy]:
    """Each version in each lockfile, those with the most findings first. A report knows only of vulnerable ones."""
    found: dict[tuple[RepoState, str, str], Locked] = {}
    open = Counter[tuple[RepoState, str, str]]()
    for each in line.group.findings if line.group else ():
        finding = each.finding
        place = each.repo, finding.version, finding.file
        found[place] = Locked(finding.ecosystem, *finding.pin, finding.file, finding.dev, finding.path)
        open[place] += each.is_open
    if line.repos:
        with open_packages(read_only=True) as packages:
            for id, locked in packages.named(line.ecosystem, line.name):
                if repo := overview.by_stored_id.get(id):
                    found[repo, locked.version, locked.file] = locked
    copies = (_Copy(place[0], locked, open[place]) for place, locked in found.items())
    return sorted(copies, key=lambda copy: (-copy.open, copy.locked.dev, copy.repo.name))


def _doubts(
    overview: Overview, packages: Collection[PackageKey], affected: Collection[RepoState], of_an_advisory: bool
) -> list[_Doubt]:
    """The repositories that may be affected unseen."""
    doubts = (_Doubt(repo, repo.doubts(packages, of_an_advisory)) for repo in overview.doubtful if repo not in affected)
    return [doubt for doubt in doubts if doubt.reasons]
