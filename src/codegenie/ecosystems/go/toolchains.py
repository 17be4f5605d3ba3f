"""Go's releases, and those that this machine has. None is run to find out: each names its version in a file."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from codegenie.ecosystems import conda
from codegenie.ecosystems.go import versions
from codegenie.ecosystems.runtimes import Runtimes

RUNTIMES = Runtimes(
    name="go",
    title="Go",
    package="go",
    scheme=versions,
    series_length=2,
    released={
        "1.18": date(2022, 3, 15),
        "1.19": date(2022, 8, 2),
        "1.20": date(2023, 2, 1),
        "1.21": date(2023, 8, 8),
        "1.22": date(2024, 2, 6),
        "1.23": date(2024, 8, 13),
        "1.24": date(2025, 2, 11),
        "1.25": date(2025, 8, 12),
        "1.26": date(2026, 2, 10),
    },
    in_use_at_once=2,
    oldest="1.18",
    aliases={},
    manifests=("go.work", "go.mod"),
    switches=r"gimme|goenv (install|global|local)",
    image_tools=r"\bgo test\b",
    fetches_itself=True,
    images=("golang",),
)

# Where golang.org/dl, mise, asdf and goenv keep their releases.
_MANAGED = ("sdk/go*", ".local/share/mise/installs/go/*", ".asdf/installs/golang/*/go", ".goenv/versions/*")


@dataclass(frozen=True)
class Toolchain:
    root: Path  # GOROOT
    version: str

    @classmethod
    def in_folder(cls, root: Path) -> "Toolchain | None":
        with suppress(OSError):  # it is no installation
            name = (root / "VERSION").read_text(errors="replace").partition("\n")[0].partition(" ")[0]
            if (version := versions.of_go(name)) and os.access(root / "bin/go", os.X_OK):
                return cls(root.resolve(), version)
        return None

    @classmethod
    def from_conda(cls, version: str, prefix: Path) -> "Toolchain":
        return cls(prefix / "go", versions.of_go(version) or version)

    @property
    def readable(self) -> list[Path]:
        """Debian's package links to its sources in /usr/share."""
        return list(dict.fromkeys([self.root, (self.root / "src").resolve().parent]))


def from_conda() -> Iterator[Toolchain]:
    """Those that earlier runs have fetched."""
    yield from (Toolchain.from_conda(*each) for each in conda.cached(RUNTIMES.package))


def installed() -> Iterator[Toolchain]:
    """Those on PATH, in its order, and then those of version managers."""
    programs = (Path(folder, "go") for folder in os.get_exec_path() if Path(folder).is_absolute())
    roots = [program.resolve().parent.parent for program in programs if os.path.isfile(program)]  # noqa: PTH113 (never raises)
    roots += [Path(os.environ["GOROOT"])] if os.environ.get("GOROOT") else []
    roots += [root for pattern in _MANAGED for root in sorted(Path.home().glob(pattern), reverse=True)]
    yield from dict.fromkeys(filter(None, map(Toolchain.in_folder, roots)))
