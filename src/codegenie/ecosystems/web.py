"""Fetches from the registries that the user allows, and from no other host."""

import ssl
import threading
import time
from collections.abc import Callable, Collection
from datetime import UTC, datetime

import httpx

from codegenie.errors import BadInput, Unavailable
from codegenie.sandbox.network import Address, outer_proxy

_ATTEMPTS = 3
_MOST_REDIRECTS = 5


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

    def get(self, subject: str, url: str, accept: str) -> httpx.Response:
        for _ in range(_MOST_REDIRECTS):
            try:
                address = Address.of_url(url)
            except ValueError as error:
                raise BadInput(
                    f"the registry {url!r} is not a URL ({error}); correct it in {self._settings}"
                ) from error
            if address not in self._allowed:
                raise Unavailable(
                    f"{subject} is served by {address}, which is not one of your registries; "
                    f"if you trust it, pass --registry-host {address}"
                )
            response = self._once(url, outer_proxy(address, self._proxy), accept)
            if not response.next_request:
                break
            url = str(response.next_request.url)
        return response

    def _once(self, url: str, proxy: str | None, accept: str) -> httpx.Response:
        with self._lock:
            if proxy not in self._clients:
                self._clients[proxy] = httpx.Client(
                    verify=self._trust(), proxy=proxy, trust_env=False, timeout=httpx.Timeout(60, connect=10)
                )
        for attempt in range(_ATTEMPTS):
            time.sleep(attempt**2 / 2)
            try:
                response = self._clients[proxy].get(url, headers={"Accept": accept, **self._login(url)})
            except httpx.HTTPError as error:
                cause = str(error) or type(error).__name__
                continue
            if response.status_code < 500 and response.status_code != 429:
                return response
            cause = f"it answered {response.status_code}"
        raise Unavailable(f"the registry cannot be reached at {url} ({cause}); check your network and {self._settings}")


def moment(text: object) -> datetime | None:
    try:
        parsed = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
