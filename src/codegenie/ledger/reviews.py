"""What people did with pull requests, and what that says of the recipes in them."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from codegenie.ledger.events import Ledger, new_run_id
from codegenie.ledger.memory import Memory

REVIEW, _OF_RECIPE = "learn.review", "learn.reviewed"
CLOSURES_TO_RETIRE = 3
_REMEMBERED = 500


class Review(msgspec.Struct, frozen=True):
    url: str
    state: Literal["open", "merged", "closed"]
    head: str
    recipes: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.url} {self.state} {self.head}"


class ReviewCounts(NamedTuple):
    merged: int
    closed: int


def seen(ledger: Ledger, repo: str) -> list[str]:
    """The keys of the reviews that are already recorded for a repository."""
    return [event.read(Review).key for event in ledger.latest(REVIEW, repo, _REMEMBERED)]


def record(memory: Memory, repo: str, review: Review) -> list[str]:
    """Records a review, and returns the recipes that it has retired. That takes several closures: reasons vary."""
    ledger, run, retired = memory.ledger, new_run_id(), []
    with ledger.transaction():
        if review.key in seen(ledger, repo):
            return []
        ledger.append(REVIEW, run, repo, review)
        for id in filter(memory.get, review.recipes if review.state != "open" else ()):
            ledger.append(_OF_RECIPE, run, id, {"repo": repo, "state": review.state})
            merged, closed = of_recipe(ledger, id)
            reason = f"people closed its pull requests in {closed} repositories, and merged them in {merged}"
            if closed >= CLOSURES_TO_RETIRE and closed > merged and memory.retire(id, run, reason):
                retired.append(id)
    return retired


def of_recipe(ledger: Ledger, id: str) -> ReviewCounts:
    """How a recipe's pull requests ended. Each repository counts once, by its latest."""
    events = (event.read(dict) for event in reversed(ledger.latest(_OF_RECIPE, id, _REMEMBERED)))
    return _counted({data["repo"]: data["state"] for data in events}.values())


def of_all(ledger: Ledger) -> ReviewCounts:
    """How the latest pull requests ended."""
    reviews = (event.read(Review) for event in reversed(ledger.newest(REVIEW, _REMEMBERED)))
    return _counted({review.url: review.state for review in reviews}.values())


def _counted(states: Iterable[str]) -> ReviewCounts:
    listed = list(states)
    return ReviewCounts(listed.count("merged"), listed.count("closed"))
