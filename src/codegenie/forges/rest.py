"""Asks a forge's REST API: pages, rate limits, and errors that say what to do."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import httpx
import msgspec

from codegenie import __version__
from codegenie.errors import BadInput, Unavailable
from codegenie.forges.hosts import Host
from codegenie.secrets.redact import short

Shape = TypeVar("Shape")

_TRIES = 5
_MOST_PAGES = 10_000
_LONGEST_WAIT = 3700  # GitHub's limit is by the hour


class Rejected(BadInput):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Dialect(NamedTuple):
    headers: Mapping[str, str]
    largest_page: Mapping[str, str]  # the query that asks for it


class Rest:
    def __init__(self, host: Host, dialect: Dialect, say: Callable[[str], None]) -> None:
        if not (host.token.isascii() and host.token.isprintable()):
            raise BadInput(f"{host.variable} holds a character that no token has; set it again")
        if host.has_job_token:
            host.require_token()
        self.url, self._variable, self._dialect, self._say = host.api, host.variable, dialect, say
        self.has_token = bool(host.token)
        headers = {"User-Agent": f"codegenie/{__version__}", **dialect.headers}
        if host.token:  # httpx drops it when a redirect leads to another host
            headers["Authorization"] = f"Bearer {host.token}"
        self._client = httpx.Client(headers=headers, timeout=60, follow_redirects=True)

    def close(self) -> None:
        self._client.close()

    def ask(self, method: str, path: str, shape: type[Shape], body: object = None) -> Shape:
        return self._read(self._send(method, path, {}, body), shape)

    def find(self, path: str, shape: type[Shape]) -> Shape | None:
        """What is at the path, or None if the forge knows nothing there."""
        try:
            return self.ask("GET", path, shape)
        except Rejected as error:
            if error.status != 404:
                raise
        return None

    def tell(self, method: str, path: str, body: object) -> None:
        self._send(method, path, {}, body)

    def items(self, path: str, shape: type[Shape], **query: str) -> list[Shape]:
        """The items of every page of a list."""
        return [item for page in self.pages(path, list[shape], **query) for item in page]  # type: ignore[valid-type]

    def pages(self, path: str, shape: type[Shape], **query: str) -> Iterator[Shape]:
        """Asks for pages by number: their links name the forge as it knows itself, which may not be how it is reached.

        An empty page is not the end: Gitea drops what the token may not see after it has cut the pages.
        """
        size = 1
        for page in range(1, _MOST_PAGES + 1):
            response = self._send("GET", path, {**query, **self._dialect.largest_page, "page": str(page)}, None)
            yield (content := self._read(response, shape))
            size = max(size, len(content)) if isinstance(content, list) else size
            if not _has_more(response, page * size):
                return
        raise BadInput(f"{self.url}{path} has over {_MOST_PAGES:,} pages; check [[forges]]")

    def _send(self, method: str, path: str, query: Mapping[str, str], body: object) -> httpx.Response:
        url = path if "://" in path else self.url + path
        for attempt in range(1, _TRIES + 1):
            try:
                response = self._client.request(method, url, params=query, json=body)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                raise Unavailable(
                    f"{self.url} cannot be reached ({error}); check the network and [[forges]]"
                ) from error
            if (seconds := _rate_limit_seconds(response, attempt)) is None:
                return self._checked(response, f"{method} {url}")
            if seconds > _LONGEST_WAIT or attempt == _TRIES:
                break
            self._say(f"Waiting {seconds:.0f} s for the rate limit of {self.url}")
            time.sleep(seconds)
        raise Unavailable(f"{self.url} is still limiting this token's requests; run again later")

    def _checked(self, response: httpx.Response, what: str) -> httpx.Response:
        if response.is_success:
            return response
        problem = f"{what} gave {response.status_code} ({short(response.text, 300)})"
        if response.is_server_error:
            raise Unavailable(f"{problem}; run again later")
        remedy = f"check the name, and that the token in {self._variable} may write its contents and pull requests"
        raise Rejected(f"{problem}; {remedy}", response.status_code)

    def _read(self, response: httpx.Response, shape: type[Shape]) -> Shape:
        try:
            return msgspec.json.decode(response.content, type=shape)
        except msgspec.DecodeError as error:
            raise BadInput(
                f"{self.url} does not answer as its kind of forge does ({error}); check [[forges]]"
            ) from error


def _has_more(response: httpx.Response, passed: int) -> bool:
    """Some of Gitea's lists have no links, but only a count."""
    if response.links:
        return "next" in response.links
    total = response.headers.get("x-total-count", "")
    return total.isdecimal() and int(total) > passed


def _rate_limit_seconds(response: httpx.Response, attempt: int) -> float | None:
    """How long to wait before asking again, or None if the answer is not about a rate limit."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if (after := headers.get("retry-after", "")).isdecimal():
        return int(after)
    for prefix in ("x-ratelimit", "ratelimit"):  # GitHub's, and GitLab's
        if headers.get(f"{prefix}-remaining") == "0" and (reset := headers.get(f"{prefix}-reset", "")).isdecimal():
            return max(int(reset) - time.time(), 1)
    return 30 << attempt if response.status_code == 429 or "rate limit" in response.text.lower() else None
