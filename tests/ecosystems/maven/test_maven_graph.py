"""The graph that `scan` resolves from POMs."""

import codecs
import io
import json
from contextlib import closing
from datetime import UTC, datetime

import pytest

from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.maven.repository import Missing, Repository
from codegenie.ecosystems.maven.settings import MavenSettings
from tests.support.maven import pom, profile
from tests.support.samples import Memory
from tests.support.servers import Server

WILDCARD = "-*:*"
ALWAYS = "<activeByDefault>true</activeByDefault>"


def resolved(central, files, **options):
    """Each artifact and version, with ` test` after one that is not in production."""
    inventories, unchecked = central.read(files if isinstance(files, dict) else {"pom.xml": files}, **options)
    found = {
        f"{pin.name.partition(':')[2]}@{pin.version}{'' if each.locations([pin]) & each.production else ' test'}"
        for each in inventories
        for pin in each.copies
    }
    return found, [entry.reason for entry in unchecked]


@pytest.fixture
def graph(central):
    for spec in ("leaf@1", "leaf@2", "leaf@3", "other@1"):
        central.publish(spec)
    central.publish("one@1", ["leaf@1"])
    central.publish("two@1", ["leaf@2"])
    central.publish("deep@1", ["two@1"])

    def read(*needs, **parts):
        found, unchecked = resolved(central, pom("app@1", needs, **parts))
        assert unchecked == []
        return found

    return read


def test_the_nearest_declaration_wins_and_the_first_of_equals(graph):
    assert graph("deep@1", "one@1") == {"deep@1", "two@1", "one@1", "leaf@1"}
    assert graph("two@1", "one@1") == {"two@1", "one@1", "leaf@2"}
    assert graph("two@1", "leaf@1") == {"two@1", "leaf@1"}


def test_management_outranks_dependencies_but_not_the_projects_own_version(graph):
    assert graph("one@1", managed=["leaf@3"]) == {"one@1", "leaf@3"}
    assert graph("leaf@1", managed=["leaf@3"]) == {"leaf@1"}
    assert graph("one@1", managed=["leaf@3 test"]) == {"one@1", "leaf@3 test"}


def test_a_dependencys_management_reaches_only_its_own_declarations(graph, central):
    central.publish("lib@1", ["one"], managed=["one@1", "leaf@3"])
    assert graph("lib@1") == {"lib@1", "one@1", "leaf@1"}


def test_exclusions_hold_all_the_way_down(graph):
    assert graph("deep@1 -leaf") == {"deep@1", "two@1"}
    assert graph(f"deep@1 {WILDCARD}") == {"deep@1"}
    assert graph("deep@1", managed=["two@1 -leaf"]) == {"deep@1", "two@1"}


def test_a_dependencys_test_provided_and_optional_needs_stay_its_own(graph, central):
    central.publish("lib@1", ["one@1 test", "two@1 provided", "deep@1 optional", "other@1 runtime"])
    assert graph("lib@1") == {"lib@1", "other@1"}
    assert graph("lib@1 optional", "one@1 provided") == {"lib@1", "other@1", "one@1", "leaf@1"}


def test_a_test_dependency_can_choose_the_version_that_ships(graph):
    assert graph("one@1 test") == {"one@1 test", "leaf@1 test"}
    assert graph("one@1 test", "deep@1") == {"one@1 test", "deep@1", "two@1", "leaf@1"}
    assert graph("leaf@3 test", "one@1") == {"one@1", "leaf@3 test"}


def test_a_childs_property_changes_what_its_parent_and_the_parents_bom_manage(graph, central):
    central.publish("bom@1", packaging="pom", managed=["leaf@1"])
    central.publish("bom@2", packaging="pom", managed=["leaf@${project.version}"])
    central.publish("base@1", ["other@1"], packaging="pom", managed=["bom@${bom} import"], properties={"bom": "1"})
    assert graph("leaf", parent="base@1") == {"leaf@1", "other@1"}
    assert graph("leaf", parent="base@1", properties={"bom": "${two}", "two": "2"}) == {"leaf@2", "other@1"}
    central.publish("later@1", packaging="pom", managed=["leaf@1"])
    assert graph("leaf", managed=["bom@2 import", "later@1 import"]) == {"leaf@2"}
    assert graph("leaf", managed=["bom@2 import", "leaf@3"]) == {"leaf@3"}


