"""Fetches releases and their dependencies from the project's package indexes."""

import base64
import hashlib
import ssl
from collections import UserDict, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from io import BufferedIOBase
from pathlib import Path
from typing import IO, cast

import httpx

from codegenie.ecosystems.model import Pin, Refused, Release
from codegenie.ecosystems.python import archives, download, listing, markers, needs, pep440
from codegenie.ecosystems.python.listing import IndexFile
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.settings import PipSettings, address_of, folder_of, is_remote
from codegenie.ecosystems.python.source import ParsedProject, Use
from codegenie.ecosystems.web import Remembered, Web
from codegenie.sandbox.network import Address

_PAGE = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


class _Denied(Refused):
    """One index would not answer for a package."""


class PackageIndex:
    def __init__(
        self,
        settings: PipSettings,
        extra_hosts: Collection[Address],
        places: Callable[[str], Sequence[str]],
        links: Sequence[str],
        roots: Sequence[Path],
        project: ParsedProject | None = None,
    ) -> None:
        """`places` gives a package's indexes. Local ones are read only below `roots`."""
        self.hosts = {*settings.hosts(), *extra_hosts}
        """The user's indexes, and the hosts that those say their files are on."""
        self._project = project
        self._settings, self._places, self._links, self._roots = settings, places, links, roots
        self._web = Web(self.hosts, settings.proxy, self._trust, self._login, "your pip settings")
        self.releases = Remembered(self._fetch_releases)
        self.needs = Remembered(self._fetch_needs)
        self.describe = self.needs.unless_refused
        self._listed_on: dict[str, str] = {}  # the page that names each file

    def close(self) -> None:
        self._web.close()

    def newer(self, pin: Pin) -> list[Release]:
        """The later stable releases. A build such as `+cpu` is replaced only by the same build."""
        later = (v for v in self._versions(pin.name) if pep440.key(v) > pep440.key(pin.version) and pep440.is_stable(v))
        versions = dict.fromkeys(filter(None, (pep440.in_build_of(pin.version, version) for version in later)))
        return [self._release(Pin(pin.name, version), pin) for version in versions]

    def matching(self, name: str, spec: str) -> list[Release]:
        found = [version for version in self._versions(name) if pep440.satisfies(version, spec)]
        return [self._release(Pin(name, v), Pin(name, v)) for v in list(filter(pep440.is_stable, found)) or found]

    def same_build(self, old: Pin, version: str) -> str | None:
        """`version` in the build of `old`, such as `+cpu`, if the index has it."""
        same = (other for other in self._versions(old.name) if pep440.key(other) == pep440.key(version))
        return next(filter(None, (pep440.in_build_of(old.version, other) for other in same)), None)

    def files(self, pin: Pin) -> list[IndexFile]:
        """The files of the pin's own build, or else of any build of its version."""
        same = {v: files for v, files in self.releases(pin.name).items() if pep440.key(v) == pep440.key(pin.version)}
        own = (files for version, files in same.items() if pep440.build(version) == pep440.build(pin.version))
        return next(own, None) or next(iter(same.values()), [])

    def digests(self, pin: Pin) -> list[str]:
        return sorted({file.sha256 or self._digest(pin.name, file.url) for file in self.files(pin)})

    def engines(self, pin: Pin) -> str | None:
        files = self.files(pin) if self.releases.known(pin.name) else []
        return next((file.engines for file in files if file.engines), None)

    def use_of(self, pin: Pin) -> Use:
        """Where the project would install a version, and with which extras: as the one that it replaces."""
        earlier = [p for p in self._uses if p.name == pin.name and pep440.key(p.version) <= pep440.key(pin.version)]
        if earlier:
            return self._uses[max(earlier, key=lambda old: pep440.key(old.version))]
        project = self._project
        return Use(project.machines & markers.with_python(project.requires_python) if project else markers.ANYWHERE)

    @cached_property
    def _uses(self) -> dict[Pin, Use]:
        return self._project.graph(self.describe)[1] if self._project else {}

    def _versions(self, name: str) -> list[str]:
        releases = self.releases(name)
        return sorted((v for v, files in releases.items() if not all(file.yanked for file in files)), key=pep440.key)

    def _release(self, pin: Pin, replaced: Pin) -> Release:
        published = min(filter(None, (file.published for file in self.files(pin))), default=None)
        requires = _LazyRanges(lambda: needs.ranges(self.describe(pin) or (), *self.use_of(replaced)))
        # One version of a package serves all its dependents, so each dependency behaves as a peer.
        return Release(pin.version, published, False, self.engines(pin), requires, requires)

    def _fetch_releases(self, name: str) -> dict[str, list[IndexFile]]:
        """The files of each version of a package. Raises Refused if there are none."""
        found = defaultdict(list)
        spellings: dict[object, str] = {}
        refusal = Refused(f"the index has no files for {name}")
        for url in [*(f"{place.rstrip('/')}/{name}/" for place in self._places(name)), *self._links]:
            try:
                files = self._page(name, url)
            except _Denied as denied:  # some indexes answer so for any package that they lack, and pip goes on
                refusal = denied
                continue
            for file in files:
                if version := file.version_of(name):
                    spelling = spellings.setdefault((pep440.key(version), pep440.build(version)), version)
                    found[spelling].append(file)
                    self._listed_on[file.url] = url
                    if is_remote(file.url):
                        self.hosts.add(address_of(file.url))
        if not found:
            raise refusal
        return dict(found)

    def _page(self, name: str, url: str) -> list[IndexFile]:
        try:
            if is_remote(url):
                answer, page = self._web.get(name, url, _PAGE)
                if answer.status in (401, 403):
                    raise _Denied(f"the index answered {answer.status} for {name}")
                return list(listing.files(page, answer.url)) if answer.ok else []
            folder = folder_of(url)
            if local_page := self._read(name, (folder / "index.html").as_uri()):
                return list(listing.files(local_page, f"{folder.as_uri()}/"))
            inside = [folder, folder.parent] if url not in self._links else [folder]  # uv also locks to flat folders
            return [
                IndexFile(p.as_uri())
                for at in inside
                if self._may_read(at) and at.is_dir()
                for p in sorted(at.iterdir())
            ]
        except ValueError as error:
            raise Refused(f"the index's answer for {name} cannot be read ({error})") from error

    def _may_read(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(root.resolve()) for root in self._roots)

    def _read(self, name: str, url: str) -> bytes | None:
        if is_remote(url):
            answer, body = self._web.get(name, url, "*/*")
            return body if answer.ok else None
        path = folder_of(url)
        return path.read_bytes() if self._may_read(path) and path.is_file() else None

    def _open(self, name: str, url: str, in_parts: bool) -> AbstractContextManager[IO[bytes]]:
        if is_remote(url):
            return download.opened(self._web, name, url, in_parts)
        path = folder_of(url)
        if not (self._may_read(path) and path.is_file()):
            raise Refused(f"the index names {path}, which is missing or lies outside its folder")
        return path.open("rb")

    def _digest(self, name: str, url: str) -> str:
        with self._open(name, url, in_parts=False) as file:
            return hashlib.file_digest(cast(BufferedIOBase, file), "sha256").hexdigest()

    def _fetch_needs(self, pin: Pin) -> list[Need]:
        """A release's dependencies, or Refused. Its wheels can differ in those, so one for Linux is read."""
        if not (files := self.files(pin)):
            raise Refused(f"the index does not have {pin}")
        file = min(files, key=lambda f: (not f.is_wheel, not f.suits_linux, not f.has_metadata, f.size or 0))
        if file.has_metadata and (metadata := self._read(pin.name, f"{file.url}.metadata")) is not None:
            return archives.needs_in_metadata(metadata)
        with self._open(pin.name, file.url, in_parts=file.is_wheel) as archive:
            found = archives.needs_in_archive(file.name, archive)
        if found is None:
            raise Refused(f"{file.name} does not say what it needs unless it is built")
        return found

    def _trust(self) -> ssl.SSLContext:
        context = httpx.create_ssl_context(trust_env=False)
        context.load_default_certs()
        if self._settings.authorities:
            context.load_verify_locations(self._settings.authorities)
        return context

    def _login(self, url: str) -> dict[str, str]:
        """The headers for a URL. A file on its index's own server gets that index's login, whatever its path."""
        page = self._listed_on.get(url.removesuffix(".metadata"), url)
        login = self._settings.login_for(page if is_remote(page) and address_of(page) == address_of(url) else url)
        return {"Authorization": f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"} if login else {}


class _LazyRanges(UserDict[str, str]):
    """A release's dependencies, fetched on first use. Each costs a request, and few releases are ever looked at."""

    def __init__(self, fetch: Callable[[], dict[str, str]]) -> None:
        self._fetch = fetch

    @cached_property
    def data(self) -> dict[str, str]:  # type: ignore[override]
        return self._fetch()
