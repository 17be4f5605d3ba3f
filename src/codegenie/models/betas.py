"""Chooses which of an agent's headers go to the provider. No field goes without the header that turns it on."""

from collections.abc import Iterator
from email.message import Message

from codegenie.models.bounds import ApiRoute, Json, RequestRefused, objects

# Anthropic's betas that change no price. `bounds` refuses the tools among them that the provider would run.
_PASSED = (
    "claude-code-", "interleaved-thinking-", "fine-grained-tool-streaming-", "prompt-caching-2", "extended-cache-ttl-",
    "token-efficient-tools-", "context-management-", "structured-outputs-", "effort-", "computer-use-", "output-128k-",
    "advanced-tool-use-", "thinking-token-count-", "thinking-display-", "per-turn-control-", "mid-conversation-system-",
    "mid-conversation-tool-changes-", "mid-conversation-output-config-",
)  # fmt: skip
# The inner fields that need no other beta. `bounds` has checked the outer ones, and the types of tools and content.
_INNER_FIELDS = {
    "thinking": "type budget_tokens display",
    "output_config": "effort format",
    "cache_control": "type ttl",
    "messages": "role content output_config clear_at",
    "content": "type text citations cache_control source title context thinking signature data id name input caller "
    "tool_use_id content is_error tool_name tool",
    "system": "type text citations cache_control",
    "tools": "type name description input_schema input_examples strict cache_control defer_loading allowed_callers "
    "eager_input_streaming max_characters display_width_px display_height_px display_number enable_zoom",
}
# Codex sends it with the requests that have their tools in `input`. It rules out the tools that the provider runs.
_LITE = "x-openai-internal-codex-responses-lite"


def passed_headers(route: ApiRoute, request: Json, headers: Message) -> dict[str, str]:
    """The agent's headers that are sent on. Raises if the request may depend on one that is not."""
    if route != "messages":
        return {_LITE: "true"} if route == "responses" and headers.get(_LITE) == "true" else {}
    names = [name.strip() for line in headers.get_all("anthropic-beta", []) for name in line.split(",")]
    dropped = [name for name in names if name and not _is_passed(name)]
    if dropped and (field := next(_unknown_fields(request), None)):
        raise RequestRefused(
            f"the field {field!r} may need a beta that is not passed on ({', '.join(dropped)}); leave both out"
        )
    passed = ",".join(filter(_is_passed, names))
    return {"anthropic-beta": passed} if passed else {}


def _is_passed(name: str) -> bool:
    return name.startswith(_PASSED) and name.isascii() and name.isprintable()


def _unknown_fields(holder: Json) -> Iterator[str]:
    for outer, known in _INNER_FIELDS.items():
        value = holder.get(outer)
        for part in [] if isinstance(value, str) else objects(value):
            yield from (f"{outer}.{name}" for name in part if name not in known.split())
            yield from (f"{outer}.{name}" for name in _unknown_fields(part))
