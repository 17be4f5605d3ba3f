"""What the gateway's process and its parent say to each other."""

from typing import Literal

import msgspec

from codegenie.errors import BadInput, OverBudget, Unavailable, UserError
from codegenie.ledger.spend import Caps
from codegenie.models.endpoints import Endpoint
from codegenie.models.prices import Price

Mode = Literal["replay", "live", "record"]


class Account(msgspec.Struct):
    """What the gateway needs to make live calls."""

    endpoint: Endpoint
    key: str
    price: Price
    caps: Caps
    ledger: str


class GatewayStart(msgspec.Struct):
    """The first line that the gateway reads."""

    model: str
    mode: Mode
    run: str
    default_output_tokens: int
    account: Account | None


class OpenSession(msgspec.Struct, tag=True):
    token: str
    session: str
    label: str
    cassette: bytes  # its path


class CloseSession(msgspec.Struct, tag=True):
    token: str
    wait: bool  # if calls are under way, stay open for them
    keep: bool  # the attempt ran to its end, so its recording is whole


class SessionState(msgspec.Struct):
    """The gateway's answer to each command."""

    busy: bool = False
    fault: tuple[int, str] | None = None  # an exit code and a message
    upstream_failed: str | None = None
    refused: list[str] = []
    port: int = 0  # on which the attempt is served

    def error(self) -> UserError | None:
        kinds = {int(kind.exit_code): kind for kind in (BadInput, OverBudget, Unavailable)}
        return kinds[self.fault[0]](self.fault[1]) if self.fault else None
