"""Which fields the scripted upstream takes only with a header.

The pairs are those that Codex CLI and Claude Code send. A provider may since have made a header optional.
"""


def missing_headers(headers, body):
    """Yields a reason for each field of a request that lacks its header."""
    betas = headers.get("anthropic-beta", "").split(",")
    for field, beta in _needed_betas(body):
        if not any(name.startswith(beta) for name in betas):
            yield f"{field} needs the beta {beta}"
    lite = any(item.get("type") == "additional_tools" for item in _objects(body.get("input")))
    if lite and headers.get("x-openai-internal-codex-responses-lite") != "true":
        yield "additional_tools needs the header of Responses Lite"


def _needed_betas(body):
    if "context_management" in body:
        yield "context_management", "context-management-"
    if "effort" in body.get("output_config", {}):
        yield "output_config.effort", "effort-"
    if "task_budget" in body.get("output_config", {}):
        yield "output_config.task_budget", "task-budgets-"
    if "messages" in body and any("defer_loading" in tool for tool in _objects(body.get("tools"))):
        yield "defer_loading", "advanced-tool-use-"
    for message in _objects(body.get("messages")):
        if "output_config" in message:
            yield "a message's output_config", ("per-turn-control-", "mid-conversation-output-config-")
        for block in _objects(message.get("content")):
            if block.get("type") in ("tool_addition", "tool_removal"):
                yield block["type"], "mid-conversation-tool-changes-"
            if any(inner.get("type") == "tool_reference" for inner in _objects(block.get("content"))):
                yield "tool_reference", "advanced-tool-use-"


def _objects(value):
    return value if isinstance(value, list) else []
