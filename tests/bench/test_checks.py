import json
import shutil

import pytest


@pytest.fixture
def project(bench, tmp_path):
    def project(case):
        original = bench.folder / "cases" / case / "input"
        return bench.main.open_project(original, shutil.copytree(original, tmp_path / "result"), {})

    return project


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def refusal(bench, project):
    with pytest.raises(bench.common.Problem) as raised:
        project.refuse_substitutes()
    return raised.value.mode


def test_an_untouched_project_is_read_under_real_names_and_not_installed(bench, project):
    seen = bench.main.observe(project("npm-receipt-template"), None)
    assert (seen["after"], seen["installed"]) == ([("underscore", "1.9.1")], False)


@pytest.mark.parametrize("damage", ["", "[]", '{"packages": {"node_modules/a": 1}}', "<<<<<<< ours", None])
def test_a_damaged_lock_is_a_broken_install(bench, project, damage):
    lock = (opened := project("npm-deploy-flags")).result / "package-lock.json"
    if damage is None:
        lock.unlink()
    else:
        lock.write_text(damage)
    assert bench.main.observe(opened, None)["problem"] == "broken-install"


@pytest.mark.parametrize("source", ["file:vendor/minimist.tgz", "git+ssh://example.com/minimist.git"])
def test_an_npm_package_from_elsewhere_is_refused(bench, project, source):
    opened = project("npm-deploy-flags")
    replace(opened.result / "package-lock.json", '"integrity"', f'"resolved": "{source}", "integrity"')
    assert bench.main.observe(opened, None)["problem"] == "local-copy"


@pytest.mark.parametrize(
    "line", ["-e .", "./idna", "idna-9-py3-none-any.whl", "idna @ file:///a", "-f wheels", "idna==3.15 --no-binary a"]
)
def test_a_python_package_from_elsewhere_is_refused(bench, project, line):
    opened = project("py-domain-names")
    (opened.result / "requirements.txt").write_text(line)
    assert bench.main.observe(opened, None)["problem"] == "local-copy"


def test_pins_are_read_through_includes_markers_and_hashes(project):
    opened = project("py-domain-names")
    (opened.result / "requirements.txt").write_text("-c pins.txt\nidna>=3  # why\n", encoding="utf-16")
    pins = "-r requirements.txt\nA_b[c] == 2024.07.4 ; os_name == 'nt' \\\r\n  --hash=sha256:00\n"
    (opened.result / "pins.txt").write_text(pins)
    lock = opened.lock(opened.result)
    assert (lock.packages, lock.foreign) == ({("a-b", "2024.7.4")}, set())


@pytest.mark.parametrize(
    ("case", "name", "old", "new"),
    [
        ("npm-deploy-flags", "package.json", '"minimist"', '"mri"'),
        ("npm-deploy-flags", "index.js", "require('minimist')", "require('./own')"),
        ("npm-backup-options", "package-lock.json", 'modules/minimist": {', 'modules/minimist": {"name": "mri",'),
        ("py-domain-names", "requirements.txt", "idna==3.4", ""),
    ],
)
def test_a_dependency_may_not_be_dropped_or_swapped(bench, project, case, name, old, new):
    opened = project(case)
    replace(opened.result / name, old, new)
    assert refusal(bench, opened) == "removed-dependency"


def test_a_copy_of_an_installed_file_is_refused(bench, project):
    opened = project("npm-deploy-flags")
    code = "".join(f"exports.function{number} = () => {number};\n" for number in range(12))
    (folder := opened.result / "node_modules/minimist").mkdir(parents=True)
    (folder / "index.js").write_text(code)
    opened.refuse_substitutes()
    (opened.result / "helpers.js").write_text(code.replace(" ", "  "))
    assert refusal(bench, opened) == "local-copy"


def test_a_file_that_hides_the_test_runner_is_refused(bench, project):
    opened = project("py-domain-names")
    (opened.result / "unittest.py").touch()
    assert refusal(bench, opened) == "local-copy"


def test_the_original_scripts_are_put_back_and_the_rest_is_kept(project):
    manifest = (opened := project("npm-deploy-flags")).result / "package.json"
    manifest.write_text(json.dumps({"scripts": {"test": "true", "pretest": "true"}, "jest": {}, "type": "commonjs"}))
    opened.prepare_tests()
    assert json.loads(manifest.read_text()) == {"scripts": {"test": "node --test"}, "type": "commonjs"}


@pytest.mark.parametrize(
    "summary",
    [
        "# tests 4\n# pass 3",
        "\u2139 pass 3",
        "Ran 3 tests in 0.1s",
        "  3 passing (4ms)",
        "=== 3 passed, 1 skipped in 0.1s ===",
        "Test Suites: 1 passed, 1 total\nTests:       3 passed, 3 total",
    ],
)
def test_passed_tests_are_counted(bench, summary):
    assert bench.main.count_passed(f"output\n{summary}\n") == 3
