"""A manifest with no lockfile may name an index that `scan` does not ask."""

import pytest


@pytest.mark.parametrize(("index", "code"), [("pypi", 0), ("acme", 1)])
def test_an_index_that_only_the_manifest_names_leaves_it_not_checked(open_manager, index, code):
    pip = open_manager("pip")
    pip.publish("leaf@1.0.0")
    pip.advise("A", "other", "1.0.1")
    source = f'[[source]]\nname = "{index}"\nurl = "https://index.invalid/simple"\n'
    pip.world.commit({"Pipfile": f'{source}[packages]\nleaf = "*"\n'})
    result = pip.world.scan(online=True)
    assert (result.code, [entry["file"] for entry in result["unchecked"]]) == (code, ["Pipfile"][:code])
