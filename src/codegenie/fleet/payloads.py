"""Jobs and results as Temporal carries them: JSON that an operator can read, compressed only when it is large."""

import base64
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from codegenie.advisories import files
from codegenie.errors import BadInput
from codegenie.fleet.job import Done, Job, Sent
from codegenie.fleet.machine import digest_of
from codegenie.secrets.redact import short

Shape = TypeVar("Shape")

MOST_BYTES = 1_500_000  # Temporal takes 2 MB
_PLAIN_BYTES = 200_000
_SENT_BYTES = 300_000  # every job has a copy
_COMPRESSED = "zlib:"


def pack(value: object) -> str:
    data = msgspec.json.encode(value)
    return data.decode() if len(data) < _PLAIN_BYTES else _COMPRESSED + base64.b64encode(zlib.compress(data)).decode()


def unpack(text: str, shape: type[Shape]) -> Shape:
    try:
        plain = zlib.decompress(base64.b64decode(text[len(_COMPRESSED) :])) if text.startswith(_COMPRESSED) else text
        return msgspec.json.decode(plain, type=shape)
    except (ValueError, zlib.error) as error:
        raise BadInput(f"a payload cannot be read ({error}); give the workers the submitter's codegenie") from error


def pack_job(job: Job) -> str:
    if len(text := pack(job)) > MOST_BYTES:
        raise BadInput("the live recipes are too large for Temporal to carry; retire some, or use the local pool")
    return text


def pack_done(done: Done) -> str:
    """What can best be spared goes first. Findings never do."""
    for spare in (_spare_patch, _spare_examples, _spare_details):
        if len(text := pack(done)) <= MOST_BYTES:
            return text
        spare(done)
    if len(text := pack(done)) <= MOST_BYTES:
        return text
    problem = BadInput("its report is too large for Temporal to carry; use the local pool")
    return pack(Done("failed", pushed=done.pushed).fail(problem))


def _spare_patch(done: Done) -> None:
    done.patch = None


def _spare_examples(done: Done) -> None:
    lost = [
        f"The example from {e.origin} was too large to send; use `codegenie learn add`." for e in done.heard.examples
    ]
    done.heard.examples, done.heard.warnings = [], done.heard.warnings + lost


def _spare_details(done: Done) -> None:
    def clipped(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: clipped(inner) for key, inner in value.items()}
        return (
            list(map(clipped, value))
            if isinstance(value, list)
            else short(value, 300)
            if isinstance(value, str)
            else value
        )

    done.report, done.reason = clipped(done.report), clipped(done.reason)
    if done.report:
        done.report["warnings"].append("Long texts were cut, so that Temporal could carry this report.")


def advisories_to_send(paths: Sequence[Path]) -> Sent:
    found, whole = files.expand(paths), [str(path.resolve()) for path in paths]
    if sum(file.stat().st_size for file in found) < 10 * _SENT_BYTES:
        sent = Sent(digest_of(paths), [], [(file.suffix.lower(), file.read_bytes()) for file in found])
        if found and len(pack(sent)) < _SENT_BYTES:
            return sent
    return Sent(digest_of(paths), whole)