def test_a_range_takes_the_highest_release_and_binds_from_any_depth(graph, central):
    central.publish("strict@1", ["leaf@[2,3)"])
    assert graph("leaf@[1,3]") == {"leaf@3"}
    assert graph("leaf@1", "strict@1") == {"leaf@2", "strict@1"}
    assert graph("leaf@[1,)", "strict@1") == {"leaf@2", "strict@1"}


def test_a_relocated_artifact_is_reported_under_its_new_name(graph, central):
    moved = "<relocation><groupId>org.one</groupId><artifactId>one</artifactId></relocation>"
    central.publish("old@1", more=f"<distributionManagement>{moved}</distributionManagement>")
    assert graph("old@1") == {"one@1", "leaf@1"}


def test_circles_end(graph, central):
    central.publish("hen@1", ["egg@1"])
    central.publish("egg@1", ["hen@1", "app@0"])
    assert graph("hen@1") == {"hen@1", "egg@1"}


@pytest.mark.parametrize(
    ("activation", "version"),
    [
        ("<jdk>[1.8,)</jdk>", 2),
        ("<jdk>1.4</jdk>", 1),
        ("<jdk>[1.8,)</jdk><os><family>windows</family></os>", 1),
        ("<os><family>!windows</family></os>", 2),
        ("<property><name>!skip</name></property>", 2),
        ("<property><name>mode</name><value>fast</value></property>", 1),
        ("<file><exists>${basedir}/pom.xml</exists></file>", 2),
        ("<file><missing>pom.xml</missing></file>", 1),
    ],
)
def test_an_active_profile_turns_off_the_default_one(graph, central, activation, version):
    usual = profile("usual", "<activeByDefault>true</activeByDefault>", properties={"v": "1"})
    profiles = [usual, profile("p", activation, properties={"v": "2"})]
    found, [reason] = resolved(central, pom("app@1", ["leaf@${v}"], profiles=profiles))
    assert (found, "is not active" in reason) == ({f"leaf@{version}"}, True)


def test_a_profile_that_is_off_is_not_checked_until_it_is_turned_on(graph, central):
    files = {
        "pom.xml": pom("app@1", ["other@${v}"], properties={"v": "1"}, profiles=[profile("prod", needs=["one@1"])])
    }
    found, [reason] = resolved(central, files)
    assert (found, "would add or change org.one:one; to check it, put -Pprod in" in reason) == ({"other@1"}, True)
    central.publish("other@2")
    assert resolved(central, files | {".mvn/maven.config": "-P prod\n-Dv=2\n"}) == ({"other@2", "one@1", "leaf@1"}, [])


@pytest.mark.parametrize(
    ("need", "parts"),
    [
        ("leaf@${v}", {"properties": {"v": "1"}}),
        ("two@1", {"managed": ["leaf@1"]}),
        ("leaf@2 test", {"needs": ["leaf@2"]}),
        ("leaf@${v}${end}", {"properties": {"end": ".1"}}),
    ],
)
def test_a_profile_that_is_off_and_would_change_a_version_or_a_scope_is_not_checked(graph, central, need, parts):
    _, [reason] = resolved(
        central, pom("app@1", [need], properties={"v": "2", "end": ""}, profiles=[profile("prod", **parts)])
    )
    assert "would add or change org.leaf:leaf;" in reason


def test_so_is_one_that_would_change_a_bom_an_exclusion_or_what_a_parent_manages(graph, central):
    central.publish("bom@7", packaging="pom", managed=["leaf@1"])
    central.publish("base@1", packaging="pom", managed=["other@${other}"], properties={"other": "1", "bom": "7"})
    profiles = [profile("a", properties={"bom": "8"}), profile("b", properties={"other": "2"})]
    profiles += [profile("c", needs=["deep@1"]), profile("harmless", properties={"retries": "1"})]
    text = pom(
        "app@1", ["leaf", "other", "deep@1 -two"], parent="base@1", managed=["bom@${bom} import"], profiles=profiles
    )
    names = [reason.partition("change ")[2].partition(";")[0] for reason in resolved(central, text)[1]]
    assert names == ["org.bom:bom", "org.other:other", "org.deep:deep"]


def test_a_defined_property_outranks_a_boms_but_not_a_dependencys(graph, central):
    central.publish("lib@1", ["leaf@${v}"], properties={"v": "1"})
    central.publish("bom@1", packaging="pom", managed=["leaf@${v}"], properties={"v": "1"})
    config = {".mvn/maven.config": "-Dv=3"}
    assert resolved(central, config | {"pom.xml": pom("app@1", ["lib@1"])}) == ({"lib@1", "leaf@1"}, [])
    assert resolved(central, config | {"pom.xml": pom("app@1", ["leaf"], managed=["bom@1 import"])}) == ({"leaf@3"}, [])


