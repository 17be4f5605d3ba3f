"""A user's machine in a temporary folder: a repository, advisories, and the real command."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import certifi
import pytest
from click.testing import CliRunner

from codegenie import cli
from tests.support import osv, warm
from tests.support.servers import Registry

BRANCH = "codegenie/vuln-remediation"
CODEGENIE = [sys.executable, "-m", "codegenie"]
INSTALLED = Path(__file__).parents[2] / ".managers"


@dataclass
class Result:
    code: int
    out: str
    err: str

    def __getitem__(self, key):
        return json.loads(self.out)[key]

    @property
    def changes(self):
        return {(c["package"], c["from"], c["to"], c["method"]) for c in self["changes"]}

    @property
    def reasons(self):
        return {finding["id"]: finding["reason"] for finding in self["remaining"]}

    @property
    def found(self):
        return {(f["package"], f["version"], f["id"]) for f in self["findings"]}


def run(*args, command=CODEGENIE, **options):
    args = list(map(str, args))
    done = warm.run(args) if command is CODEGENIE and not options else None
    done = done or subprocess.run([*command, *args], capture_output=True, text=True, timeout=280, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return Result(done.returncode, done.stdout, done.stderr)


def run_here(*args):
    """Runs the command in this process, for a test that patches it."""
    with CliRunner().isolation() as streams, patch("sys.argv", ["codegenie", *map(str, args)]):
        code = cli._run()
        sys.stdout.flush()
        sys.stderr.flush()
        out, err = (stream.getvalue().decode() for stream in streams[:2])
    assert "Traceback" not in err, err
    return Result(code, out, err)


def isolate(tmp_path, monkeypatch):
    """No test sees the developer's settings, or can reach the real advisory server."""
    for name in [
        name
        for name in os.environ
        if name.lower().startswith(("npm_config_", "git_", "codegenie_", "yarn_", "uv_", "poetry_", "maven_"))
    ]:
        monkeypatch.delenv(name)
    (tmp_path / "tmp").mkdir()
    (tmp_path / "gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
    # Each test starts the command anew, so it must not compile its sources each time.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("CODEGENIE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CODEGENIE_ADVISORIES_URL", "http://127.0.0.1:0")
    monkeypatch.setenv("CODEGENIE_GIT_FORGES", "")
    monkeypatch.setenv("CODEGENIE_CHANNEL", "")
    monkeypatch.setenv("MAVEN_OPTS", f"'-Duser.home={tmp_path}'")
    for name, value in {"GOENV": os.devnull, "GOPROXY": "off", "GOMODCACHE": str(tmp_path / "modules")}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


def trust_one_authority(tmp_path, monkeypatch):
    """For a test whose servers speak plain HTTP. Each client would still take a moment to load the system's bundle."""
    first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----\n")
    (bundle := tmp_path / "authority.pem").write_text(first + end)
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.setenv(name, str(bundle))


def use_registry(registry, tmp_path, monkeypatch):
    (tmp_path / "npmrc").write_text(f"registry={registry.url}/\nupdate-notifier=false\nfund=false\n")
    monkeypatch.setenv("NPM_CONFIG_USERCONFIG", str(tmp_path / "npmrc"))
    # It speaks plain HTTP, and Node takes longer to load certificates than to start.
    monkeypatch.delenv("NODE_EXTRA_CA_CERTS", raising=False)


def use_index(index, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    trust_one_authority(tmp_path, monkeypatch)


@contextmanager
def shared_world(tmp_path_factory):
    """A world and its npm registry, for a fixture whose one run serves several tests."""
    root = tmp_path_factory.mktemp("shared")
    with pytest.MonkeyPatch.context() as monkeypatch, closing(Registry()) as registry:
        isolate(root, monkeypatch)
        use_registry(registry, root, monkeypatch)
        yield World(root), registry


class World:
    def __init__(self, root, run_fix=run):
        self.root, self._run_fix = root, run_fix
        self.repo = root / "my répo"
        self.advisories = root / "advisories"
        self.repo.mkdir(exist_ok=True)
        self.advisories.mkdir(exist_ok=True)

    def neighbour(self, name):
        """Another repository on the same machine, with the same advisories."""
        (self.root / name).mkdir()
        other = World(self.root / name, self._run_fix)
        other.advisories = self.advisories
        return other

    def advise(self, id, *args, **fields):
        (self.advisories / f"{id}.json").write_text(json.dumps(osv.record(id, *args, **fields)))

    def write(self, files):
        for name, content in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            text = json.dumps(content, indent=2) + "\n" if isinstance(content, dict) else content
            (self.repo / name).write_bytes(text.encode() if isinstance(text, str) else text)

    def git(self, *args, cwd=None):
        return (
            subprocess.run(["git", *args], cwd=cwd or self.repo, check=True, capture_output=True)
            .stdout.decode()
            .strip()
        )

    def commit(self, files=None):
        self.write(files or {})
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", ".")
        self.git("commit", "--quiet", "--allow-empty", "--message=Work")

    def npm(self, *args, cwd=None):
        cache = f"--cache={tempfile.mkdtemp(dir=self.root)}"
        done = subprocess.run(["npm", *args, cache, "--no-audit"], cwd=cwd or self.repo, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def project(self, dependencies, *, test=None, files=None, lock=(), folder=".", **fields):
        """Locks what is published so far, and commits. By default the tests load each dependency."""
        manifest = {"name": "app", "private": True, "scripts": {"test": "node test.js"}, "dependencies": dependencies}
        loads = "".join(f"require('{name}');" for name in {**dependencies, **fields.get("devDependencies", {})})
        self.write({f"{folder}/package.json": manifest | fields, f"{folder}/test.js": loads if test is None else test})
        self.write(files or {})
        self.lock(folder, lock)
        self.commit()

    def lock(self, folder, flags):
        self.npm("install", "--package-lock-only", "--ignore-scripts", *flags, cwd=self.repo / folder)

    def scan(self, *flags, format="json", imports=False, online=False, run=run):
        """Looking for imports would add half to the time of each small run, so a test asks for it."""
        flags += () if online else ("--offline",)
        flags += () if imports else ("--no-imports",)
        return run("scan", self.repo, "--advisories", self.advisories, "--format", format, *flags)

    def fix(self, *flags, format="json", imports=False):
        flags += () if imports else ("--no-imports",)
        return self._run_fix("fix", self.repo, "--advisories", self.advisories, "--format", format, *flags)

    def on_branch(self, name, revision=BRANCH):
        return json.loads(self.git("show", f"{revision}:{name}"))

    def locked(self, revision=BRANCH):
        packages = self.on_branch("package-lock.json", revision)["packages"]
        return {place.replace("node_modules/", ""): entry.get("version") for place, entry in packages.items() if place}

    def check_branch(self, revision=BRANCH):
        """Does by hand what a reviewer would: a clean install, then the tests."""
        clone = tempfile.mkdtemp(dir=self.root)
        self.git("clone", "--quiet", ".", clone)
        self.git("checkout", "--quiet", self.git("rev-parse", revision), cwd=clone)
        self.npm("ci", cwd=clone)
        self.npm("ls", "--all", cwd=clone)
        self.npm("test", cwd=clone)
