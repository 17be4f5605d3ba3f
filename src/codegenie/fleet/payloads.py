"""Jobs and results as Temporal carries them: JSON that an operator can read, compressed only when it is large."""

import base64
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from codegenie.advisories import files
from codegenie.errors import BadInput
from codegenie.fleet.job import Job, JobResult, SentAdvisories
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


def pack_result(result: JobResult) -> str:
    """Packs the fullest version of a result that Temporal can carry."""
    for smaller in _ever_smaller(result):
        if len(text := pack(smaller)) <= MOST_BYTES:
            return text
    problem = BadInput("its report is too large for Temporal to carry; use the local pool")
    return pack(replace(JobResult.of_error(problem), pushed=result.pushed))


def _ever_smaller(result: JobResult) -> Iterator[JobResult]:
    """The result, then without its patch, its examples, its packages, and its long texts. Findings always stay."""
    yield result
    yield (result := replace(result, patch=None))
    feedback = result.feedback
    lost = [f"The example from {e.origin} was too large to send; use `codegenie learn add`." for e in feedback.examples]
    yield (result := replace(result, feedback=replace(feedback, examples=[], warnings=feedback.warnings + lost)))
    yield (result := replace(result, reading=None))
    if report := _clipped(result.report):
        report["warnings"].append("Long texts were cut, so that Temporal could carry this report.")
    yield replace(result, report=report, reason=_clipped(result.reason))


def _clipped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _clipped(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_clipped, value))
    return short(value, 300) if isinstance(value, str) else value


def advisories_to_send(paths: Sequence[Path]) -> SentAdvisories:
    found, whole = files.expand(paths), [str(path.resolve()) for path in paths]
    if sum(file.stat().st_size for file in found) < 10 * _SENT_BYTES:
        sent = SentAdvisories(digest_of(paths), [], [(file.suffix.lower(), file.read_bytes()) for file in found])
        if found and len(pack(sent)) < _SENT_BYTES:
            return sent
    return SentAdvisories(digest_of(paths), whole)
