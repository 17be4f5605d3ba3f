"""Asks the user's module proxies, by the GOPROXY protocol. What never changes once it is published is cached."""

import io
import re
import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote, urlsplit

from codegenie.ecosystems.cache import Cache
from codegenie.ecosystems.go import modfile, source, versions
from codegenie.ecosystems.go.settings import WHERE, GoSettings, authorities
from codegenie.ecosystems.model import Pin, Refused
from codegenie.errors import BadInput, Unavailable
from codegenie.text import textfile

if TYPE_CHECKING:
    from codegenie.ecosystems.web import Web
    from codegenie.sandbox.network import Address

_PATH = re.compile(r"[\w~-][\w.~+-]*(/[\w~-][\w.~+-]*)*", re.ASCII)
_MOST_BYTES = 32 << 20
_FETCHERS = 12


class Declared(NamedTuple):
    """What a release's go.mod says."""

    go: str
    requires: dict[str, str]
    retracted: list[tuple[str, str]]

    @property
    def is_pruned(self) -> bool:
        return versions.key(self.go) >= versions.key("1.17.0-0")

    @property
    def is_silent(self) -> bool:
        """For a release with no go.mod, a proxy makes one up that has only the module's path."""
        return not (self.go or self.requires)


def _escaped(text: str) -> str:
    return re.sub(r"[A-Z]", lambda capital: f"!{capital[0].lower()}", text)


class Proxy:
    def __init__(self, offline: bool = False, more_hosts: "Callable[[], Collection[Address]]" = tuple) -> None:
        self.settings, self._offline, self._more_hosts = GoSettings.load(), offline, more_hosts
        self._cache = Cache("go-modules", [self.settings.variables(logins=False)["GOPROXY"]])
        self._declared: dict[Pin, Declared | None] = {}
        self._web: Web | None = None
        self._lock = threading.Lock()
        self.problem = ""
        """Why something could not be looked up."""
        self._down: dict[str, Unavailable] = {}  # by host

    def close(self) -> None:
        if self._web:
            self._web.close()

    def declared(self, pin: Pin) -> Declared:
        """Raises Refused or Unavailable."""
        if found := self._declared.get(pin) or self._cache.get(f"{pin}.mod", Declared):
            return found
        try:
            mod = modfile.parse(textfile.decode(f"the go.mod of {pin}", self._file(pin, "mod")), lenient=True)
        except BadInput as error:
            raise Refused(str(error)) from error
        requires = {name: each.version for name, each in mod.requires.items() if versions.parse(each.version)}
        self._cache.put(f"{pin}.mod", found := Declared(mod.go, requires, mod.retracted))
        return found

    def known(self, pins: Iterable[Pin]) -> dict[Pin, Declared | None]:
        """What each release declares. If that cannot be had, it is None and `problem` says why."""
        pins = list(pins)
        cached = {pin: self._cache.get(f"{pin}.mod", Declared) for pin in pins if pin not in self._declared}
        self._declared |= {pin: found for pin, found in cached.items() if found}
        if missing := [pin for pin, found in cached.items() if not found]:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(_FETCHERS) as pool:
                self._declared |= zip(missing, pool.map(self._if_known, missing), strict=True)
        return {pin: self._declared[pin] for pin in pins}

    def _if_known(self, pin: Pin) -> Declared | None:
        try:
            return self.declared(pin)
        except (Refused, Unavailable, BadInput) as error:
            self.problem = self.problem or str(error)
            return None

    def imports(self, pin: Pin) -> list[str] | None:
        """The packages that a release's code imports, apart from its tests. None if that cannot be had."""
        if (found := self._cache.get(f"{pin}.imports", list[str])) is not None:
            return found
        import zipfile

        try:
            with zipfile.ZipFile(io.BytesIO(self._file(pin, "zip"))) as archive:
                files = [each for each in archive.infolist() if each.filename.endswith(".go")]
                if sum(each.file_size for each in files) > 8 * _MOST_BYTES:
                    raise Refused(f"{pin} is too large to read")
                listed = (source.imports(each.filename, archive.read(each)) or () for each in files)
                found = sorted({each.package for own in listed for each in own if each.use == "product"})
        except (Refused, Unavailable, BadInput, zipfile.BadZipFile) as error:
            self.problem = self.problem or str(error)
            return None
        self._cache.put(f"{pin}.imports", found)
        return found

    def info(self, pin: Pin) -> bytes:
        if (text := self._cache.get(f"{pin}.info", str)) is None:
            self._cache.put(f"{pin}.info", text := self._file(pin, "info").decode(errors="replace"))
        return text.encode()

    def _file(self, pin: Pin, ending: str) -> bytes:
        path = f"@v/v{_escaped(pin.version)}.{ending}"
        if not versions.parse(pin.version):
            raise Refused(f"{pin} has no version")
        if _PATH.fullmatch(pin.name):
            with suppress(OSError):  # the user's go command has not downloaded it
                return (self.settings.module_cache / "cache/download" / _escaped(pin.name) / path).read_bytes()
        return self.get(pin.name, path)

    def get(self, module: str, path: str) -> bytes:
        """Raises Refused if no proxy has it, and Unavailable if one cannot be reached."""
        if not _PATH.fullmatch(module):
            raise Refused(f"{module!r} is no module's path")
        if self._offline:
            raise Refused("--offline is given")
        if self.settings.is_private(module):
            raise Refused(f"GOPRIVATE or GONOPROXY keeps {module} from your proxy")
        failure: Refused | Unavailable = Refused("GOPROXY names no proxy; set it, or install Go 1.21 or later")
        for url, goes_on in self.settings.proxies:
            try:
                status, body = self._ask(module, f"{url}/{_escaped(module)}/{path}")
            except Unavailable as error:
                status, failure = 0, error
            else:
                if status == 200:
                    return body
                failure = Refused(f"your proxy answers {status} for {module}/{path}")
            if not (goes_on or status in (404, 410)):
                break
        raise failure

    def _ask(self, module: str, url: str) -> tuple[int, bytes]:
        if url.startswith("file://"):
            file = Path(unquote(urlsplit(url).path))
            return (200, file.read_bytes()) if file.is_file() else (404, b"")
        host = urlsplit(url).netloc.rpartition("@")[2]
        if host in self._down:
            raise self._down[host]
        body = io.BytesIO()
        try:
            answer = self._client().save(module, _bare(url), {}, body, _MOST_BYTES)
        except Unavailable as error:
            if "it answered" not in str(error):  # else it has failed for this module alone
                self._down[host] = error
            raise
        return answer.status, body.getvalue()

    def _client(self) -> "Web":
        import base64
        import ssl

        from codegenie.ecosystems.web import Web  # slow to import

        def login(url: str) -> dict[str, str]:
            own = (urlsplit(proxy) for proxy, _ in self.settings.proxies if url.startswith(_bare(proxy) + "/"))
            pair = next(((unquote(u.username), unquote(u.password or "")) for u in own if u.username), None)
            if url.startswith("https://"):
                pair = pair or logins.get(urlsplit(url).hostname or "")
            return {"Authorization": f"Basic {base64.b64encode(':'.join(pair).encode()).decode()}"} if pair else {}

        with self._lock:
            if self._web is None:
                logins, hosts = self.settings.logins(), {*self.settings.hosts(), *self._more_hosts()}
                self._web = Web(hosts, None, lambda: ssl.create_default_context(cafile=authorities()), login, WHERE)
            return self._web


def _bare(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url)
