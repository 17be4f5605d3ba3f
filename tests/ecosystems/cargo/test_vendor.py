"""The changes to vendored copies that are refused."""

from contextlib import closing

import pytest

from codegenie.ecosystems.cargo.reader import ParsedCargo
from codegenie.ecosystems.cargo.registry import CargoRegistry
from codegenie.ecosystems.cargo.settings import CargoSettings
from codegenie.ecosystems.cargo.vendor import Vendor
from codegenie.ecosystems.model import Refused
from tests.support.samples import CARGO_SOURCE, Memory


def lock(*specs):
    entry = '[[package]]\nname = "{}"\nversion = "{}"\nsource = "{}"\n'
    return "version = 3\n" + "".join(entry.format(*spec.split("@"), CARGO_SOURCE) for spec in specs)


@pytest.fixture
def upgrade(open_manager):
    """Gives the changes to the copies as leaf goes to 1.0.1 and brings `twig`."""
    cargo = open_manager("cargo")
    cargo.publish("leaf@1.0.0", files={"data": ""})
    cargo.publish("twig@1.0.0")

    def changes(committed, published=None):
        cargo.publish("leaf@1.0.1", files=published)
        own = {"Cargo.lock": lock("leaf@1.0.0"), "vendor/leaf/.cargo-checksum.json": "{}", "vendor/leaf/data": ""}
        own[".cargo/config.toml"] = '[source.crates-io]\nreplace-with = "own"\n[source.own]\ndirectory = "vendor"\n'
        files, after = Memory(own | committed), Memory({"Cargo.lock": lock("leaf@1.0.1", "twig@1.0.0")})
        with closing(CargoRegistry(CargoSettings.load(), (), ())) as registry:
            vendor = Vendor(files, "vendor", ParsedCargo(files, "Cargo.lock").lock, registry)
            return vendor.changes(ParsedCargo(after, "Cargo.lock").lock)

    return changes


def test_a_copy_that_another_project_is_built_from_stays(upgrade):
    with pytest.raises(Refused, match=r"tool/Cargo\.lock needs the copy of leaf@1\.0\.0"):
        upgrade({"tool/Cargo.lock": lock("leaf@1.0.0")})


def test_a_project_that_the_copies_cannot_build_holds_none(upgrade):
    assert b"1.0.1" in upgrade({"fuzz/Cargo.lock": lock("leaf@1.0.0", "absent@1.0.0")})["vendor/leaf/Cargo.toml"]


def test_a_new_crate_overwrites_no_other_copy(upgrade):
    with pytest.raises(Refused, match=r"vendor/twig/src/lib\.rs is not as"):
        upgrade({"vendor/twig/.cargo-checksum.json": "{}", "vendor/twig/src/lib.rs": "// ours"})


@pytest.mark.parametrize(
    ("name", "cause"), [("data/inner", "a file and a folder"), ("\udce9", "safely"), ("../../out", "safely")]
)
def test_an_archive_that_cannot_be_put_in_place_is_refused(upgrade, name, cause):
    with pytest.raises(Refused, match=cause):
        upgrade({}, {name: ""})
