"""The first stage: scans the commit, and sorts its findings into those to fix and those to set aside."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from functools import cache, cached_property
from pathlib import Path

from codegenie.advisories.source import Advisories, open_advisories
from codegenie.config import REPO_CONFIG, load_repo
from codegenie.context.policy import Ban
from codegenie.ecosystems.contract import Lookups
from codegenie.ecosystems.fixtures import is_fixture, is_read_by_tests
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.supported import ECOSYSTEM_NAMES, ecosystem_named, manager_of
from codegenie.errors import BadInput
from codegenie.repo.files import Files, Folder
from codegenie.repo.paths import role_of
from codegenie.scan.findings import Finding, Remaining, Scan
from codegenie.scan.scanner import scan
from codegenie.tasks.contract import Say
from codegenie.tasks.options import Options
from codegenie.tasks.request import Request
from codegenie.tasks.vuln import sharing
from codegenie.tasks.vuln.groups import Group
from codegenie.tasks.vuln.history import History, closure_of, finding_key, flaw_key, read_history
from codegenie.tasks.vuln.moves import Reason, Rejection


@dataclass(frozen=True)
class Survey:
    """The repository before any change."""

    cutoff: datetime  # no release that was published later is taken
    advisories: Advisories
    bans: Sequence[Ban]
    scan: Scan
    inventories: Sequence[Inventory]
    selected: Sequence[Finding]
    set_aside: Sequence[Remaining]
    untouchable: frozenset[str]  # the files that another repository, or a project that cannot follow, also covers
    warnings: Sequence[str]
    history: History
    only: Sequence[Group] | None = None  # the groups whose findings alone are selected

    @property
    def forbidden_by(self) -> list[Ban]:
        """The exceptions that forbid the whole task."""
        return [ban for ban in self.bans if ban.total]

    @cached_property
    def projects(self) -> list[Inventory]:
        """The projects that have something to fix."""
        return [inventory for inventory in self.inventories if self.selected_in(inventory)]

    @cached_property
    def in_use(self) -> list[Inventory]:
        """The projects without the stale lockfiles, those that have something to fix first."""
        stale = sharing.superseded(self.inventories)
        return sorted((i for i in self.inventories if i.file not in stale), key=lambda i: not self.selected_in(i))

    def selected_in(self, inventory: Inventory) -> list[Finding]:
        return [finding for finding in self.selected if finding.file in inventory.lockfiles]

    def findings_in(self, inventory: Inventory) -> list[Finding]:
        """All of a project's findings, including those that are ignored or not selected."""
        findings = [*self.scan.findings, *map(Remaining.finding, self.scan.ignored)]
        return [finding for finding in findings if finding.file in inventory.lockfiles]


def is_selected(finding: Finding, options: Options) -> bool:
    normalise = ecosystem_named(finding.ecosystem).normalise
    return (
        (not options.packages or finding.package in map(normalise, options.packages))
        and (not options.ids or bool(finding.names & {name.upper() for name in options.ids}))
        and finding.reaches(options.severity)
        and _is_likely_enough(finding, options)
        and not (options.production_only and finding.dev_only)
        and finding.package not in map(normalise, options.skip)
    )


def _is_likely_enough(finding: Finding, options: Options) -> bool:
    """An attack that has been seen outranks any forecast, and malware is one. A finding with no score may be new."""
    if finding.known_exploited or finding.malware:
        return True
    if options.min_epss is not None:
        return finding.epss is None or finding.epss >= options.min_epss
    return not options.known_exploited


