"""A repository may make the policy stricter, and never more lenient."""

import pytest

pytestmark = pytest.mark.in_memory


@pytest.mark.parametrize(
    ("own", "flags", "reason"),
    [
        ("max_method = 'lock'", ["--max-method=major"], "too-invasive"),
        ("max_method = 'major'", ["--max-method=lock"], "too-invasive"),
        ("skip = ['leaf']", [], "held-by-project"),
        ("cooldown_days = 36500", ["--cooldown-days=0"], "too-new"),
        ("cooldown_days = 0", ["--cooldown-days=36500"], "too-new"),
        ("max_method = 'range'", [], None),
    ],
)
def test_the_stricter_of_the_two_applies(world, registry, own, flags, reason):
    registry.publish("leaf@1.0.0")
    world.project({"leaf": "1.0.0"}, files={".codegenie/config.toml": f"[fix]\n{own}"})
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    assert world.fix(*flags).reasons.get("A") == reason


def test_a_repository_cannot_choose_an_agent(world, fixable):
    fixable(files={".codegenie/config.toml": "[fix]\nagent_command = 'sh'"})
    result = world.fix()
    assert (result.code, "a repository cannot set fix.agent_command" in result["error"]) == (2, True)
