"""Gets POMs, lists of releases and other files from the user's Maven repositories, and keeps the first two."""

import io
import os
import re
import shutil
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING, TypeVar
from urllib.parse import unquote, urlsplit

import msgspec

from codegenie.ecosystems.cache import Cache
from codegenie.ecosystems.maven import markup, pom, versions
from codegenie.ecosystems.maven.markup import Element
from codegenie.ecosystems.maven.pom import Pom
from codegenie.ecosystems.maven.settings import WHERE, MavenSettings, Remote
from codegenie.ecosystems.model import Pin, Refused
from codegenie.errors import BadInput, Unavailable
from codegenie.sandbox.network import Address
from codegenie.text import textfile

if TYPE_CHECKING:
    from codegenie.ecosystems.web import Web

Value = TypeVar("Value")

NOT_CACHED = "is not in the cache, and --offline forbids asking for it"
METADATA = "maven-metadata.xml"
_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*:[\w-][\w.-]*", re.ASCII)
_PATH = re.compile(r"(?:[\w-][\w.+~-]*/)+[\w-][\w.+~-]*", re.ASCII)
# Maven notes in these the URLs that it has tried, with any login that they hold.
_BOOKKEEPING = (".lastUpdated", "resolver-status.properties")
_LARGEST_XML, _LARGEST_FILE = 16 << 20, 2 << 30


class Missing(Refused):
    """Every repository has answered that it has no such file."""


class Listing(msgspec.Struct, frozen=True):
    versions: list[str]  # lowest first
    changed: datetime | None  # no release is later than this
    fetched: datetime


def folder_of(name: str, version: str | None = None) -> str:
    """Raises Refused, so that no text of a POM's choosing gets into a URL or a path."""
    if not _NAME.fullmatch(name) or len(name) > 250 or (version is not None and versions.parse(version) is None):
        raise Refused(f"{name}:{version or ''} are not the coordinates of an artifact")
    group, _, artifact = name.partition(":")
    return "/".join(filter(None, [*group.split("."), artifact, version]))