def survey_repository(request: Request, say: Say) -> Survey:
    options, cutoff = request.options, _cutoff(request)
    paths = [Path(path) for path in options.advisory_paths]
    advisories = open_advisories(paths, None if options.offline else request.user.advisories, say)
    bans, ban_warnings = request.read_bans()
    found, inventories = _scan(request, advisories, request.files)
    _check_selection(options, advisories, inventories)
    if options.known_exploited:
        advisories.index.exploits.require("KEV", "--known-exploited")
    if options.min_epss is not None:
        advisories.index.exploits.require("EPSS", "--min-epss")
    excluded = _excluded(request, advisories, found)
    history = read_history(request.pulls, options, found, excluded, lambda files: _scan(request, advisories, files)[0])
    untouchable = frozenset(filter(request.files.submodule_of, set().union(*map(sharing.covered, inventories))))
    warnings = [
        *found.warnings,
        *_uncommitted(request, inventories),
        *request.config.unknown_projects(each.file for each in inventories),
    ]
    if found.findings and not any(is_selected(finding, options) for finding in found.findings):
        warnings.append("No finding matches the selection; `codegenie scan` lists the names and ids.")
    warnings += [*ban_warnings, *_idle_bans(bans, inventories, request.files)]
    survey = Survey(cutoff, advisories, bans, found, inventories, [], [], untouchable, warnings, history)
    return _with_selection(survey, request, sharing.superseded(inventories))


def resurveyed(survey: Survey, request: Request, files: Files) -> Survey:
    """The survey of the repository with some of its files changed."""
    found, inventories = _scan(request, survey.advisories, files)
    changed = replace(survey, scan=found, inventories=inventories)
    return _with_selection(changed, request, sharing.superseded(survey.inventories))


def narrowed(survey: Survey, request: Request, only: Sequence[Group]) -> Survey:
    return _with_selection(replace(survey, only=only), request, sharing.superseded(survey.inventories))


def _scan(request: Request, advisories: Advisories, files: Files) -> tuple[Scan, list[Inventory]]:
    lookups = Lookups(request.repo.folder, request.user.sandbox, fresh_since=request.now)
    return scan(files, advisories, request.config, request.now, lookups, Folder(request.repo.folder))


def _excluded(request: Request, advisories: Advisories, found: Scan) -> frozenset[str]:
    """The keys of the findings that only this run's --exclude hides, if there are pull requests to tell."""
    if not (request.options.exclude and request.pulls):
        return frozenset()
    everything, _ = _scan(replace(request, config=load_repo(request.repo.folder)), advisories, request.files)
    return frozenset(map(finding_key, everything.findings)) - set(map(finding_key, found.findings))


def _cutoff(request: Request) -> datetime:
    """The earlier of --cooldown-days ago and --as-of, in which a date stands for its whole day."""
    cooled, text = request.now - timedelta(days=request.user.fix.cooldown_days), request.options.as_of
    if text is None:
        return cooled
    try:
        moment = datetime.fromisoformat(text)
    except ValueError as error:
        raise BadInput(f"--as-of {text!r} is not a date; write it as YYYY-MM-DD") from error
    if len(text) <= len("YYYY-MM-DD"):
        moment = datetime.combine(moment, time(23, 59, 59, 999000))
    return min(cooled, moment if moment.tzinfo else moment.replace(tzinfo=UTC))


def _check_selection(options: Options, advisories: Advisories, inventories: list[Inventory]) -> None:
    """Refuses an id or a package that nothing knows. A mistyped one selects nothing, which would read as all clear."""

    def unknown() -> list[str]:
        ids = [f"--advisory {name}" for name in options.ids if not advisories.index.knows(name)]
        packages = [f"--package {name}" for name in options.packages if not is_package(name)]
        return sorted(ids + packages)

    def is_package(name: str) -> bool:
        if any(ecosystem_named(each.ecosystem).normalise(name) in each.versions for each in inventories):
            return True
        return any(advisories.index.vulnerabilities(e, ecosystem_named(e).normalise(name)) for e in ECOSYSTEM_NAMES)

    if not unknown():
        return
    advisories.require(ECOSYSTEM_NAMES)  # the name may belong to an ecosystem that this repository does not use
    if names := unknown():
        raise BadInput(
            f"{names[0]} is not known to {advisories.origin}; check its spelling, "
            "or bring the data up to date with `codegenie advisories sync` or `import`"
        )


