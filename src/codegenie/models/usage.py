"""Reads from a reply, whole or streamed, whether it is complete and how many tokens it used."""

from typing import Annotated, Any

import msgspec

from codegenie.models.bounds import ApiRoute, Json
from codegenie.models.prices import TokenCounts
from codegenie.text import nested

Count = Annotated[int, msgspec.Meta(ge=0, le=10**8)]


class _Details(msgspec.Struct):
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    ephemeral_1h_input_tokens: Count | None = None


class _OpenAI(msgspec.Struct):
    input_tokens: Count
    output_tokens: Count
    total_tokens: Count | None = None
    input_tokens_details: _Details | None = None


class _Anthropic(msgspec.Struct):
    input_tokens: Count
    output_tokens: Count
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _Details | None = None


class UsageReader:
    def __init__(self, route: ApiRoute) -> None:
        self._route = route
        self._usage: Json = {}
        self._ended = self._failed = False

    @property
    def complete(self) -> bool:
        return self._ended and not self._failed

    def whole(self, text: str) -> None:
        reply = _parse(text)
        self._ended, self._failed = bool(reply), bool(reply.get("error"))
        self._usage = nested.table(reply, "usage")

    def line(self, line: str) -> bool:
        """Takes a line of a stream. True if it is a chat chunk that holds nothing but usage."""
        if not line.startswith("data:"):
            return False
        data = line[5:].strip()
        event = _parse(data)
        kind = event.get("type")
        self._failed |= bool(event.get("error")) or kind in ("error", "response.failed")
        if self._route == "chat/completions":
            self._ended |= data == "[DONE]"
            self._usage = nested.table(event, "usage") or self._usage
            return bool(event.get("usage")) and not event.get("choices")
        if kind in ("response.completed", "response.incomplete"):
            self._ended, self._usage = True, nested.table(event, "response", "usage")
        elif kind == "message_start":
            # Its count of output is only that of the first chunk.
            self._usage = nested.table(event, "message", "usage") | {"output_tokens": None}
        elif kind == "message_delta":
            self._usage |= {name: count for name, count in nested.table(event, "usage").items() if count is not None}
        self._ended |= kind == "message_stop"
        return False

    def tokens(self, long_cache: bool) -> TokenCounts | None:
        """The tokens used, or None unless the reply is complete and its usage is believable."""
        try:
            used = _anthropic(self._usage, long_cache) if self._route == "messages" else _openai(self._usage)
        except msgspec.ValidationError:
            return None
        return used if self.complete and min(used) >= 0 and sum(used) > used.output else None


def _openai(usage: Json) -> TokenCounts:
    """Reads OpenAI's usage, which counts cached tokens among the input tokens."""
    renamed = {name.replace("prompt_", "input_").replace("completion_", "output_"): n for name, n in usage.items()}
    counts = msgspec.convert(renamed, _OpenAI)
    details = counts.input_tokens_details or _Details()
    read, written = details.cached_tokens or 0, details.cache_write_tokens or 0
    # Some servers count reasoning only in the total.
    output = max(counts.output_tokens, (counts.total_tokens or 0) - counts.input_tokens)
    return TokenCounts(counts.input_tokens - read - written, output, read, written)


def _anthropic(usage: Json, long_cache: bool) -> TokenCounts:
    """Reads Anthropic's usage, which counts cached tokens apart from the input tokens."""
    counts = msgspec.convert(usage, _Anthropic)
    written = counts.cache_creation_input_tokens or 0
    long = written if long_cache else 0
    if counts.cache_creation:
        long = counts.cache_creation.ephemeral_1h_input_tokens or 0
    return TokenCounts(
        counts.input_tokens, counts.output_tokens, counts.cache_read_input_tokens or 0, written - long, long
    )


def _parse(text: str) -> Json:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except msgspec.DecodeError:
        return {}
