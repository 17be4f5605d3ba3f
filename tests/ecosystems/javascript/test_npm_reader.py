import json

from hypothesis import given
from hypothesis import strategies as st

from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.javascript.npm.lockfile import without_extraneous
from codegenie.ecosystems.javascript.npm.merge import merge

WORDS = st.sampled_from(
    ["", "a", ".", "..", "node_modules/a", "node_modules/a/node_modules/b", "w", "1.0.0", "^1", "npm:", "npm:a@1.0.0",
     "file:w", "file:/w", "$a", "packages", "dependencies", "requires", "version", "resolved", "link", "name",
     "overrides", "workspaces", "engines", "inBundle"],
)  # fmt: skip
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(0, 3),
    lambda inner: st.dictionaries(WORDS, inner, max_size=4) | st.lists(inner, max_size=2),
    max_leaves=12,
)
TABLES = st.dictionaries(WORDS, VALUES, max_size=5)


class InMemory:
    def __init__(self, files):
        self.paths, self.closed = files, []

    def read(self, path):
        return json.dumps(self.paths[path]).encode() if path in self.paths else None

    def read_many(self, paths, most_bytes):
        return {path: self.read(path) for path in paths}


@given(TABLES, st.dictionaries(WORDS, TABLES, max_size=4), st.sampled_from([(1, "dependencies"), (3, "packages")]))
def test_any_lockfile_is_read_or_named_as_unreadable(manifest, entries, form):
    lock = {"lockfileVersion": form[0], form[1]: entries}
    inventories, unchecked = discover(InMemory({"package.json": manifest, "package-lock.json": lock}), ())
    assert len(inventories) + sum(entry.unreadable for entry in unchecked) == 1
    for inventory in inventories:
        assert all(inventory.path_to(place)[-1].location == place for place in inventory.packages)


def lock(**entries):
    return {"lockfileVersion": 3, "packages": {f"node_modules/{name}": entry for name, entry in entries.items()}}


def test_an_entry_that_npm_drops_unasked_stays_while_it_has_what_it_needs():
    spare = {"version": "1.0.0", "peer": True, "dependencies": {"leaf": "^1.0.0"}}
    users, unasked = lock(leaf={"version": "1.0.0"}, spare=spare), lock(leaf={"version": "1.0.0"})
    assert merge(users, unasked, lock(leaf={"version": "1.0.1"}), []) == lock(leaf={"version": "1.0.1"}, spare=spare)
    assert merge(users, unasked, lock(leaf={"version": "2.0.0"}), []) == lock(leaf={"version": "2.0.0"})


def test_a_flag_changes_only_when_the_change_caused_it():
    users = lock(a={"version": "1.0.0", "dev": True}, b={"version": "1.0.0", "optional": True})
    unasked = lock(a={"version": "1.0.0", "dev": True}, b={"version": "1.0.0"})
    result = lock(a={"version": "1.0.0"}, b={"version": "1.0.0"})
    assert merge(users, unasked, result, []) == lock(a={"version": "1.0.0"}, b={"version": "1.0.0", "optional": True})


def test_an_orphan_that_npm_only_marks_is_pruned():
    entries = {"kept": {"version": "1.0.0"}, "orphan": {"version": "1.0.0", "extraneous": True}}
    pruned = without_extraneous(lock(**entries) | {"dependencies": entries})
    assert (list(pruned["packages"]), list(pruned["dependencies"])) == (["node_modules/kept"], ["kept"])
