"""What closed pull requests do to a recipe."""

from codegenie.forges.feedback import Feedback, record_feedback
from codegenie.ledger import reviews
from codegenie.ledger.memory import open_memory
from tests.support.lessons import make_live, written


def test_a_recipe_whose_pull_requests_are_mostly_closed_is_retired():
    (id,) = make_live(written(moves=[{"old": "kit#a", "new": "kit#b"}]))
    endings = [("a", "closed"), ("a", "closed"), ("b", "merged"), ("c", "closed"), ("d", "open"), ("d", "closed")]
    with open_memory() as memory:
        notes = [
            record_feedback(memory, repo, Feedback([reviews.Review(f"{repo}/{n}", state, "head", (id, "unknown"))]))
            for n, (repo, state) in enumerate(endings)
        ]
        assert memory.get(id).state == "retired"
    assert notes == [[]] * 5 + [[f"People keep closing pull requests with the recipe {id}, so it is retired."]]
