"""Makes a live call: reserves its worst case, sends it with the key, relays the reply, and settles."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import httpx
import msgspec

from codegenie.errors import OverBudget, Unavailable
from codegenie.ledger import spend
from codegenie.ledger.events import Ledger
from codegenie.models import bounds
from codegenie.models.cassette import Exchange
from codegenie.models.control import Account
from codegenie.models.sessions import ModelCall, Reply, SessionRecord, error_body
from codegenie.models.usage import UsageReader
from codegenie.sandbox.network import Address, outer_proxy
from codegenie.secrets.redact import MASK, redact_values, remember_secret, short

# A shorter key is a placeholder for a local server, and masking it would damage ordinary words.
_SHORTEST_KEY = 8
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


@dataclass
class _ProviderReply:
    status: int
    body: str
    failure: str | None = None
    free: bool = False  # the provider does not charge for it
    stream: bool = False
    headers: dict[str, str] = field(default_factory=dict)


class Upstream:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._address = Address.of_url(account.endpoint.url)
        self._ledger = Ledger(Path(account.ledger))
        self._unsettled: list[SessionRecord] = []
        self._settled = threading.Condition()
        remember_secret(account.key)
        # A kept connection that the server has closed would look like a cut call, and be charged as one.
        self._client = httpx.Client(
            verify=httpx.create_ssl_context(),
            proxy=outer_proxy(self._address),
            trust_env=False,
            timeout=httpx.Timeout(900, connect=20),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
        )

    def call(self, session: SessionRecord, call: ModelCall, reply: Reply) -> Exchange:
        account, bounded = self._account, call.bounded
        worst = account.price.worst(bounded.most_input, bounded.most_output, bounded.long_cache)
        reader = UsageReader(call.route)
        with self._reserved(session, worst) as reservation:
            result = self._send(session, call, reader, reply)
            used = None if result.failure else reader.tokens(bounded.long_cache)
            if used:
                cost, outcome = account.price.cost(used), "answered"
            elif result.free:
                cost, outcome = 0, result.failure or "rejected"
            else:
                cost, outcome = worst, result.failure or "no usage reported"
            with session.lock:
                if not session.closed:
                    spend.settle(self._ledger, reservation, cost, outcome, used._asdict() if used else {})
            if result.status == 401:  # no agent can work, however it then ends
                session.fail(Unavailable(f"{result.failure}; give {account.endpoint.model} a valid key, and run again"))
            if cost > worst:
                problem = (
                    f"{self._address} reported usage worth {spend.dollars(cost)} for a call that could cost at "
                    f"most {spend.dollars(worst)}; check that it obeys limits on output before you run again"
                )
                session.fail(OverBudget(problem))
        cut = result.stream and result.failure is not None
        if result.stream:
            reply.end_stream(cut)
        else:
            reply.whole(result.status, result.body, result.headers)
        return Exchange(call.digest, call.asked, result.status, result.body, result.stream, cut, result.failure)

    @contextmanager
    def _reserved(self, session: SessionRecord, amount: int) -> Iterator[spend.Reservation]:
        """Reserves money for a call. Most calls cost far less, so one that does not fit waits for those under way."""
        spend.check_call(amount, self._account.caps)
        with self._settled:
            while True:
                try:
                    with session.lock:
                        if session.closed:
                            raise bounds.RequestRefused("the session has ended")
                        now = datetime.now(UTC)
                        reservation = spend.reserve(self._ledger, session.payer, amount, self._account.caps, now)
                    break
                except OverBudget:
                    if all(other.closed for other in self._unsettled):
                        raise
                    self._settled.wait(1)
            self._unsettled.append(session)
        try:
            yield reservation
        finally:
            with self._settled:
                self._unsettled.remove(session)
                self._settled.notify_all()

    def _send(self, session: SessionRecord, call: ModelCall, reader: UsageReader, reply: Reply) -> _ProviderReply:
        url = f"{self._account.endpoint.url}/{call.route}"
        try:
            with self._client.stream("POST", url, content=call.bounded.body, headers=self._headers(call)) as response:
                if response.status_code == 200 and "event-stream" in response.headers.get("content-type", ""):
                    return self._relay(session, call, response, reader, reply)
                text = self._masked(response.read())
        except httpx.HTTPError as error:
            unsent = isinstance(error, _NOT_SENT)
            cause = short(str(error) or type(error).__name__)
            return _failed(502, f"the provider {'cannot be reached' if unsent else 'broke off'} ({cause})", unsent)
        if response.status_code != 200:
            return self._rejected(response, text)
        reader.whole(text)
        if not reader.complete:
            return _failed(502, f"the provider's reply is not an answer ({short(text)})", free=False)
        return _ProviderReply(200, text)

    def _relay(
        self, session: SessionRecord, call: ModelCall, response: httpx.Response, reader: UsageReader, reply: Reply
    ) -> _ProviderReply:
        options = call.request.get("stream_options")
        wants_usage = isinstance(options, dict) and options.get("include_usage")
        sent = []
        cause = "it ended early or with an error"
        reply.begin_stream()
        try:
            for line in map(self._masked, _lines(response.iter_bytes())):
                if session.closed:
                    break
                # Clients that did not ask for usage take the first choice of every chunk.
                if not reader.line(line) or wants_usage:
                    sent.append(line)
                    reply.part(line)
        except httpx.HTTPError as error:
            cause = short(str(error) or type(error).__name__)
        failure = None if reader.complete else f"the provider's stream was cut ({cause})"
        return _ProviderReply(200, "".join(sent), failure, stream=True)

    def _rejected(self, response: httpx.Response, text: str) -> _ProviderReply:
        status = response.status_code
        if status in (401, 403):  # the body may show a part of the key
            variable = self._account.endpoint.key_variable
            what = f"the key in ${variable}" if variable else "a call with no key"
            return _failed(status, f"the provider refused {what} ({status})", free=True)
        if status < 400 or status > 599:
            return _failed(502, f"the provider answered {status}, which is not a model's reply", 300 <= status < 400)
        try:
            body = msgspec.json.encode(redact_values(msgspec.json.decode(text))).decode()
        except msgspec.DecodeError:
            body = error_body(status, short(text))
        # Anthropic reports an empty account as a bad request.
        not_the_agents = status >= 500 or status in (402, 404, 408, 429) or "credit balance" in body
        failure = f"the provider answered {status} ({short(body)})" if not_the_agents else None
        waits = {name: response.headers.get(name, "") for name in ("retry-after", "retry-after-ms")}
        headers = {name: value for name, value in waits.items() if value.replace(".", "").isdigit()}
        return _ProviderReply(status, body, failure, free=status < 500 and status not in (408, 499), headers=headers)

    def _headers(self, call: ModelCall) -> dict[str, str]:
        key = self._account.key
        if call.route == "messages":
            own = {"x-api-key": key, "anthropic-version": "2023-06-01"}
        else:
            own = {"authorization": key and f"Bearer {key}"}
        return {"content-type": "application/json", **call.headers} | {
            name: value for name, value in own.items() if value
        }

    def _masked(self, data: bytes) -> str:
        text, key = data.decode(errors="replace"), self._account.key
        if len(key) < _SHORTEST_KEY:
            return text
        return text.replace(key, MASK).replace(key.replace("/", "\\/"), MASK)


def _failed(status: int, failure: str, free: bool) -> _ProviderReply:
    return _ProviderReply(status, error_body(status, failure), failure, free)


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Splits a stream at line feeds alone. httpx would also split at U+2028, which JSON strings may hold."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from (line + b"\n" for line in lines)
    if rest:
        yield rest
