import json
import re
import subprocess
from importlib import resources

import pytest

LOAD = resources.files("codegenie.ecosystems.javascript") / "load.cjs"


def failures(folder, **packages):
    for name, code in packages.items():
        (folder / name).mkdir()
        (folder / name / "package.json").write_text(json.dumps({"name": name, "version": "1.0.0"}))
        (folder / name / "index.js").write_text(code)
    run = subprocess.run(["node", str(LOAD), *packages], cwd=folder, capture_output=True, text=True, check=True)
    return re.findall(r"(?m)^FAILED (.*)", run.stdout)


def test_packages_that_change_nothing_share_a_process(tmp_path):
    code = f"require('fs').appendFileSync({json.dumps(str(tmp_path / 'pids'))}, process.pid + ' ')"
    assert failures(tmp_path, a=code, b=code, c=code) == []
    pids = (tmp_path / "pids").read_text().split()
    assert (len(pids), len(set(pids))) == (3, 1)


@pytest.mark.parametrize(
    ("polyfill", "use"),
    [
        ("global.later = () => 1", "later()"),
        ("Array.prototype.later = () => 1", "[].later()"),
        ("require.extensions['.js'] = () => {}", "this is not JavaScript"),
    ],
)
def test_one_package_s_polyfill_does_not_let_the_next_load(tmp_path, polyfill, use):
    assert failures(tmp_path, first=polyfill, second=use, third="") == ["second"]


def test_a_package_is_not_blamed_for_what_another_did_to_the_process(tmp_path):
    packages = {"spoils": "process.env.SPOILT = '1'", "minds": "if (process.env.SPOILT) throw 1"}
    assert failures(tmp_path, **packages, exits="process.exit(0)", throws="throw 1", last="") == ["throws"]


def test_a_package_may_ask_who_required_it(tmp_path):
    assert failures(tmp_path, asks="require('path').dirname(module.parent.filename)") == []
