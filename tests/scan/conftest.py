import pytest


@pytest.fixture
def app(world):
    """`leaf` has A (high) in production, and `@s/Tool` has B (medium) in development. Gives the files."""
    manifest = {"name": "app", "version": "2.0.0", "dependencies": {"parent": "*"}, "devDependencies": {"@s/Tool": "*"}}
    packages = {
        "": manifest,
        "node_modules/@s/Tool": {"version": "1.0.0", "dev": True},
        "node_modules/leaf": {"version": "1.0.0"},
        "node_modules/parent": {"version": "1.0.0", "dependencies": {"leaf": "^1.0.0"}},
    }
    files = {"package.json": manifest, "package-lock.json": {"lockfileVersion": 3, "packages": packages}}
    world.write(files)
    world.advise("A", "leaf", "1.0.1", aliases=["CVE-1"], summary="Bad things")
    world.advise("B", "@s/Tool", severity="MODERATE")
    return files
