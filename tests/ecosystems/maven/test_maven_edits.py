"""Where `fix` edits a build. Maven itself is left to the conformance tests, and here every build passes."""

import difflib
import io
import re
import tarfile
from contextlib import closing

import pytest

from codegenie.ecosystems.maven import project, toolchain
from codegenie.ecosystems.maven.edits import set_value
from codegenie.ecosystems.maven.installed_jdks import Jdk
from codegenie.ecosystems.maven.toolchain import provide_maven
from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.project import Installed, Runner
from codegenie.ecosystems.results import CaseResults, Observed
from codegenie.sandbox.job import Run
from codegenie.text.textfile import TextFile
from tests.support.forges import VARIABLE
from tests.support.forges.github import GitHub
from tests.support.maven import pom
from tests.support.proposing import Hosted
from tests.support.world import BRANCH, World, run_here

JACKSON = "com.fasterxml.jackson"
DEPLOYED = "<distributionManagement><repository><id>releases</id></repository></distributionManagement>"


class Passing(Runner):
    """Its one test loads what `loaded` names."""

    loaded = frozenset()

    def __init__(self, *args):
        pass

    def install(self, tree, fresh):
        return "install", Run(0, "", 0)

    def installed(self, inventory):
        return Installed({}, {})

    def test_commands(self):
        return ["mvn test"]

    def run_tests(self, view, command, installed, watch):
        return Observed(Run(0, "", 0), CaseResults.of([("ATest.java", "runs", "passed", "")], {}), self.loaded)

    def hints(self, run):
        return []


@pytest.fixture
def world(tmp_path):
    return World(tmp_path, run_here)


@pytest.fixture
def fix(tmp_path, monkeypatch, central, world):
    """Gives the result, and the lines that are new on the branch."""
    monkeypatch.setattr(project, "MavenRunner", Passing)
    monkeypatch.setattr(toolchain, "provide_jdk", lambda *args: Jdk(tmp_path, "17.0.1"))
    monkeypatch.setattr(toolchain, "provide_maven", lambda *args: tmp_path)

    def run(files, flaws, *flags):
        files = files if isinstance(files, dict) else {"pom.xml": files}
        world.commit(files)
        for number, (name, fixed) in enumerate(flaws.items()):
            world.advise(f"A{number}", name if ":" in name else f"org.{name}:{name}", fixed, ecosystem="Maven")
        result, added = world.fix(*flags), {}
        for name, text in files.items() if result["branch"] else ():
            lines = difflib.ndiff(text.splitlines(), world.git("show", f"{BRANCH}:{name}").splitlines())
            added[name] = "".join(line[1:].strip() for line in lines if line.startswith("+"))
        return result, {name: text for name, text in added.items() if text}

    for spec in ("leaf@1.0", "leaf@1.1", "leaf@2.0"):
        central.publish(spec)
    central.publish("holder@1", ["leaf@1.0"])
    return run


def test_a_parents_property_is_overridden_where_no_parent_has_the_fix(fix, central):
    central.publish("base@1", packaging="pom", managed=["leaf@${leaf.version}"], properties={"leaf.version": "1.0"})
    result, added = fix(pom("app@1", ["leaf"], parent="base@1"), {"leaf": "1.1"})
    assert (result.code, added) == (0, {"pom.xml": "<properties><leaf.version>1.1</leaf.version></properties>"})


def test_a_bom_moves_through_its_property_with_all_that_it_manages(fix, central):
    for version in ("1.0", "1.1"):
        central.publish(f"other@{version}")
        central.publish(f"bom@{version}", packaging="pom", managed=[f"leaf@{version}", f"other@{version}"])
    text = pom("app@1", ["holder@1", "other"], managed=["bom@${bom} import"], properties={"bom": "1.0"})
    result, added = fix(text, {"leaf": "1.1"})
    assert (result.code, added) == (0, {"pom.xml": "<bom>1.1</bom>"})
    assert ("org.other:other", "1.0", "1.1", "follows") in result.changes


def publish_jackson(central):
    for databind, rest, bom in (("2.13.4",) * 3, ("2.13.4.2", "2.13.4", "2.13.4.20221013"), ("2.14.0",) * 3):
        central.publish(f"{JACKSON}.core:core@{rest}")
        central.publish(f"{JACKSON}.core:databind@{databind}", [f"{JACKSON}.core:core@{rest}"])
        managed = [f"{JACKSON}.core:core@{rest}", f"{JACKSON}.core:databind@{databind}"]
        central.publish(f"{JACKSON}:jackson-bom@{bom}", packaging="pom", managed=managed)
    central.publish("client@1", [f"{JACKSON}.core:core@2.13.4", f"{JACKSON}.core:databind@2.13.4"])


