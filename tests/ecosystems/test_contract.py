"""The records of the ecosystems, and the short cuts that keep their libraries out of a scan."""

import itertools

import nodesemver
import pytest
from hypothesis import given
from hypothesis import strategies as st

from codegenie.ecosystems.javascript import semver
from codegenie.ecosystems.model import Refused
from codegenie.ecosystems.python import needs
from codegenie.ecosystems.python.pip import reader
from codegenie.ecosystems.supported import MANAGERS, ecosystem_named
from codegenie.ecosystems.web import Remembered
from codegenie.errors import BadInput
from codegenie.repo.files import Folder


def test_an_unknown_ecosystem_gets_no_other_ecosystems_rules():
    with pytest.raises(BadInput, match="does not know the ecosystem 'Hackage'"):
        ecosystem_named("Hackage")


def test_a_manager_can_be_opened_exactly_if_it_declares_methods():
    assert [manager.name for manager in MANAGERS if bool(manager.methods) != bool(manager.open_project)] == []


def test_plain_npm_ranges_are_judged_as_the_library_judges_them():
    versions = [".".join(numbers) for numbers in itertools.product("012", repeat=3)]
    for sign, low in itertools.product(("", "^", "~"), versions):
        met = [version for version in versions if semver.satisfies(version, sign + low)]
        assert met == [version for version in versions if nodesemver.satisfies(version, sign + low)], sign + low


@given(st.from_regex(r"[aB1._-]{1,5}([=<>]=[01.]{1,5})?", fullmatch=True))
def test_a_plain_requirement_is_read_as_the_library_reads_it(text):
    by_library = needs.parse(f" {text}")  # the space rules out the short cut
    assert needs.parse(text) == (by_library and by_library._replace(written=text))


def test_a_projects_own_python_version_outranks_the_repositorys(tmp_path):
    (tmp_path / "api").mkdir()
    for name, text in {".python-version": "3.12", "api/.python-version": "3.9.1", "api/requirements.txt": ""}.items():
        (tmp_path / name).write_text(text)
    files = Folder(tmp_path)
    assert list(reader.load(files, ["api/requirements.txt"], {}).python_hints(files)) == ["3.9", "3.12"]


def test_a_registrys_answers_and_refusals_are_fetched_once():
    asked = []

    def fetch(name):
        asked.append(name)
        if name == "absent":
            raise Refused("404")
        return name.upper()

    answers = Remembered(fetch)
    assert answers.known("leaf") is None
    answers.prefetch(["leaf", "absent", "leaf"])
    assert (answers.known("leaf"), answers.known("absent")) == ("LEAF", None)
    with pytest.raises(Refused, match="404"):
        answers("absent")
    assert sorted(asked) == ["absent", "leaf"]
