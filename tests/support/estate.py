"""Several repositories that use `leaf` and `twig`, which have fixes in range, and `kit`, whose fix breaks them."""

import json

from tests.support.world import run

USES_KIT = "module.exports = require('kit').safeRead();\n"


class Estate:
    def __init__(self, world, registry):
        self.world, self.registry, self.list = world, registry, world.root / "repos.txt"
        for spec in ("leaf@1.0.0", "leaf@1.0.1", "twig@1.0.0", "twig@1.0.1"):
            registry.publish(spec)
        registry.publish("kit@1.0.0", code="exports.safeRead = () => 1; exports.open = () => 1;")
        registry.publish("kit@2.0.0", code="exports.read = exports.open = () => 1;")
        world.advise("LEAF", "leaf", "1.0.1")
        world.advise("KIT", "kit", "2.0.0")

    def locking(self, *specs):
        """A manifest and its lockfile. A name alone is at 1.0.0."""
        versions = dict((spec + "@1.0.0").split("@")[:2] for spec in specs)
        needs, packages = {name: f"^{version}" for name, version in versions.items()}, {}
        for name, version in versions.items():
            dist = json.loads(self.registry.files[f"/{name}"])["versions"][version]["dist"]
            packages[f"node_modules/{name}"] = {
                "version": version,
                "resolved": dist["tarball"],
                "integrity": dist["integrity"],
            }
        packages = {"": {"name": "app", "dependencies": needs}, **packages}
        return {
            "package.json": {"name": "app", "scripts": {"test": "node test.js"}, "dependencies": needs},
            "package-lock.json": {"name": "app", "lockfileVersion": 3, "requires": True, "packages": packages},
        }

    def project(self, name, *specs, **files):
        project = self.world.neighbour(name)
        code = "".join(USES_KIT if spec == "kit" else f"require('{spec.split('@')[0]}');\n" for spec in specs)
        project.commit(
            {**self.locking(*specs), "lib.js": code, "test.js": "require('./lib.js');", "name": name, **files}
        )
        return project

    def bare(self, project):
        project.git("clone", "--quiet", "--bare", ".", str(bare := project.root / "bare.git"))
        return bare

    def arguments(self, *repos):
        self.list.write_text("".join(f"{getattr(repo, 'repo', repo)}\n" for repo in repos))
        return ["fleet", "run", str(self.list), "--advisories", str(self.world.advisories), "--no-imports"]

    def run(self, *repos, flags=(), format="json"):
        return run(*self.arguments(*repos), "--format", format, *flags)

    def configure(self, text):
        (self.world.root / "home").mkdir(exist_ok=True)
        (self.world.root / "home/config.toml").write_text(text)


def statuses(result):
    return [repo["status"] for repo in result["repos"]]


def events(kind):
    return run("ledger", "show", "--kind", kind, "--limit", 1000, "--format", "json")["events"]