def test_a_family_moves_together(fix, central):
    publish_jackson(central)
    text = pom("app@1", [f"{JACKSON}.core:core@2.13.4", f"{JACKSON}.core:databind@2.13.4"])
    result, added = fix(text, {f"{JACKSON}.core:databind": "2.14.0"})
    assert (result.code, added) == (0, {"pom.xml": "<version>2.14.0</version>" * 2})


def test_a_shared_property_stays_if_only_one_member_has_the_release(fix, central):
    publish_jackson(central)
    text = pom("app@1", [f"{JACKSON}.core:core@${{v}}", f"{JACKSON}.core:databind@${{v}}"], properties={"v": "2.13.4"})
    result, added = fix(text, {f"{JACKSON}.core:databind": "2.13.4.2"})
    assert (result.code, added) == (0, {"pom.xml": "<version>2.13.4.2</version>"})


def test_a_transitive_family_gets_its_bom(fix, central):
    publish_jackson(central)
    result, added = fix(pom("app@1", ["client@1"]), {f"{JACKSON}.core:databind": "2.14.0"})
    assert (result.code, added["pom.xml"].count("<dependency>")) == (0, 1)
    assert "jackson-bom</artifactId><version>2.14.0</version><type>pom</type><scope>import" in added["pom.xml"]


def test_a_member_that_a_pom_names_moves_first_and_spares_the_bom(fix, central):
    for version in ("4.0", "4.1"):
        central.publish(f"io.netty:codec@{version}")
        central.publish(f"io.netty:inner@{version}")
        central.publish(f"io.netty:http@{version}", [f"io.netty:inner@{version}", f"io.netty:codec@{version}"])
        central.publish(f"io.netty:netty-bom@{version}", packaging="pom", managed=[f"io.netty:inner@{version}"])
    files = {"a/pom.xml": pom("a", ["io.netty:http@4.0"], parent="top@1")}
    files["b/pom.xml"] = pom("b", ["io.netty:codec@4.0", "io.netty:http@4.0"], parent="top@1")
    files["pom.xml"] = pom("top@1", packaging="pom", modules=["a", "b"])
    result, added = fix(files, {"io.netty:codec": "4.1"})
    assert (result.code, added) == (
        0,
        {"a/pom.xml": "<version>4.1</version>", "b/pom.xml": "<version>4.1</version>" * 2},
    )


@pytest.mark.parametrize(
    ("rule", "asked", "managed"),
    [
        ("requireUpperBoundDeps", "1.1", "1.1"),
        ("dependencyConvergence", "0.9", "1.0"),
        ("requireJavaVersion", "1.1", ""),
    ],
)
def test_a_conflict_that_the_enforcer_would_refuse_is_settled(fix, central, rule, asked, managed):
    rules = f"<executions><execution><configuration><rules><{rule}/></rules></configuration></execution></executions>"
    build = f"<build><plugins><plugin><artifactId>maven-enforcer-plugin</artifactId>{rules}</plugin></plugins></build>"
    central.publish("base@1", packaging="pom", more=build)
    central.publish("lib@1.0", ["leaf@1.0"])
    central.publish("lib@1.1", [f"leaf@{asked}"])
    result, added = fix(pom("app@1", ["holder@1", "lib@1.0"], parent="base@1"), {"lib": "1.1"})
    assert (result.code, re.findall("leaf</artifactId><version>(.*?)<", added["pom.xml"])) == (0, managed.split())


def test_management_goes_in_the_top_pom_once(fix):
    files = {f"{name}/pom.xml": pom(name, ["holder@1"], parent="top@1") for name in ("a", "b")}
    result, added = fix({"pom.xml": pom("top@1", packaging="pom", modules=["a", "b"]), **files}, {"leaf": "1.1"})
    assert (result.code, list(added), added["pom.xml"].count("<dependency>")) == (0, ["pom.xml"], 1)


def test_management_takes_no_other_module_back(fix, central):
    central.publish("modern@1", ["leaf@2.0"])
    files = {f"{name}/pom.xml": pom(f"m:{name}", [f"{name}@1"], parent="top@1") for name in ("holder", "modern")}
    files["pom.xml"] = pom("top@1", packaging="pom", modules=["holder", "modern"])
    result, added = fix(files, {"leaf": "1.1"})
    assert (result.code, list(added)) == (0, ["holder/pom.xml"])


