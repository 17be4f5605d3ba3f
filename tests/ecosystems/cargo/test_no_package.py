import pytest

from tests.support.world import World, run_here


@pytest.mark.parametrize("start", ["", "[workspace]\n"])
def test_a_manifest_with_no_package_is_told_to_have_one(tmp_path, start):
    world = World(tmp_path, run_here)
    world.commit({"Cargo.toml": f'{start}[dependencies]\nleaf = "1"\n'})
    world.advise("A", "leaf", "1.1.0", ecosystem="crates.io")
    [entry] = world.scan()["unchecked"]
    assert "no [package]" in entry["reason"]
