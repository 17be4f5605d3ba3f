"""What a repository's earlier pull requests mean for its findings."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from codegenie.advisories.exploits import cves_among
from codegenie.advisories.records import Severity
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.repo.files import Commit, Files
from codegenie.scan.findings import Finding, Scan
from codegenie.tasks.options import Options
from codegenie.tasks.proposals import SHARED, EarlierPull
from codegenie.tasks.report import key_of
from codegenie.tasks.vuln.moves import Reason, Rejection

Keys = frozenset[str]


@dataclass(frozen=True)
class History:
    asked: str | None = None  # the topic of a run for an advisory or a package
    fixes: Mapping[EarlierPull, Keys] = field(default_factory=dict)  # of today's findings, by each open pull request
    kept: Collection[EarlierPull] = ()  # open, and to be left as they are
    limited: Collection[EarlierPull] = ()  # open, and to be redone for their own findings alone
    obsolete: frozenset[int] = frozenset()  # open, and fixing nothing any more
    closed: Mapping[str, int] = field(default_factory=dict)  # the keys that get no change, each with its pull request
    closed_beyond_ranges: Mapping[str, int] = field(default_factory=dict)  # these may still get one within the ranges
    set_apart: Keys = frozenset()  # urgent findings of a closed shared pull request, which get their own
    not_shared: Keys = frozenset()  # others of its findings, which stay in the open pull request that also has them

    @cached_property
    def proposed(self) -> Keys:
        """The findings of the open pull requests. They stay selected, or a run with a filter would take them out."""
        return _all(self.fixes.values()) if self.asked is None else frozenset()

    def taken(self, by_drafts: bool = False) -> Keys:
        """The findings that go in no other pull request than the one that has them. A draft stops only a draft."""
        return _all(self.fixes[pull] for pull in (*self.kept, *self.limited) if by_drafts or not pull.draft)

    def without_limited(self, numbers: Collection[int | None]) -> "History":
        """For when these cannot be redone. The findings of one that is outdated then need another pull request."""
        return replace(self, limited=[p for p in self.limited if not (p.outdated and p.number in numbers)])


def flaw_key(finding: Finding) -> str:
    """It is the same for every version of the package."""
    return key_of(finding.file, finding.package, finding.id)


def finding_key(finding: Finding) -> str:
    return f"{flaw_key(finding)}.{key_of(finding.version)[:4]}"


def is_urgent(finding: Finding) -> bool:
    return finding.severity == Severity.CRITICAL or bool(finding.known_exploited)


def closure_of(number: int) -> Rejection:
    detail = f"A person closed pull request {number}, which fixed it. Reopen that, or ask for it with --advisory."
    return Rejection(Reason.CLOSED, detail)


def read_history(
    pulls: Sequence[EarlierPull], options: Options, found: Scan, excluded: Keys, scan_files: Callable[[Files], Scan]
) -> History:
    """`excluded` are the findings that --exclude hides from this run. A pull request must not lose them for that."""
    scans: dict[str, Scan] = {}

    def scan(commit: Commit) -> Scan:
        """Most pull requests start from one commit."""
        if commit.id not in scans:
            scans[commit.id] = scan_files(commit)
        return scans[commit.id]

    asked, present = _asked_topic(options, found.findings), excluded | set(map(finding_key, found.findings))
    if asked is not None:
        pulls = [pull for pull in pulls if pull.asked and pull.topic == asked]
    seen = {pull: _fixed_by(pull, scan) for pull in pulls if pull.is_open}
    unclaimed = present - _all(gone for gone, _ in seen.values())
    fixes = {pull: _today(gone, present, unclaimed - stay) for pull, (gone, stay) in seen.items()}
    for pull in (pull for pull in fixes if pull.sides):
        fixes[pull] |= pull.keys & excluded
    kept = [pull for pull in fixes if pull.is_settled or fixes[pull] & excluded]
    limited = [pull for pull in fixes if pull not in kept and (pull.approved or (pull.asked and asked is None))]
    # A finding may only seem to be gone, as when its lockfile can no longer be read.
    idle = (pull for pull in fixes if not fixes[pull])
    obsolete = frozenset(pull.number for pull in idle if pull.sides and _gaps(found) <= _gaps(scan(pull.sides[0])))
    history = History(asked, fixes, kept, limited, obsolete)

    urgent = {finding_key(finding) for finding in found.findings if is_urgent(finding)}
    ready = _all(keys for pull, keys in fixes.items() if not pull.draft)
    shared = _all(keys for pull, keys in fixes.items() if pull.topic == SHARED)
    closed, beyond_ranges, set_apart, not_shared = dict[str, int](), dict[str, int](), set[str](), set[str]()
    for pull in (pull for pull in pulls if not pull.is_open):
        refused = _today(pull.keys, present, unclaimed) - history.taken(by_drafts=True)
        if pull.topic == SHARED:
            set_apart |= (refused & urgent) - shared
            not_shared |= (refused & ready) - shared
            closed |= dict.fromkeys(refused - urgent - ready, pull.number)
        elif pull.draft or pull.raised != ():
            beyond_ranges |= dict.fromkeys(refused - ready, pull.number)
        else:  # it may have been closed as a duplicate of one that is still open
            closed |= dict.fromkeys(refused - ready, pull.number)
    return replace(
        history,
        closed=closed,
        closed_beyond_ranges=beyond_ranges,
        set_apart=frozenset(set_apart),
        not_shared=frozenset(not_shared),
    )


def _today(keys: Keys, present: Keys, unclaimed: Keys) -> Keys:
    """A key whose version is gone, or that names none, stands for the other versions that no pull request has."""
    flaws = {key.partition(".")[0] for key in keys - present}
    versionless = {key for key in present if key.partition(".")[0] in keys}
    return (keys & present) | versionless | {key for key in unclaimed if key.partition(".")[0] in flaws}


def _asked_topic(options: Options, findings: Sequence[Finding]) -> str | None:
    """It is the same whichever alias or spelling the flags use."""

    def advisory(name: str) -> str:
        found = next((finding for finding in findings if name.upper() in finding.names), None)
        return next(iter(cves_among(found.names)), found.id) if found else name.upper()

    def package(name: str) -> str:
        spellings = (f.package for f in findings if f.package == ecosystem_named(f.ecosystem).normalise(name))
        return f"only {next(spellings, name)}"

    return " ".join(sorted({*map(advisory, options.ids), *map(package, options.packages)})) or None


def _fixed_by(pull: EarlierPull, scan: Callable[[Commit], Scan]) -> tuple[Keys, Keys]:
    """The findings of its start that its branch is rid of, and the others.

    They come from a scan, since people's commits and new advisories both change what it fixes.
    """
    if pull.sides is None:
        return frozenset(), frozenset()
    before, after = map(scan, pull.sides)
    old, new = ({finding_key(finding): finding for finding in side.findings} for side in (before, after))
    gone = old.keys() - new.keys()
    for arrived in (new[key] for key in sorted(new.keys() - old.keys())):
        order = ecosystem_named(arrived.ecosystem).scheme.key
        left = sorted((old[k] for k in gone if flaw_key(old[k]) == flaw_key(arrived)), key=lambda f: order(f.version))
        lower = [finding for finding in left if order(finding.version) < order(arrived.version)]
        gone -= set(map(finding_key, lower[-1:] or left[:1]))  # it has moved to a version that still has the flaw
    fixed = pull.keys if _gaps(after) - _gaps(before) else frozenset(gone)
    return fixed, frozenset(old.keys() - fixed)


def _gaps(found: Scan) -> set[tuple[str, str | None]]:
    return {(entry.file, entry.package) for entry in found.unchecked}


def _all(groups: Iterable[Keys]) -> Keys:
    return frozenset().union(*groups)
