"""Posts a run's summary to a webhook. Its URL is a secret, so it comes from a variable and is never shown."""

import html
import os
import re
from collections.abc import Callable

import httpx
import msgspec

from codegenie.advisories.sync import open_client
from codegenie.errors import BadInput, Unavailable
from codegenie.fleet import render
from codegenie.fleet.portfolio import FleetSummary
from codegenie.secrets.redact import redact_values, remember_secret


def poster(variable: str) -> Callable[[FleetSummary], None]:
    """Checks the URL now, since a run may take hours. The function that it gives raises Unavailable."""
    url = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"https?://(\S+@)?([\w.-]+|\[[\w:]+\])(:\d+)?([/?]\S*)?", url):
        raise BadInput("--webhook takes the name of a variable that holds the URL; set that variable, and name it")
    remember_secret(url)

    def post(summary: FleetSummary) -> None:
        # Chat services show `text`, in which they take <...> for a mention or a link.
        text = html.escape("\n".join(render.digest(summary)), quote=False)
        body = redact_values({"text": text, "summary": msgspec.to_builtins(summary)})
        try:
            with open_client() as client:
                status = client.post(url, json=body, follow_redirects=False).status_code
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"the webhook in {variable} cannot be reached ({type(error).__name__})") from error
        if not httpx.codes.is_success(status):
            raise Unavailable(f"the webhook in {variable} answered {status}; check its URL")

    return post
