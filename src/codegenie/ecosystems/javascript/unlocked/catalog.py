"""What the user's registries offer for each package, as far as resolving needs it. It is kept between runs."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import msgspec

from codegenie.ecosystems.cache import Cache
from codegenie.ecosystems.javascript import semver
from codegenie.ecosystems.model import Refused
from codegenie.errors import Unavailable
from codegenie.text.jsontext import Object

if TYPE_CHECKING:
    from codegenie.ecosystems.javascript.registry import NpmRegistry

_KEPT = (
    "dependencies", "optionalDependencies", "peerDependencies", "peerDependenciesMeta", "bundleDependencies",
    "bundledDependencies", "_hasShrinkwrap", "engines", "libc", "deprecated",
)  # fmt: skip
_Release = msgspec.defstruct("_Release", [(key, Any, None) for key in _KEPT], omit_defaults=True)


class _Listing(msgspec.Struct):
    versions: dict[str, msgspec.Raw] = {}
    tags: dict[str, Any] = msgspec.field(default={}, name="dist-tags")
    fetched: datetime | None = None


class Catalog:
    def __init__(self, registry: "NpmRegistry", fresh_since: datetime) -> None:
        self._registry, self._fresh_since = registry, fresh_since
        self._cache, self._pool, self._lock = Cache("npm-releases", []), ThreadPoolExecutor(16), threading.Lock()
        self._listings: dict[str, Callable[[], _Listing]] = {}

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def prefetch(self, names: Iterable[str]) -> None:
        with self._lock:
            for name in names:
                if name not in self._listings:
                    self._listings[name] = self._pool.submit(self._fetch, name).result

    def pick(self, name: str, spec: str) -> Object:
        """The release that npm takes: `latest` if it fits, or else the highest. Raises Refused if there is none."""
        self.prefetch([name])
        listing = self._listings[name]()
        tagged = str(listing.tags.get("latest" if semver.is_range(spec) else spec))
        if tagged in listing.versions and semver.accepts(spec, tagged):
            release = _entry(listing, tagged)
            if not (release.get("deprecated") and semver.is_range(spec)):
                return release
        fitting = sorted((v for v in listing.versions if semver.satisfies(v, spec)), key=semver.key, reverse=True)
        if not fitting:
            raise Refused(f"the registry has no release of {name} that is {spec}")
        releases = (_entry(listing, version) for version in fitting)
        return next((release for release in releases if not release.get("deprecated")), _entry(listing, fitting[0]))

    def _fetch(self, name: str) -> _Listing:
        key = self._registry.url_for(name) + name
        if (known := self._cache.get(key, _Listing)) and known.fetched and known.fetched >= self._fresh_since:
            return known
        try:
            listing = msgspec.json.decode(self._registry.summary(name), type=_Listing)
            releases = {version: msgspec.json.decode(raw, type=_Release) for version, raw in listing.versions.items()}
        except msgspec.DecodeError as error:
            raise Refused(f"the registry's answer for {name} cannot be read ({error})") from error
        except Unavailable as error:
            raise Refused(str(error)) from error
        versions = {version: msgspec.Raw(msgspec.json.encode(release)) for version, release in releases.items()}
        self._cache.put(key, fetched := _Listing(versions, listing.tags, datetime.now(UTC)))
        return fetched


def _entry(listing: _Listing, version: str) -> Object:
    return {**msgspec.json.decode(listing.versions[version]), "version": version}
