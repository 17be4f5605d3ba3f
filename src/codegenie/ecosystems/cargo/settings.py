"""The user's own settings for Cargo: registries, mirrors, tokens, the proxy and certificates."""

import os
import re
import shutil
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from codegenie.ecosystems.cargo.lockfile import DEFAULT_SOURCE
from codegenie.ecosystems.cargo.manifests import DEFAULT_NAME, SETTINGS
from codegenie.errors import BadInput, Unavailable
from codegenie.sandbox import host
from codegenie.sandbox.network import without_login
from codegenie.sandbox.scratch import scratch_folder
from codegenie.secrets.redact import remember_secret
from codegenie.text import nested, textfile, tomltext
from codegenie.text.jsontext import Object


def url_of(source: str) -> str:
    """A lockfile's source as Cargo's settings write it."""
    return source.removeprefix("registry+")


def source_of(url: str) -> str:
    if _same(url, url_of(DEFAULT_SOURCE)):
        return DEFAULT_SOURCE
    return url if url.startswith("sparse+") else f"registry+{url}"


def _same(one: str, other: str) -> bool:
    return one.rstrip("/").removesuffix(".git") == other.rstrip("/").removesuffix(".git")


@dataclass(frozen=True)
class CargoSettings:
    home: Path
    values: Object
    registries: Mapping[str, str]  # the index of each, by name
    tokens: Mapping[str, str]  # by the same names
    programs: Path | None  # the folder of a Cargo to ask, besides the one on PATH

    @classmethod
    def load(cls, programs: Path | None = None) -> "CargoSettings":
        home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
        values, credentials = _read(home, *SETTINGS), _read(home, "credentials", "credentials.toml")
        named = (re.fullmatch(r"CARGO_REGISTRIES_(\w+)_INDEX", name) for name in os.environ)
        names = {*nested.table(values, "registries")} - {DEFAULT_NAME}
        names |= {found[1].lower().replace("_", "-") for found in named if found}

        def setting(name: str, key: str) -> str:
            variable = os.environ.get(f"CARGO_REGISTRIES_{name}_{key}".upper().replace("-", "_"))
            return (
                variable
                or nested.text(credentials, "registries", name, key)
                or nested.text(values, "registries", name, key)
            )

        tokens = {name: token for name in names if (token := setting(name, "token"))}
        for token in tokens.values():
            remember_secret(token.removeprefix("Bearer "))
        return cls(
            home, values, {name: url for name in sorted(names) if (url := setting(name, "index"))}, tokens, programs
        )

    @cached_property
    def default_index(self) -> str:
        for path in filter(None, [self.programs, os.environ.get("PATH")]):
            if shutil.which("cargo", path=path) and (url := _ask_for_default_index(str(path))):
                return f"sparse+{url}"
        raise Unavailable(f"no Cargo here names its registry; install a later Rust, or name a mirror in {self.file}")

    @property
    def file(self) -> str:
        return str(self.home / "config.toml")

    @property
    def proxy(self) -> str | None:
        return os.environ.get("CARGO_HTTP_PROXY") or nested.text(self.values, "http", "proxy") or None

    @property
    def authorities(self) -> Path | None:
        if named := nested.text(self.values, "http", "cainfo"):
            named = str(self.home.parent / named)
        path = os.environ.get("CARGO_HTTP_CAINFO") or named or os.environ.get("SSL_CERT_FILE")
        return Path(path) if path else None

    @property
    def own_indexes(self) -> list[str]:
        """Those that the settings name, and the default one unless a mirror replaces it."""
        mirrors = [nested.text(source, "registry") for source in nested.table(self.values, "source").values()]
        is_replaced = nested.text(self.values, "source", DEFAULT_NAME, "replace-with")
        urls = [*([] if is_replaced else [self.default_index]), *self.registries.values(), *mirrors]
        return [url.removeprefix("sparse+") for url in urls if url.startswith("sparse+")]

    def index_for(self, source: str) -> str:
        """The address of the index that serves a lockfile's source, after replacements. It ends with a slash."""
        sources = nested.table(self.values, "source")
        is_replaced = nested.text(sources, DEFAULT_NAME, "replace-with")
        url = self.default_index if source == DEFAULT_SOURCE and not is_replaced else url_of(source)
        names = (name for name, each in sources.items() if _same(nested.text(each, "registry"), url))
        name, seen = DEFAULT_NAME if source == DEFAULT_SOURCE else next(names, ""), set()
        while name := nested.text(sources, name, "replace-with"):
            if name in seen or not (name in sources or name in self.registries):
                raise BadInput(f"{self.file}: `replace-with = {name!r}` leads to no source; correct it")
            seen.add(name)
            url = nested.text(sources, name, "registry") or self.registries.get(name, f"the source {name}")
        if not url.startswith("sparse+"):
            raise Unavailable(
                f"codegenie reads only sparse registries, and {without_login(url)} is not one; "
                f"name its `sparse+` address as its replacement in {self.file}"
            )
        return url.removeprefix("sparse+").rstrip("/") + "/"

    def token_for(self, index: str) -> str | None:
        own = (name for name, url in self.registries.items() if _same(url, f"sparse+{index}"))
        return next((self.tokens[name] for name in own if name in self.tokens), None)


def _ask_for_default_index(path: str) -> str | None:
    """Cargo names the address only when it fails to reach it, so it is given a proxy of ours that takes no call."""
    with socket.socket() as closed, scratch_folder() as home:
        closed.bind(("127.0.0.1", 0))
        env = {"PATH": path, "CARGO_HOME": str(home), "CARGO_REGISTRIES_CRATES_IO_PROTOCOL": "sparse"}
        env |= {"CARGO_HTTP_PROXY": f"http://127.0.0.1:{closed.getsockname()[1]}", "no_proxy": "", "NO_PROXY": ""}
        env |= {"CARGO_NET_RETRY": "0", "CARGO_NET_OFFLINE": "false", "RUSTUP_AUTO_INSTALL": "0"}
        answer = host.ask("cargo", "search", f"--registry={DEFAULT_NAME}", "any", cwd=Path(os.sep), env=env)
    return next(iter(re.findall(r"(https://[^\s`]+/)config\.json", answer.error)), None)


def _read(home: Path, *names: str) -> Object:
    path = next((home / name for name in names if (home / name).exists()), None)
    return tomltext.load(textfile.decode(str(path), textfile.read_bytes(path, str(path)))) if path else {}
