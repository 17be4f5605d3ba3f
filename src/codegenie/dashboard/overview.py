"""The state of all repositories, arranged so that no page has to go through their packages or findings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from codegenie.advisories.exploits import Feed, FeedAge
from codegenie.advisories.index import Index, index_path
from codegenie.advisories.source import DataAge, open_advisories
from codegenie.errors import UserError
from codegenie.fleet import history, results
from codegenie.fleet.gaps import Gap
from codegenie.fleet.packages import open_packages
from codegenie.fleet.present import WORST_FIRST, Present, RepoState, present_states
from codegenie.fleet.recorded import read_sound
from codegenie.fleet.run import FinishedFleetRun
from codegenie.ledger import recent
from codegenie.ledger.events import open_ledger
from codegenie.ledger.store import open_store
from codegenie.scan.findings import Finding

PackageKey = tuple[str, str]  # an ecosystem and a name


class Group(NamedTuple):
    """Some findings, the most urgent first, with their counts."""

    name: str  # the advisory's id or the package's name that they all have
    findings: list[Present]
    open: int
    on_a_branch: int
    ignored: int
    affected: frozenset[RepoState]  # those in which one is open
    packages: frozenset[PackageKey]

    @classmethod
    def of(cls, name: str, findings: list[Present]) -> "Group":
        open = [each for each in findings if each.is_open]
        on_a_branch, affected = sum(each.is_on_a_branch for each in open), frozenset(each.repo for each in open)
        packages = frozenset((each.finding.ecosystem, each.finding.package) for each in findings)
        return cls(name, findings, len(open), on_a_branch, len(findings) - len(open), affected, packages)

    @property
    def worst(self) -> Finding:
        return self.findings[0].finding

    def urgency(self) -> tuple[object, ...]:
        first = self.findings[0]
        return not self.open, not first.is_exploited, WORST_FIRST.index(first.finding.severity), -len(self.affected)


class PackageLine(NamedTuple):
    ecosystem: str
    name: str
    repos: int  # those that are known to have it
    group: Group | None


class FleetRunLine(NamedTuple):
    run: str
    time: datetime
    finished: FinishedFleetRun


class Overview:
    def __init__(self, advisory_paths: Sequence[Path]) -> None:
        """A source that cannot be read is named in `problems`, and the others are used."""
        self.time, self.problems = datetime.now(UTC), list[str]()
        self.feeds: dict[Feed, FeedAge] = {}
        self._lacks_records = False
        self.index = self._open_index(advisory_paths)
        self.ages = {name: DataAge.of(each) for name, each in self.index.coverage().items()} if self.index else {}
        with ExitStack() as stack:
            ledger, store = stack.enter_context(open_ledger(True)), stack.enter_context(open_store(True))
            try:
                with open_packages(read_only=True) as packages, packages.snapshot():
                    self.repos = present_states(ledger, store, packages, self.index, self.time)
                    outdated = {r.id for r in packages.repos()} - {repo.stored_id for repo in self.repos}
                    names, self.unlisted = packages.names(without=outdated), packages.unlisted()
                self.may_lack_repos = bool(self.unlisted)
            except UserError as error:
                self.problems.append(f"Only the ledger was read: {error}.")
                self.repos, names, self.unlisted = present_states(ledger, store, None, None, self.time), {}, {}
                self.may_lack_repos = True
            finished = [
                (each.run, read_sound(each, FinishedFleetRun)) for each in recent.of_kind(ledger, results.FINISHED)
            ]
        self.fleet_runs = [FleetRunLine(run, *sound) for run, sound in reversed(finished) if sound]
        for repo in self.repos:
            if self._lacks_records and repo.stored_id:
                repo.gaps.append(Gap("not all advisories could be read"))
        self.by_subject = {repo.subject: repo for repo in self.repos}
        self.by_stored_id = {repo.stored_id: repo for repo in self.repos if repo.stored_id}
        self.unknown = [repo for repo in self.repos if repo.gaps]
        self.doubtful = [r for r in self.repos if r.gaps or r.unpinned or r.without_advisories or r.stored_id is None]
        self.open, self.on_a_branch = sum(r.open for r in self.repos), sum(r.on_a_branch for r in self.repos)
        self.ignored, self.only_counted = sum(r.ignored for r in self.repos), sum(r.only_counted for r in self.repos)
        self.oldest = min((repo.read_at for repo in self.repos if repo.read_at), default=None)
        self.history = history.summed([repo.counts for repo in self.repos], self.time)
        self.findings = sorted((each for repo in self.repos for each in repo.findings), key=Present.urgency)
        self._arrange(names)

    def _open_index(self, paths: Sequence[Path]) -> Index | None:
        """It is never synced or created here."""
        if not (paths or index_path().exists()):
            return None
        try:
            advisories = open_advisories(paths, None, self.problems.append)
            advisories.index.coverage()
        except UserError as error:
            self.problems.append(f"The advisories were not read: {error}.")
            return None
        self.problems += advisories.problems
        self._lacks_records = bool(advisories.problems)
        try:
            self.feeds = advisories.index.exploits.ages
        except UserError as error:
            self.problems.append(f"The feeds were not read: {error}.")
        return advisories.index

    def _arrange(self, stored: dict[PackageKey, int]) -> None:
        by_id, by_package = defaultdict[str, list[Present]](list), defaultdict[PackageKey, list[Present]](list)
        for each in self.findings:
            by_id[each.finding.id].append(each)
            by_package[each.finding.ecosystem, each.finding.package].append(each)
        self._arrange_advisories(by_id)
        groups = {key: Group.of(key[1], findings) for key, findings in by_package.items()}
        keys = sorted(groups, key=lambda key: groups[key].urgency())
        keys += sorted((key for key in stored if stored[key] and key not in groups), key=lambda k: (-stored[k], k[1]))
        unstored = {key: {e.repo for e in groups[key].findings if e.repo.stored_id is None} for key in groups}
        counts = {key: stored.get(key, 0) + len(unstored.get(key, ())) for key in keys}
        self.packages = {key: PackageLine(*key, counts[key], groups.get(key)) for key in keys}
        self._package_texts = [(key[1].lower(), line) for key, line in self.packages.items()]
        self._spellings = defaultdict[PackageKey, list[PackageKey]](list)
        for key in keys:
            self._spellings[key[0], key[1].lower()].append(key)

    def _arrange_advisories(self, by_id: dict[str, list[Present]]) -> None:
        """Runs may have named one advisory by different ids. Names that stand for the same ids share a group."""
        ids_of, texts = defaultdict[str, list[str]](list), dict[str, str]()
        for id, findings in by_id.items():
            kinds = {(each.finding.package, each.finding.aliases): each.finding for each in findings}.values()
            names = {name for finding in kinds for name in finding.names}
            words = *names, *(finding.package for finding in kinds), findings[0].finding.summary
            texts[id] = " ".join(words).lower()
            for name in names:
                ids_of[name].append(id)
        groups: dict[tuple[str, ...], Group] = {}
        for name in (*by_id, *ids_of):
            if (ids := tuple(ids_of[name.upper()])) not in groups:
                findings = [each for id in ids for each in by_id[id]]
                groups[ids] = Group.of(name, sorted(findings, key=Present.urgency) if len(ids) > 1 else findings)
        self._by_name = {name: groups[tuple(ids)] for name, ids in ids_of.items()}
        self.advisories = sorted((group for group in groups.values() if group.name in by_id), key=Group.urgency)
        self._advisory_texts = [" ".join(texts[id] for id in ids_of[group.name.upper()]) for group in self.advisories]

    def advisory(self, name: str) -> Group | None:
        """The findings that have this id or alias."""
        return self._by_name.get(name.upper())

    def advisories_with(self, words: Iterable[str]) -> list[Group]:
        pairs = list(zip(self._advisory_texts, self.advisories, strict=True))
        for word in words:
            pairs = [pair for pair in pairs if word in pair[0]]
        return [group for _, group in pairs]

    def spellings(self, ecosystem: str, name: str) -> list[PackageKey]:
        """The known packages whose names differ from this one at most in case."""
        return self._spellings.get((ecosystem, name.lower()), [])

    def packages_with(self, part: str) -> list[PackageLine]:
        return [line for text, line in self._package_texts if part in text]
