"""The present state of all repositories, of one, and the findings behind each count."""

from collections.abc import Callable
from typing import Any

from codegenie.advisories.records import Severity
from codegenie.dashboard import repositories
from codegenie.dashboard.page import NotFound, PageRequest
from codegenie.fleet import history
from codegenie.fleet.present import WORST_FIRST, Present, RepoState

_ROWS, _FEW = 20, 5

_REPOSITORIES: dict[str, tuple[str, Callable[[RepoState], object]]] = {
    "": ("All", lambda repo: True),
    "open": ("With open findings", lambda repo: repo.open),
    "no-fix": ("With findings that no branch fixes", lambda repo: repo.open > repo.on_a_branch),
    "on-a-branch": ("With a fix on a branch", lambda repo: repo.on_a_branch),
    "exploited": ("With exploited findings or malware", lambda repo: repo.exploited),
    "unknown": ("Not wholly known", lambda repo: repo.gaps),
    "clean": ("Clean", lambda repo: not (repo.open or repo.gaps or repo.ignored)),
}
_ORDERS: dict[str, tuple[str, Callable[[RepoState], Any] | None]] = {
    "": ("Highest risk first", None),
    "findings": ("Most findings first", lambda repo: -repo.open),
    "age": ("Oldest facts first", lambda repo: repo.read_at.timestamp() if repo.read_at else 0),
    "name": ("By name", lambda repo: repo.name.lower()),
}
_FINDINGS: dict[str, tuple[str, Callable[[Present], object]]] = {
    "": ("On the default branch", lambda each: each.is_open),
    "no-fix": ("With no fix on a branch", lambda each: each.is_open and not each.is_on_a_branch),
    "on-a-branch": ("Fixed on a branch", lambda each: each.is_on_a_branch),
    "exploited": ("Exploited, or malware", lambda each: each.is_open and each.is_exploited),
    "ignored": ("Ignored", lambda each: not each.is_open),
}
_SEVERITIES = {"": "Any severity"} | {severity.value: severity.capitalize() for severity in WORST_FIRST}
_USES = {"": "Production and development", "production": "Production", "development": "Development"}


def portfolio(request: PageRequest) -> str:
    overview, part = request.overview, request.query.get("name", "").strip().lower()
    show, order = request.choice("show", _REPOSITORIES), request.choice("sort", _ORDERS)
    repos = [repo for repo in overview.repos if part in repo.name.lower()] if part else overview.repos
    if show:
        repos = list(filter(_REPOSITORIES[show][1], repos))
    if severity := request.choice("severity", _SEVERITIES):
        repos = [repo for repo in repos if Severity(severity) in repo.severities]
    if key := _ORDERS[order][1]:
        repos = sorted(repos, key=key)
    return request.render(
        "portfolio",
        "Portfolio",
        repos=request.rows(repos, _ROWS, anchor="repositories"),
        advisories=request.rows([group for group in overview.advisories if group.open], _FEW, "advisories"),
        runs=request.rows(overview.fleet_runs, _FEW, "runs"),
        choices={"show": _labels(_REPOSITORIES), "severity": _SEVERITIES, "sort": _labels(_ORDERS)},
    )


def repository(request: PageRequest, subject: str) -> str:
    repo = _repo(request, subject)
    events = request.rows(repo.events, 2 * _FEW, "runs")
    return request.render(
        "repository",
        repo.name,
        repo=repo,
        history=history.summed([repo.counts], request.overview.time),
        findings=request.rows(repo.findings, name="findings"),
        gaps=request.rows(repo.gaps, 2 * _FEW, "unknown"),
        events=events,
        runs=repositories.fix_lines(request.ledger, events.shown),
    )


def findings(request: PageRequest) -> str:
    overview, query = request.overview, request.query
    repo = _repo(request, query["repo"]) if query.get("repo") else None
    chosen = list(filter(_FINDINGS[request.choice("show", _FINDINGS)][1], (repo or overview).findings))
    if severity := request.choice("severity", _SEVERITIES):
        chosen = [each for each in chosen if each.finding.severity == severity]
    if use := request.choice("use", _USES):
        chosen = [each for each in chosen if each.finding.dev == (use == "development")]
    if advisory := query.get("advisory", "").upper():
        chosen = [each for each in chosen if advisory in each.finding.names]
    if package := query.get("package"):
        ecosystem = query.get("ecosystem")
        chosen = [e for e in chosen if e.finding.package == package and ecosystem in (None, e.finding.ecosystem)]
    about = [f"of {query[name]}" for name in ("advisory", "package") if query.get(name)]
    return request.render(
        "findings",
        " ".join(["Findings", *about, *([f"in {repo.name}"] if repo else [])]),
        repo=repo,
        findings=request.rows(chosen),
        choices={"show": _labels(_FINDINGS), "severity": _SEVERITIES, "use": _USES},
    )


def _repo(request: PageRequest, subject: str) -> RepoState:
    if not (repo := request.overview.by_subject.get(subject)):
        raise NotFound(f"The repository {subject} is not known, or `fleet scan --prune` has forgotten it.")
    return repo


def _labels(choices: dict[str, tuple[str, Any]]) -> dict[str, str]:
    return {value: label for value, (label, _) in choices.items()}
