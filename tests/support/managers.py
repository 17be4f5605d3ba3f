"""Drives each real package manager as a user would, so that one test can run against them all.

Ranges are written as npm has them, `^1.0.0` or `1.0.0`, and translated for Python.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from codegenie.ecosystems.javascript.bun.project import package_for_machine as bun_package
from tests.support.servers import Index, Registry
from tests.support.world import BRANCH, INSTALLED, World, use_index, use_registry

PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\n'


class Driver:
    overrides = True

    def __init__(self, name, root, monkeypatch):
        self.name, self.tool, self.world, self.monkeypatch = name, name.partition("-")[0], World(root), monkeypatch
        self.server = self.serve()
        if self.tool not in ("npm", "pip"):
            program = INSTALLED / name / "bin" / self.tool
            if self.tool == "bun":  # its install script, which is not run, would put the program there
                program = next((INSTALLED / name).glob(f"lib/**/{bun_package()}/bin/bun"), program)
            assert program.exists(), f"{name} is not installed; run `sh scripts/managers.sh`"
            (root / "bin").mkdir(exist_ok=True)
            (root / "bin" / self.tool).symlink_to(program)
            monkeypatch.setenv("PATH", f"{root / 'bin'}{os.pathsep}{os.environ['PATH']}")

    def close(self):
        self.server.close()

    def advise(self, id, *args, **fields):
        self.world.advise(id, *args, ecosystem=self.ecosystem, **fields)

    def call(self, *argv, cwd=None, **env):
        """With an empty home, so that no cache hides what was published since."""
        home = tempfile.mkdtemp(dir=self.world.root)
        env = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "XDG_DATA_HOME": home} | self.env(home) | env
        done = subprocess.run(argv, cwd=cwd or self.world.repo, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def text(self, name, revision=BRANCH):
        return subprocess.check_output(["git", "show", f"{revision}:{name}"], cwd=self.world.repo).decode()

    def check_branch(self, folder="."):
        """Does by hand what a reviewer would: a frozen install in a clean clone, then the tests."""
        clone = Path(tempfile.mkdtemp(dir=self.world.root))
        self.world.git("clone", "--quiet", f"--branch={BRANCH}", ".", clone)
        self.install_and_test(clone / folder)
        assert not self.world.git("status", "--porcelain", "--untracked-files=no", cwd=clone)


class Node(Driver):
    ecosystem = "npm"

    def serve(self):
        registry = Registry()
        use_registry(registry, self.world.root, self.monkeypatch)
        self.berry = self.name in ("yarn-3", "yarn-4")
        self.lockfile = {"npm": "package-lock.json", "yarn": "yarn.lock", "pnpm": "pnpm-lock.yaml", "bun": "bun.lock"}[
            self.tool
        ]
        return registry

    def env(self, home):
        Path(home, ".npmrc").write_text((self.world.root / "npmrc").read_text())
        if not self.berry:
            return {"YARN_REGISTRY": self.server.url, "npm_config_audit": "false"}
        quiet = {"YARN_ENABLE_TELEMETRY": "0", "YARN_ENABLE_IMMUTABLE_INSTALLS": "0"}
        return {"YARN_NPM_REGISTRY_SERVER": self.server.url, "YARN_UNSAFE_HTTP_WHITELIST": "127.0.0.1", **quiet}

    def publish(self, spec, needs=None, *, beside=None, broken=False, **fields):
        """`beside` are packages that the project must provide, one version for all."""
        fields |= {"peerDependencies": beside} if beside else {}
        fields |= {"code": "throw new Error('its interface changed')"} if broken else {}
        self.server.publish(spec, needs, **fields)

    def project(self, needs, *, held=None, files=None, folder=".", **fields):
        """Locks what is published so far, and commits. `held` are versions that the project forces."""
        manifest = {"name": "app", "private": True, "scripts": {"test": "node test.js"}, "dependencies": needs}
        if held:
            key = {"npm": "overrides", "yarn": "resolutions", "pnpm": "overrides", "bun": "overrides"}[self.tool]
            manifest |= {"pnpm": {key: held}} if self.tool == "pnpm" else {key: held}
        loads = "".join(f"require('{name}');" for name in needs)
        own = {"package.json": manifest | fields, "test.js": loads, ".gitignore": "node_modules\n.yarn/\n.pnp.*\n"}
        self.world.write({f"{folder}/{name}": text for name, text in (own | (files or {})).items()})
        if self.berry:
            (self.world.repo / folder / "yarn.lock").touch()
        flags = {
            "npm": ["--package-lock-only"],
            "pnpm": ["--lockfile-only", "--no-frozen-lockfile"],
            "yarn": [],
            "bun": ["--lockfile-only"],
        }
        self.call(self.tool, "install", *flags[self.tool], cwd=self.world.repo / folder)
        self.world.commit()

    def install_and_test(self, clone):
        frozen = {
            "npm": ["ci"],
            "yarn-3": ["install", "--immutable"],
            # Its strictest check: each entry must be what it would make of the registry's answer itself.
            "yarn-4": ["install", "--immutable", "--refresh-lockfile", "--check-resolutions"],
        }
        self.call(self.tool, *frozen.get(self.name, ["install", "--frozen-lockfile"]), cwd=clone)
        self.call(self.tool, "run", "test", cwd=clone)
        if self.tool != "npm":  # and it would not change a byte
            flags = ["--no-frozen-lockfile", "--lockfile-only"] if self.tool == "pnpm" else []
            flags += ["--lockfile-only"] if self.tool == "bun" else []
            self.call(self.tool, "install", *flags, cwd=clone)


def pep508(name, spec):
    return f"{name}>={spec[1:]},<{int(spec[1]) + 1}" if spec.startswith("^") else f"{name}=={spec}"


def unittest_for(names):
    imports = "".join(f"        import {name}\n" for name in names)
    return f"import unittest\n\n\nclass Test(unittest.TestCase):\n    def test_imports(self):\n{imports}"


class Python(Driver):
    ecosystem = "PyPI"

    def serve(self):
        index = Index()
        self.url = f"{index.url}/simple"
        use_index(index, self.world.root, self.monkeypatch)
        self.overrides = self.tool == "uv"
        self.lockfile = {"pip": "requirements.txt", "pipenv": "Pipfile.lock"}.get(self.tool, f"{self.tool}.lock")
        return index

    def env(self, home):
        quiet = {"POETRY_KEYRING_ENABLED": "false", "UV_PYTHON_DOWNLOADS": "never", "UV_PYTHON": sys.executable}
        # Poetry makes an environment even to lock, and would unpack these into each.
        quiet |= {f"POETRY_VIRTUALENVS_OPTIONS_NO_{name}": "true" for name in ("PIP", "SETUPTOOLS")}
        quiet |= {"PIPENV_VENV_IN_PROJECT": "1", "PIPENV_PYTHON": sys.executable, "VIRTUALENV_NO_SEED": "1"}
        return {"UV_DEFAULT_INDEX": self.url, "VIRTUAL_ENV": "", "POETRY_VIRTUALENVS_IN_PROJECT": "true", **quiet}

    def publish(self, spec, needs=None, *, beside=None, broken=False, **fields):
        requires = [pep508(*need) for need in {**(needs or {}), **(beside or {})}.items()]
        fields |= {"code": "raise RuntimeError('its interface changed')"} if broken else {}
        self.server.publish(spec, requires, **fields)

    def project(self, needs, *, held=None, files=None, folder=".", more=""):
        asked, limits = ([pep508(*need) for need in table.items()] for table in (needs, held or {}))
        if self.tool == "pip":
            lines = ["-c constraints.txt", *asked] if held else asked
            own = {"requirements.in": "".join(f"{line}\n" for line in lines)}
            own |= {"constraints.txt": "".join(f"{line.replace('==', '<=')}\n" for line in limits)} if held else {}
            lock = [
                INSTALLED / "uv/bin/uv",
                "pip",
                "compile",
                "requirements.in",
                "--generate-hashes",
                "-o",
                self.lockfile,
            ]
        elif self.tool == "uv":
            project = f"{PROJECT}dependencies = {json.dumps(asked)}\n"
            own, lock = (
                {"pyproject.toml": f"{project}\n[tool.uv]\nconstraint-dependencies = {json.dumps(limits)}\n{more}"},
                ["uv", "lock"],
            )
        elif self.tool == "pipenv":
            lines = "".join(re.sub(r"[\w-]+", r'\g<0> = "', line, count=1) + '"\n' for line in (*asked, *limits))
            source = f'[[source]]\nname = "ours"\nurl = "{self.url}"\nverify_ssl = false\n'
            own, lock = {"Pipfile": f"{source}\n[packages]\n{lines}{more}"}, ["pipenv", "lock"]
        else:  # Poetry holds a package only by depending on it
            lines = "".join(
                f'{name} = "{spec}"\n' for name, spec in {"python": "^3.9", **needs, **(held or {})}.items()
            )
            source = f'[[tool.poetry.source]]\nname = "ours"\nurl = "{self.url}"\n'
            project = f"[tool.poetry]\npackage-mode = false\n\n[tool.poetry.dependencies]\n{lines}\n{source}{more}"
            own, lock = {"pyproject.toml": project}, ["poetry", "lock"]
        own |= {"test_app.py": unittest_for(needs), ".gitignore": ".venv\n__pycache__\n"}
        self.world.write({f"{folder}/{name}": text for name, text in (own | (files or {})).items()})
        self.call(*lock, cwd=self.world.repo / folder)
        self.world.commit()

    def install_and_test(self, clone):
        self.call(sys.executable, "-m", "venv", "--without-pip", ".venv", cwd=clone)
        pip = [sys.executable, "-m", "pip", "--python", ".venv/bin/python", "install", "-r", self.lockfile]
        install = {"pip": pip, "uv": ["uv", "sync", "--locked"], "poetry": ["poetry", "install"]}
        install["pipenv"] = ["pipenv", "install", "--deploy"]  # this checks the hash of the Pipfile
        self.call(*install[self.tool], cwd=clone)
        self.call(clone / ".venv/bin/python", "-m", "unittest", cwd=clone)
        if self.tool == "poetry":  # and it would not change a byte
            self.call("poetry", "lock", *(["--no-update"] if self.name == "poetry-1" else []), cwd=clone)


def start(name, root, monkeypatch):
    if name == "cargo":
        from tests.support.cargo import Cargo  # it builds on this module

        return Cargo(name, root, monkeypatch)
    return (Node if re.match("npm|yarn|pnpm|bun", name) else Python)(name, root, monkeypatch)
