"""Projects that the tests of `fix` set up both in memory and for the real npm."""


def publish(registry, *specs):
    for spec in specs:
        registry.publish(spec)


def need_each_method(world, registry):
    """Five vulnerable packages, one for each method."""
    publish(registry, "loose@1.0.0", "pinned@1.0.0", "child@1.0.0", "stuck@1.0.0", "old@1.0.0")
    registry.publish("parent@1.0.0", {"child": "1.0.0"})
    registry.publish("@dead/end@1.0.0", {"stuck": "^1.0.0"})
    world.project({"loose": "^1.0.0", "pinned": "~1.0.0", "parent": "^1.0.0", "@dead/end": "^1.0.0", "old": "^1.0.0"})
    publish(registry, "loose@1.1.0", "pinned@1.1.0", "child@1.1.0", "stuck@2.0.0", "old@2.0.0")
    registry.publish("parent@1.0.1", {"child": "1.0.0"})
    registry.publish("parent@1.0.2", {"child": "^1.0.0"})
    registry.publish("parent@1.3.0", {"child": "^1.1.0"})
    for name in ("loose", "pinned", "child", "stuck", "old"):
        world.advise(name, name, "1.1.0")
