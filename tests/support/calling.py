"""Calls the gateway as an agent does."""

import http.client
import json
from contextlib import closing
from typing import NamedTuple

ROUTES = ("chat/completions", "responses", "messages")


class Got(NamedTuple):
    status: int
    text: str
    cut: bool = False


def send(session, method, route, data=None, headers=None):
    token = session.env["OPENAI_API_KEY"]
    login = {"x-api-key": token} if route.startswith("messages") else {"Authorization": f"Bearer {token}"}
    with closing(http.client.HTTPConnection(*session.address, timeout=30)) as connection:
        connection.request(method, f"/v1/{route}", data, login | (headers or {}))
        response = connection.getresponse()
        try:
            return Got(response.status, response.read().decode())
        except http.client.IncompleteRead as error:
            return Got(response.status, error.partial.decode(), cut=True)


def ask(session, route="messages", text="hi", headers=None, **fields):
    body = {"model": session.env["CODEGENIE_MODEL"]}
    if route == "responses":
        body |= {"input": text, "max_output_tokens": 100}
    else:
        body |= {"messages": [{"role": "user", "content": text}], "max_tokens": 100}
    return send(session, "POST", route, json.dumps(body | fields), headers)
