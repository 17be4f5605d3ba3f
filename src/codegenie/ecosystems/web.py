"""Fetches from the registries that the user allows, and from no other host."""

import io
import ssl
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import IO, Generic, NamedTuple, TypeVar

import httpx

from codegenie.ecosystems.model import Refused
from codegenie.errors import BadInput, Unavailable
from codegenie.sandbox.network import Address, outer_proxy

Key = TypeVar("Key")
Value = TypeVar("Value")

_ATTEMPTS = 3
_MOST_REDIRECTS = 5
_MOST_IN_MEMORY = 512 << 20  # the description of an npm package with many releases can pass 100 MB


class WebResponse(NamedTuple):
    status: int
    url: str  # after redirects
    headers: Mapping[str, str]

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


class Web:
    def __init__(
        self,
        allowed: Collection[Address],
        proxy: str | None,
        trust: Callable[[], ssl.SSLContext | bool],
        login: Callable[[str], dict[str, str]],
        settings: str,
    ) -> None:
        """`login` gives the headers for a URL. `settings` names, for an error, where the user configures all this."""
        self._allowed, self._proxy, self._trust, self._login, self._settings = allowed, proxy, trust, login, settings
        self._clients: dict[str | None, httpx.Client] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def get(self, subject: str, url: str, accept: str) -> tuple[WebResponse, bytes]:
        body = io.BytesIO()
        return self.save(subject, url, {"Accept": accept}, body, _MOST_IN_MEMORY), body.getvalue()

    def save(
        self, subject: str, url: str, headers: Mapping[str, str], target: IO[bytes], most_bytes: int
    ) -> WebResponse:
        """Writes a successful answer to `target` as it arrives. Raises Refused once it passes `most_bytes`."""
        for _ in range(_MOST_REDIRECTS):
            response = self._fetch(url, self._address(subject, url), headers, target, most_bytes)
            if not response.next_request:
                break
            url = str(response.next_request.url)
        return WebResponse(response.status_code, url, response.headers)

    def _address(self, subject: str, url: str) -> Address:
        try:
            address = Address.of_url(url)
        except ValueError as error:
            raise BadInput(f"the registry {url!r} is not a URL ({error}); correct it in {self._settings}") from error
        if address not in self._allowed:
            raise Unavailable(
                f"{subject} is served by {address}, which is not one of your registries; "
                f"if you trust it, pass --registry-host {address}"
            )
        return address

    def _fetch(
        self, url: str, address: Address, headers: Mapping[str, str], target: IO[bytes], most_bytes: int
    ) -> httpx.Response:
        client = self._client(outer_proxy(address, self._proxy))
        for attempt in range(_ATTEMPTS):
            time.sleep(attempt**2 / 2)
            try:
                request = client.build_request("GET", url, headers={**headers, **self._login(url)})
                with closing(client.send(request, stream=True)) as response:
                    if response.is_success:
                        _copy(response, target, most_bytes)
            except httpx.HTTPError as error:
                cause = str(error) or type(error).__name__
                continue
            if response.status_code < 500 and response.status_code != 429:
                return response
            cause = f"it answered {response.status_code}"
        raise Unavailable(f"the registry cannot be reached at {url} ({cause}); check your network and {self._settings}")

    def _client(self, proxy: str | None) -> httpx.Client:
        with self._lock:
            if proxy not in self._clients:
                self._clients[proxy] = httpx.Client(
                    verify=self._trust(), proxy=proxy, trust_env=False, timeout=httpx.Timeout(60, connect=10)
                )
            return self._clients[proxy]


def _copy(response: httpx.Response, target: IO[bytes], most_bytes: int) -> None:
    target.seek(0)
    target.truncate()
    for chunk in response.iter_bytes():
        target.write(chunk)
        if target.tell() > most_bytes:
            raise Refused(f"{response.url.path.rpartition('/')[2]} is over the limit of {most_bytes >> 20:,} MB")


class Remembered(Generic[Key, Value]):
    """Asks a registry each question once, whichever threads ask it. A refusal is remembered too, and raised again."""

    def __init__(self, fetch: Callable[[Key], Value]) -> None:
        self._fetch = fetch
        self._answers: dict[Key, Value | Refused] = {}
        self._locks: dict[Key, threading.Lock] = defaultdict(threading.Lock)

    def __call__(self, key: Key) -> Value:
        with self._locks[key]:
            if key not in self._answers:
                try:
                    self._answers[key] = self._fetch(key)
                except Refused as refusal:
                    self._answers[key] = refusal
        if isinstance(answer := self._answers[key], Refused):
            raise answer
        return answer

    def unless_refused(self, key: Key) -> Value | None:
        with suppress(Refused):  # the refusal is remembered, and reported if the package has to move
            return self(key)
        return None

    def prefetch(self, keys: Iterable[Key]) -> None:
        with ThreadPoolExecutor(12) as pool:
            list(pool.map(self.unless_refused, keys))

    def known(self, key: Key) -> Value | None:
        """The answer, if it has been fetched already."""
        return self.unless_refused(key) if key in self._answers else None


def parse_time(text: object) -> datetime | None:
    try:
        parsed = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
