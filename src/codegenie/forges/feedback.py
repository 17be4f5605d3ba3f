"""What people did with pull requests, for `learn`: which they merged or closed, and the commits that they added."""

from collections.abc import Callable, Collection, Sequence
from itertools import takewhile
from pathlib import Path

import msgspec

from codegenie.errors import UserError
from codegenie.forges import body, edits
from codegenie.forges.contract import Pull
from codegenie.forges.remotes import Remote
from codegenie.ledger import episodes, reviews
from codegenie.ledger.memory import Memory
from codegenie.ledger.reviews import Review
from codegenie.recipes.example import Example
from codegenie.repo import handoff
from codegenie.repo.repository import Repo

_MOST_PULLS = 100
_MOST_COMMITS = 200


class Feedback(msgspec.Struct, frozen=True):
    reviews: list[Review] = []
    examples: list[Example] = []
    warnings: list[str] = []


def read_feedback(
    remote: Remote, pulls: Sequence[Pull], seen: Collection[str], clone: Callable[[], Path], prefix: str
) -> Feedback:
    """Reads the latest pull requests, apart from those whose review is in `seen`."""
    new_reviews, examples, warnings = [], [], []
    for pull in pulls[-_MOST_PULLS:]:
        if not ((marker := body.marker_in(pull.body)) and marker.keys):
            continue
        review, was_added_to = Review(pull.url, pull.state, pull.commit, marker.recipes), pull.commit != marker.tip
        if review.key in seen or (pull.state == "open" and not was_added_to):
            continue
        new_reviews.append(review)
        if was_added_to and pull.state != "closed":
            try:
                examples += _examples_in(remote, pull, clone(), prefix)
            except UserError as error:
                warnings.append(f"The commits of {pull.url} could not be read: {error}")
    return Feedback(new_reviews, examples, warnings)


def _examples_in(remote: Remote, pull: Pull, clone: Path, prefix: str) -> list[Example]:
    """Examples from our upgrades plus a person's edits, without what was merged in from the default branch."""
    from codegenie.learn import examples

    head = remote.fetch(clone, pull.ref)
    line = handoff.commits(clone, "--first-parent", f"--max-count={_MOST_COMMITS}", head)
    theirs = list(takewhile(lambda commit: not commit.began_as_ours, line))
    ours = list(takewhile(lambda commit: commit.began_as_ours, line[len(theirs) :]))
    if not (ours and ours[-1].parents):
        return []
    if all(commit.is_ours or edits.is_plain_merge(clone, commit) for commit in (*theirs, *ours)):
        return []
    start = next((commit.parents[1] for commit in theirs if commit.parents[1:]), ours[-1].parents[0])
    return examples.from_range(Repo(clone, prefix, head), start, pull.url)


def record_feedback(memory: Memory, repo: str, feedback: Feedback) -> list[str]:
    """Adds the feedback to the ledger, and returns what to tell the user."""
    notes = list(feedback.warnings)
    with memory.ledger.transaction():
        for example in feedback.examples:
            if episodes.add_example(memory.ledger, example.subject, example.encode(), example.origin)[1]:
                notes.append(f"A person's commits in {example.origin} are now an example of {example.title}.")
        for review in feedback.reviews:
            retired = reviews.record(memory, repo, review)
            notes += [f"People keep closing pull requests with the recipe {id}, so it is retired." for id in retired]
    return notes
