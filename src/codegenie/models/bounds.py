"""Works out the most tokens that a request can use. Only listed features pass, since providers add paid ones."""

import unicodedata
from collections import Counter
from typing import Any, Literal, NamedTuple

import msgspec

ApiRoute = Literal["chat/completions", "responses", "messages"]
Json = dict[str, Any]

_COMMON = "model stream temperature top_p tools tool_choice metadata service_tier"
_OPENAI = (
    f"{_COMMON} stream_options parallel_tool_calls store user safety_identifier top_logprobs prompt_cache_key "
    "prompt_cache_retention"
)
_FIELDS: dict[ApiRoute, str] = {
    "chat/completions": f"{_OPENAI} messages max_tokens max_completion_tokens n stop seed frequency_penalty "
    "presence_penalty logit_bias logprobs response_format reasoning_effort verbosity functions function_call top_k",
    "responses": f"{_OPENAI} input instructions max_output_tokens include reasoning text truncation client_metadata",
    "messages": f"{_COMMON} messages system max_tokens stop_sequences top_k thinking cache_control output_config "
    "output_format context_management",
}
_TIERS = (None, "auto", "default", "flex", "standard_only")
_TEXT = (
    "text input_text output_text summary_text reasoning_text refusal message thinking redacted_thinking tool_use "
    "tool_result function_call function_call_output custom_tool_call custom_tool_call_output local_shell_call "
    "local_shell_call_output apply_patch_call apply_patch_call_output tool_search_call agent_message "
    "encrypted_content tool_removal"
)
_CLIENT_TOOLS = ("local_shell", "apply_patch", "bash_2", "text_editor_2", "memory_2", "computer_2")

# Providers add a prompt of their own, and more for each tool that they define.
_FRAME_TOKENS = 1024
_TOOL_TOKENS = 8192
# However small its file, gpt-4o-mini counts up to 48,169 for an image.
_IMAGE_TOKENS = 50_000


class RequestRefused(Exception):
    """The gateway will not pass a request on. The message is shown to the agent."""


class BoundedRequest(NamedTuple):
    body: bytes  # to send
    most_input: int
    most_output: int
    long_cache: bool


def bound(route: ApiRoute, request: Json, provider: str, default_output: int) -> BoundedRequest:
    """The request as it will be sent, and the most tokens that it can use. Raises if that cannot be known."""
    known = _FIELDS[route].split()
    for name, value in request.items():
        if name not in known and value is not None and value is not False:
            raise _unbounded(f"the field {name!r}")
    body = {name: value for name, value in request.items() if name in known and value is not None}
    if body.get("n", 1) != 1:
        raise _unbounded("more than one choice (n)")
    if body.get("service_tier") not in _TIERS:
        raise _unbounded(f"the service tier {body['service_tier']!r}")
    for edit in objects(_object(body.get("context_management", {})).get("edits")):
        if not str(edit.get("type")).startswith("clear_"):
            raise _unbounded(f"the context edit {edit.get('type')!r}")
    if (mode := _object(body.get("reasoning", {})).get("mode")) not in (None, "standard"):
        raise _unbounded(f"the reasoning mode {mode!r}")
    if provider == "openai" and route != "messages" and body.get("service_tier") != "flex":
        body["service_tier"] = "default"  # "auto" follows the project's setting, which may be a dearer tier
    if route == "chat/completions" and body.get("stream"):
        body["stream_options"] = _object(body.get("stream_options", {})) | {"include_usage": True}
    most_output = _limit_output(route, body, provider, default_output)
    defined = _definitions(body.get("tools"))
    unseen = sum(_content(body.get(name), defined) for name in ("messages", "input", "system", "instructions"))
    data = msgspec.json.encode(body)
    most_input = _most_tokens(data) + unseen + _tools(body.get("tools")) + _FRAME_TOKENS
    return BoundedRequest(data, most_input, most_output, b'"1h"' in data)


