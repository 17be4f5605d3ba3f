"""What the solver asks of the user's indexes, with the answers kept on disk."""

import hashlib
import os
import re
import sys
import threading
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec
import platformdirs

from codegenie.ecosystems.cache import Cache
from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.python import pep440
from codegenie.ecosystems.python.needs import Need
from codegenie.errors import Unavailable, UserError
from codegenie.sandbox.network import without_login

if TYPE_CHECKING:
    from codegenie.ecosystems.python.index import PackageIndex

Answer = TypeVar("Answer")

_FALLBACK_AGE = timedelta(days=1)  # of a cached list that is used when the index cannot be asked


class Offer(msgspec.Struct, frozen=True, array_like=True):
    """A release, and the Pythons that it installs on."""

    version: str
    engines: str
    wheels_for: str  # a range, which is empty if there is a source archive
    yanked: bool
    published: datetime | None = None


class _CachedOffers(msgspec.Struct, frozen=True):
    fetched: datetime
    offers: list[Offer]


class Catalog:
    """Asks for releases. Raises Refused if the index has no answer, and Unavailable if it is out of reach."""

    def __init__(
        self, open_index: Callable[[], "PackageIndex"], options: Sequence[tuple[str, ...]], fresh_since: datetime
    ) -> None:
        """`options` name the project's own indexes. What a release needs never changes, but a list of releases does."""
        self._open_index, self._fresh_since = open_index, fresh_since
        scope = [_settings_digest(), *(without_login(" ".join(each)) for each in options)]
        self._cache = Cache("python-metadata", scope)
        self._index: PackageIndex | None = None
        self._failure: UserError | None = None
        self._lock = threading.Lock()
        self.offers = cache(self._fetch_offers)
        self._needs: dict[Pin, list[Need]] = {}

    def needs(self, pin: Pin) -> list[Need]:
        if pin not in self._needs:
            found = self._cache.get(str(pin), list[Need])
            if found is None:
                found = self._ask(lambda index: index.needs(pin))
                self._cache.put(str(pin), found)
            self._needs[pin] = found
        return self._needs[pin]

    def known_needs(self, pin: Pin) -> list[Need] | None:
        return self._needs.get(pin)

    def _fetch_offers(self, name: str) -> list[Offer]:
        """A package's releases, the newest first."""
        kept, now = self._cache.get(name, _CachedOffers), datetime.now(UTC)
        if kept and self._fresh_since <= kept.fetched <= now:
            return kept.offers
        try:
            releases = self._ask(lambda index: index.releases(name))
        except Unavailable:
            if kept and now - _FALLBACK_AGE <= kept.fetched <= now:
                return kept.offers
            raise
        offers = []
        for version, files in releases.items():
            pythons = dict.fromkeys(file.pythons for file in files)
            engines = next((file.engines for file in files if file.engines), "")
            wheels_for = "" if "" in pythons else " || ".join(pythons)
            published = min(filter(None, (file.published for file in files)), default=None)
            offers.append(Offer(version, engines, wheels_for, all(file.yanked for file in files), published))
        offers.sort(key=lambda offer: (pep440.key(offer.version), pep440.build(offer.version)), reverse=True)
        self._cache.put(name, _CachedOffers(now, offers))
        return offers

    def _ask(self, question: Callable[["PackageIndex"], Answer]) -> Answer:
        """Asks the index, opening it first. After one failure to reach it, no other question waits for it."""
        try:
            with self._lock:
                if self._failure:
                    raise self._failure
                self._index = self._index or self._open_index()
            return question(self._index)
        except UserError as error:
            self._failure = self._failure or error
            raise Unavailable(str(self._failure)) from error


def _settings_digest() -> str:
    """A digest that changes with the user's indexes. Asking pip which they are would take longer than a whole scan."""
    folders = [Path("/etc"), Path.home() / ".pip", Path(sys.prefix), platformdirs.user_config_path("pip")]
    paths = [folder / "pip.conf" for folder in (*folders, platformdirs.site_config_path("pip"))]
    paths.append(Path(os.environ.get("PIP_CONFIG_FILE", "")))
    files = [path.read_bytes() for path in paths if os.path.isfile(path) and os.access(path, os.R_OK)]  # noqa: PTH113 (never raises)
    variables = sorted(item for item in os.environ.items() if re.match("PIP_.*(INDEX|FIND_LINKS)", item[0]))
    # A login that is renewed leaves the index the same.
    return hashlib.sha256(re.sub(r"://[^/@]*@", "://", ascii([files, variables])).encode()).hexdigest()
