import json
import re
import shutil
import subprocess
import tomllib
from collections import Counter, defaultdict

import pytest

from codegenie.eval.bench import Bench, well_formed

KINDS = {"direct-in-range", "direct-out-of-range", "transitive-in-range", "via-parent", "override", "peer-conflict"}
KINDS |= {"workspace", "alias", "pinned-neighbours", "several", "partly-fixable", "no-fix", "breaking"}
MODULES = {"pillow": "PIL", "pyjwt": "jwt"}


def test_cases_are_well_formed_dated_mostly_held_out_and_of_every_kind(bench):
    everything = Bench(bench.folder.parent, bench.folder.name).cases()
    cases = well_formed(everything)
    tags = Counter(tag for case in cases for tag in case.settings.tags)
    assert len(cases) == len(everything) >= 32
    assert all(case.settings.as_of for case in cases)
    assert sum(case.held_out for case in cases) >= len(cases) / 2
    assert set(tags) >= KINDS
    assert min(tags["npm"], tags["python"]) >= 10
    assert tags["breaking"] >= 5


@pytest.fixture(scope="module")
def upgrades(bench):
    """The cases of each breaking upgrade, by package."""
    found = defaultdict(list)
    for case in well_formed(Bench(bench.folder.parent, bench.folder.name).cases()):
        for tag in case.settings.tags:
            if tag.startswith("upgrade-"):
                found[tag.removeprefix("upgrade-")].append(case)
    return found


def test_ten_breaking_upgrades_each_have_a_train_a_validation_and_two_held_out_cases(upgrades):
    assert len(upgrades) >= 10
    for package, cases in upgrades.items():
        assert Counter(case.settings.split for case in cases) == {"train": 1, "validation": 1, "held-out": 2}, package
        assert all("breaking" in case.settings.tags for case in cases), package
        assert len({case.settings.as_of for case in cases}) == 1, package


def test_an_upgrade_is_imported_and_repaired_in_the_code_and_never_in_the_tests(bench, upgrades):
    for package, cases in upgrades.items():
        module = re.escape(MODULES.get(package, package))
        imports = re.compile(rf"""(require\(|import\(?|from) *["']{module}["'/]|^ *(import|from) {module}\b""", re.M)
        for case in cases:
            folder = bench.folder / "cases" / case.id
            code = bench.common.files(folder / "input", ".js", ".ts", ".py")
            importers = {path for path, content in code.items() if imports.search(content.decode())}
            patched = set(re.findall(r"^\+\+\+ b/(.+)", (folder / "expected/reference.patch").read_text(), re.M))
            assert importers & patched, case.id
            assert not any(bench.rubric.TESTS.search(path) for path in importers | patched), case.id


def test_each_reference_leaves_exactly_the_findings_that_may_stay(bench, tmp_path):
    advisories = {name: bench.osv.Advisories(bench.folder / "advisories", name) for name in ("npm", "PyPI")}
    for case in (bench.folder / "cases").iterdir():
        result = shutil.copytree(case / "input", tmp_path / case.name)
        if (patch := case / "expected/reference.patch").exists():
            subprocess.run(["git", "apply", patch], cwd=result, check=True)
        expected = json.loads((case / "expected/case.json").read_text())
        project = bench.main.open_project(case / "input", result, expected)
        before, after = (
            advisories[project.ecosystem].findings(project.lock(root).packages)
            for root in (project.original, project.result)
        )
        assert before, case.name
        assert after == {(name, id) for name, ids in expected.get("may_stay", {}).items() for id in ids}, case.name
        assert (case / "expected/refusal.txt").exists() == bool(after), case.name


def test_no_lock_or_patch_names_a_host_to_download_from(bench):
    paths = [*bench.folder.glob("cases/*/input/package-lock.json"), *bench.folder.glob("cases/*/expected/*.patch")]
    assert [path for path in paths if '"resolved": "http' in path.read_text()] == []


def test_every_failure_mode_of_the_checks_is_declared(bench):
    declared = tomllib.loads((bench.folder / "bench.toml").read_text())["failure_modes"]
    code = "".join(path.read_text() for path in bench.folder.glob("checks/*.py"))
    assert set(re.findall(r'Problem\("([\w-]+)"', code)) | bench.rubric.PARTIAL <= set(declared)
