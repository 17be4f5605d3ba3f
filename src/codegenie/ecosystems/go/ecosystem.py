"""The record of the Go ecosystem."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from codegenie.ecosystems.contract import (
    Claimed,
    Ecosystem,
    Flaw,
    Inventories,
    LogPatterns,
    Lookups,
    Machine,
    Manager,
    Reached,
)
from codegenie.ecosystems.model import Inventory, Method, Scheme
from codegenie.repo.files import Files
from codegenie.text.textfile import MAX_BYTES

if TYPE_CHECKING:
    from codegenie.ecosystems.commands import CommandRules
    from codegenie.ecosystems.layout import Layout
    from codegenie.ecosystems.profile import LanguageProfile
    from codegenie.ecosystems.project import Project, WorkArea
    from codegenie.ecosystems.runtimes import Runtimes

_LOGS = LogPatterns(
    noise=r"^go: downloading |^=== (RUN|PAUSE|CONT|NAME) |^\s*--- PASS: |^(ok  |\?   )\t",
    failed_test=r"^\s*--- FAIL: ",
    compile_error=r"^\S+\.go:\d+:\d+: ",
    install_error=r"^go: \S+: ",
    fatal=r"^(panic|fatal error): ",
)


def _scheme() -> Scheme:
    from codegenie.ecosystems.go import versions

    return versions


def _read(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.go.reader import read

    return read(claimed)


def _find_copies(files: Files) -> Iterator[str]:
    """The modules that vendor/modules.txt lists. Other tools, and people, keep things in vendor/ too."""
    listing = "vendor/modules.txt"
    homes = (path.removesuffix(listing) for path in files.paths if f"/{path}".endswith(f"/{listing}"))
    own = [home + listing for home in homes if f"{home}go.mod" in files.paths or f"{home}go.work" in files.paths]
    for path, data in files.read_many(own, MAX_BYTES).items() if own else ():
        for module in re.findall(r"(?m)^# (\S+) v", data.decode(errors="replace")):
            yield path.removesuffix("modules.txt") + module


def _open_project(area: "WorkArea", inventory: Inventory) -> "Project":
    from codegenie.ecosystems.go.project import open_project

    return open_project(area, inventory)


def _find_calls(lookups: Lookups, inventory: Inventory, flaws: Sequence[Flaw]) -> Reached:
    from codegenie.ecosystems.go.calls import find_calls

    return find_calls(lookups, inventory, flaws)


def _profile() -> "LanguageProfile":
    from codegenie.ecosystems.go.profile import PROFILE

    return PROFILE


def _layout() -> "Layout":
    from codegenie.ecosystems.go.layout import GoLayout

    return GoLayout()


def _commands() -> "CommandRules":
    from codegenie.ecosystems.go.commands import RULES

    return RULES


def _runtimes() -> "Runtimes":
    from codegenie.ecosystems.go.toolchains import RUNTIMES

    return RUNTIMES


def _machine() -> Machine:
    from codegenie.ecosystems.go import machine

    return machine


GO = Ecosystem(
    name="Go",
    purl_type="golang",
    purl_version=lambda pin: pin.version if pin.name == "stdlib" or not pin.version else f"v{pin.version}",
    runtime="Go",
    engines_field="go",
    normalise=lambda name: "stdlib" if name == "toolchain" else name,  # a module's path is case-sensitive
    one_spelling=True,
    other_names={"stdlib": ("toolchain",)},  # the go command and the compiler come in the same release
    load_scheme=_scheme,
    managers=(Manager("go", r"go\.(?:mod|work)", _read, frozenset(Method), _open_project),),
    manifests=(),
    recognise=lambda path, text: None,
    why_unlocked=lambda files, path: None,
    find_copies=_find_copies,
    project_files=("go.mod", "go.work"),
    find_calls=_find_calls,
    load_profile=_profile,
    load_layout=_layout,
    logs=_LOGS,
    generated_folders=(),
    load_machine=_machine,
    load_commands=_commands,
    load_runtimes=_runtimes,
)