MODULES = {
    "pom.xml": pom("top@${revision}", packaging="pom", modules=["core", "web"], properties={"revision": "1-SNAPSHOT"}),
    "core/pom.xml": pom("org.top:core", ["one@1"], parent="top@${revision}"),
    "web/pom.xml": pom("org.top:web", ["two@1 test", "org.top:core@${project.version}"], parent="top@${revision}"),
}


def test_each_module_has_its_own_graph_and_its_findings_name_its_pom(graph, central, world):
    assert resolved(central, MODULES) == ({"one@1", "leaf@1", "two@1 test", "leaf@2"}, [])
    assert not any("/org/top/" in path for path in central.requests)
    world.write(MODULES)
    world.advise("A", "org.leaf:leaf", "3", ecosystem="Maven")
    first, _ = world.scan(online=True)["findings"]
    assert (first["file"], first["version"], first["dev"], first["path"]) == (
        "core/pom.xml",
        "1",
        False,
        ["org.top:core", "org.one:one@1", "org.leaf:leaf@1"],
    )
    [run] = world.scan(format="sarif")["runs"]
    places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    for place, name in zip(places, ("one", "two"), strict=True):
        assert f"org.{name}" in MODULES[place["artifactLocation"]["uri"]].split("\n")[place["region"]["startLine"]]
    assert "pkg:maven/org.leaf/leaf@2" in json.dumps(world.scan(format="cyclonedx")["components"])
    assert "pkg:maven/org.leaf/leaf@2" in world.scan(format="openvex").out


def test_a_broken_or_absent_module_spares_the_others(graph, central):
    found, reasons = resolved(central, MODULES | {"web/pom.xml": "<project>"})
    assert (found, ["web/pom.xml is not valid XML" in reason for reason in reasons]) == ({"one@1", "leaf@1"}, [True])
    without = {name: text for name, text in MODULES.items() if name != "web/pom.xml"}
    assert resolved(central, without)[1] == ["its module web/pom.xml does not exist"]


@pytest.mark.parametrize(
    ("needs", "parts", "cause"),
    [
        (["absent@1"], {}, "the POM of org.absent:absent@1 is in none of your repositories"),
        (["leaf@${nowhere}"], {}, "${nowhere} is not defined"),
        (["leaf@${env.HOME}"], {}, "${env.HOME} is not defined"),
        (["leaf@${a}"], {"properties": {"a": "${b}${b}", "b": "${a}${a}"}}, "is not defined"),
        (["leaf"], {}, "has no version"),
        (["leaf@[7,)"], {}, "no release of org.leaf:leaf is in [7,)"),
        (["leaf@../../x"], {}, "are not the coordinates of an artifact"),
        ([], {"parent": "absent@1"}, "the POM of org.absent:absent@1 is in none"),
        ([], {"managed": ["absent@1 import"]}, "the POM of org.absent:absent@1 is in none"),
    ],
)
def test_what_cannot_be_resolved_is_not_checked_and_the_rest_is(graph, central, needs, parts, cause):
    found, [reason] = resolved(central, pom("app@1", [*needs, "other@1"], **parts))
    assert ("other@1" in found, cause in reason) == (True, True), reason


def test_offline_uses_the_cache_and_says_what_it_lacks(graph, central):
    text = pom("app@1", ["one@1"])
    found, [reason] = resolved(central, text, offline=True)
    assert (found, "--offline" in reason, central.requests) == ({"one@1"}, True, [])
    assert resolved(central, text) == resolved(central, text, offline=True) == ({"one@1", "leaf@1"}, [])


def test_with_no_registry_only_what_is_declared_is_known():
    [inventory], [entry] = discover(Memory({"pom.xml": pom("app@1", ["one@1", "two@1"])}), [])
    assert (len(inventory.copies), entry.reason.startswith("only what it declares is known")) == (2, True)


