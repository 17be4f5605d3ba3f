import json
import subprocess
import sys

# The probes read the list of ecosystems when they are imported, so this needs a process of its own.
GATHER_WITH_ELIXIR = r"""
import pathlib, re, sys, msgspec
from codegenie.ecosystems import supported
from codegenie.ecosystems.declared import Manifest, Requirement
from codegenie.ecosystems.profile import LanguageProfile

def read(path, file):
    requires = tuple(Requirement(name, "", "dev", 1) for name in re.findall(r"{:(\w+)}", file.text))
    return Manifest(path, "Hex", "shop", requires=requires)

profile = LanguageProfile(
    languages=("Elixir",), manifest_globs=("mix.exs",), read_manifest=read, dependency_globs=("mix.lock",),
    version_files={".exenv-version": "elixir"}, test_frameworks=("espec",), test_cases=(rb'test "',),
)
fields = {"name": "Hex", "managers": (), "manifests": (), "project_files": ("mix.exs",)}
supported.ECOSYSTEMS += (msgspec.structs.replace(supported.ECOSYSTEMS[0], load_profile=lambda: profile, **fields),)

from codegenie.gather import run
result = run.gather(pathlib.Path(sys.argv[1]), run.GatherOptions())
print(msgspec.json.encode(result).decode())
"""


def test_an_ecosystems_profile_is_all_that_gather_needs(world):
    world.write({"mix.exs": "[{:espec}]", ".exenv-version": "1.17\n", "test/a_test.exs": 'test "a"\ntest "b"\n'})
    done = subprocess.run([sys.executable, "-c", GATHER_WITH_ELIXIR, world.repo], capture_output=True, check=True)
    result = json.loads(done.stdout)
    assert not [name for name, state in result["probes"].items() if state["status"] == "failed"]
    assert "Toolchain: `elixir 1.17`." in result["headlines"]
    assert "1 test file holding about 2 tests, with `espec`." in result["headlines"]
    assert json.loads((world.repo / ".codegenie/context/context-data/manifests.jsonl").read_text())["name"] == "shop"