def test_a_library_declares_the_fix_since_its_management_reaches_no_consumer(fix):
    result, added = fix(pom("lib@1", ["holder@1"], more=DEPLOYED), {"leaf": "1.1"})
    assert (result.code, "<artifactId>leaf" in added["pom.xml"], "Management" in added["pom.xml"]) == (0, True, False)


DECLARED = "also get the fixed release --><groupId>org.leaf</groupId><artifactId>leaf</artifactId>"


def test_a_library_that_manages_the_fix_also_declares_it_without_a_version(fix):
    result, added = fix(pom("lib@1", ["holder@1"], managed=["leaf@1.0"], more=DEPLOYED), {"leaf": "1.1"})
    assert (result.code, DECLARED in added["pom.xml"], added["pom.xml"].count("<version>")) == (0, True, 1)


def test_of_all_that_a_librarys_bom_moves_it_declares_only_what_is_flawed_for_its_users(fix, central):
    """Its users get `late` at 1.1, which has the fix, and `other` has no flaw."""
    for version, late in (("1.0", "1.0"), ("1.1", "1.2")):
        central.publish(f"other@{version}")
        central.publish(f"late@{late}")
        central.publish(
            f"bom@{version}", packaging="pom", managed=[f"leaf@{version}", f"other@{version}", f"late@{late}"]
        )
    central.publish("late@1.1")
    central.publish("user@1", ["leaf@1.0", "other@1.0", "late@1.1"])
    text = pom("lib@1", ["user@1"], managed=["bom@1.0 import"], more=DEPLOYED)
    result, added = fix(text, {"leaf": "1.1", "late": "1.1"})
    assert (result.code, DECLARED in added["pom.xml"], added["pom.xml"].count("<artifactId>")) == (0, True, 1)


def test_a_version_that_only_a_librarys_tests_choose_clears_nothing_for_its_users(fix):
    result, _ = fix(pom("lib@1", ["leaf@1.0 test", "holder@1"], more=DEPLOYED), {"leaf": "1.1"})
    assert result.reasons == {"A0": "override-only"}
    assert "org.holder:holder@1 requires org.leaf:leaf 1.0" in result["remaining"][0]["detail"]


def test_what_a_librarys_users_get_below_an_unreadable_pom_is_not_called_fixed(fix, central):
    central.publish("outer@1", ["holder@0"])
    result, _ = fix(pom("lib@1", ["outer@1"], managed=["holder@1"], more=DEPLOYED), {"leaf": "1.1"})
    assert result.reasons == {"A0": "override-only"}


def test_a_declaration_keeps_the_exclusions_on_the_way_to_it(fix, central):
    for version in ("1.0", "1.1"):
        central.publish(f"middle@{version}", ["leaf@1.0"])
    central.publish("outer@1", ["middle@1.0"])
    result, _ = fix(pom("lib@1", ["outer@1 -leaf -absent"], more=DEPLOYED), {"middle": "1.1"})
    assert (result.code, result.changes) == (0, {("org.middle:middle", "1.0", "1.1", "override")})


@pytest.mark.parametrize("kind", ["provided", "optional"])
def test_what_reaches_no_consumer_is_managed_and_not_forced_on_them(fix, kind):
    result, added = fix(pom("lib@1", [f"holder@1 {kind}"], more=DEPLOYED), {"leaf": "1.1"})
    assert (result.code, added["pom.xml"].count("<dependency>"), "Management>" in added["pom.xml"]) == (0, 1, True)


def test_a_new_major_that_no_test_loads_is_only_offered(fix):
    result, added = fix(pom("app@1", ["leaf@1.0"]), {"leaf": "2.0"})
    assert (result.reasons, added) == ({"A0": "not-exercised"}, {})


def test_a_release_of_unknown_age_is_passed_over(fix, central):
    central.publish("leaf@1.1.1", changed="29990101000000")
    assert fix(pom("app@1", ["leaf@1.0"]), {"leaf": "1.1"})[1] == {"pom.xml": "<version>1.1</version>"}


def test_a_flavour_is_kept_and_previews_and_ancient_dates_are_passed_over(fix, central):
    for version in ("31.0-android", "31.0-jre", "31.1-android", "31.1-jre", "31.1.1-rc1-android", "20040616"):
        central.publish(f"guava@{version}")
    assert fix(pom("app@1", ["guava@31.0-android"]), {"guava": "31.1"})[1] == {
        "pom.xml": "<version>31.1-android</version>"
    }


