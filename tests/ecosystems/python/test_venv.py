from codegenie.ecosystems.python import venv


def test_the_modules_of_a_release_that_setup_py_installed_are_known(tmp_path):
    (folder := tmp_path / "Kit-1.0.egg-info").mkdir()
    (folder / "installed-files.txt").write_text("../kit/__init__.py\n../kit/__pycache__/a.pyc\nPKG-INFO\n")
    assert venv.code_files(folder) == ["kit/__init__.py"]
