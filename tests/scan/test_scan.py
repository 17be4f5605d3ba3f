import codecs
import json

import pytest

from tests.support.world import run

MANIFEST = {"name": "app", "dependencies": {"parent": "^1.0.0"}, "devDependencies": {"old": "npm:@s/real@^1.0.0"}}
PACKAGES = {
    "": MANIFEST,
    "node_modules/old": {"name": "@s/real", "version": "1.0.0", "dev": True},
    "node_modules/parent": {"version": "1.0.0", "dependencies": {"leaf": "^1.0.0"}},
    "node_modules/parent/node_modules/leaf": {"version": "1.0.0"},
}
DEPENDENCIES = {
    "old": {"version": "npm:@s/real@1.0.0", "dev": True},
    "parent": {"version": "1.0.0", "requires": {"leaf": "^1.0.0"}, "dependencies": {"leaf": {"version": "1.0.0"}}},
}
LOCKS = {
    1: {"lockfileVersion": 1, "dependencies": DEPENDENCIES},
    2: {"lockfileVersion": 2, "packages": PACKAGES, "dependencies": DEPENDENCIES},
    3: {"lockfileVersion": 3, "packages": PACKAGES},
}
TEXT = json.dumps(LOCKS[3], indent=2)
BOTH = {("leaf", "1.0.0", "A"), ("@s/real", "1.0.0", "B")}


@pytest.fixture(autouse=True)
def project(world):
    world.write({"package.json": MANIFEST, "package-lock.json": LOCKS[3]})
    world.advise("A", "leaf", "1.0.1", aliases=["CVE-1"], summary="Bad\x1b]0;title\x07 things\n\x1b[2Jhappen")
    world.advise("B", "@s/real ", severity="MODERATE", ecosystem="NPM")


@pytest.mark.parametrize("name", ["package-lock.json", "npm-shrinkwrap.json"])
@pytest.mark.parametrize("version", LOCKS)
def test_each_lock_version_gives_the_same_findings(world, name, version):
    (world.repo / "package-lock.json").unlink()
    world.write({name: LOCKS[version]})
    result = world.scan()
    assert (result.code, result["unchecked"]) == (1, [])
    fields = ("package", "aliases", "severity", "dev", "file", "path", "fixed_in")
    assert [[finding[field] for field in fields] for finding in result["findings"]] == [
        ["@s/real", [], "medium", True, name, ["app", "@s/real@1.0.0"], None],
        ["leaf", ["CVE-1"], "high", False, name, ["app", "parent@1.0.0", "leaf@1.0.0"], "1.0.1"],
    ]


def test_the_text_shows_what_a_person_needs_and_no_control_codes(world):
    out = world.scan(format="text").out
    assert "leaf 1.0.0 (production)\n    via app > parent@1.0.0 > leaf@1.0.0\n" in out
    assert "    imported: not known\n    high  A (CVE-1)  fixed in 1.0.1" in out
    assert "\x1b" not in out


def test_a_clean_project_exits_0(world):
    world.advise("A", "leaf", "1.0.0")
    world.advise("B", "old")  # the alias, which is not the package's name
    assert world.scan().code == 0


@pytest.mark.parametrize(
    "data", [codecs.BOM_UTF8 + TEXT.encode(), TEXT.encode("utf-16"), TEXT.replace("\n", "\r\n").encode()]
)
def test_encodings_and_line_ends(world, data):
    world.write({"package-lock.json": data})
    assert world.scan().found == BOTH


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TEXT.replace("\n", "\n<<<<<<< HEAD\n", 1), "merge markers at line 2"),
        (TEXT[:80], "not valid JSON"),
        ("", "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        (b"\xff\xfe{\x00}", "save it as UTF-8"),
        ({"lockfileVersion": 9, "packages": {}}, "lockfileVersion 9"),
        ({"lockfileVersion": 3, "packages": {"node_modules/a": 1}}, "malformed at 'node_modules/a'"),
        ({"lockfileVersion": 3}, "malformed"),
    ],
    ids=range(8),
)
def test_an_unreadable_lock_is_named_and_the_others_are_reported(world, content, cause):
    world.write({"bad/package-lock.json": content})
    result = world.scan()
    assert (result.code, result.found) == (2, BOTH)
    assert [(entry["file"], cause in entry["reason"]) for entry in result["unchecked"]] == [
        ("bad/package-lock.json", True)
    ]


