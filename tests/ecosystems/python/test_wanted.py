import pytest

from codegenie.ecosystems.python import wanted
from codegenie.repo.files import Folder


@pytest.fixture
def read(tmp_path):
    files = {
        "api/setup.py": "",
        "lib/pyproject.toml": "[project]",
        "api/dev.txt": "-r ../base.txt\n-c limits.txt\nmock>=4\nprivate @ https://files.invalid/a.whl",
        "api/limits.txt": "limited<2",
        "base.txt": "six",
        "other.txt": "--index-url https://index.invalid\nin-house",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return lambda *commands: wanted.read(Folder(tmp_path), "api", commands)


@pytest.mark.parametrize(
    ("command", "packages"),
    [
        ("pip install -e .[test] pytest-cov mysqlclient", ["pytest-cov", "mysqlclient"]),
        ("python3 -m pip install -U pip 'Django>=4,<5' \\\n  tox && pytest -k a", ["django>=4,<5"]),
        ("uv pip install --python 3.12 --system a; .venv/bin/pip3 -q install b > log", ["a", "b"]),
        ("pip install -r dev.txt", ["mock>=4", "six"]),
        ("pip install -qr base.txt --constraint=limits.txt", ["six"]),
        ("pip-sync base.txt", ["six"]),
        ("uv run --with a pytest --with b", ["a"]),
        ("pip install -r other.txt -r absent.txt -r /etc/passwd", []),
        ("pip install -i https://index.invalid in-house", []),
        ("pip install git+https://forge.invalid/a.git dist/*.whl $NAME ${{ matrix.x }}x", []),
        ("echo 'pip install a'\nnpm install b\n# pip install c\necho \"open", []),
    ],
)
def test_packages_are_read_from_the_commands_that_install(read, command, packages):
    assert [need.name + need.spec for need in read(command).packages] == packages


def test_extras_groups_and_folders_are_read_in_each_managers_words(read):
    found = read(
        "pip install -e '.[A_b, c]' ./api[d] -e ../lib",
        "poetry install --with g1,g2 -E 'e f' --without docs",
        "uv sync --extra=x --group g3",
    )
    assert (found.extras, found.groups) == ({"a-b", "c", "d", "e", "f", "x"}, {"g1", "g2", "g3"})
    assert (found.folders, found.packages) == (["./../lib"], [])
    assert [found.takes_extra(name) for name in ("testing", "docs", "a.b")] == [True, False, True]
