"""Temporal's development server, on loopback."""

import subprocess
from contextlib import contextmanager

from tests.support.forges import free_port
from tests.support.tools import program


@contextmanager
def open_server():
    port, quiet = free_port(), "frontend.enableServerVersionCheck=false"
    flags = ["--headless", "--ip", "127.0.0.1", "--port", str(port), "--dynamic-config-value", quiet]
    with subprocess.Popen([program("temporal"), "server", "start-dev", *flags], stdout=subprocess.PIPE) as server:
        try:
            assert any(b"Server:" in line for line in server.stdout)
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()
