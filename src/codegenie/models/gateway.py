"""Starts the gateway's process, and opens a session on it for each attempt of an agent."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from codegenie import config
from codegenie.errors import BadInput, Unavailable
from codegenie.ledger import spend
from codegenie.ledger.events import Ledger, ledger_path, open_ledger
from codegenie.models import endpoints, prices
from codegenie.models.cassette import TOKEN_PREFIX
from codegenie.models.control import Account, CloseSession, GatewayStart, Mode, OpenSession, SessionState
from codegenie.sandbox.job import Job, Route
from codegenie.sandbox.network import Address
from codegenie.sandbox.service import Service, open_service

# How long calls that outlive their agent have to report their usage.
GRACE_SECONDS = 5.0


def identity(model: str, settings: config.ModelSettings) -> str:
    return f"{model} at {endpoints.find(model, settings).url}"


@contextmanager
def open_gateway(
    model: str, mode: Mode, run: str, max_cost_usd: float | None, settings: config.ModelSettings
) -> Iterator["Gateway"]:
    """Starts a gateway for `model`, which is PROVIDER/NAME. `max_cost_usd` replaces the settings' cap for a run."""
    name = endpoints.split(model)[1]
    start = GatewayStart(model, mode, run, settings.default_output_tokens, account(model, mode, max_cost_usd, settings))
    with open_ledger() as ledger, open_service("codegenie.models.server", "the model gateway") as service:
        service.ask(msgspec.json.encode(start))
        yield Gateway(name, service, ledger)


def account(model: str, mode: Mode, max_cost_usd: float | None, settings: config.ModelSettings) -> Account | None:
    """The key, price and caps for live calls, or None in replay. Raises if the model has no key or price."""
    if mode == "replay":
        return None
    run_cap = settings.max_run_usd if max_cost_usd is None else max_cost_usd
    if not 0 <= run_cap <= 1e6:
        raise BadInput(f"--max-cost-usd is {run_cap}; give a number from 0 to 1000000")
    caps = spend.Caps(*map(spend.nano, (settings.max_call_usd, run_cap, settings.max_day_usd)))
    endpoint = endpoints.find(model, settings)
    key, price = endpoints.key(endpoint), prices.find(endpoint, settings)
    return Account(endpoint, key, price, caps, str(ledger_path()))


@dataclass(frozen=True)
class Gateway:
    name: str
    service: Service
    ledger: Ledger

    def session(self, label: str, cassette: Path) -> "Session":
        return Session(self, label, cassette)

    def ask(self, command: OpenSession | CloseSession) -> SessionState:
        try:
            return msgspec.json.decode(self.service.ask(msgspec.json.encode(command)), type=SessionState)
        except Unavailable as error:
            return SessionState(fault=(int(error.exit_code), str(error)))


class Session:
    """One attempt's port and token on the gateway, open inside a `with` block. Its results are known afterwards."""

    def __init__(self, gateway: Gateway, label: str, cassette: Path) -> None:
        self._gateway = gateway
        self._open = OpenSession(TOKEN_PREFIX + secrets.token_hex(16), secrets.token_hex(8), label, bytes(cassette))

    def __enter__(self) -> "Session":
        state, token = self._gateway.ask(self._open), self._open.token
        if error := state.error():
            raise error
        self.address = Address("127.0.0.1", state.port)
        urls = {"OPENAI_BASE_URL": f"http://{self.address}/v1", "ANTHROPIC_BASE_URL": f"http://{self.address}"}
        self.env = urls | {"CODEGENIE_MODEL": self._gateway.name, "OPENAI_API_KEY": token, "ANTHROPIC_API_KEY": token}
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        finished = error is None
        deadline = time.monotonic() + (GRACE_SECONDS if finished else 0)
        while (state := self._gateway.ask(CloseSession(self._open.token, time.monotonic() < deadline, finished))).busy:
            time.sleep(0.01)
        self.fault, self.upstream_failed, self.refused = state.error(), state.upstream_failed, state.refused
        self.cost_usd = spend.spent(self._gateway.ledger, self._open.session, "session")

    def extend(self, job: Job) -> Job:
        """Lets a job reach the gateway. Call it once the job has its `proxied` hosts.

        The address is the same inside as outside, since a client sends even loopback calls to the job's proxy.
        """
        return replace(
            job,
            env={**job.env, **self.env},
            routes=[*job.routes, Route(self.address, self.address)],
            proxied=job.proxied | {self.address} if job.proxied else job.proxied,
        )
