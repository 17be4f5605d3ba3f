import json
import threading
from http.server import BaseHTTPRequestHandler

import pytest

from tests.support.servers import Listener


@pytest.fixture
def hook(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    server = Listener(("127.0.0.1", 0), Handler)
    server.posts, server.status = [], 204
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HOOK", f"http://127.0.0.1:{server.server_address[1]}/only-we-know")
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.slow
def test_the_summary_tells_who_needs_a_person_from_what_must_wait(estate, hook):
    estate.world.advise("TWIG", "twig")
    repos = estate.project("breaks", "kit"), estate.project("waits", "twig")
    assert (estate.run(*repos, flags=["--webhook=UNSET"]).code, estate.registry.requests) == (2, [])
    result = estate.run(*repos, flags=["--webhook=HOOK"])
    [post] = hook.posts
    assert (result.code, [row["waiting"] for row in post["summary"]["repos"]]) == (1, [0, 1])
    assert "A person is needed in 1 repository.\nNothing can be done about 1 finding" in post["text"]
    assert ("breaks" in post["text"], "waits" in post["text"]) == (True, False)
    hook.status = 404
    refused = estate.run(*repos, flags=["--webhook=HOOK"])
    assert (refused.code, len(refused["repos"]), "only-we-know" in refused.err) == (3, 2, False)