def _with_selection(survey: Survey, request: Request, stale: dict[str, str]) -> Survey:
    """The survey with the findings to work on, and the others with their reasons."""
    found, inventories, bans = survey.scan, survey.inventories, survey.bans
    unfiltered = Options(task=request.options.task, skip=request.options.skip)
    only = survey.only and {flaw_key(finding) for group in survey.only for finding in group.findings}
    banned = {
        (file, pin): ban for ban in reversed(bans) for i in inventories for pin in ban.held(i) for file in i.lockfiles
    }
    read_only = {file for i in inventories if not manager_of(i).methods for file in i.lockfiles}
    unsupported = {file: i.unsupported for i in inventories for file in i.lockfiles}
    named = {posixpath.normpath(name) for name in request.config.project}

    @cache
    def is_data(file: str) -> bool:
        return is_fixture(file) or is_read_by_tests(file, request.files)

    installed = [i for i in inventories if not is_data(i.file) or named & {i.file, posixpath.dirname(i.file)}]
    real = {file for inventory in installed for file in inventory.lockfiles}

    def why_not(finding: Finding) -> Rejection | None:
        options = unfiltered if finding_key(finding) in survey.history.proposed else request.options
        if not is_selected(finding, options) or (only and flaw_key(finding) not in only):
            detail = "Left out by a flag that selects findings, or by `skip` in your settings."
            return Rejection(Reason.NOT_SELECTED, detail)
        if finding.package in map(ecosystem_named(finding.ecosystem).normalise, request.config.fix.skip):
            return Rejection(Reason.HELD_BY_PROJECT, f"The repository's `skip` in {REPO_CONFIG} keeps it as it is.")
        if ban := banned.get((finding.file, finding.pin)):
            return Rejection(Reason.EXCEPTION, ban.cited("changing it"))
        if number := survey.history.closed.get(finding_key(finding)):
            return closure_of(number)
        if submodule := request.files.submodule_of(finding.file):
            return Rejection(Reason.IN_SUBMODULE, f"It is in another repository; run `codegenie fix` in {submodule}.")
        if finding.file not in real and is_data(finding.file):
            detail = (
                f"It is a test's fixture. Exclude it, or to have it fixed, name it under [project] in {REPO_CONFIG}."
            )
            return Rejection(Reason.TEST_FIXTURE, detail)
        if used := stale.get(finding.file):
            detail = f"It is out of step with its manifest, and {used} is the one in use. Delete it, or write it again."
            return Rejection(Reason.STALE_LOCKFILE, detail)
        if detail := unsupported.get(finding.file, ""):
            return Rejection(Reason.NOT_SUPPORTED, detail)
        if finding.file in read_only:
            detail = f"`fix` does not edit {posixpath.basename(finding.file)} yet; upgrade it with its own manager."
            return Rejection(Reason.NOT_SUPPORTED, detail)
        return None

    selected, set_aside = [], list(found.ignored)
    for finding in found.findings:
        if why := why_not(finding):
            set_aside.append(Remaining.of(finding, *why))
        else:
            selected.append(finding)
    return replace(survey, selected=selected, set_aside=set_aside)


def _uncommitted(request: Request, inventories: list[Inventory]) -> Iterator[str]:
    for inventory in inventories:
        for path in dict.fromkeys([*inventory.lockfiles, *inventory.manifests]):
            if path.startswith("../") or request.files.submodule_of(path):
                continue
            try:
                if request.is_edited(path):
                    start = request.repo.commit[:10]
                    yield f"{path} has uncommitted changes. They are left alone; the fix starts from {start}."
            except BadInput as error:
                yield f"{path} could not be compared with the commit: {error}"


def _idle_bans(bans: Sequence[Ban], inventories: Sequence[Inventory], files: Files) -> Iterator[str]:
    """Warns of exceptions that protect nothing, as a misspelt one does. One from above PATH may serve other folders."""
    for ban in bans:
        copies = (path for path in files.paths if ban.holds_file(path) and role_of(path) == "vendored")
        if not (ban.total or ban.file.startswith("../") or any(map(ban.held, inventories)) or any(copies)):
            subject = f"{ban.file}:{ban.line}: the exception {ban.id}"
            yield f"{subject} covers no locked package; check its paths and packages."
