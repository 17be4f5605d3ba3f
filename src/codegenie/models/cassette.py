"""A case's calls to a model, as JSON Lines: a header, then a line for each call."""

import hashlib
import os
import re
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from codegenie.errors import BadInput
from codegenie.models.bounds import ApiRoute, Json
from codegenie.secrets.redact import redact
from codegenie.text import textfile

VERSION = 1
TOKEN_PREFIX = "codegenie-session-"
RECORD = "record it with --live --record --no-cache"
_TOKEN = re.compile(TOKEN_PREFIX + "[0-9a-f]{32}")
# Agents fill these with ids that are new each time. The model does not see them.
_UNMATCHED = ("metadata", "client_metadata", "user", "safety_identifier", "prompt_cache_key")

Line = TypeVar("Line")


class _Header(msgspec.Struct):
    version: int
    model: str = ""


class Exchange(msgspec.Struct, omit_defaults=True):
    """One call to a model and its reply."""

    request: str  # its digest
    asked: str  # its `excerpt`
    status: Annotated[int, msgspec.Meta(ge=200, le=599)]
    body: str
    stream: bool = False
    cut: bool = False
    failure: str | None = None


def digest(route: ApiRoute, request: Json, address: str) -> str:
    """What a request is matched by. The session's token and address are left out: a prompt may show them."""
    matched = {name: value for name, value in request.items() if name not in _UNMATCHED}
    text = msgspec.json.encode([route, matched], order="sorted").decode()
    return hashlib.sha256(_without_token(text).replace(address, "GATEWAY").encode()).hexdigest()


def excerpt(request: Json) -> str:
    """The end of a request's last message, for people to recognise it by."""
    last = request.get("messages") or request.get("input")
    last = last[-1] if isinstance(last, list) and last else last
    last = last.get("content", last) if isinstance(last, dict) else last
    text = last if isinstance(last, str) else msgspec.json.encode(last).decode()
    return " ".join(redact(_without_token(text)).split())[-120:]


def read(path: Path, model: str) -> list[Exchange]:
    if not os.path.lexists(path):
        return []
    file = textfile.decode(str(path), textfile.read_bytes(path, str(path)))
    file.check_merged()
    lines = [(number, line) for number, line in enumerate(file.text.split("\n"), 1) if line.strip()] or [(1, "")]
    header = _line(path, *lines[0], _Header)
    if header.version != VERSION:
        raise BadInput(f"{path} has version {header.version} and this codegenie reads {VERSION}; upgrade codegenie")
    if header.model != model:
        raise BadInput(f"{path} was recorded with {header.model}, not {model}; use that model, or {RECORD}")
    return [_line(path, number, line, Exchange) for number, line in lines[1:]]


def write(path: Path, model: str, exchanges: Sequence[Exchange]) -> None:
    text = msgspec.json.Encoder().encode_lines([_Header(VERSION, model), *exchanges]).decode()
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(_without_token(text).encode())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"{path} cannot be written ({error.strerror}); check its path and permissions") from error


def _line(path: Path, number: int, line: str, shape: type[Line]) -> Line:
    try:
        return msgspec.json.decode(line, type=shape)
    except msgspec.DecodeError as error:
        raise BadInput(f"{path} is damaged at line {number} ({error}); restore it, or {RECORD}") from error


def _without_token(text: str) -> str:
    return _TOKEN.sub(TOKEN_PREFIX + "0" * 32, text)
