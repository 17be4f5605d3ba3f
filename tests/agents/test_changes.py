import os
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from codegenie.agents import changes
from codegenie.agents import trees as files
from codegenie.agents.runner import AgentResult
from codegenie.eval import digests

leaves = st.sampled_from([b"", b"one\n", b"\0\xff", "link", "program"])
names = st.sampled_from(["a", "tests", os.fsdecode(b"\xe9 \n")])
trees = st.dictionaries(names, leaves | st.dictionaries(names, leaves | st.dictionaries(names, leaves)))


def build(folder, tree):
    folder.mkdir()
    for name, value in tree.items():
        if isinstance(value, dict):
            build(folder / name, value)
        elif value == "link":
            (folder / name).symlink_to(".")
        else:
            (folder / name).write_bytes(b"" if value == "program" else value)
            (folder / name).chmod(0o755 if value == "program" else 0o644)
    return folder


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(trees, trees)
def test_result_builds_the_agents_tree_again_and_tests_come_back_whatever_stood_in_their_way(tmp_path, before, after):
    root = Path(tempfile.mkdtemp(dir=tmp_path))
    original, work, again = build(root / "in", before), build(root / "work", after), build(root / "again", {})
    expected = digests.of_path(work)
    left = AgentResult(0, b"", None, changes.find(original, work, lambda name: False), None)
    changes.rebuild(original, AgentResult.decode(left.encode()).changes, again)
    assert digests.of_path(again) == expected

    def is_test(name):
        return "tests" in name.split("/")

    def tests(folder):
        found = files.walk(folder, lambda name: False)
        return {(name, kind, files.content(folder / name, kind)) for name, kind in found if is_test(name)}

    changes.restore(original, again, is_test)
    assert tests(again) == tests(original)
