"""What a repository's earlier pull requests mean for its findings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from codegenie.advisories.exploits import cves_among
from codegenie.advisories.records import Severity
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.repo.files import Files
from codegenie.scan.findings import Finding, Scan
from codegenie.tasks.options import Options
from codegenie.tasks.proposals import SHARED, EarlierPull, turned_down
from codegenie.tasks.report import key_of
from codegenie.tasks.vuln.moves import Reason, Rejection

Keys = frozenset[str]


@dataclass(frozen=True)
class History:
    asked: str | None = None  # the topic of a run for an advisory or a package
    closed: Mapping[str, int] = field(default_factory=dict)  # the keys that get no change, each with its pull request
    closed_beyond_ranges: Mapping[str, int] = field(default_factory=dict)  # these may still get one within the ranges
    set_apart: Keys = frozenset()  # urgent findings of a closed shared pull request, which get their own
    kept: Mapping[EarlierPull, Keys] = field(default_factory=dict)  # open, and to be left as they are
    limited: Mapping[EarlierPull, Keys] = field(default_factory=dict)  # open, and to be redone for these findings alone
    free: Sequence[EarlierPull] = ()  # the other open ones
    obsolete: frozenset[int] = frozenset()  # the open ones that fix nothing any more

    @cached_property
    def taken(self) -> Keys:
        """The findings that go in no other pull request than the one that has them."""
        return frozenset().union(*self.kept.values(), *self.limited.values())


def finding_key(finding: Finding) -> str:
    return key_of(finding.file, finding.package, finding.id)


def is_urgent(finding: Finding) -> bool:
    return finding.severity == Severity.CRITICAL or bool(finding.known_exploited)


def closure_of(number: int) -> Rejection:
    detail = f"A person closed pull request {number}, which fixed it. Reopen that, or ask for it with --advisory."
    return Rejection(Reason.CLOSED, detail)


def read_history(
    pulls: Sequence[EarlierPull],
    options: Options,
    found: Scan,
    filtered: Keys,
    scan: Callable[[Files], Scan],
) -> History:
    """`filtered` are the findings that this run's flags leave out. A pull request must not lose them for that."""
    findings = found.findings
    asked, present = _asked_topic(options, findings), filtered | set(map(finding_key, findings))
    if asked is not None:
        pulls = [pull for pull in pulls if pull.asked and pull.topic == asked]
    kept, limited, free, obsolete = {}, {}, [], set()
    for pull in (pull for pull in pulls if pull.is_open):
        if _is_obsolete(pull, found, present, scan):
            obsolete.add(pull.number)
        if pull.is_settled or (asked is None and pull.keys & filtered):
            kept[pull] = _fixed_by(pull, scan)
        elif pull.approved or (pull.asked and asked is None):
            limited[pull] = _fixed_by(pull, scan)
        else:
            free.append(pull)

    taken = History(kept=kept, limited=limited).taken
    urgent = {finding_key(finding) for finding in findings if is_urgent(finding)}
    closed, beyond_ranges, set_apart = dict[str, int](), dict[str, int](), set[str]()
    for pull in (pull for pull in pulls if not pull.is_open):
        refused = {key: number for key, number in turned_down([pull]).items() if key not in taken}
        if pull.asked:  # it may have been closed as a duplicate of one that is still open
            refused = {key: number for key, number in refused.items() if all(key not in each.keys for each in free)}
        if pull.topic == SHARED:
            set_apart |= refused.keys() & urgent
            closed |= {key: number for key, number in refused.items() if key not in urgent}
        elif pull.beyond_ranges:
            beyond_ranges |= refused
        else:
            closed |= refused
    return History(asked, closed, beyond_ranges, frozenset(set_apart), kept, limited, free, frozenset(obsolete))


def _asked_topic(options: Options, findings: Sequence[Finding]) -> str | None:
    """It is the same whichever alias or spelling the flags use."""

    def advisory(name: str) -> str:
        found = next((finding for finding in findings if name.upper() in finding.names), None)
        return next(iter(cves_among(found.names)), found.id) if found else name.upper()

    def package(name: str) -> str:
        spellings = (f.package for f in findings if f.package == ecosystem_named(f.ecosystem).normalise(name))
        return f"only {next(spellings, name)}"

    return " ".join(sorted({*map(advisory, options.ids), *map(package, options.packages)})) or None


def _is_obsolete(pull: EarlierPull, found: Scan, present: Keys, scan: Callable[[Files], Scan]) -> bool:
    """A finding may only seem to be gone, as when its lockfile can no longer be read."""
    if not (pull.sides and present.isdisjoint(pull.keys) and present.isdisjoint(_fixed_by(pull, scan))):
        return False
    return _gaps(found) <= _gaps(scan(pull.sides[0]))


def _fixed_by(pull: EarlierPull, scan: Callable[[Files], Scan]) -> Keys:
    """Scans its branch, since people's commits and new advisories both change what it fixes."""
    if pull.sides is None:
        return pull.keys
    before, after = map(scan, pull.sides)
    if _gaps(after) - _gaps(before):
        return pull.keys
    return frozenset(map(finding_key, before.findings)) - frozenset(map(finding_key, after.findings))


def _gaps(found: Scan) -> set[tuple[str, str | None]]:
    return {(entry.file, entry.package) for entry in found.unchecked}
