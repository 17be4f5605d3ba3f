"""What people did with pull requests, for `learn`: which they merged or closed, and the commits that they added."""

from collections.abc import Callable, Collection, Sequence
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from codegenie.errors import UserError
from codegenie.fleet import body
from codegenie.fleet.job import Heard
from codegenie.fleet.remotes import Remote
from codegenie.ledger import episodes, reviews
from codegenie.ledger.memory import Memory
from codegenie.ledger.reviews import Review
from codegenie.recipes.example import Example
from codegenie.repo import handoff
from codegenie.repo.repository import Repo

if TYPE_CHECKING:
    from codegenie.fleet.forges import Pull

_LATEST = 100
_MOST_COMMITS = 200


def hear(
    remote: Remote, pulls: Sequence["Pull"], seen: Collection[str], clone: Callable[[], Path], prefix: str
) -> Heard:
    heard = Heard()
    for pull in pulls[-_LATEST:]:
        if not ((mark := body.mark_in(pull.body)) and mark.keys):
            continue
        review, added_to = Review(pull.html_url, pull.outcome, pull.head.sha, mark.recipes), pull.head.sha != mark.tip
        if review.key in seen or (review.state == "open" and not added_to):
            continue
        try:
            heard.examples += _fix_ups(remote, pull, clone(), prefix) if added_to and review.state != "closed" else []
        except UserError as error:
            heard.warnings.append(f"The commits of {pull.html_url} could not be read: {error}")
        heard.reviews.append(review)
    return heard


def _fix_ups(remote: Remote, pull: "Pull", clone: Path, prefix: str) -> list[Example]:
    """Our upgrades and the person's edits together, without what was merged in from the default branch."""
    from codegenie.learn import examples

    head = remote.fetch(clone, f"refs/pull/{pull.number}/head")
    line = handoff.commits(clone, "--first-parent", f"--max-count={_MOST_COMMITS}", head)
    theirs = list(takewhile(lambda commit: not commit.began_as_ours, line))
    ours = list(
        takewhile(lambda commit: commit.began_as_ours, dropwhile(lambda commit: not commit.began_as_ours, line))
    )
    if not (ours and ours[-1].parents) or (not theirs and all(commit.is_ours for commit in ours)):
        return []
    start = next((commit.parents[1] for commit in theirs if commit.parents[1:]), ours[-1].parents[0])
    return examples.from_range(Repo(clone, prefix, head), start, pull.html_url)


def keep(memory: Memory, repo: str, heard: Heard) -> list[str]:
    """Returns what to tell the user."""
    notes = list(heard.warnings)
    with memory.ledger.transaction():
        for example in heard.examples:
            if episodes.add_example(memory.ledger, example.subject, example.encode(), example.origin)[1]:
                notes.append(f"A person's commits in {example.origin} are now an example of {example.title}.")
        for review in heard.reviews:
            retired = reviews.record(memory, repo, review)
            notes += [f"People keep closing pull requests with the recipe {id}, so it is retired." for id in retired]
    return notes