@pytest.mark.parametrize(("old", "new"), [("1.0", "1.2-jre"), ("1.0.jre8", "1.2.jre8")])
def test_plain_releases_go_on_as_jre_and_a_numbered_flavour_keeps_its_number(fix, central, old, new):
    for version in (old, "1.1", "1.2-android", "1.2-jre", "1.2.jre11", "1.2.jre8"):
        central.publish(f"guava@{version}")
    assert fix(pom("app@1", [f"guava@{old}"]), {"guava": "1.1.1"})[1] == {"pom.xml": f"<version>{new}</version>"}


def test_an_override_is_taken_back_when_a_later_parent_overtakes_it(fix, central):
    """`late` comes with the upgrade of `lib`, so the parent moves for it only after `leaf` has been overridden."""
    for spec in ("leaf@1.2-rc1", "late@1.0", "late@1.1", "lib@1.0"):
        central.publish(spec)
    central.publish("lib@1.1", ["late@1.0"])
    central.publish("base@1.0", packaging="pom", managed=["leaf@1.0", "late@1.0"])
    central.publish("base@1.1", packaging="pom", managed=["leaf@1.2-rc1", "late@1.1"])
    text = pom("app@1", ["leaf", "lib@1.0"], parent="base@1.0")
    result, added = fix(text, dict.fromkeys(("leaf", "lib", "late"), "1.1"))
    assert (result.code, added) == (0, {"pom.xml": "<version>1.1</version>" * 2})


def test_a_release_that_needs_a_later_java_than_the_project_is_held_back(fix, central):
    central.publish("leaf@1.2", java=11)
    result, added = fix(pom("app@1", ["leaf@1.0"], properties={"maven.compiler.target": "1.8"}), {"leaf": "1.2"})
    assert (result.reasons, added) == ({"A0": "engines"}, {})
    assert "needs Java >=11" in result["remaining"][0]["detail"]


def test_an_offer_that_needs_a_later_java_says_so(fix, central):
    central.publish("leaf@3.0", java=17)
    result, _ = fix(
        pom("app@1", ["leaf@1.0"], properties={"maven.compiler.target": "1.8"}), {"leaf": "3.0"}, "--engines=strict"
    )
    assert result.reasons == {"A0": "engines"}


def test_a_bom_that_was_added_counts_as_loaded_with_its_family(fix, central, monkeypatch):
    """The first flaw brings the BOM in, and the second needs its next major."""
    publish_jackson(central)
    names = [f"{JACKSON}.core:{name}" for name in ("core", "databind")]
    for name in names:
        central.publish(f"{name}@3.0.0")
    central.publish(f"{JACKSON}:jackson-bom@3.0.0", packaging="pom", managed=[f"{name}@3.0.0" for name in names])
    loaded = {Pin(name, version) for name in names for version in ("2.13.4", "2.14.0", "3.0.0")}
    monkeypatch.setattr(Passing, "loaded", frozenset(loaded))
    result, added = fix(pom("app@1", ["client@1"]), {names[0]: "3.0.0", names[1]: "2.14.0"})
    assert (result.code, "<version>3.0.0</version>" in added["pom.xml"]) == (0, True)


def test_pull_requests_share_the_changes_within_a_major_and_are_carried_on(fix, central, world, monkeypatch):
    for spec in ("direct@1.0", "direct@1.1", "big@1", "big@2", "idle@1", "idle@2"):
        central.publish(spec)
    monkeypatch.setattr(Passing, "loaded", frozenset({Pin("org.big:big", "1"), Pin("org.big:big", "2")}))
    world.commit({"pom.xml": pom("app@1", ["holder@1", "direct@1.0", "big@1", "idle@1"])})
    for name, fixed in {"leaf": "1.1", "direct": "1.1", "big": "2", "idle": "2"}.items():
        world.advise(name.upper(), f"org.{name}:{name}", fixed, ecosystem="Maven")
    with closing(GitHub(world.root / "github")) as forge:
        monkeypatch.setenv(VARIABLE, forge.token)
        (world.root / "home").mkdir(exist_ok=True)
        (world.root / "home/config.toml").write_text(forge.config())
        repo = Hosted(forge, world)
        repo.propose()
        pulls = {pull["head"]["ref"].removeprefix(BRANCH): pull for pull in forge.pulls(repo.name)}
        assert {name: pull["draft"] for name, pull in pulls.items()} == {
            "": False,
            "--org-big-big": False,
            "--org-idle-idle": True,
        }
        assert "in the same major: org.direct:direct 1.0 to 1.1, org.leaf:leaf 1.0 to 1.1" in pulls[""]["body"]
        repo.merge(pulls[""]["number"])
        repo.close(pulls["--org-idle-idle"]["number"])
        result = repo.propose()
        [left] = [pull for pull in forge.pulls(repo.name) if pull["state"] == "open"]
    assert (left["number"], result.reasons) == (pulls["--org-big-big"]["number"], {"IDLE": "pull-request-closed"})


