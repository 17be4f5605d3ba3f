"""The rules of the CODEOWNERS file that is in force, and how many files each one decides."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from codegenie.errors import BadInput
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.probes.operations.path_patterns import ANY_FOLDERS, matcher
from codegenie.gather.records import Facts, Gap, Record, Skipped
from codegenie.gather.words import counted, listed, place, plural, tally

PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
_SECTION = r"\^?\[([^\]]+)\](?:\[\d+\])?(?=\s|$)(.*)"
_LONGEST_PATTERN = 1000


class OwnerRule(Record, frozen=True):
    file: str
    line: int
    pattern: str
    owners: tuple[str, ...]
    files: int = 0  # those for which it is the last match in its section
    section: str | None = None
    gitlab: bool = False


class Ownership(Record, frozen=True):
    owned: int
    unowned: int
    files_by_owner: dict[str, int]  # the 50 with the most


def _parts(rule: OwnerRule) -> list[str]:
    """A rule's pattern as one glob for each name of a whole path."""
    pattern = rule.pattern.removeprefix("!")
    parts = list(filter(None, pattern.split("/")))
    # GitHub anchors a pattern that has a slash inside, as git does. GitLab anchors only one that starts with it.
    if not (pattern.startswith("/") or (len(parts) > 1 and not rule.gitlab)):
        parts.insert(0, ANY_FOLDERS)
    if pattern.endswith(("/", "/**")):
        return [*parts, ANY_FOLDERS, "*"]
    # Unlike in .gitignore, `docs/*` does not reach into the folders of docs.
    return parts if pattern.endswith("/*") else [*parts, ANY_FOLDERS]


def _deciders(rules: list[OwnerRule]) -> Callable[[str], list[OwnerRule]]:
    """Makes a function that gives, for a path, the rule that decides in each section. `rules` are in file order."""
    match = matcher(list(map(_parts, rules)))
    sections = [(rule.section or "").lower() for rule in rules]
    exclusions = {number for number, rule in enumerate(rules) if rule.pattern.startswith("!")}

    def decide(path: str) -> list[OwnerRule]:
        matches = match(path)
        excluded = {sections[number] for number in exclusions.intersection(matches)}
        last = dict(zip(map(sections.__getitem__, matches), matches, strict=True))
        return [rules[number] for section, number in last.items() if section not in excluded]

    return decide


def _owners(rules: list[OwnerRule]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(owner for rule in rules for owner in rule.owners))


def owners_of(rows: Iterable[OwnerRule]) -> Callable[[str], tuple[str, ...]]:
    """From this probe's rows, a function that gives the owners of any path."""
    decide = _deciders(sorted(rows, key=lambda rule: rule.line))
    return lambda path: _owners(decide(path))


def _names(text: str) -> tuple[str, ...]:
    return tuple(word for word in text.partition("#")[0].split() if "@" in word)


def read_rules(path: str, text: str) -> Iterator[OwnerRule | Gap]:
    lines = [line.strip() for line in re.split("[\r\n]", text)]
    gitlab = path.startswith(".gitlab/") or (
        not path.startswith(".github/") and any(re.match(_SECTION, line) for line in lines)
    )
    section, defaults = None, tuple[str, ...]()
    for number, line in enumerate(lines, 1):
        if gitlab and (header := re.match(_SECTION, line)):
            section, defaults = header[1], _names(header[2])
        elif rule := re.match(r"(?!#)((?:\\.|\S)++)(.*)", line):
            pattern, owners = rule[1], _names(rule[2])
            if len(pattern) > _LONGEST_PATTERN or (not gitlab and pattern.startswith("!")):
                yield Gap(path, f"line {number} has a pattern that is negated or too long, so it is passed over")
            elif rule[2].partition("#")[0].strip() and not owners:
                yield Gap(path, f"line {number} names no @user, @team or email address, so it is passed over")
            else:
                yield OwnerRule(path, number, pattern, owners or defaults, 0, section, gitlab)


def _run(view: View) -> Facts[OwnerRule] | Skipped:
    if not (present := list(filter(view.has, PLACES))):
        return Facts([], ["No CODEOWNERS file."])
    try:
        read = list(read_rules(present[0], view.source(present[0]).text))
        decide = _deciders(rules := [rule for rule in read if isinstance(rule, OwnerRule)])
    except BadInput as error:
        return Skipped(f"{present[0]}: {error}", unchecked=True)
    decided: Counter[int] = Counter()
    owners: list[str] = []
    unowned = []
    for path in view.listing:
        deciding = decide(path)
        decided.update([rule.line for rule in deciding])
        owners += (names := _owners(deciding))
        if not names:
            unowned.append(path)
    rows = sorted((replace(rule, files=decided[rule.line]) for rule in rules), key=lambda rule: -rule.files)
    by_owner, total = tally(owners), len(view.listing)
    idle = [row.pattern for row in rows if not row.files and not row.pattern.startswith("!")]
    folders = tally("".join(path.partition("/")[:2]) for path in unowned)
    sentences = [
        f"{place(present[0])} gives an owner to {total - len(unowned):,} of {plural(total, 'file')}, "
        f"in {plural(len(rows), 'rule')}.",
        f"Files by owner: {counted(by_owner)}." if by_owner else "",
        f"Without an owner: {counted(folders, 5)}." if unowned else "",
        f"Rules that decide no file: {listed(idle, 4)}." if idle else "",
        f"Not in force, since that file comes first: {listed(present[1:])}." if len(present) > 1 else "",
    ]
    summary = Ownership(total - len(unowned), len(unowned), dict(list(by_owner.items())[:50]))
    return Facts(rows, sentences, summary, gaps=[gap for gap in read if isinstance(gap, Gap)])


_FILES = Select(tuple(f"/{path}" for path in PLACES))
PROBE = Probe("owners", "operations", _run, OwnerRule, Ownership, Inputs(_FILES, listing=True))
