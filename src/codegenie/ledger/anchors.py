"""Signs a chain's head. An anchor is one line of JSON, and then the SSH signature of that line."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec

from codegenie import signatures
from codegenie.errors import BadInput
from codegenie.ledger.chain import Head
from codegenie.ledger.events import actor
from codegenie.secrets.redact import redact, short
from codegenie.signatures import AllowedSigners, NotVouchedFor

# What a signature is for. An allowed-signers file can limit a key to some of these, with `namespaces`.
ANCHOR, EXPORT = "codegenie-anchor", "codegenie-export"

_VERSION = 1


class _Format(msgspec.Struct):
    format: Literal["codegenie-anchor"]
    version: int


class _Statement(_Format):
    head: Head
    time: str
    actor: str


class Signed(msgspec.Struct, frozen=True):
    """Who vouches for a head. These fields are JSON output."""

    head: Head
    principal: str  # from the allowed-signers file
    kind: Literal["person", "ci"]
    key: str
    time: str  # this and `actor` are the signer's own word
    actor: str

    def __str__(self) -> str:
        who = f"{short(self.principal, 80)} ({'CI' if self.kind == 'ci' else 'a person'})"
        return f"{who}, as {short(self.actor, 120)} on {short(self.time[:10])}, with the key {self.key}"


def make(head: Head, key: Path, purpose: str) -> str:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    line = msgspec.json.encode(_Statement("codegenie-anchor", _VERSION, head, now, redact(actor(os.environ)))) + b"\n"
    return line.decode() + signatures.sign([line], key, purpose)[0]


def check(text: str, origin: Path, signers: AllowedSigners, purpose: str) -> Signed:
    """Raises NotVouchedFor unless an allowed key has signed the anchor as it is."""
    line, beginning, rest = text.partition(signatures.BEGINNING)
    message = f"{line.strip()}\n".encode(errors="replace")
    try:
        if (version := msgspec.json.decode(message, type=_Format).version) != _VERSION:
            raise BadInput(f"{origin} has version {version} and this codegenie reads {_VERSION}; upgrade codegenie")
        stated = msgspec.json.decode(message, type=_Statement)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{origin} is not an anchor ({error}); give a file of `codegenie ledger anchor`'s") from error
    if not beginning:
        raise NotVouchedFor(f"{origin} has no signature")
    try:
        signer = signers.verify(message, beginning + rest, purpose)
    except NotVouchedFor as error:
        raise NotVouchedFor(f"{origin} {error}") from error
    is_ci = signer.is_ci or stated.actor.startswith(signatures.CI)
    return Signed(stated.head, signer.principals[0], "ci" if is_ci else "person", signer.key, stated.time, stated.actor)
