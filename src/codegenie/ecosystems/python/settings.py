"""The user's package indexes, as their pip and uv settings name them."""

import ast
import netrc
import operator
import os
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import platformdirs

from codegenie.errors import BadInput, Unavailable
from codegenie.sandbox import host
from codegenie.sandbox.network import Address, without_login
from codegenie.secrets.redact import remember_secret
from codegenie.text import nested, textfile, tomltext
from codegenie.text.jsontext import Object

Login = tuple[str, str]


@dataclass(frozen=True)
class PipSettings:
    public: str  # the index that installers use when they are told of none
    indexes: tuple[str, ...]  # pip's, the main one first
    links: tuple[str, ...]  # pages or folders that list files of any package
    others: tuple[str, ...]  # uv's
    logins: Mapping[str, Login | None]  # by the URL of each remote index
    authorities: str | None  # a file of PEM certificates
    trusted: tuple[str, ...]
    proxy: str | None

    @classmethod
    def load(cls) -> "PipSettings":
        with ThreadPoolExecutor(1) as pool:  # pip takes half a second to start
            asked = pool.submit(public_index)
            values = _pip_config()
        public = asked.result()
        no_index = values.get("no-index", "").lower() in ("1", "true", "yes", "on")
        indexes = [] if no_index else [values.get("index-url", public), *values.get("extra-index-url", "").split()]
        others, links = _uv_indexes(), values.get("find-links", "").split()
        logins = _logins([*indexes, *others, *links])
        bundles = (values.get("cert"), *map(os.environ.get, ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")))
        return cls(
            public=public,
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

    @property
    def has_logins(self) -> bool:
        return any(self.logins.values())

    def variables(self) -> dict[str, str]:
        """The indexes as pip's environment variables, with no logins."""
        main = {"PIP_INDEX_URL": self.indexes[0]} if self.indexes else {"PIP_NO_INDEX": "1"}
        more = {"PIP_EXTRA_INDEX_URL": self.indexes[1:], "PIP_FIND_LINKS": self.links, "PIP_TRUSTED_HOST": self.trusted}
        return main | {name: " ".join(values) for name, values in more.items()}

    def with_logins_in(self, urls: Iterable[str]) -> "PipSettings":
        """The settings with the logins that a project's own index URLs hold."""
        own = {without_login(url).rstrip("/"): login for url in urls if is_remote(url) and (login := _login_in(url))}
        return replace(self, logins={**self.logins, **own})

    def login_for(self, url: str) -> Login | None:
        """The login of the index on the same server whose path is nearest. If two are as near, neither's is sent."""
        steps = _steps(url)
        nearness = {index: sum(takewhile(bool, map(operator.eq, steps, _steps(index)))) for index in self.logins}
        nearest = max(nearness.values(), default=0)
        found = {login for index, login in self.logins.items() if nearest and nearness[index] == nearest}
        return found.pop() if len(found) == 1 else None

    def with_login(self, url: str) -> str:
        login = self.login_for(url) if is_remote(url) else None
        return url.replace("://", f"://{quote(login[0], safe='')}:{quote(login[1], safe='')}@", 1) if login else url

    def netrc_for(self, urls: Iterable[str]) -> str:
        """A .netrc for these indexes. It has one login for each host, so a host whose indexes differ is left out."""
        by_host: dict[str, set[Login | None]] = {}
        for url in filter(is_remote, urls):
            by_host.setdefault(address_of(url).host, set()).add(self.login_for(url))
        agreed = {name: login for name, logins in by_host.items() if len(logins) == 1 and (login := logins.pop())}
        return "".join(f"machine {h} login {u} password {p or chr(34) * 2}\n" for h, (u, p) in agreed.items())

    def hosts(self) -> set[Address]:
        return {address_of(url) for url in self.places if is_remote(url)}

    def folders(self) -> list[Path]:
        """The folders that serve as indexes. Their pages may link to files beside them."""
        folders = [(folder_of(url), url in self.links) for url in self.places if not is_remote(url)]
        return [path.parent if path.name == "simple" and not flat else path for path, flat in folders if path.exists()]


@cache
def public_index() -> str:
    """The index that pip uses when no setting names one."""
    usage = _ask_pip("--isolated", "download", "--help", bare=True)
    if not (default := re.search(r"--index-url.*?\(default\s+(\S+?)\)", usage, re.S)):
        raise Unavailable("pip does not say which index it uses; install codegenie again")
    return default[1]


def is_public(url: str) -> bool:
    """Whether a URL is that of the default index. Old files name it by its former address, under Python's domain."""
    is_former = re.match(r"https?://\w+\.python\.org(/|$)", url) is not None
    return is_former or (is_remote(url) and url.rstrip("/") == public_index().rstrip("/"))


def is_remote(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def folder_of(url: str) -> Path:
    return Path(unquote(urlsplit(url).path) if url.startswith("file:") else url).absolute()


def address_of(url: str) -> Address:
    try:
        return Address.of_url(url)
    except ValueError as error:
        raise BadInput(f"the package index {url!r} is not a URL ({error}); correct it") from error


def uv_indexes(settings: Object) -> list[str]:
    """The indexes that a uv.toml, or the [tool.uv] table, names."""
    found = [settings.get("index-url"), *(nested.text(index, "url") for index in nested.array(settings, "index"))]
    found += nested.array(settings, "extra-index-url") + nested.array(settings, "find-links")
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


def _steps(url: str) -> list[str]:
    """The server, and then each folder of the path."""
    parts = urlsplit(url)
    return [f"{parts.scheme}://{address_of(url)}", *filter(None, parts.path.split("/"))]


def _login_in(url: str) -> Login | None:
    address_of(url)  # raises if the URL cannot be parsed
    parts = urlsplit(url)
    return _remembered(unquote(parts.username), unquote(parts.password or "")) if parts.username else None


def _remembered(user: str, password: str) -> Login:
    remember_secret(password or user)
    remember_secret(quote(password or user, safe=""))
    return user, password


def _logins(urls: Iterable[str]) -> dict[str, Login | None]:
    """Each remote index's login: from its URL, or else from the .netrc entry for its very host."""
    path = Path(os.environ.get("NETRC") or Path.home() / ".netrc")
    try:
        stored = netrc.netrc(path).hosts if path.is_file() else {}
    except netrc.NetrcParseError as error:
        raise BadInput(f"{path} cannot be read at line {error.lineno}; repair it") from error
    found: dict[str, Login | None] = {}
    for url in filter(is_remote, urls):
        index, entry = without_login(url).rstrip("/"), stored.get(address_of(url).host)
        found[index] = _login_in(url) or found.get(index) or (entry and _remembered(entry[0], entry[2] or ""))
    return found
