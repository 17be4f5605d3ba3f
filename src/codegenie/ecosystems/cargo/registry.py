"""Reads sparse registries: each crate's releases, and its archives."""

import hashlib
import re
import ssl
import tempfile
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import httpx
import msgspec

from codegenie.ecosystems.cache import Cache, cache_folder
from codegenie.ecosystems.cargo import semver
from codegenie.ecosystems.cargo.lockfile import DEFAULT_SOURCE, Entry
from codegenie.ecosystems.cargo.settings import CargoSettings, source_of
from codegenie.ecosystems.model import Pin, Refused, Release
from codegenie.ecosystems.web import Remembered, Web, parse_time
from codegenie.errors import BadInput, Unavailable
from codegenie.sandbox.network import Address, without_login

_NAME = re.compile(r"[A-Za-z_][\w-]{0,127}", re.ASCII)
_RARE_TARGET = re.compile(r"wasm|wasi|uefi|hermit|redox")
_USUAL_TARGET = re.compile(r"not\(|unix|windows|linux|macos|apple|x86|aarch64")
_MOST_BYTES = 512 << 20


class Need(msgspec.Struct, frozen=True):
    name: str  # the one that the dependent uses
    req: str
    kind: str | None = None
    optional: bool = False
    registry: str | None = None  # None is the dependent's own
    package: str | None = None
    target: str | None = None
    features: tuple[str, ...] = ()
    default_features: bool = True

    @property
    def is_for_rare_targets(self) -> bool:
        """Whether it is only for a target such as WASI, whose crates often need a very recent Rust."""
        target = re.sub(r"not\([^()]*\)", "", self.target or "")
        return bool(_RARE_TARGET.search(target)) and not _USUAL_TARGET.search(target)

    @property
    def crate(self) -> str:
        return self.package or self.name

    @property
    def spec(self) -> str:
        return semver.explicit(self.req)


class Published(msgspec.Struct):
    """One line of the index."""

    name: str
    vers: str
    cksum: str
    deps: list[Need] = []
    yanked: bool | None = False
    rust_version: str | None = None
    pubtime: str | None = None
    features: dict[str, list[str]] | None = None
    features2: dict[str, list[str]] | None = None  # those in a syntax that Cargo before 1.60 cannot read

    @property
    def all_features(self) -> dict[str, list[str]]:
        return {**(self.features or {}), **(self.features2 or {})}

    @property
    def needs(self) -> list[Need]:
        return [need for need in self.deps if need.kind != "dev"]

    @property
    def engines(self) -> str | None:
        return f">={self.rust_version}" if semver.parse(self.rust_version or "") else None


class Listing(NamedTuple):
    """A crate's releases by version, lowest first, and the index's own line for each."""

    releases: dict[str, Published]
    lines: dict[str, bytes]


class _Index(msgspec.Struct, rename="kebab"):
    dl: str
    auth_required: bool = False


def prefix_of(name: str) -> str:
    """The folder in which an index keeps a crate."""
    return str(len(name)) if len(name) < 3 else f"3/{name[0]}" if len(name) == 3 else f"{name[:2]}/{name[2:4]}"