class Repository:
    """All the user's repositories as one. Its methods raise Refused if none of them gives what is asked for."""

    def __init__(
        self,
        settings: MavenSettings,
        declared: Iterable[tuple[str, str]],
        granted: Collection[Address],
        fresh_since: datetime,
        offline: bool = False,
    ) -> None:
        self.remotes, self._refused = settings.remotes(declared, granted)
        self._settings, self._granted, self._fresh_since, self._offline = settings, granted, fresh_since, offline
        self._cache = Cache("maven", ["2", *(remote.url for remote in self.remotes)])
        self._answers: dict[str, object] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._down: dict[Remote, str] = {}
        self._web: Web | None = None

    def close(self) -> None:
        if self._web:
            self._web.close()

    def pom(self, pin: Pin) -> Pom:
        return self._once(f"pom {pin}", lambda: self._pom(pin))

    def listing(self, name: str) -> Listing:
        return self._once(f"listing {name}", lambda: self._listing(name))

    def published(self, pin: Pin) -> datetime | None:
        """When a release's POM was uploaded, if its repository says so."""
        return self._once(f"time {pin}", lambda: self._published(pin))

    def prefetch(self, pins: Iterable[Pin]) -> None:
        """Fetches at once the POMs that are not at hand. A refusal is kept for whoever asks for that POM."""
        from concurrent.futures import ThreadPoolExecutor

        def fetch(pin: Pin) -> None:
            with suppress(Refused):
                self.pom(pin)

        wanted = []
        for pin in dict.fromkeys(pin for pin in pins if f"pom {pin}" not in self._answers):
            if kept := self._cache.get(f"pom {pin}", Pom):
                self._answers[f"pom {pin}"] = kept
            else:
                wanted.append(pin)
        if len(wanted) > 1 and not self._offline:
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(fetch, wanted))

    def save(self, path: str, target: IO[bytes], most_bytes: int = _LARGEST_FILE) -> None:
        """Writes one file, from the user's local repository if that has it."""
        if not _PATH.fullmatch(path) or path.endswith(_BOOKKEEPING):
            raise Missing("is not the path of an artifact")
        if METADATA in path or not _copy(self._settings.local / path, target, most_bytes):
            next(self._found(path, target, most_bytes))

    def _once(self, key: str, fetch: Callable[[], Value]) -> Value:
        with self._locks[key]:
            if key not in self._answers:
                try:
                    self._answers[key] = fetch()
                except Refused as refusal:
                    self._answers[key] = refusal
        if isinstance(answer := self._answers[key], Refused):
            raise Refused(str(answer))
        return answer  # type: ignore[return-value]

    def _pom(self, pin: Pin) -> Pom:
        if kept := self._cache.get(f"pom {pin}", Pom):
            return kept
        path, body = _pom_path(pin), io.BytesIO()
        is_snapshot = pin.version.endswith("-SNAPSHOT")
        try:
            if not (is_local := _copy(self._settings.local / path, body, _LARGEST_XML)):
                next(self._found(self._latest_build(pin) if is_snapshot else path, body, _LARGEST_XML))
            found = pom.read(textfile.decode("it", body.getvalue()), is_local=False)
        except Refused as refusal:
            raise Refused(f"the POM of {pin} {refusal}") from refusal
        except BadInput as error:
            raise Refused(f"the POM of {pin} cannot be read: {str(error).partition(';')[0]}") from error
        if not (is_snapshot or is_local):  # a release never changes
            self._cache.put(f"pom {pin}", found)
        return found

    def _latest_build(self, pin: Pin) -> str:
        metadata = next(self._metadata(folder_of(*pin)))
        time, number = (metadata.value("versioning", "snapshot", tag) for tag in ("timestamp", "buildNumber"))
        is_stamped = re.fullmatch(r"[\d.]+-\d+", build := f"{time}-{number}", re.ASCII)
        return re.sub(r"SNAPSHOT(?=\.pom$)", build, _pom_path(pin)) if is_stamped else _pom_path(pin)

    def _listing(self, name: str) -> Listing:
        kept = self._cache.get(f"listing {name}", Listing)
        if kept and (self._offline or kept.fetched >= self._fresh_since):
            return kept
        try:
            lists = list(self._metadata(folder_of(name)))
        except (Refused, BadInput) as refusal:
            raise Refused(f"the list of releases of {name} {refusal}") from refusal
        listed = {each.text for root in lists for each in root.within("versioning", "versions")}
        times = [_time(root.value("versioning", "lastUpdated")) for root in lists]
        changed = None if None in times else max(filter(None, times))
        found = Listing(sorted(sorted(filter(versions.parse, listed)), key=versions.key), changed, datetime.now(UTC))
        self._cache.put(f"listing {name}", found)
        return found

    def _metadata(self, folder: str) -> Iterator[Element]:
        body = io.BytesIO()
        for _ in self._found(f"{folder}/{METADATA}", body, _LARGEST_XML):
            yield markup.parse(textfile.decode(METADATA, body.getvalue()))

    def _published(self, pin: Pin) -> datetime | None:
        if kept := self._cache.get(f"time {pin}", datetime):
            return kept
        header = next(self._found(_pom_path(pin), io.BytesIO(), _LARGEST_XML))
        try:
            time = parsedate_to_datetime(header).astimezone(UTC)
        except ValueError:
            return None
        self._cache.put(f"time {pin}", time)
        return time

    def _found(self, path: str, target: IO[bytes], most_bytes: int) -> Iterator[str]:
        """Writes the file as each repository has it, and gives its Last-Modified. Raises Refused if none has it."""
        is_found, causes = False, []
        for remote in self.remotes:
            if remote.address is None:
                if _copy(Path(unquote(urlsplit(remote.url).path), path), target, most_bytes):
                    is_found = True
                    yield ""
                continue
            if self._offline:
                causes.append(NOT_CACHED)
                continue
            try:
                if remote in self._down:
                    raise Unavailable(self._down[remote])
                answer = self._client().save("it", f"{remote.url}/{path}", {}, target, most_bytes)
            except Unavailable as error:
                # Each further request would wait as long to fail.
                if "cannot be reached" in str(error) and "it answered" not in str(error):
                    self._down[remote] = str(error)
                causes.append(f"could not be fetched: {error}")
                continue
            if answer.ok:
                is_found = True
                yield answer.headers.get("last-modified", "")
            elif answer.status != 404:
                advice = f"; check its <server> in {WHERE}, whose password must not be encrypted"
                causes.append(f"was refused by {remote.url} ({answer.status}){advice if answer.status == 401 else ''}")
        if not is_found:
            raise Refused(causes[0]) if causes else Missing(f"is in none of your repositories{self.advice}")

    @property
    def advice(self) -> str:
        if not self.remotes:
            return f", since none is known; install Maven 3, or name a mirror in {WHERE}"
        if not self._refused:
            return ""
        flags = " ".join(f"--registry-host {address}" for address in self._refused[:3])
        return f". The project names others; if you trust them, pass {flags}"

    def _client(self) -> "Web":
        import ssl

        from codegenie.ecosystems.web import Web  # slow to import

        def login(url: str) -> dict[str, str]:
            own = (remote for remote in self.remotes if url.startswith(f"{remote.url}/") and remote.headers)
            return dict(max(own, key=lambda remote: len(remote.url), default=Remote("")).headers)

        def trust() -> ssl.SSLContext | bool:
            return ssl.create_default_context() if any(r.url.startswith("https:") for r in self.remotes) else True

        with self._locks["client"]:
            hosts = {*filter(None, (remote.address for remote in self.remotes)), *self._granted}
            self._web = self._web or Web(hosts, self._settings.proxy, trust, login, WHERE)
            return self._web


def _pom_path(pin: Pin) -> str:
    return f"{folder_of(*pin)}/{pin.name.partition(':')[2]}-{pin.version}.pom"


def _copy(path: Path, target: IO[bytes], most_bytes: int) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)) or path.stat().st_size > most_bytes:  # noqa: PTH113 (never raises)
        return False
    target.seek(0)
    target.truncate()
    with path.open("rb") as source:
        shutil.copyfileobj(source, target)
    return True


def _time(text: str) -> datetime | None:
    try:
        return datetime.strptime(text, "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    except ValueError:
        return None
