"""A sparse Cargo registry on loopback, and a driver of the real Cargo for the tests that all managers share."""

import hashlib
import io
import json
import os
import re
import shutil
import tarfile
from pathlib import Path

from codegenie.ecosystems.cargo.registry import prefix_of
from tests.support.managers import Driver
from tests.support.servers import LONG_AGO, Server
from tests.support.tools import program
from tests.support.world import INSTALLED, World, trust_one_authority


def table(entries):
    def value(given):
        if isinstance(given, dict):
            return "{ " + ", ".join(f"{key} = {json.dumps(each)}" for key, each in given.items()) + " }"
        return json.dumps(given)

    return "".join(f"{name} = {value(given)}\n" for name, given in entries.items())


def manifest(name, needs, more="", version="0.1.0"):
    return (
        f'[package]\nname = "{name}"\nversion = "{version}"\nedition = "2021"\n{more}\n[dependencies]\n{table(needs)}'
    )


def calling(names):
    """A library whose function and whose one test call each of these crates."""
    calls = "".join(f"{name}::check(); " for name in names)
    return f"pub fn check() {{ {calls}}}\n\n#[test]\nfn calls_its_crates() {{ check() }}\n"


class Crates(Server):
    @property
    def index(self):
        return f"sparse+{self.url}/index/"

    def publish(self, spec, needs=None, *, code=None, date=LONG_AGO, features=None, files=None, more="", **fields):
        """A need is a requirement, or a table as in a manifest. By default the crate calls those that it must have."""
        name, _, version = spec.partition("@")
        needs = {slot: each if isinstance(each, dict) else {"version": each} for slot, each in (needs or {}).items()}
        more += f'rust-version = "{fields["rust_version"]}"\n' if "rust_version" in fields else ""
        targeted = {slot: dict(each) for slot, each in needs.items() if "target" in each}
        more += "".join(
            f"[target.'{each.pop('target')}'.dependencies]\n{table({slot: each})}" for slot, each in targeted.items()
        )
        general = {slot: each for slot, each in needs.items() if slot not in targeted}
        contents = {
            "Cargo.toml": f"{manifest(name, general, more, version)}\n[features]\n{table(features or {})}",
            "src/lib.rs": code or calling(slot for slot, each in needs.items() if not each.get("optional")),
        }
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for path, text in (contents | (files or {})).items():
                member = tarfile.TarInfo(f"{name}-{version}/{path}")
                member.size, member.mtime = len(text.encode()), 1_500_000_000
                archive.addfile(member, io.BytesIO(text.encode()))
        usual = {"features": [], "optional": False, "default_features": True, "kind": "normal"}
        deps = [usual | {"name": slot, "req": each.pop("version")} | each for slot, each in needs.items()]
        line = {"name": name, "vers": version, "deps": deps, "features": features or {}, "yanked": False}
        line |= {"cksum": hashlib.sha256(buffer.getvalue()).hexdigest(), "pubtime": date, **fields}
        path = f"/index/{prefix_of(name)}/{name}"
        self.files["/index/config.json"] = json.dumps(
            {"dl": f"{self.url}/dl", "auth-required": bool(self.token)}
        ).encode()
        self.files[path] = self.files.get(path, b"") + json.dumps(line).encode() + b"\n"
        self.files[f"/dl/{name}/{version}/download"] = buffer.getvalue()

    def yank(self, spec):
        name, _, version = spec.partition("@")
        path = f"/index/{prefix_of(name)}/{name}"
        lines = map(json.loads, self.files[path].splitlines())
        self.files[path] = "".join(json.dumps(x | {"yanked": x["vers"] == version}) + "\n" for x in lines).encode()


def _as_cargo(needs):
    """npm's exact version is Cargo's caret."""
    return {
        name: re.sub(r"^(?=\d+\.\d+\.\d+$)", "=", each) if isinstance(each, str) else each
        for name, each in needs.items()
    }


class Cargo(Driver):
    ecosystem, lockfile, overrides = "crates.io", "Cargo.lock", False

    def __init__(self, name, root, monkeypatch):
        self.name, self.world, self.server = name, World(root), Crates()
        if (INSTALLED / "cargo").exists() or not shutil.which("cargo"):
            monkeypatch.setenv("PATH", f"{program('cargo').parent}{os.pathsep}{os.environ['PATH']}")
        for variable in [variable for variable in os.environ if variable.startswith("CARGO_")]:
            monkeypatch.delenv(variable)
        self.home = root / "cargo-home"
        self.home.mkdir()
        self.settings = f'[source.crates-io]\nreplace-with = "ours"\n[source.ours]\nregistry = "{self.server.index}"\n'
        (self.home / "config.toml").write_text(self.settings)
        monkeypatch.setenv("CARGO_HOME", str(self.home))
        monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup"))
        trust_one_authority(root, monkeypatch)

    def env(self, home):
        for name in self.home.iterdir():
            shutil.copy(name, home)
        return {"CARGO_HOME": home, "CARGO_TARGET_DIR": f"{home}/target", "CARGO_PROFILE_DEV_DEBUG": "0"}

    def publish(self, spec, needs=None, *, beside=None, broken=False, **fields):
        fields |= {"code": 'pub fn check() { panic!("its interface changed") }'} if broken else {}
        self.server.publish(spec, _as_cargo({**(needs or {}), **(beside or {})}), **fields)

    def project(self, needs, *, held=None, files=None, more=""):
        """Cargo holds a crate only by depending on it."""
        needs = _as_cargo({**needs, **(held or {})})
        own = {"Cargo.toml": manifest("app", needs, f"{more}\n[lib]\ndoctest = false\n"), "src/lib.rs": calling(needs)}
        self.lock(own | (files or {}))

    def lock(self, files):
        self.world.write(files | {".gitignore": "/target/\n"})
        self.call("cargo", "generate-lockfile")
        self.world.commit()

    def install_and_test(self, clone):
        self.call("cargo", "test", "--locked", "--workspace", cwd=clone)
        self.call("cargo", "fetch", cwd=clone)  # and it would not change a byte