def _most_tokens(data: bytes) -> int:
    """A token is at least a byte, of the text as it is or as a tokeniser has normalised it."""
    return max(len(data), len(unicodedata.normalize("NFKC", data.decode()).encode()))


def _limit_output(route: ApiRoute, body: Json, provider: str, default: int) -> int:
    """Sets the body's limit on output, under the name that the provider obeys, and returns it."""
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
    given = {name: body.pop(name) for name in names if name in body}
    for name, value in given.items():
        if type(value) is not int or value < 1:
            raise RequestRefused(f"{name} must be a whole number above 0")
    field = "max_output_tokens" if route == "responses" else "max_tokens"
    # OpenAI's reasoning models reject max_tokens, and some other servers ignore its successor.
    if route == "chat/completions" and provider in ("openai", "azure"):
        field = "max_completion_tokens"
    limit: int = min(given.values(), default=default)
    body[field] = limit
    return limit


def _definitions(tools: object) -> Counter[str]:
    """The most tokens that each tool's definition can use, by the tool's name."""
    sizes: Counter[str] = Counter()
    for tool in objects(tools):
        sizes[str(tool.get("name"))] += _most_tokens(msgspec.json.encode(tool)) + _tools(tool)
    return sizes


def _content(value: object, defined: Counter[str]) -> int:
    """The tokens that some content can use beyond its size in bytes."""
    return 0 if isinstance(value, str) else sum(_block(block, defined) for block in objects(value))


def _block(block: Json, defined: Counter[str]) -> int:
    kind = block.get("type") or ("message" if "role" in block else "item_reference")
    if kind in ("image", "image_url", "input_image"):
        source = block.get("source") or block.get("image_url")
        url = source.get("url") if isinstance(source, dict) else source
        inline = isinstance(source, dict) and kind == "image" and source.get("type") == "base64"
        if block.get("file_id") or not (inline or str(url).startswith("data:image/")):
            raise _unbounded("an image that is not in the request")
        return _IMAGE_TOKENS
    if kind in ("additional_tools", "tool_search_output"):
        return _tools(block.get("tools"))
    if kind == "tool_reference":  # the provider puts the whole definition in the place of each one
        return defined[str(block.get("tool_name"))]
    if kind == "tool_addition":
        tool = _object(block.get("tool"))
        if tool.get("type") != "tool_reference":
            raise _unbounded(f"a tool added by {tool.get('type')!r}")
        return defined[str(tool.get("name"))]
    if kind == "reasoning":
        if not block.get("encrypted_content") and not block.get("content"):
            raise _unbounded("reasoning that the provider holds (ask to include reasoning.encrypted_content)")
    elif kind == "document" and _object(block.get("source")).get("type") == "text":
        return 0
    elif kind not in _TEXT.split():
        raise _unbounded(f"content of type {kind!r}")
    if block.get("audio"):
        raise _unbounded("audio")
    return _content(block.get("content"), defined) + _content(block.get("output"), defined)


def _tools(tools: object) -> int:
    total = 0
    for tool in objects(tools):
        kind = str(tool.get("type") or "custom")
        if kind == "namespace":
            total += _tools(tool.get("tools"))
        elif kind.startswith(_CLIENT_TOOLS) or (kind == "tool_search" and tool.get("execution") == "client"):
            total += _TOOL_TOKENS
        elif kind not in ("function", "custom"):
            raise _unbounded(f"the tool {kind!r}")
    return total


def _object(value: object) -> Json:
    if not isinstance(value, dict):
        raise RequestRefused(f"the request has a value of type {type(value).__name__} where an object belongs")
    return value


def objects(value: object) -> list[Json]:
    return [] if value is None else list(map(_object, value if isinstance(value, list) else [value]))


def _unbounded(what: str) -> RequestRefused:
    return RequestRefused(f"the cost of {what} cannot be known in advance; leave it out of the request")
