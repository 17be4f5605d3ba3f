"""Which Python manifests a lockfile answers for, and which packages count as production."""

import pytest

from codegenie.ecosystems.discover import discover
from tests.support.samples import SAMPLES, Memory

COMPUTED = {
    "setup.py": "setup(install_requires=read('deps'))",
    "pyproject.toml": '[project]\nname = "app"\ndynamic = ["dependencies"]\n',
}


def unchecked(files):
    """Apart from what only the index can say."""
    entries = discover(Memory(files), [])[1]
    return {entry.package or entry.file for entry in entries if "only to the index" not in entry.reason}


@pytest.mark.parametrize("manifest", COMPUTED)
@pytest.mark.parametrize("files", [{"requirements-dev.txt": "-e .\ntool==1\n"}, {"requirements.txt": "leaf==1\n"}])
def test_pins_do_not_answer_for_what_a_build_computes(manifest, files):
    assert unchecked({manifest: COMPUTED[manifest], **files}) == {manifest}


def test_pins_of_tools_alone_do_not_answer_for_a_poetry_project_without_its_lockfile():
    files = {"pyproject.toml": '[tool.poetry.dependencies]\nleaf = "^1"\n', "requirements-dev.txt": "tool==1\n"}
    assert unchecked(files) == {"leaf"}


def test_a_file_that_is_compiled_from_it_answers_for_setup_py():
    files = {"requirements-dev.txt": "leaf==1\n    # via app (setup.py)\n"}
    assert unchecked({"setup.py": COMPUTED["setup.py"], **files}) == set()


@pytest.mark.parametrize(
    "manifest",
    [
        {"setup.cfg": "[options]\ninstall_requires = file: requirements.txt\n"},
        {
            "pyproject.toml": COMPUTED["pyproject.toml"]
            + '[tool.setuptools.dynamic]\ndependencies.file = "requirements.txt"'
        },
    ],
)
def test_a_manifest_that_names_the_requirements_file_is_covered_by_it(manifest):
    assert unchecked({"requirements.txt": "leaf==1\n", **manifest}) == set()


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


@pytest.mark.parametrize("manager", ["uv", "poetry"])
def test_a_lockfile_does_not_answer_for_a_setup_py_that_its_manager_never_reads(manager):
    assert unchecked(SAMPLES[manager] | {"setup.py": "setup(install_requires=['other==1'])"}) == {"setup.py"}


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
        ({}, {"setup.cfg"}),
        ({"setup.py": "setup()"}, {"setup.cfg"}),
        ({"requirements-dev.txt": "tool==1\n"}, {"leaf"}),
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
        f"{folder}{stem}.txt": f"leaf==1\n    # via -r {stem}.in\n",
        f"{folder}constraints.txt": f"leaf{limit}\nunused{limit}\n",
    }
    [inventory], problems = discover(Memory(files), [])
    assert (problems, inventory.roots) == ([], (f"{folder}{stem}.txt",))
    assert limit in {edge.spec for edge in inventory.edges_in["leaf@1"]}
