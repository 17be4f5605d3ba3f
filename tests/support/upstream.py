"""A scripted model server on loopback, which speaks chat completions, responses and messages."""

import json
import threading
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from codegenie.config import ModelPrice, ModelSettings, Provider
from tests.support.provider_rules import missing_headers
from tests.support.servers import Listener

MODEL = "scripted/small"
KEY_VARIABLE = "SCRIPTED_KEY"
KEY = "scripted" + "/key-" + "4f9a1c7e2b"
CALL_USD = 0.0002  # 100 tokens in at $1 a million, and 10 out at $10


@dataclass
class ToolCall:
    name: str
    input: dict | str  # a string for a custom tool of the responses protocol
    namespace: str | None = None


@dataclass
class Answer:
    text: str = "hello"
    status: int = 200  # any other echoes the key, as some servers do
    cut: bool = False
    usage: dict | None = None  # in place of the usual; {} for none
    hold: threading.Event | None = None  # the answer waits for it
    call: ToolCall | None = None  # comes after some reasoning and the text; not in chat completions


@dataclass
class Request:
    path: str
    headers: dict
    body: dict = field(repr=False)


class Upstream:
    """Gives the answers in `script` in order, and then what `answer` makes of each request's body.

    It answers 400 to a request that lacks a header for one of its fields, and notes the reason in `rejected`.
    """

    def __init__(self):
        self.script = deque()
        self.answer = lambda body: Answer()
        self.requests = []
        self.rejected = []
        self.arrived = threading.Semaphore(0)
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                with suppress(ConnectionError, json.JSONDecodeError):  # the gateway was killed
                    body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)))
                    request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
                    outer.requests.append(request)
                    if lacking := list(missing_headers(request.headers, body)):
                        outer.rejected += lacking
                        answer = Answer(status=400)
                    else:
                        answer = outer.script.popleft() if outer.script else outer.answer(body)
                    outer.arrived.release()
                    if answer.hold:
                        answer.hold.wait(30)
                    kind, data = _render(self.path, body, answer)
                    self.send_response(answer.status)
                    self.send_header("Content-Type", kind)
                    self.send_header("Content-Length", str(len(data)))
                    self.send_header("retry-after-ms", "1")
                    self.end_headers()
                    self.wfile.write(data[: len(data) // 2] if answer.cut else data)

            def log_message(self, *args):
                pass

        self._server = Listener(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def settings(self, **caps):
        providers = {"scripted": Provider(self.url, KEY_VARIABLE)}
        return ModelSettings(providers=providers, prices={MODEL: ModelPrice(1, 10, cache_read=0.1)}, **caps)

    def config(self, model=MODEL):
        """The same, for the user's config.toml."""
        return (
            f'[models.providers.scripted]\nurl = "{self.url}"\nkey_variable = "{KEY_VARIABLE}"\n'
            f'[models.prices."{model}"]\ninput = 1\noutput = 10\ncache_read = 0.1\n'
        )

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def _render(path, body, answer):
    if answer.status != 200:
        return "application/json", json.dumps({"error": {"type": "error", "message": f"no, {KEY}"}}).encode()
    whole, events = {"completions": _chat, "responses": _responses, "messages": _messages}[
        path.partition("?")[0].split("/")[-1]
    ](body, answer)
    if not body.get("stream"):
        return "application/json", json.dumps(whole, ensure_ascii=False).encode()
    text = "".join(
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event, ensure_ascii=False)}\n\n"
        for event in events
    )
    if path.endswith("completions"):
        text += "data: [DONE]\n\n"
    return "text/event-stream", text.encode()


def _chat(body, answer):
    usage = {"prompt_tokens": 100, "completion_tokens": 10} if answer.usage is None else answer.usage
    common, message = {"id": "c1", "created": 1, "model": body["model"]}, {"role": "assistant", "content": answer.text}
    chunk = common | {"object": "chat.completion.chunk"}
    events = [
        chunk | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
    ]
    if usage and body.get("stream_options", {}).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": usage})
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    return common | {"object": "chat.completion", "choices": choices, "usage": usage}, events


def _responses(body, answer):
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110} if answer.usage is None else answer.usage
    content = [{"type": "output_text", "text": answer.text, "annotations": []}]
    message = {"type": "message", "id": "m1", "role": "assistant", "status": "completed", "content": content}
    output = [message]
    if answer.call:
        reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VhbGVk"}
        output = [reasoning, message, _call_item(answer.call)]
    whole = {"id": "r1", "object": "response", "model": body["model"], "error": None, "output": output, "usage": usage}
    events = [{"type": "response.created", "response": whole | {"output": [], "usage": None}}]
    for index, item in enumerate(output):
        begun = item | {"content": []} if item is message else item
        events.append({"type": "response.output_item.added", "output_index": index, "item": begun})
        if item is message:
            events.append({"type": "response.output_text.delta", "delta": answer.text})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    return whole, [*events, {"type": "response.completed", "response": whole}]


def _call_item(call):
    item = {"call_id": f"call_{uuid.uuid4().hex}", "status": "completed"}
    if call.name == "tool_search":
        return item | {"type": "tool_search_call", "execution": "client", "arguments": call.input}
    item |= {"name": call.name} | ({"namespace": call.namespace} if call.namespace else {})
    if isinstance(call.input, str):
        return item | {"type": "custom_tool_call", "input": call.input}
    return item | {"type": "function_call", "arguments": json.dumps(call.input)}


def _messages(body, answer):
    usage = {"input_tokens": 100, "output_tokens": 10} if answer.usage is None else answer.usage
    name = f"msg_{uuid.uuid4().hex}" if answer.call else "m1"  # Claude Code merges the messages that share an id
    start = {"id": name, "type": "message", "role": "assistant", "model": body["model"], "content": []}
    blocks, stop = [{"type": "text", "text": answer.text}], "end_turn"
    if call := answer.call:
        use = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": call.name, "input": call.input}
        blocks, stop = [{"type": "thinking", "thinking": "", "signature": "c2VhbGVk"}, *blocks, use], "tool_use"
    whole = start | {"content": blocks, "stop_reason": stop, "usage": usage}
    last = {"output_tokens": usage.get("output_tokens")}
    return whole, [
        {"type": "message_start", "message": start | {"usage": usage | {"output_tokens": 1}}},
        *(event | {"index": index} for index, block in enumerate(blocks) for event in _block_events(block)),
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": last},
        {"type": "message_stop"},
    ]


def _block_events(block):
    if block["type"] == "tool_use":
        empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        part = "text" if block["type"] == "text" else "signature"
        empty, delta = {part: ""}, {"type": f"{part}_delta", part: block[part]}
    return [
        {"type": "content_block_start", "content_block": block | empty},
        {"type": "content_block_delta", "delta": delta},
        {"type": "content_block_stop"},
    ]
