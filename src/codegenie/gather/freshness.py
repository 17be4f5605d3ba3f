"""Whether an index still describes the files that it was made from."""

from typing import assert_never

import msgspec

from codegenie.gather.words import listed, plural


class _Tagged(msgspec.Struct, frozen=True, tag_field="kind", tag=True):
    pass


class CommitsBehind(_Tagged, frozen=True):
    """Commits that changed indexed files were made after the index."""

    commits: int


class DigestMismatch(_Tagged, frozen=True):
    """Files differ from what was indexed. `files` has the first few."""

    count: int
    files: tuple[str, ...]


class CoverageGap(_Tagged, frozen=True):
    """Files that the index should hold are not in it. `files` has the first few."""

    count: int
    files: tuple[str, ...]


class IndexerError(_Tagged, frozen=True):
    """The index could not be made or read."""

    message: str


class NotKnown(_Tagged, frozen=True):
    """The facts are current, and do not settle a query."""

    message: str


Reason = CommitsBehind | DigestMismatch | CoverageGap | IndexerError | NotKnown


class Fresh(_Tagged, frozen=True):
    pass


class Stale(_Tagged, frozen=True):
    reason: Reason


Freshness = Fresh | Stale


def uncovered(files: list[str]) -> Freshness:
    """The state of an index that lacks these files: fresh if there are none."""
    return Stale(CoverageGap(len(files), tuple(files[:10]))) if files else Fresh()


def first_stale(*states: Freshness | None) -> Freshness:
    return next((state for state in states if isinstance(state, Stale)), Fresh())


def describe(freshness: Freshness) -> str:
    if isinstance(freshness, Fresh):
        return "fresh"
    return f"stale ({type(freshness.reason).__name__}): {why(freshness.reason)}"


def why(reason: Reason) -> str:
    match reason:
        case CommitsBehind(commits):
            return f"it is {plural(commits, 'commit')} behind"
        case DigestMismatch(count, files):
            return f"{plural(count, 'file')} changed since it was made: {listed(files, 3, count)}"
        case CoverageGap(count, files):
            return f"it does not cover {plural(count, 'file')}: {listed(files, 3, count)}"
        case IndexerError(message) | NotKnown(message):
            return message
        case _:
            assert_never(reason)
