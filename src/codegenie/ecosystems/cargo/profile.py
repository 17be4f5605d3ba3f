"""What `gather` and the queries know about Rust."""

from codegenie.ecosystems.declared import Manifest
from codegenie.ecosystems.profile import LanguageProfile
from codegenie.text.textfile import TextFile

_FRAMEWORKS = {
    "server": "actix-web axum rocket warp hyper tonic poem salvo tide",
    "interface": "tauri leptos yew dioxus egui iced bevy ratatui",
    "data": "diesel sqlx sea-orm rusqlite tokio-postgres mongodb redis",
    "jobs": "rdkafka lapin",
    "command line": "clap structopt argh",
}
# rustup's file holds a channel's name, or else TOML.
CHANNEL = r"""^()[ \t]*(?:(?:toolchain\.)?channel[ \t]*=[ \t]*["'])?((?:\d|stable|beta|nightly)[^\s"'#]*)"""
TOOLCHAIN_FILES = ("rust-toolchain", "rust-toolchain.toml")


def _read_manifest(path: str, file: TextFile) -> Manifest:
    from codegenie.ecosystems.cargo.declared import read

    return read(path, file)


PROFILE = LanguageProfile(
    languages=("Rust",),
    manifest_globs=("Cargo.toml",),
    read_manifest=_read_manifest,
    dependency_globs=("Cargo.lock", ".cargo-checksum.json", ".cargo/{config,config.toml}"),
    runtimes=("rust",),
    version_files=dict.fromkeys(TOOLCHAIN_FILES, "rust"),
    version_patterns=dict.fromkeys(TOOLCHAIN_FILES, CHANNEL),
    syft_type="rust-crate",
    frameworks=_FRAMEWORKS,
    test_frameworks=("rstest", "proptest", "quickcheck", "insta", "test-case", "assert_cmd", "trybuild", "cucumber"),
    test_cases=(rb"#\[(?:\w+::)*(?:test|rstest)[\](]",),
    test_signs={b"#[test]": "cargo test"},
    tests_in_source=True,
    build_helpers=("cc", "cmake", "pkg-config"),
    workspace_manifest="Cargo.toml",
)
