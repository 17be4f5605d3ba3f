"""What the commands of a Rust project's CI job are for."""

import re
from collections.abc import Mapping

from codegenie.ecosystems.commands import Call, CommandRules, Opened, Purpose, Script
from codegenie.ecosystems.model import Inventory
from codegenie.repo.files import Files

ALL_TESTS = "cargo test --workspace"

_CARGO = r"cargo(?: \+\S+)?(?: -\S+)*"
_PURPOSES = (
    (rf"{_CARGO} (test|t)( .*)? --no-run", Purpose.BUILD),
    (rf"{_CARGO} (test|t)", Purpose.TEST),
    (rf"{_CARGO} fetch", Purpose.INSTALL),
    (rf"{_CARGO} (build|b|check|c)", Purpose.BUILD),
    (
        rf"{_CARGO} (fmt|clippy|audit|deny|udeps|machete|semver-checks|msrv|vet|outdated|sort|miri)|rustfmt",
        Purpose.LINT,
    ),
    (rf"{_CARGO} (doc|d|rustdoc)|mdbook", Purpose.DOCS),
    (rf"{_CARGO} (llvm-cov|tarpaulin)|grcov", Purpose.REPORT),
    (rf"{_CARGO} (publish|package|release|login|dist|deb)", Purpose.PUBLISH),
    (rf"{_CARGO} (install|binstall)|rustup|sccache", Purpose.TOOL),
    (rf"{_CARGO} (update|generate-lockfile|add|remove|upgrade|clean|vendor|minimal-versions)", Purpose.UNDO),
    (rf"{_CARGO} (metadata|tree|version|pkgid|locate-project)|(cargo|rustc) -v?Vv?", Purpose.NOTHING),
    (rf"{_CARGO} (bench|fuzz|mutants)", Purpose.REPEAT),
    (r"cross", Purpose.CONTAINER),
)
# Those that run the tests through a plugin, which the sandbox does not have.
_THROUGH_A_PLUGIN = re.compile(rf"{_CARGO} (nextest run|(hack|insta|all-features) test|test-all-features)(?= |$)")
_SELECTION = re.compile(
    r" (?:--(?:workspace|all|all-features|no-default-features|all-targets|lib|bins|tests|release)(?= |$)"
    r"|(?:-p|-F|--package|--features|--exclude|--test|--manifest-path)[ =](?:\"[^\"]*\"|'[^']*'|\S+))"
)


def _open(call: Call) -> Opened | None:
    if not _THROUGH_A_PLUGIN.match(" ".join(call.words)):
        return None
    return Opened([Script("cargo test" + "".join(_SELECTION.findall(" ".join(call.written))))])


def _set_up_by(uses: str, given: Mapping[str, str]) -> str | None:
    """dtolnay's action takes the toolchain as its own revision, unless an input names it."""
    action, _, revision = uses.partition("@")
    if not re.search(r"(rust-|actions-rs/)toolchain$|/setup-rust$", action):
        return None
    named = given.get("toolchain") or given.get("channel") or (revision if action.startswith("dtolnay/") else "")
    return f"rust {named}" if re.fullmatch(r"\d+\.\d+(\.\d+)?", named) else None


def _manifest_test(files: Files, folder: str, inventory: Inventory) -> str:
    return ALL_TESTS


RULES = CommandRules(
    programs="cargo|rustc|rustup|cross",
    launchers=r"rustup run \S+",
    purposes=_PURPOSES,
    open=_open,
    travis_scripts={"rust": "cargo test"},
    orb_commands={"circleci/rust/test": "cargo test", "circleci/rust/lint-test-build": "cargo test"},
    set_up_by=_set_up_by,
    manifest_test=_manifest_test,
    partial_flags=r"--target[ =]\S+",
    drivers={
        "postgresql": "postgres tokio-postgres sqlx-postgres pq-sys",
        "mysql": "mysql mysql_async sqlx-mysql mysqlclient-sys",
        "redis": "redis fred",
        "mongodb": "mongodb",
    },
    suffixes=(".rs",),
)