def test_what_cannot_be_checked_is_listed(world):
    manifest = {
        "dependencies": {
            "parent": "^2.0.0",
            "absent": "*",
            "leaf": "github:a/leaf",
            "url": "https://files.example/u.tgz",
        }
    }
    packages = {
        "node_modules/parent": {"version": "1.0.0"},
        "node_modules/leaf": {"version": "1.0.0", "resolved": "git+ssh://git@forge.example/a/leaf.git#abc"},
        "node_modules/url": {"version": "1.0.0", "resolved": "https://files.example/u.tgz"},
    }
    world.write({"package.json": manifest, "package-lock.json": {"lockfileVersion": 3, "packages": packages}})
    world.write({"unlocked/package.json": MANIFEST, "plain/package.json": {"type": "module"}, "Gemfile.lock": ""})
    world.write({"net/App.csproj": ""})
    result = world.scan()
    assert (result.code, result["findings"]) == (1, [])
    assert {(entry["file"], entry["package"]) for entry in result["unchecked"]} == {
        ("package.json", "parent"),
        ("package.json", "absent"),
        ("package-lock.json", "leaf"),
        ("package-lock.json", "url"),
        ("unlocked/package.json", None),
        ("Gemfile.lock", None),
        ("net/App.csproj", None),
    }


def test_an_empty_folder_is_not_clean(world):
    (world.root / "empty").mkdir()
    assert run("scan", world.root / "empty", "--advisories", world.advisories).code == 1


def test_a_workspace_is_not_matched_by_its_name_and_its_dependencies_are(world):
    member = {"name": "leaf", "version": "1.0.0", "devDependencies": {"@s/real": "^1.0.0"}}
    packages = {
        "node_modules/leaf": {"link": True, "resolved": "packages/leaf"},
        "packages/leaf": member,
        "packages/leaf/node_modules/@s/real": {"version": "1.0.0", "dev": True},
    }
    world.write({"package.json": {"workspaces": ["packages/*"]}, "packages/leaf/package.json": member})
    world.write({"package-lock.json": {"lockfileVersion": 3, "packages": packages}})
    result = world.scan()
    assert ([(f["path"], f["dev"]) for f in result["findings"]], result["unchecked"]) == (
        [(["leaf", "@s/real@1.0.0"], True)],
        [],
    )
    world.write({"packages/new/package.json": {"dependencies": {"unlocked": "*"}}})
    assert [entry["package"] for entry in world.scan()["unchecked"]] == ["unlocked"]


def test_a_forgotten_local_folder_does_not_make_its_dependencies_production(world):
    leftover = {"../gone": {"extraneous": True, "dependencies": {"old": "*"}}}
    world.write({"package-lock.json": {"lockfileVersion": 3, "packages": PACKAGES | leftover}})
    assert world.scan()["findings"][0]["dev"] is True


def test_malware_is_never_dev_only(world):
    world.advise("MAL-1", "@s/real", severity=None)
    assert [(f["severity"], f["dev"]) for f in world.scan()["findings"] if f["id"] == "MAL-1"] == [("critical", False)]


def test_two_ids_for_one_flaw_are_one_finding(world):
    world.advise("GHSA-1", "leaf", aliases=["CVE-1"])
    assert [(f["id"], f["aliases"]) for f in world.scan()["findings"][1:]] == [("GHSA-1", ["A", "CVE-1"])]


@pytest.mark.parametrize("in_git", [False, True])
def test_every_project_is_found_and_nothing_outside_is_read(world, in_git):
    world.write(
        {"a b/é/package-lock.json": LOCKS[1], "node_modules/x/package-lock.json": LOCKS[1], "dir/package.json/x": ""}
    )
    (world.root / "outside").mkdir()
    (world.root / "outside/package-lock.json").write_text(TEXT)
    (world.repo / "linked").symlink_to(world.root / "outside")
    for name, target in (("escaping", world.root / "outside/package-lock.json"), ("broken", "nowhere")):
        (world.repo / name).mkdir()
        (world.repo / name / "package-lock.json").symlink_to(target)
    if in_git:
        world.commit()
    result = world.scan()
    assert {finding["file"] for finding in result["findings"]} == {"package-lock.json", "a b/é/package-lock.json"}
    assert {entry["file"] for entry in result["unchecked"]} == {
        "escaping/package-lock.json",
        "broken/package-lock.json",
    }


def test_ignored_and_excluded_findings_do_not_count_until_they_expire(world):
    config = 'exclude = ["fixtures/"]\n[[ignore]]\nid = "cve-1"\nreason = "r"\n'
    config += '[[ignore]]\nid = "B"\nreason = "r"\nexpires = '
    world.write({".codegenie/config.toml": config + "2999-01-01", "fixtures/package-lock.json": "broken"})
    assert (world.scan().code, len(world.scan()["ignored"])) == (0, 2)
    world.write({".codegenie/config.toml": config + "2020-01-01"})
    result = world.scan()
    assert result.found == {("@s/real", "1.0.0", "B")}
    assert "expired on 2020-01-01" in result.err


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('[sandbox]\nmounts = ["/"]', "cannot set [sandbox]"),
        ("typo = 1", "typo"),
        ("version = 2", "version 2"),
        ("[", "TOML"),
    ],
)
def test_a_bad_config_is_named(world, config, cause):
    world.write({".codegenie/config.toml": config})
    result = world.scan()
    assert result.code == 2
    assert ".codegenie/config.toml" in result.err
    assert cause in result.err
