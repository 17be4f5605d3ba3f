"""Node's releases, and the installations of Node and npm that a project runs on."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from codegenie.ecosystems import conda
from codegenie.ecosystems.conda import Channel
from codegenie.ecosystems.javascript import semver
from codegenie.ecosystems.runtimes import Runtimes, Wanted
from codegenie.errors import OutOfMemory, Unavailable
from codegenie.sandbox import host

# The lines with long-term support: when each came out, and its name in nvm and in images' tags.
_LINES = {
    "6": (date(2016, 4, 26), "boron"),
    "8": (date(2017, 5, 30), "carbon"),
    "10": (date(2018, 4, 24), "dubnium"),
    "12": (date(2019, 4, 23), "erbium"),
    "14": (date(2020, 4, 21), "fermium"),
    "16": (date(2021, 4, 20), "gallium"),
    "18": (date(2022, 4, 19), "hydrogen"),
    "20": (date(2023, 4, 18), "iron"),
    "22": (date(2024, 4, 24), "jod"),
    "24": (date(2025, 5, 6), "krypton"),
    "26": (date(2026, 5, 5), "lithium"),
}
NODE = Runtimes(
    name="node",
    title="Node",
    package="nodejs",
    scheme=semver,
    series_length=1,
    released={series: day for series, (day, _) in _LINES.items()},
    in_use_at_once=4,
    oldest="6",
    aliases={"argon": "4"} | {name: series for series, (_, name) in _LINES.items()},
    manager="npm",
    manifests=("package.json",),
    switches=r"(nvm|fnm) (install|use)",
    image_tools=r"\b(npm run|yarn( run)?|pnpm( run)?) (build|compile|test)|\bnpm test|\bnpx |\btsc\b",
)
# npm 8.3 is the first that knows `overrides`.
LOCKING_NPM = ">=8.3"
_FOR_DOWNLOADS = Wanted(("22", "24", "20", "18", "26"), ">=18")


@dataclass(frozen=True)
class Toolchain:
    node: Path
    version: str
    npm: Path  # the package's folder

    @classmethod
    def find(cls) -> "Toolchain":
        """The Node and npm on PATH."""
        # Version managers put shims on PATH; only Node itself knows where it is.
        answer = host.ask("node", "-p", "process.versions.node + '\\n' + process.execPath", env={"NODE_OPTIONS": ""})
        if not answer.ok and re.search(r"(?i)out of memory|\bOOM\b|allocat|failed to map segment", answer.error):
            raise OutOfMemory
        if not answer.ok or answer.text.count("\n") != 1:
            raise Unavailable(f"node does not run ({answer.error}); {host.HOW_TO_GET['node']}")
        version, path = answer.text.split("\n")
        node = Path(path).resolve()
        homes = (host.find("npm").resolve().parent.parent, node.parent.parent / "lib/node_modules/npm")
        npm = next((home for home in homes if (home / "bin/npm-cli.js").is_file()), None)
        if npm is None:
            raise Unavailable(f"npm is not installed beside {node}; {host.HOW_TO_GET['npm']}")
        return cls(node, version, npm)

    @classmethod
    def at(cls, version: str, prefix: Path) -> "Toolchain":
        return cls(prefix / "bin/node", version, prefix / "lib/node_modules/npm")

    @property
    def npm_version(self) -> str:
        return str(json.loads((self.npm / "package.json").read_bytes())["version"])

    @property
    def prefix(self) -> Path:
        return self.node.parent.parent

    @property
    def readable(self) -> list[Path]:
        is_installation = self.node.parent.name == "bin" and self.prefix != Path("/")
        return [*(conda.readable(self.prefix) if is_installation else []), self.node, self.npm]

    @property
    def can_lock(self) -> bool:
        return semver.satisfies(self.version, ">=16") and semver.satisfies(self.npm_version, LOCKING_NPM)


def provide(wanted: Wanted, channel: Channel) -> Toolchain:
    return NODE.provide(wanted, channel, _installed(), Toolchain.at)


def for_downloads(own: Toolchain, channel: Channel) -> Toolchain:
    """The toolchain whose npm installs and relocks: the project's own, unless that is too old."""
    if own.can_lock and semver.satisfies(own.version, _FOR_DOWNLOADS.allowed):
        return own
    usable = [each for each in _installed() if each.can_lock]
    return usable[0] if usable else NODE.provide(_FOR_DOWNLOADS, channel, (), Toolchain.at)


def _installed() -> Iterator[Toolchain]:
    """This machine's Nodes that have an npm: the one on PATH, and then nvm's, newest first."""
    if shutil.which("node") and shutil.which("npm"):
        try:
            yield Toolchain.find()
        except OutOfMemory:
            raise
        except Unavailable:  # such as a version manager's shim with no version selected. `doctor` reports it
            pass
    folders = Path(os.environ.get("NVM_DIR") or Path.home() / ".nvm").glob("versions/node/v*")
    for folder in sorted(folders, key=lambda folder: conda.newest_first(folder.name)):
        if (found := Toolchain.at(folder.name[1:], folder)).node.exists() and found.npm.exists():
            yield found
