"""Which Python manifests a lockfile answers for, and which packages count as production."""

import pytest

from codegenie.ecosystems.discover import discover
from tests.support.samples import SAMPLES, Memory

COMPUTED = {
    "setup.py": "setup(install_requires=['leaf'])",
    "pyproject.toml": '[project]\nname = "app"\ndynamic = ["dependencies"]\n',
}


def unchecked(files):
    return {entry.package or entry.file for entry in discover(Memory(files), [])[1]}


@pytest.mark.parametrize("manifest", COMPUTED)
@pytest.mark.parametrize("files", [{"requirements-dev.txt": "-e .\ntool==1\n"}, {"requirements.txt": "-e .\n"}])
def test_pins_of_tools_alone_do_not_answer_for_what_a_build_asks_for(manifest, files):
    assert unchecked({manifest: COMPUTED[manifest], **files}) == {manifest}


def test_pins_of_tools_alone_do_not_answer_for_a_poetry_project_without_its_lockfile():
    files = {"pyproject.toml": '[tool.poetry.dependencies]\nleaf = "^1"\n', "requirements-dev.txt": "tool==1\n"}
    assert unchecked(files) == {"pyproject.toml"}


@pytest.mark.parametrize(
    "files", [{"requirements.txt": "leaf==1\n"}, {"requirements-dev.txt": "leaf==1\n    # via app (setup.py)\n"}]
)
def test_production_pins_or_a_file_compiled_from_it_answer_for_setup_py(files):
    assert unchecked({"setup.py": COMPUTED["setup.py"], **files}) == set()


@pytest.mark.parametrize(
    ("path", "dev"),
    [
        ("docs/requirements.txt", True),
        ("requirements/test.txt", True),
        ("dev-portal/requirements.txt", False),
        ("style_transfer/requirements.txt", False),
    ],
)
def test_a_folder_is_for_development_only_by_its_whole_name(path, dev):
    [inventory], _ = discover(Memory({path: "leaf==1\n"}), [])
    assert inventory.packages["leaf@1"].dev == dev


def test_a_pyproject_that_is_out_of_step_with_pylock_is_said_so():
    project = '[project]\nname = "app"\ndependencies = ["leaf", "top>=3", "new", "other; os_name == \'nt\'"]\n'
    assert unchecked(SAMPLES["pylock"] | {"pyproject.toml": project}) == {"top", "new"}


def test_what_pip_freeze_writes_for_a_conda_package_is_not_checked():
    text = "leaf @ file:///croot/leaf_168/work\nown @ file:///${PROJECT_ROOT}/own\n-e file:///home/me/app\ntop==1\n"
    assert unchecked({"requirements.txt": text}) == {"leaf"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, {"requirements.in"}),
        ({"requirements.txt": "leaf==1\n"}, set()),
        ({"requirements.txt": "-r requirements.in\n"}, {"leaf"}),
        ({"requirements-linux.txt": "leaf==1\n    # via -r requirements.in\n"}, set()),
    ],
)
def test_an_input_that_was_never_compiled_is_not_checked(files, expected):
    assert unchecked({"requirements.in": "leaf\n", **files}) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, {"pyproject.toml"}),
        ({"setup.py": "setup()"}, {"setup.py"}),
        ({"requirements-dev.txt": "tool==1\n"}, {"pyproject.toml"}),
        ({"requirements.txt": "leaf==1\n"}, set()),
    ],
)
def test_dependencies_in_setup_cfg_need_a_lockfile(files, expected):
    own = {"pyproject.toml": "[build-system]\n", "setup.cfg": "[options]\ninstall_requires = leaf\n"}
    assert unchecked(own | files) == expected


@pytest.mark.parametrize("limit", ["==1", "<2"])
@pytest.mark.parametrize(("folder", "stem"), [("", "requirements"), ("requirements/", "base")])
def test_constraints_that_only_the_compiler_reads_limit_the_pins_and_are_not_installed(folder, stem, limit):
    files = {
        f"{folder}{stem}.in": "-c constraints.txt\nleaf\n",
        f"{folder}{stem}.txt": "leaf==1\n",
        f"{folder}constraints.txt": f"leaf{limit}\nunused{limit}\n",
    }
    [inventory], problems = discover(Memory(files), [])
    assert (problems, inventory.roots) == ([], (f"{folder}{stem}.txt",))
    assert limit in {edge.spec for edge in inventory.edges_in["leaf@1"]}
