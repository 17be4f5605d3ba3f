"""The record of Cargo's ecosystem."""

from typing import TYPE_CHECKING

from codegenie.ecosystems.contract import Claimed, Ecosystem, Inventories, LogPatterns, Machine, Manager
from codegenie.ecosystems.model import Inventory, Method, Scheme
from codegenie.repo.files import Files

if TYPE_CHECKING:
    from codegenie.ecosystems.commands import CommandRules
    from codegenie.ecosystems.profile import LanguageProfile
    from codegenie.ecosystems.project import Project, WorkArea
    from codegenie.ecosystems.runtimes import Runtimes

_LOGS = LogPatterns(
    noise=r"^ +(Compiling|Checking|Fresh|Unpacking) [\w-]+ v\d|^note: run with `RUST_BACKTRACE"
    r"|^test .+ \.\.\. (ok|ignored)|^running \d+ tests?$|^test result: ok\.|^ +(Running|Doc-tests|Finished) ",
    failures_heading=r"^---- .+ stdout ----$",
    compile_error=r"^error\[E\d{4}\]: ",
    install_error=r"^error: failed to run custom build command",
    needs_older=((r"type annotations needed for `Box<_>`", "1.79"),),
    needs_newer=((r"requires rustc (\d+\.\d+)", ""), (r"feature `edition2024` is required", "1.85")),
)


def _scheme() -> Scheme:
    from codegenie.ecosystems.cargo import semver

    return semver


def _read(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.cargo.reader import read

    return claimed.each(read)


def _read_unlocked(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.cargo.unlocked import read

    return read(claimed)


def _why_unlocked(files: Files, path: str) -> str | None:
    from codegenie.ecosystems.cargo.manifests import why_unlocked

    return why_unlocked(files, path)


def _find_copies(files: Files) -> list[str]:
    if not (marked := {path.rpartition("/")[0] for path in files.paths if path.endswith("/.cargo-checksum.json")}):
        return []
    from codegenie.ecosystems.cargo.manifests import copies_among

    return copies_among(files, marked)


def _open_project(area: "WorkArea", inventory: Inventory) -> "Project":
    from codegenie.ecosystems.cargo.project import open_project

    return open_project(area, inventory)


def _profile() -> "LanguageProfile":
    from codegenie.ecosystems.cargo.profile import PROFILE

    return PROFILE


def _commands() -> "CommandRules":
    from codegenie.ecosystems.cargo.commands import RULES

    return RULES


def _runtimes() -> "Runtimes":
    from codegenie.ecosystems.cargo.toolchains import RUST

    return RUST


def _machine() -> Machine:
    from codegenie.ecosystems.cargo import machine

    return machine


CARGO = Ecosystem(
    name="crates.io",
    purl_type="cargo",
    runtime="Rust",
    engines_field="rust-version",
    normalise=lambda name: name,  # a lockfile has the spelling under which the crate was first published
    one_spelling=True,
    confusable=lambda name: (name.replace("-", "_"), name.replace("_", "-")),
    load_scheme=_scheme,
    managers=(
        Manager("cargo", r"Cargo\.lock", _read, frozenset(Method) - {Method.OVERRIDE}, _open_project, follows=True),
    ),
    manifests=("Cargo.toml",),
    recognise=lambda path, text: None,
    why_unlocked=_why_unlocked,
    read_unlocked=_read_unlocked,
    find_copies=_find_copies,
    project_files=("Cargo.toml",),
    load_profile=_profile,
    logs=_LOGS,
    generated_folders=(),  # the build's output is kept outside the checkout
    load_machine=_machine,
    load_commands=_commands,
    load_runtimes=_runtimes,
)
