"""Weighs the evidence on whether an index or a coverage report still describes the files."""

import re
from collections.abc import Collection, Iterable

from codegenie.errors import BadInput
from codegenie.gather import ages
from codegenie.gather.ages import ReportAge
from codegenie.gather.contract import View
from codegenie.gather.freshness import CommitsBehind, DigestMismatch, Fresh, Freshness, IndexerError, Stale, uncovered
from codegenie.gather.records import Gap
from codegenie.repo.files import is_own_path
from codegenie.repo.paths import PROGRAMMING, language_of, prominence, role_of

# Files that compilers and test runners are seldom set to take in.
_SELDOM_INDEXED = (
    r"(?:^|/)(?:\.|lcov-report/|htmlcov/|(?:setup|noxfile)\.py$)|\.(?:config|conf|d|min)\.[cm]?[jt]s$|\.pyi$"
)


def family(path: str) -> str:
    return language_of(path).replace("TSX", "TypeScript")


def is_expected(project: str, path: str) -> bool:
    """Whether an index of the project, in the file's language, ought to hold the file."""
    own = path.removeprefix(f"{project}/")
    return ages.within(project, path) and role_of(own) == "source" and not re.search(_SELDOM_INDEXED, own)


def lacking(view: View, project: str, held: Collection[str], others: Collection[str] = ()) -> list[str]:
    """The files that an index should hold and does not. `others` are the files that other indexes hold."""
    languages = set(map(family, held)) - {""}
    absent = (path for path in view.files if path not in held and path not in others and family(path) in languages)
    expected = [path for path in absent if is_expected(project, path)]
    return [path for path in view.parsed(lambda path, source: path if source.raw.strip() else "", expected) if path]


def changed(view: View, age: ReportAge, paths: Iterable[str]) -> set[str]:
    """The paths whose content has changed since the report was made, or that cannot be read."""
    later = set(age.later)

    def differs(path: str) -> bool:
        try:
            return not ages.is_blob(view.source(path).raw, age.blobs[path]) if path in age.blobs else path in later
        except BadInput:
            return True

    return set(filter(differs, paths))


def gone(view: View, age: ReportAge, paths: Iterable[str]) -> set[str]:
    """The source files that a report names and that no longer exist."""
    absent = {path for path in paths if not view.has(path) and ages.within(age.project, path)} - set(age.unlisted)
    return {path for path in absent if is_own_path(path) and language_of(path) in PROGRAMMING}


def verdict(age: ReportAge, differing: Collection[str], missing: Collection[str]) -> Freshness:
    if commits := sum(any(path in differing or path in missing for path in touched) for touched in age.commits):
        return Stale(CommitsBehind(commits))
    if differing:
        return Stale(DigestMismatch(len(differing), tuple(sorted(differing, key=prominence)[:10])))
    return uncovered(sorted(missing, key=prominence))


def broken(message: str) -> Stale:
    return Stale(IndexerError(message))


def worst(verdicts: Iterable[Freshness]) -> Freshness:
    stale = [each for each in verdicts if isinstance(each, Stale)]
    return min(stale, key=lambda each: not isinstance(each.reason, IndexerError), default=Fresh())


def doubts(path: str, age: ReportAge) -> list[Gap]:
    reason = "this clone is too shallow to date it, so only its content was checked; run `git fetch --unshallow`"
    return [Gap(path, reason)] if age.by == "shallow" else []
