"""Runs Cargo in the sandbox, with no network and no credentials.

Cargo reads each registry from a folder that we fill. It holds only the releases that may be taken, and so Cargo can
choose no other.
"""

import json
import os
import platform
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec

from codegenie.ecosystems import gitdeps
from codegenie.ecosystems.cargo.lockfile import DEFAULT_SOURCE, Entry
from codegenie.ecosystems.cargo.manifests import DEFAULT_NAME
from codegenie.ecosystems.cargo.registry import CargoRegistry, Need, prefix_of
from codegenie.ecosystems.cargo.settings import url_of
from codegenie.ecosystems.cargo.toolchains import Toolchain
from codegenie.ecosystems.model import Pin, Refused
from codegenie.ecosystems.project import WorkArea
from codegenie.sandbox.job import Access, Job, Run, View
from codegenie.sandbox.network import without_login
from codegenie.sandbox.scratch import put

# The repository's own settings outrank those in Cargo's home, and `--config` outranks both. `+nightly` is rustup's.
# For `cargo test` it keeps a log in which Cargo says what it has built, and each test has a line to itself.
_CARGO = r"""#!/bin/sh
case $1 in +*) shift ;; esac
logs=$CODEGENIE_TEST_LOGS cargo=$(dirname "$RUSTC")/cargo subcommand= for_tests=
unset CODEGENIE_TEST_LOGS
for word; do case $word in -* | always | never | auto) ;; *) subcommand=$word; break ;; esac; done
case ${logs:+$subcommand} in test | t) ;; *) exec "$cargo" --config "$CODEGENIE_CARGO_CONFIG" "$@" ;; esac
ours="--no-fail-fast --message-format=json-render-diagnostics"
for word; do
    shift
    case $for_tests$word in
    -q | --quiet | -v | -vv | --verbose | --no-fail-fast | --message-format=*) ;;
    then-q | then--quiet | then--nocapture | then--no-capture) ;;
    --) set -- "$@" $ours --; ours= for_tests=then ;;
    *) set -- "$@" "$word" ;;
    esac
done
log=$logs/$(ls "$logs" | wc -l | tr -d ' ')-$$
export CARGO_TERM_QUIET=false CARGO_TERM_VERBOSE=false
"$cargo" --config "$CODEGENIE_CARGO_CONFIG" "$@" $ours >"$log" 2>&1
code=$?
grep -av '^{"reason":' "$log"
exit $code
"""
# Debugging information and incremental state take much of a build's time and room. A wrapper such as sccache is absent.
_FOR_BUILDS = {
    "CARGO_INCREMENTAL": "0",
    "CARGO_PROFILE_DEV_DEBUG": "0",
    "CARGO_PROFILE_TEST_DEBUG": "0",
    "CARGO_TERM_COLOR": "never",
    "RUSTC_WRAPPER": "",
    "CARGO_NET_RETRY": "0",
    "CARGO_NET_GIT_FETCH_WITH_CLI": "true",
}


