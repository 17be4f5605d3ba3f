"""An upgrade that fails alone is tried with the packages that its failure points to."""

import pytest

pytestmark = pytest.mark.slow


def needing(name, major):
    return f"if (parseInt(require('{name}').version) !== {major}) throw new Error('another {name} is needed')"


def test_a_family_moves_together_and_no_further_than_it_must(world, registry):
    names = ("@kit/core", "@kit/http", "@kit/colours")
    for version in (1, 2):
        registry.publish(f"@kit/core@{version}.0.0")
        registry.publish(f"@kit/http@{version}.0.0", code=needing("@kit/core", version))
        registry.publish(f"@kit/colours@{version}.0.0")
        if version == 1:
            world.project(dict.fromkeys(names, "^1.0.0"))
    world.advise("A", "@kit/core", "2.0.0")
    result = world.fix()
    assert (result.code, {change[0] for change in result.changes}) == (0, {"@kit/core", "@kit/http"})
    world.check_branch()


def test_a_plugin_that_the_traceback_names_takes_the_least_step_that_works(open_manager):
    pip = open_manager("pip")
    pip.publish("frame@1.0.0", code="old = new = 1")
    pip.server.publish("login@0.4.0", ["frame"], code="from frame import old")
    pip.server.publish("bystander@1.0.0", ["frame"])
    pip.project({"frame": "1.0.0", "login": "0.4.0", "bystander": "1.0.0"})
    pip.publish("frame@2.0.0", code="new = 1")
    pip.server.publish("bystander@1.1.0", ["frame"])
    for version, name in {"0.4.1": "old", "0.5.0": "new", "0.6.0": "new"}.items():
        pip.server.publish(f"login@{version}", ["frame"], code=f"from frame import {name}")
    pip.advise("A", "frame", "2.0.0")
    result = pip.world.fix()
    assert not result["remaining"], result["remaining"][0]["detail"]
    assert {change[:3] for change in result.changes} == {("frame", "1.0.0", "2.0.0"), ("login", "0.4.0", "0.5.0")}
    pip.check_branch()


def test_types_and_the_compiler_follow_when_the_build_asks(world, registry):
    check = """const major = (name) => parseInt(require(name + '/package.json').version);
      const fail = (text) => { console.log(text); process.exit(2) };
      if (major('@types/kit') !== major('kit')) fail('app.ts(1,1): error TS2305: no such member');
      if (major('@types/kit') > 1 && major('typescript') < 5)
        fail('node_modules/@types/kit/index.d.ts(1,1): error TS1005: no');"""
    for spec in ("kit@1.0.0", "@types/kit@1.0.0", "typescript@4.0.0"):
        registry.publish(spec)
    tools = {"@types/kit": "^1.0.0", "typescript": "^4.0.0"}
    scripts = {"test": "node test.js", "build": "node check.js"}
    world.project({"kit": "^1.0.0"}, devDependencies=tools, scripts=scripts, files={"check.js": check})
    for spec in ("kit@2.0.0", "@types/kit@2.0.3", "typescript@4.9.0", "typescript@5.1.0", "typescript@6.0.0"):
        registry.publish(spec)
    world.advise("A", "kit", "2.0.0")
    assert world.fix().code == 0
    assert world.locked() == {"kit": "2.0.0", "@types/kit": "2.0.3", "typescript": "5.1.0"}


def test_a_new_release_may_ask_for_an_earlier_version_of_what_only_it_needs(world, registry):
    registry.publish("maps@1.1.0")
    registry.publish("maps@1.2.0")
    registry.publish("runner@1.0.0", {"maps": "^1.0.0"})
    world.project({"runner": "^1.0.0"})
    registry.publish("runner@1.0.1", {"maps": "1.1.0"})
    world.advise("A", "runner", "1.0.1")
    result = world.fix()
    assert (result.code, sorted(world.locked().values())) == (0, ["1.0.1", "1.1.0"])
    assert "which takes maps from 1.2.0 to 1.1.0" in result["warnings"][0]
