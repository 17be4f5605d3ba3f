"""The user's package indexes, as their pip and uv settings name them."""

import ast
import netrc
import os
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

import platformdirs

from codegenie import marked, textfile, tomltext
from codegenie.errors import BadInput, Unavailable
from codegenie.jsontext import Object
from codegenie.redact import remember_secret
from codegenie.sandbox import host
from codegenie.sandbox.network import Address


@dataclass(frozen=True)
class Settings:
    public: str  # the index that installers use when they are told of none
    indexes: tuple[str, ...]  # pip's, the main one first
    links: tuple[str, ...]  # pages or folders that list files of any package
    others: tuple[str, ...]  # uv's
    logins: dict[str, tuple[str, str]]  # by host
    authorities: str | None  # a file of PEM certificates
    trusted: tuple[str, ...]
    proxy: str | None

    @classmethod
    def load(cls) -> "Settings":
        with ThreadPoolExecutor(1) as pool:  # pip takes half a second to start
            usage = pool.submit(_ask_pip, "--isolated", "download", "--help", bare=True)
            values = _pip_config()
        public = re.search(r"--index-url.*?\(default\s+(\S+?)\)", usage.result(), re.S)
        if public is None:
            raise Unavailable("pip does not say which index it uses; install codegenie again")
        no_index = values.get("no-index", "").lower() in ("1", "true", "yes", "on")
        indexes = [] if no_index else [values.get("index-url", public[1]), *values.get("extra-index-url", "").split()]
        others, links = _uv_indexes(), values.get("find-links", "").split()
        logins = _logins([*indexes, *others, *links])
        bundles = (values.get("cert"), *map(os.environ.get, ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")))
        return cls(
            public=public[1],
            indexes=tuple(map(without_login, indexes)),
            links=tuple(map(without_login, links)),
            others=tuple(map(without_login, others)),
            logins=logins,
            authorities=next((path for path in bundles if path and Path(path).is_file()), None),
            trusted=tuple(values.get("trusted-host", "").split()),
            proxy=values.get("proxy"),
        )

    @property
    def places(self) -> tuple[str, ...]:
        return (*self.indexes, *self.links, *self.others)

    def hosts(self) -> set[Address]:
        return {address_of(url) for url in self.places if is_remote(url)}

    def folders(self) -> list[Path]:
        """Those that serve as indexes. Their pages may link to files beside them."""
        folders = [(folder_of(url), url in self.links) for url in self.places if not is_remote(url)]
        return [path.parent if path.name == "simple" and not flat else path for path, flat in folders if path.exists()]


def is_remote(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def folder_of(url: str) -> Path:
    return Path(unquote(urlsplit(url).path) if url.startswith("file:") else url).absolute()


def address_of(url: str) -> Address:
    try:
        return Address.of_url(url)
    except ValueError as error:
        raise BadInput(f"the package index {url!r} is not a URL ({error}); correct it") from error


def without_login(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url)


def uv_indexes(settings: Object) -> list[str]:
    """Those that a uv.toml, or the [tool.uv] table, names."""
    found = [settings.get("index-url"), *(marked.text(index, "url") for index in marked.array(settings, "index"))]
    found += marked.array(settings, "extra-index-url") + marked.array(settings, "find-links")
    return [url for url in found if url and isinstance(url, str)]


def _ask_pip(*args: str, bare: bool = False) -> str:
    env = {"COLUMNS": "400"} | ({"PIP_CONFIG_FILE": os.devnull} if bare else {})
    answer = host.ask_python(None, "-m", "pip", *args, env=env)
    if not answer.ok:
        raise Unavailable(f"`pip {' '.join(args)}` fails; repair your pip configuration:\n{answer.error}")
    return answer.text


def _pip_config() -> dict[str, str]:
    listed = dict(re.findall(r"(?m)^([^=\s]+)=(['\"].*)$", _ask_pip("config", "list")))
    return {
        key.partition(".")[2]: ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")
        for key, value in listed.items()
        if key.startswith(section)
    }


def _uv_indexes() -> list[str]:
    names = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
    found = [re.sub(r"^[\w.-]+=", "", url) for name in names for url in os.environ.get(name, "").split()]
    for path in (os.environ.get("UV_CONFIG_FILE"), platformdirs.user_config_path("uv") / "uv.toml", "/etc/uv/uv.toml"):
        if path and Path(path).is_file():
            found += uv_indexes(tomltext.load(textfile.decode(str(path), textfile.read_bytes(Path(path), str(path)))))
    return found


def _logins(urls: Iterable[str]) -> dict[str, tuple[str, str]]:
    """From the URLs themselves, and from .netrc for their hosts alone."""
    path = Path(os.environ.get("NETRC") or Path.home() / ".netrc")
    try:
        stored = netrc.netrc(path).hosts if path.is_file() else {}
    except netrc.NetrcParseError as error:
        raise BadInput(f"{path} cannot be read at line {error.lineno}; repair it") from error
    found = {}
    for url in filter(is_remote, urls):
        name, parts = address_of(url).host, urlsplit(url)
        if parts.username:
            found[name] = unquote(parts.username), unquote(parts.password or "")
        elif name in stored:
            found.setdefault(name, (stored[name][0], stored[name][2] or ""))
    for user, password in found.values():
        remember_secret(password or user)
    return found
