"""Downloads the pages that the user's settings list as docs, and stores their text without secrets."""

import time
from html.parser import HTMLParser

import httpx

from codegenie import config
from codegenie.errors import BadInput, Unavailable
from codegenie.gather.source import MAX_PARSED_BYTES, SourceText
from codegenie.gather.writer import replace
from codegenie.secrets import secretscan
from codegenie.secrets.redact import redact

MAX_BYTES, SECONDS = 5 << 20, 30.0
_MOST_REDIRECTS = 5
_HIDDEN = {"script", "style", "template", "noscript", "svg", "nav", "title"}
_BLOCKS = {"p", "div", "br", "li", "tr", "dt", "dd", "section", "article", "blockquote", "table", "ul", "ol", "hr"}
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}


def docs() -> list[str]:
    """Fetches every page, and returns a warning for each that fails. The last copy of such a page stays."""
    warnings = []
    for source in config.load_user().gather.docs:
        if source.url:
            try:
                text = _download(source.url)
            except Unavailable as error:
                kept = ", so the last copy is used" if source.place.exists() else ""
                warnings.append(f"the docs {source.name} were not fetched{kept}: {error}; check its `url`")
                continue
            source.place.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            replace(source.place, secretscan.utf8(redact(text)))
    return warnings


def _download(url: str) -> str:
    """The masked text of a page. No error names the URL, which may hold credentials."""
    trust = httpx.create_ssl_context()
    trust.load_default_certs()
    deadline = time.monotonic() + SECONDS
    headers = {"Accept": "text/markdown, text/html, text/plain", "Accept-Encoding": "identity"}
    try:
        with httpx.Client(verify=trust, headers=headers) as client:
            address = httpx.URL(url)
            for _ in range(_MOST_REDIRECTS + 1):
                with client.stream("GET", address, timeout=max(deadline - time.monotonic(), 0.01)) as response:
                    if not response.next_request:
                        return _text(response, deadline)
                    address = _redirected(address, response.next_request.url)
    except httpx.TimeoutException as error:
        raise Unavailable(f"it took over {SECONDS:g} seconds") from error
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise Unavailable(f"the request failed ({type(error).__name__})") from error
    raise Unavailable("it redirects too many times")


def _redirected(old: httpx.URL, new: httpx.URL) -> httpx.URL:
    upgraded = (old.scheme, new.scheme, old.port, new.port) == ("http", "https", None, None)
    if new.host != old.host or not (upgraded or (new.scheme, new.port) == (old.scheme, old.port)):
        raise Unavailable(f"it redirects to another site, {new.scheme}://{new.netloc.decode()}")
    return new.copy_with(userinfo=old.userinfo)


def _text(response: httpx.Response, deadline: float) -> str:
    if not response.is_success:
        raise Unavailable(f"the server answered {response.status_code}")
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            raise Unavailable(f"it is over {MAX_BYTES >> 20} MB")
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("")
    data = bytes(body)
    if response.charset_encoding:  # the server has said what it is, so there is nothing to detect
        data = data.decode(response.encoding or "utf-8", "replace").encode()
    page = SourceText(data, "")
    if page.binary or data.startswith(b"%PDF"):
        raise Unavailable("it is not HTML or text")
    try:
        text = page.unmasked.decode()
    except BadInput as error:
        raise Unavailable("it is broken UTF-16") from error
    looks_like_html = text.lstrip()[:9].lower().startswith(("<!doctype", "<html"))
    if looks_like_html or "html" in response.headers.get("Content-Type", ""):
        text = _HtmlToText().read(text)
    # Tags and entities can split a secret, so it is looked for in the text.
    source = SourceText(text.encode(errors="replace"), "Markdown")
    if len(source.raw) > MAX_PARSED_BYTES:
        raise Unavailable(f"its text is over {MAX_PARSED_BYTES >> 20} MB")
    if not text.strip():
        raise Unavailable("it has no text, perhaps because a script builds it")
    return source.text


class _HtmlToText(HTMLParser):
    """HTML as text, with headings and code marked as in Markdown.

    markdownify takes 8 times as long and overflows the stack on deep nesting. inscriptis does not mark the headings at
    which passages are cut. html2text is under the GPL.
    """

    def __init__(self) -> None:
        super().__init__()
        self._parts: list[str] = []
        self._hidden: list[str] = []
        self._in_code = self._in_heading = False

    def read(self, html: str) -> str:
        try:
            self.feed(html)
            self.close()
        except AssertionError as error:  # how the parser refuses a broken declaration
            raise Unavailable("its HTML is malformed") from error
        lines = (" ".join(line.split()) for line in "".join(self._parts).split("\n"))
        return "\n".join(filter(None, lines)) + "\n"

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _HIDDEN:
            self._hidden.append(tag)
        self._mark(tag, True)

    def handle_endtag(self, tag: str) -> None:
        if self._hidden[-1:] == [tag]:
            self._hidden.pop()
        self._mark(tag, False)

    def _mark(self, tag: str, opens: bool) -> None:
        if self._hidden:
            return
        if tag in _HEADINGS:
            self._in_heading = opens
            self._parts.append(f"\n{_HEADINGS[tag]} " if opens else "\n")
        elif tag == "pre" and opens != self._in_code:
            self._in_code = opens
            self._parts.append("\n````\n")
        elif tag in _BLOCKS or tag in ("td", "th"):
            self._parts.append("\n" if tag in _BLOCKS and not self._in_heading else " ")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._parts.append(data if self._in_code else data.replace("\n", " "))