def test_a_projects_repository_is_asked_only_if_the_user_allows_its_host_and_gets_no_login(graph, central):
    logins = []
    other = Server()
    other.refuses = lambda path, login: logins.append(login)
    other.files["/org/rare/rare/1/rare-1.pom"] = pom("rare@1", ["leaf@1"]).encode()
    server = "<server><id>{}</id><username>user</username><password>hunter2hunter2</password></server>"
    central.configure(f"<servers>{server.format('own')}{server.format('corp')}</servers>", mirror_of="central")
    central.token = "hunter2hunter2"
    named = f"<repositories><repository><id>corp</id><url>{other.url}</url></repository></repositories>"
    text = pom("app@1", ["rare@1"], more=named)
    try:
        _, [reason] = resolved(central, text)
        assert (f"--registry-host 127.0.0.1:{other.port}" in reason, other.requests) == (True, [])
        assert resolved(central, text, hosts=(f"127.0.0.1:{other.port}",)) == ({"rare@1", "leaf@1"}, [])
    finally:
        other.close()
    assert logins == [None]


def test_a_project_cannot_take_the_users_login_to_another_path_of_its_host(graph, central):
    logins = {}
    central.refuses = lambda path, login: logins.update({path.split("/")[1]: login})
    place = f"<repository><id>corp</id><url>{central.url}/own</url></repository>"
    server = "<server><id>corp</id><username>user</username><password>hunter2hunter2</password></server>"
    own = profile("p", ALWAYS).replace("</profile>", f"<repositories>{place}</repositories></profile>")
    central.configure(f"<servers>{server}</servers><profiles>{own}</profiles>", mirror_of="central")
    named = "".join(
        place.replace("/own", path) for path in ("/beside", "/own/../above", "/own/%2e%2e/coded", "/own/.\t./tab")
    )
    resolved(central, pom("app@1", ["absent@1"], more=f"<repositories>{named}</repositories>"))
    assert {path: bool(login) for path, login in logins.items()} == {"own": True, "org": False, "beside": False}


def test_a_project_gets_the_versions_among_the_users_properties_and_no_secret(graph, central):
    central.publish("leaf@1.5")
    properties = {"v": "1.5", "gpg.passphrase": "hunter", "other": "Hunter2hunter2", "db.password": "1.2hunter"}
    central.configure(f"<profiles>{profile('p', ALWAYS, properties=properties)}</profiles>")
    found, reasons = resolved(
        central, pom("app@1", ["leaf@${v}", "one@1-${gpg.passphrase}", "two@1-${other}", "deep@${db.password}"])
    )
    assert ("leaf@1.5" in found, len(reasons)) == (True, 3)
    assert "hunter" not in repr([found, reasons, central.requests]).lower()


def test_mavens_notes_of_the_urls_that_it_tried_are_not_handed_out(central):
    (folder := central.settings.with_name("local") / "g/a/1").mkdir(parents=True)
    (folder / "a-1.jar.lastUpdated").write_text("https\\://user\\:hunter2@maven.example/.lastUpdated=1")
    with closing(Repository(MavenSettings.load(), (), (), datetime.now(UTC))) as repository, pytest.raises(Missing):
        repository.save("g/a/1/a-1.jar.lastUpdated", io.BytesIO())


def test_a_refused_login_and_broken_settings_are_named(graph, central):
    central.token = "wanted"
    assert "(401); check its <server>" in resolved(central, pom("app@1", ["one@1"]))[1][0]
    central.settings.write_text("<settings>")
    assert "settings.xml is not valid XML" in resolved(central, pom("app@1", ["one@1"]))[1][0]


PLAIN = pom("app@1", ["one@1"], more="<name>Ren\xe9 &oslash; &amp; co</name>")


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + PLAIN.replace("\n", "\r\n").encode(),
        ('<?xml version="1.0" encoding="UTF-16"?>' + PLAIN).encode("utf-16"),
        ('\n<?xml version="1.0" encoding="ISO-8859-1"?>\n' + PLAIN).encode("latin-1"),
        PLAIN.replace(">1<", ">\n <!-- why? --><![CDATA[1]]> <").encode(),
        PLAIN.replace("<project>", '<project xmlns="http://maven.example/POM/4.0.0" xsi:a="b>">').encode(),
        ('<!DOCTYPE project [<!ENTITY oslash SYSTEM "secret.txt">]>' + PLAIN).encode(),
    ],
)
def test_the_form_of_a_pom_makes_no_difference(graph, central, data):
    assert resolved(central, {"pom.xml": data}) == ({"one@1", "leaf@1"}, [])


def test_a_pom_that_is_cut_short_or_nested_deeply_is_unreadable():
    for text in (*(PLAIN[:length] for length in range(0, len(PLAIN) - 1, 7)), "<a>" * 100_000):
        inventories, [entry] = discover(Memory({"pom.xml": text}), [])
        assert (inventories, entry.unreadable) == ([], True)