def test_a_maven_from_a_projects_repository_never_gets_into_the_shared_cache(fix, central, world, monkeypatch):
    monkeypatch.setattr(toolchain, "provide_maven", provide_maven)
    monkeypatch.setattr(project, "maven_home", lambda: None)
    central.configure(mirror_of="central")
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("apache-maven-3.9.1/bin/mvn"))
    central.files["/theirs/org/apache/maven/apache-maven/3.9.1/apache-maven-3.9.1-bin.tar.gz"] = data.getvalue()
    named = f"<repositories><repository><id>theirs</id><url>{central.url}/theirs</url></repository></repositories>"
    wrapper = "distributionUrl=https://maven.example/apache-maven-3.9.1-bin.zip\n"
    world.commit({"pom.xml": pom("app@1", ["leaf@1.0"], more=named), ".mvn/wrapper/maven-wrapper.properties": wrapper})
    world.advise("A", "org.leaf:leaf", "1.1", ecosystem="Maven")
    assert "Maven 3.9.1 is in none of your repositories" in world.fix().err
    assert [path for path in central.requests if "apache-maven" in path and "/theirs/" in path] == []


ENTRY = "<dependency><groupId>g</groupId><artifactId>a</artifactId><version>{}</version></dependency>"


@pytest.mark.parametrize(
    ("before", "path", "after"),
    [
        (
            "<properties><v> 1 <!-- \xe9 --></v></properties>",
            ("properties", "v"),
            "<properties><v> 2 <!-- \xe9 --></v></properties>",
        ),
        ("<properties><v/></properties>", ("properties", "v"), "<properties><v>2</v></properties>"),
        ("<properties/>", ("properties", "v"), "<properties>\r\n\t\t<v>2</v>\r\n\t</properties>"),
        (
            "<properties>\r\n\t\t<u>1</u> <!-- of u -->\r\n\t</properties>",
            ("properties", "v"),
            "<properties>\r\n\t\t<u>1</u> <!-- of u -->\r\n\t\t<v>2</v>\r\n\t</properties>",
        ),
        (
            "<!-- of the build -->\r\n\t<build/>",
            ("properties", "v"),
            "<properties>\r\n\t\t<v>2</v>\r\n\t</properties>\r\n\t<!-- of the build -->\r\n\t<build/>",
        ),
        (
            f"<dependencies><!-- {ENTRY.format(1)} -->{ENTRY.format(1)}</dependencies>",
            ("dependencies", "g:a:jar:"),
            f"<dependencies><!-- {ENTRY.format(1)} -->{ENTRY.format(2)}</dependencies>",
        ),
    ],
)
def test_an_edit_keeps_the_files_form(before, path, after):
    whole = "<project>\r\n\t<name>\u540d\u524d &nbsp;</name>\r\n\t{}\r\n</project>"
    assert set_value(TextFile("pom.xml", whole.format(before)), path, "2").text == whole.format(after)


def test_an_excluded_module_is_left_alone(fix):
    files = {
        f"{name}/pom.xml": pom(name, [need], parent="top@1") for name, need in (("a", "leaf@1.0"), ("b", "holder@1"))
    }
    files["pom.xml"] = pom("top@1", packaging="pom", modules=["a", "b"])
    result, added = fix(files, {"leaf": "1.1", "holder": "2"}, "--exclude", "b/**")
    assert (result.code, list(added)) == (0, ["a/pom.xml"])


@pytest.mark.parametrize("breaks", [False, True])
def test_only_changes_that_are_kept_are_said_not_to_be_loaded_on_an_older_java(fix, monkeypatch, breaks):
    def run_tests(self, view, command, installed, watch):
        failed = breaks and installed is not untouched
        cases = CaseResults.of([("ATest.java", "runs", "failed" if failed else "passed", "")], {})
        return Observed(Run(int(failed), "", 0), cases, self.loaded)

    untouched, old = Installed({}, {}), Pin("org.leaf:leaf", "1.0")
    monkeypatch.setattr(Passing, "installed", lambda _, each: untouched if old in each.copies else Installed({}, {}))
    monkeypatch.setattr(Passing, "run_tests", run_tests)
    files = {"pom.xml": pom("app@1", ["leaf@1.0"]), "Dockerfile": "FROM eclipse-temurin:8-jre\n"}
    result, added = fix(files, {"leaf": "1.1"})
    assert (bool(added), "were not loaded on Java 8" in result.err) == (not breaks, not breaks)