class CargoClient:
    def __init__(self, area: WorkArea, toolchain: Toolchain, registry: CargoRegistry, locked: Sequence[Entry]) -> None:
        self._area, self.toolchain, self._registry = area, toolchain, registry
        self.others: list[Toolchain] = []  # those that only some commands run on
        self._tools = area.box.folder("tools")
        put(self._tools, "cargo", _CARGO.encode())
        (self._tools / "cargo").chmod(0o755)
        # Rust links with `cc`. conda-forge's comes with a compiler, under a longer name.
        if not shutil.which("cc") and (own := min(toolchain.prefix.glob("bin/*-conda-*-cc"), default=None)):
            put(self._tools, "cc", f'#!/bin/sh\nexec {shlex.quote(str(own))} "$@"\n'.encode())
            (self._tools / "cc").chmod(0o755)
        self.git_problem = ""
        try:
            self._commits = gitdeps.served(map(_commit, filter(_is_from_git, locked)), area.git_forges)
        except Refused as refusal:  # Cargo then fails, and this is its hint
            self._commits, self.git_problem = Access(), str(refusal)

    @property
    def host(self) -> str:
        """The target that the toolchain builds for by default."""
        targets = sorted(path.parent.name for path in self.toolchain.prefix.glob("lib/rustlib/*/bin"))
        return targets[0] if targets else f"{platform.machine()}-unknown-linux-gnu"

    def write_registries(
        self,
        folder: Path,
        pins: Iterable[Pin],
        archives: Mapping[Entry, Path] = {},
        narrowed: Mapping[Pin, Mapping[Need, str]] = {},
    ) -> None:
        """Makes a folder of registries that have these releases, with the settings that lead Cargo to them.

        The requirements in `narrowed` are shown as asking for just one version.
        """
        lines: dict[str, list[bytes]] = defaultdict(list)
        for pin in pins:
            if self._registry.published(pin):
                line = self._registry.listing(pin.name).lines[pin.version]
                lines[pin.name].append(_with_exact(line, narrowed[pin]) if pin in narrowed else line)
        sources = list(dict.fromkeys([DEFAULT_SOURCE, *list(self._registry.sources.values())]))
        places = {source: folder / str(number) for number, source in enumerate(sources)}
        settings = [f"registries.{json.dumps(name)}.index = {json.dumps(without_login(url))}"
                    for name, url in self._registry.settings.registries.items()]  # fmt: skip
        for source, place in places.items():
            (place / "index").mkdir(parents=True)
            name = DEFAULT_NAME if source == DEFAULT_SOURCE else f"codegenie-source-{place.name}"
            if source != DEFAULT_SOURCE:
                settings.append(f"source.{name}.registry = {json.dumps(url_of(source), ensure_ascii=False)}")
            settings.append(f'source.{name}.replace-with = "codegenie-{place.name}"')
            settings.append(
                f"source.codegenie-{place.name}.local-registry = {json.dumps(str(place), ensure_ascii=False)}"
            )
        (folder / "config.toml").write_text("\n".join([*settings, ""]))
        for name, own in lines.items():
            path = places[self._registry.source_of(name)] / "index" / prefix_of(name.lower()) / name.lower()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"\n".join([*own, b""]))
        for entry, archive in archives.items():
            shutil.copyfile(archive, places[entry.source] / f"{entry.name}-{entry.version}.crate")

    def run(
        self,
        view: View,
        folder: str,
        command: str,
        registries: Path,
        home: Path,
        env: Mapping[str, str] = {},
        writable: Sequence[Path] = (),
        background: bool = False,
    ) -> Run:
        """`home` is Cargo's own. It gets the settings too, for a test that starts Cargo by its full path."""
        put(home, "config.toml", (registries / "config.toml").read_bytes())
        own = {"CARGO_HOME": str(home), "CODEGENIE_CARGO_CONFIG": str(registries / "config.toml")}
        job = Job(
            ["/bin/sh", "-c", command],
            view,
            self._area.place(folder),
            {**_FOR_BUILDS, **own, **programs(self.toolchain), **env},
            [self._tools, self.toolchain.prefix / "bin"],
            [self._tools, registries, *(path for each in (self.toolchain, *self.others) for path in each.readable)],
            [home, *writable],
            background=background,
        )
        return self._area.box.run(self._area.grants.extend(self._commits.extend(job)))


def programs(toolchain: Toolchain) -> dict[str, str]:
    """The variables that choose a toolchain."""
    return {name.upper(): os.fspath(toolchain.prefix / "bin" / name) for name in ("rustc", "rustdoc")}


def _with_exact(line: bytes, versions: Mapping[Need, str]) -> bytes:
    release = json.loads(line)
    for need in release["deps"]:
        if version := versions.get(msgspec.convert(need, Need)):
            need["req"] = f"={version}"
    return json.dumps(release).encode()


def _is_from_git(entry: Entry) -> bool:
    return entry.source.startswith("git+")


def _commit(entry: Entry) -> gitdeps.GitDependency:
    return gitdeps.GitDependency(re.split("[?#]", entry.source)[0], entry.source.partition("#")[2])
