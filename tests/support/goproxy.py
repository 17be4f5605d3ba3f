"""A Go module proxy on loopback, and a driver for the real go command."""

import io
import json
import os
import zipfile
from pathlib import Path

from codegenie.ecosystems.go.client import PLATFORM
from codegenie.ecosystems.go.toolchains import Toolchain
from tests.support.managers import Driver
from tests.support.servers import LONG_AGO, Server
from tests.support.tools import program
from tests.support.world import INSTALLED, trust_one_authority

BUILDS = (INSTALLED / "go-builds").resolve()
"""Every test shares one cache of builds, since compiling the standard library takes longer than all of them."""


def path_of(name):
    return f"example.test/{name}"


def importing(names):
    return "".join(f'import _ "{path_of(name)}"\n' for name in names)


def go_mod(name, needs, go="1.21", more=""):
    lines = "".join(f"\t{path_of(other)} v{version}\n" for other, version in needs.items())
    return f"module {path_of(name)}\n\ngo {go}\n" + (f"\nrequire (\n{lines})\n" if lines else "") + more


class GoProxy(Server):
    def use(self, root, monkeypatch):
        monkeypatch.setenv("GOPROXY", self.url)
        monkeypatch.setenv("GOSUMDB", "off")
        trust_one_authority(root, monkeypatch)
        return self

    def publish(self, spec, needs=None, *, code="", go="1.21", more="", date=LONG_AGO, listed=True, files=None):
        """Its one package imports what it needs. With no `go`, it has no go.mod."""
        name, _, version = spec.partition("@")
        path, needs = path_of(name), needs or {}
        mod = go_mod(name, needs, go, more) if go else f"module {path}\n"
        own = {"lib.go": f"package lib\n{importing(needs)}{code}\n", **({"go.mod": mod} if go else {}), **(files or {})}
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as written:
            for file, text in own.items():
                written.writestr(f"{path}@v{version}/{file}", text)
        self._add(path, version, date, listed, mod=mod.encode(), zip=archive.getvalue())

    def list_toolchain(self, version):
        self._add("golang.org/toolchain", f"0.0.1-go{version}.{PLATFORM}", LONG_AGO, True)

    def _add(self, path, version, date, listed, **files):
        top = "/" + "".join(f"!{c.lower()}" if c.isupper() else c for c in path)
        files["info"] = self.files[f"{top}/@latest"] = json.dumps({"Version": f"v{version}", "Time": date}).encode()
        self.files |= {f"{top}/@v/v{version}.{ending}": data for ending, data in files.items()}
        self.files[f"{top}/@v/list"] = self.files.get(f"{top}/@v/list", b"") + f"v{version}\n".encode() * listed


class Go(Driver):
    """Its toolchain, which `make test` installs, is the only one on PATH."""

    ecosystem = "Go"

    def __init__(self, root, monkeypatch):
        self.toolchain = Toolchain.in_folder(program("go").resolve().parents[1])
        others = (folder for folder in os.get_exec_path() if not Path(folder, "go").exists() or folder == "/usr/bin")
        monkeypatch.setenv("PATH", os.pathsep.join(others))
        BUILDS.mkdir(exist_ok=True)
        super().__init__("go", root, monkeypatch)

    def serve(self):
        return GoProxy().use(self.world.root, self.monkeypatch)

    def env(self, home):
        Path(home, ".config/go/telemetry").mkdir(parents=True)
        Path(home, ".config/go/telemetry/mode").write_text("off")
        flags = {"GOFLAGS": "-modcacherw -buildvcs=false", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
        return flags | {"GOCACHE": str(BUILDS), "GOMODCACHE": f"{home}/modules", "XDG_CONFIG_HOME": f"{home}/.config"}

    def advise(self, id, name, *args, **fields):
        super().advise(id, name if name == "stdlib" else path_of(name), *args, **fields)

    def project(self, needs, *, name="app", folder=".", go="1.21", more="", files=None, tidy=True):
        """Its test imports its package, which imports what it needs."""
        test = 'package app\n\nimport "testing"\n\nfunc TestLoads(t *testing.T) {}\n'
        own = {
            "go.mod": go_mod(name, needs, go, more),
            "app.go": f"package app\n{importing(needs)}",
            "app_test.go": test,
        }
        self.world.write({f"{folder}/{file}": text for file, text in (own | (files or {})).items()})
        if tidy:
            self.call("go", "mod", "tidy", cwd=self.world.repo / folder, GOWORK="off")
        self.world.commit()

    def fix(self, *flags):
        return self.world.fix("--env", f"GOCACHE={BUILDS}", "--env", "CGO_ENABLED=0", "--mount", f"{BUILDS}:rw", *flags)

    def install_and_test(self, clone):
        self.call("go", "test", "./...", cwd=clone)