class CargoRegistry:
    """A crate is known by its name. It comes from the source that the lockfile, or else a dependent, gives it."""

    def __init__(
        self,
        settings: CargoSettings,
        hosts: Collection[Address],
        locked: Iterable[Entry],
        fresh_since: datetime | None = None,
    ) -> None:
        """With `fresh_since`, a list of releases that was fetched since then is not fetched again."""
        self.settings, self._fresh_since, self._cache = settings, fresh_since, Cache("cargo-releases", [])
        self.sources = {entry.name: entry.source for entry in locked if entry.is_from_registry}
        self._allowed = {*hosts, *(_address(url, settings) for url in settings.own_indexes)}
        self._tokens: dict[str, str] = {}  # by the start of the addresses that get it
        self._web = Web(self._allowed, settings.proxy, self._trust, self._login, settings.file)
        self._indexes, self.listing = Remembered(self._fetch_index), Remembered(self._fetch_listing)

    def close(self) -> None:
        self._web.close()

    def newer(self, pin: Pin) -> list[Release]:
        later = (each for each in self._usable(pin.name) if semver.key(each.vers) > semver.key(pin.version))
        return [_release(each) for each in later if semver.is_stable(each.vers)]

    def matching(self, name: str, spec: str) -> list[Release]:
        return [_release(each) for each in self._usable(name) if semver.satisfies(each.vers, spec)]

    def published(self, pin: Pin) -> Published | None:
        listing = self.listing.unless_refused(pin.name)
        return listing.releases.get(pin.version) if listing else None

    def source_of(self, name: str) -> str:
        return self.sources.get(name, DEFAULT_SOURCE)

    def note_source(self, dependent: str, need: Need) -> None:
        self.sources.setdefault(need.crate, source_of(need.registry) if need.registry else self.source_of(dependent))

    def archive(self, entry: Entry) -> Path:
        """A locked crate's archive in the cache. Raises Refused unless the registry gives the one that was locked."""
        published = self.published(entry.pin)
        checksum = entry.checksum if _is_checksum(entry.checksum) else published.cksum if published else ""
        if not (_is_checksum(checksum) and _NAME.fullmatch(entry.name)):
            raise Refused(f"the registry does not list {entry.pin}")
        folder = cache_folder("crates")
        if not (target := folder / f"{checksum}.crate").exists():
            with tempfile.TemporaryDirectory(dir=folder) as partial, Path(partial, "crate").open("w+b") as file:
                answer = self._web.save(str(entry.pin), self._archive_url(entry, checksum), {}, file, _MOST_BYTES)
                if not answer.ok:
                    raise Refused(f"the registry answers {answer.status} for the archive of {entry.pin}")
                file.seek(0)
                if hashlib.file_digest(file, "sha256").hexdigest() != checksum:
                    raise Refused(f"the registry's archive of {entry.pin} does not have the checksum that is locked")
                Path(file.name).replace(target)
        return target

    def _usable(self, name: str) -> list[Published]:
        return [each for each in self.listing(name).releases.values() if not each.yanked]

    def _archive_url(self, entry: Entry, checksum: str) -> str:
        template, prefix = self._indexes(self.settings.index_for(entry.source)).dl, prefix_of(entry.name)
        url = template if "{" in template else template.rstrip("/") + "/{crate}/{version}/download"
        markers = {"crate": entry.name, "version": entry.version, "prefix": prefix, "lowerprefix": prefix.lower()}
        for marker, value in (markers | {"sha256-checksum": checksum}).items():
            url = url.replace(f"{{{marker}}}", value)
        return url

    def _fetch_index(self, url: str) -> _Index:
        """A registry gets its token only once it has asked for one. It may keep its archives on another host."""
        token, shown = self.settings.token_for(url), without_login(url)
        answer, body = self._web.get("a locked crate", f"{url}config.json", "application/json")
        if answer.status == 401 and token:
            self._tokens[url] = token
            answer, body = self._web.get("a locked crate", f"{url}config.json", "application/json")
        if not answer.ok:
            raise Unavailable(f"{shown} answers {answer.status}; check its address and token in {self.settings.file}")
        try:
            index = msgspec.json.decode(body, type=_Index)
            downloads = Address.of_url(index.dl)
        except ValueError as error:
            raise Unavailable(f"{shown} is not a Cargo registry ({error}); check {self.settings.file}") from error
        # A lockfile can name someone else's index on a host that many share.
        if any(url == own.rstrip("/") + "/" for own in self.settings.own_indexes):
            self._allowed.add(downloads)
        if token and (index.auth_required or url in self._tokens):
            archives = index.dl.rpartition("/{")[0].partition("/{")[0] or index.dl.rstrip("/")
            self._tokens |= {url: token, f"{archives}/": token}
        return index

    def _fetch_listing(self, name: str) -> Listing:
        if not _NAME.fullmatch(name):
            raise Refused(f"{name!r} is not a crate's name")
        found = []
        for line in self._index_file(name).splitlines():
            with suppress(msgspec.DecodeError):  # Cargo too passes over a line that it cannot read
                found.append((msgspec.json.decode(line, type=Published), line))
        found = [pair for pair in found if pair[0].name == name and semver.parse(pair[0].vers)]
        found.sort(key=lambda pair: semver.key(pair[0].vers))
        return Listing({each.vers: each for each, _ in found}, {each.vers: line for each, line in found})

    def _index_file(self, name: str) -> bytes:
        index = self.settings.index_for(self.source_of(name))
        url = f"{index}{prefix_of(name.lower())}/{name.lower()}"
        if (
            self._fresh_since
            and (kept := self._cache.get(url, tuple[datetime, bytes]))
            and kept[0] >= self._fresh_since
        ):
            return kept[1]
        self._indexes(index)
        answer, body = self._web.get(name, url, "text/plain")
        if not answer.ok:
            raise Refused(f"the registry answers {answer.status} for {name}")
        if self._fresh_since:
            self._cache.put(url, (datetime.now(UTC), body))
        return body

    def _login(self, url: str) -> dict[str, str]:
        starts = [start for start in list(self._tokens) if url.startswith(start)]
        return {"Authorization": self._tokens[max(starts, key=len)]} if starts else {}

    def _trust(self) -> ssl.SSLContext:
        context = httpx.create_ssl_context(trust_env=False)
        context.load_default_certs()
        if path := self.settings.authorities:
            try:
                context.load_verify_locations(path)
            except OSError as error:
                raise BadInput(f"{path} holds no certificates ({error}); correct `http.cainfo`") from error
        return context


def _address(url: str, settings: CargoSettings) -> Address:
    try:
        return Address.of_url(url)
    except ValueError as error:
        raise BadInput(f"{without_login(url)!r} is not a URL ({error}); correct it in {settings.file}") from error


def _is_checksum(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{64}", text))


def _release(published: Published) -> Release:
    requires = {need.name: need.spec for need in reversed(published.needs)}
    return Release(published.vers, parse_time(published.pubtime), False, published.engines, requires, {})
