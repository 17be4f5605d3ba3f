import json

import pytest

from codegenie.ecosystems.javascript.yarn.project import runs_code
from codegenie.ecosystems.javascript.yarn.reader import ParsedYarn
from tests.support.samples import SAMPLES, YARN_4, Memory


def judged(files, *yarnrcs):
    source = ParsedYarn(Memory(SAMPLES["yarn-4"] | files), "yarn.lock")
    return runs_code(source, source.inventory(), yarnrcs)


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        ({"dependencies": {"x": "exec:./make.js"}}, True),
        ({"resolutions": {"x": "patch:x@exec%3A./make.js#a.patch"}}, True),
        ({"dependencies": {"exec": "^1"}, "scripts": {"exec:all": "yarn exec:one"}}, False),
    ],
)
def test_a_range_that_runs_a_script_counts_even_if_it_is_not_locked(manifest, expected):
    assert judged({"package.json": json.dumps(manifest)}) == expected


def test_so_does_one_in_a_locked_packages_dependencies():
    assert judged({"yarn.lock": YARN_4 + '  peerDependencies:\n    x: "exec:./make.js"\n'})


def test_settings_behind_a_link_count(tmp_path):
    (tmp_path / "plain").write_text("nodeLinker: pnp\n")
    (tmp_path / "link").symlink_to("plain")
    assert (judged({}, tmp_path / "plain"), judged({}, tmp_path / "link")) == (False, True)
