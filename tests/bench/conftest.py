from importlib import import_module
from pathlib import Path
from sys import modules
from types import SimpleNamespace

import pytest

FOLDER = Path(__file__).parents[2] / "bench/vuln-remediation"
MODULES = ("osv", "rubric", "common", "npm_project", "pip_project", "main")


@pytest.fixture(scope="package")
def bench():
    """The bench's folder and modules, whose plain names are kept from other tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.dont_write_bytecode", True)
        patch.syspath_prepend(FOLDER)
        patch.syspath_prepend(FOLDER / "checks")
        loaded = {name: import_module(name) for name in MODULES}
    for name in MODULES:
        del modules[name]
    return SimpleNamespace(folder=FOLDER, **loaded)
