"""Fetches releases and their dependencies from the project's package indexes."""

import base64
import hashlib
import ssl
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import httpx

from codegenie import pep440
from codegenie.ecosystems.model import Pin, Refused, Release
from codegenie.ecosystems.python import listing, markers, needs
from codegenie.ecosystems.python.listing import File
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.settings import Settings, address_of, folder_of, is_remote
from codegenie.ecosystems.python.source import Use
from codegenie.ecosystems.web import Web
from codegenie.sandbox.network import Address

_PAGE = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
_LARGEST_TO_OPEN = 60 << 20


class Index:
    def __init__(
        self,
        settings: Settings,
        extra_hosts: Collection[Address],
        places: Callable[[str], Sequence[str]],
        links: Sequence[str],
        roots: Sequence[Path],
    ) -> None:
        """`places` gives a package's indexes. Local ones are read only below `roots`."""
        self.hosts = {*settings.hosts(), *extra_hosts}
        """The user's indexes, and the hosts that those say their files are on."""
        self.uses: Mapping[Pin, Use] = {}
        self.machines = markers.ANYWHERE
        self._settings, self._places, self._links, self._roots = settings, places, links, roots
        self._web = Web(self.hosts, settings.proxy, self._trust, self._login, "your pip settings")
        self._files: dict[str, dict[str, list[File]] | Refused] = {}
        self._needs: dict[Pin, list[Need] | None] = {}
        self._locks: dict[object, threading.Lock] = defaultdict(threading.Lock)

    def close(self) -> None:
        self._web.close()

    def newer(self, pin: Pin) -> list[Release]:
        later = (v for v in self._versions(pin.name) if pep440.key(v) > pep440.key(pin.version) and pep440.is_stable(v))
        return [self._release(Pin(pin.name, version), pin) for version in later]

    def matching(self, name: str, spec: str) -> list[Release]:
        found = [version for version in self._versions(name) if pep440.satisfies(version, spec)]
        return [self._release(Pin(name, v), Pin(name, v)) for v in list(filter(pep440.is_stable, found)) or found]

    def files(self, pin: Pin) -> list[File]:
        releases = self._releases(pin.name)
        return releases.get(pin.version) or next(
            (f for v, f in releases.items() if pep440.key(v) == pep440.key(pin.version)), []
        )

    def digests(self, pin: Pin) -> list[str]:
        return sorted(
            {f.sha256 or hashlib.sha256(self._read(pin.name, f.url) or b"").hexdigest() for f in self.files(pin)}
        )

    def describe(self, pin: Pin) -> list[Need] | None:
        with self._locks[pin]:
            if pin not in self._needs:
                self._needs[pin] = None
                with suppress(Refused):  # it is remembered, and reported if the package has to move
                    self._needs[pin] = self._fetch_needs(pin)
        return self._needs[pin]

    def engines(self, pin: Pin) -> str | None:
        known = self._files.get(pin.name)
        return (
            next((file.engines for file in self.files(pin) if file.engines), None) if isinstance(known, dict) else None
        )

    def prefetch(self, pins: Iterable[Pin]) -> None:
        with ThreadPoolExecutor(12) as pool:
            list(pool.map(self.describe, pins))

    def use_of(self, pin: Pin) -> Use:
        """A new version is needed wherever the one that it replaces was."""
        earlier = [
            old for old in self.uses if old.name == pin.name and pep440.key(old.version) <= pep440.key(pin.version)
        ]
        return self.uses[max(earlier, key=lambda old: pep440.key(old.version))] if earlier else Use(self.machines)

    def _versions(self, name: str) -> list[str]:
        releases = self._releases(name)
        return sorted((v for v, files in releases.items() if not all(file.yanked for file in files)), key=pep440.key)

    def _release(self, pin: Pin, replaced: Pin) -> Release:
        published = min(filter(None, (file.published for file in self.files(pin))), default=None)
        requires = _Lazy(lambda: needs.ranges(self.describe(pin) or (), *self.use_of(replaced)))
        # One version of a package serves all its dependents, so each dependency behaves as a peer.
        return Release(pin.version, published, False, self.engines(pin), requires, requires)

    def _releases(self, name: str) -> dict[str, list[File]]:
        with self._locks[name]:
            if name not in self._files:
                try:
                    self._files[name] = self._fetch_releases(name)
                except Refused as refusal:
                    self._files[name] = refusal
        if isinstance(known := self._files[name], Refused):
            raise known
        return known

    def _fetch_releases(self, name: str) -> dict[str, list[File]]:
        found = defaultdict(list)
        spellings: dict[object, str] = {}
        for url in [*(f"{place.rstrip('/')}/{name}/" for place in self._places(name)), *self._links]:
            for file in self._page(name, url):
                if version := file.version_of(name):
                    spelling = spellings.setdefault((pep440.key(version), version.partition("+")[2]), version)
                    found[spelling].append(file)
                    self.hosts |= {address_of(file.url)} if is_remote(file.url) else set()
        if not found:
            raise Refused(f"the index has no files for {name}")
        return dict(found)

    def _page(self, name: str, url: str) -> list[File]:
        try:
            if is_remote(url):
                response = self._web.get(name, url, _PAGE)
                if response.status_code in (401, 403):
                    raise Refused(f"the index answered {response.status_code} for {name}")
                return list(listing.files(response.content, str(response.url))) if response.is_success else []
            folder = folder_of(url)
            if page := self._read(name, (folder / "index.html").as_uri()):
                return list(listing.files(page, f"{folder.as_uri()}/"))
            inside = [folder, folder.parent] if url not in self._links else [folder]  # uv also locks to flat folders
            return [
                File(p.as_uri()) for at in inside if self._may_read(at) and at.is_dir() for p in sorted(at.iterdir())
            ]
        except ValueError as error:
            raise Refused(f"the index's answer for {name} cannot be read ({error})") from error

    def _may_read(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(root.resolve()) for root in self._roots)

    def _read(self, name: str, url: str) -> bytes | None:
        if is_remote(url):
            response = self._web.get(name, url, "*/*")
            return response.content if response.is_success else None
        path = folder_of(url)
        return path.read_bytes() if self._may_read(path) and path.is_file() else None

    def _fetch_needs(self, pin: Pin) -> list[Need] | None:
        files = sorted(self.files(pin), key=lambda f: (not f.name.endswith(".whl"), not f.has_metadata, f.size or 0))
        for file in files[:1]:
            metadata = self._read(pin.name, f"{file.url}.metadata") if file.has_metadata else None
            if metadata is None and (file.size or 0) < _LARGEST_TO_OPEN:
                metadata = listing.metadata_in(file.name, self._read(pin.name, file.url) or b"")
            if metadata is not None:
                return listing.needs_in(metadata)
        return None

    def _trust(self) -> ssl.SSLContext:
        context = httpx.create_ssl_context(trust_env=False)
        context.load_default_certs()
        if self._settings.authorities:
            context.load_verify_locations(self._settings.authorities)
        return context

    def _login(self, url: str) -> dict[str, str]:
        login = self._settings.logins.get(address_of(url).host)
        return {"Authorization": f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"} if login else {}


class _Lazy(Mapping[str, str]):
    """Each release's dependencies cost a request, and few releases are ever looked at."""

    def __init__(self, fetch: Callable[[], dict[str, str]]) -> None:
        self._fetch = fetch

    @cached_property
    def _table(self) -> dict[str, str]:
        return self._fetch()

    def __getitem__(self, name: str) -> str:
        return self._table[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)
