"""The host's side of a sandbox's ports: an allow-list HTTP proxy, and plain forwarding."""

import base64
import os
import re
import selectors
import socket
import stat
import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from codegenie.secrets.redact import short

_CONNECT_SECONDS = 20
_MOST_CONNECTIONS = 256
_MOST_REFUSALS = 5000  # npm 11 asks again without end, hundreds of times a second
_LONGEST_HEAD = 1 << 16


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def of_url(cls, url: str) -> "Address":
        """Raises ValueError if the URL has no host or a bad port."""
        parts = urlsplit(url)
        if not parts.hostname:
            raise ValueError("it has no host")
        return cls(parts.hostname, parts.port or (80 if parts.scheme == "http" else 443))

    @property
    def is_loopback(self) -> bool:
        return bool(re.fullmatch(r"localhost|::1|127(\.\d+){3}", self.host))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def without_login(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url)


def outer_proxy(address: Address, configured: str | None = None) -> str | None:
    """The proxy through which this machine reaches a web address, if it uses one."""
    import urllib.request  # slow to import

    if address.is_loopback or urllib.request.proxy_bypass(address.host):
        return None
    proxy = configured or urllib.request.getproxies().get("http" if address.port == 80 else "https")
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


@contextmanager
def held_socket(path: Path) -> Iterator[Path]:
    """A lasting name for a socket that a job has made. The job may swap `path` for a link to one of this machine's."""
    if sys.platform != "linux":  # where no job is isolated
        yield path
        return
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        if not stat.S_ISSOCK(os.fstat(descriptor).st_mode):
            raise ConnectionError(f"{path} is not a socket")
        yield Path(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def dial(address: Address | Path, proxy: str | None) -> socket.socket:
    if isinstance(address, Path):
        local = socket.socket(socket.AF_UNIX)
        try:
            local.connect(str(address))
        except OSError:
            local.close()
            raise
        local.settimeout(_CONNECT_SECONDS)
        return local
    if proxy is None:
        return socket.create_connection(address, _CONNECT_SECONDS)
    parts = urlsplit(proxy)
    head = f"CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n"
    if parts.username:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        head += f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}\r\n"
    server = socket.create_connection(Address.of_url(proxy), _CONNECT_SECONDS)
    try:
        server.sendall(f"{head}\r\n".encode())
        status = _read_head(server)[0][0]
        if " 200" not in status:
            raise ConnectionError(f"the proxy answered {status}")
    except OSError:
        server.close()
        raise
    return server


class Bridge:
    """Serves one job's ports, and records where the job could not get to."""

    def __init__(self) -> None:
        self.denied: Counter[Address] = Counter()
        self.unreachable: dict[Address, str] = {}
        self._selector = selectors.DefaultSelector()
        self._open: set[socket.socket] = set()
        self._wake, self._waker = socket.socketpair()
        self._selector.register(self._wake, selectors.EVENT_READ)
        self._thread = threading.Thread(target=self._accept, daemon=True)

    def proxy(self, listener: socket.socket, allowed: Collection[Address], outer: str | None) -> None:
        self._listen(listener, lambda client: self._proxy(client, allowed, outer))

    def forward(self, listener: socket.socket, target: Address | Path, outer: str | None) -> None:
        def serve(client: socket.socket) -> None:
            if server := self._dial(target, outer):
                self._relay(client, server)

        self._listen(listener, serve)

    def limit_passed(self) -> str | None:
        counts = self.denied.copy()  # other threads add to it
        if counts.total() < _MOST_REFUSALS:
            return None
        host = short(str(counts.most_common(1)[0][0]))
        return f"the limit of {_MOST_REFUSALS:,} refused requests, most of them for {host}"

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._waker.close()
        if self._thread.is_alive():
            self._thread.join()
        for key in list(self._selector.get_map().values()):
            assert isinstance(key.fileobj, socket.socket)
            key.fileobj.close()
        self._selector.close()
        for connection in list(self._open):
            _shut(connection, socket.SHUT_RDWR)

    def _listen(self, listener: socket.socket, serve: Callable[[socket.socket], None]) -> None:
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ, serve)

    def _accept(self) -> None:
        while True:
            for key, _ in self._selector.select():
                if key.fileobj is self._wake:
                    return
                assert isinstance(key.fileobj, socket.socket)
                with suppress(BlockingIOError, ConnectionAbortedError):  # the client has already gone
                    client = key.fileobj.accept()[0]
                    if len(self._open) >= 2 * _MOST_CONNECTIONS:
                        client.close()
                        continue
                    self._open.add(client)
                    threading.Thread(target=self._serve, args=(client, key.data), daemon=True).start()

    def _serve(self, client: socket.socket, serve: Callable[[socket.socket], None]) -> None:
        # A broken connection reaches the job as a closed one, and the job reports it.
        with client, suppress(OSError):
            serve(client)
        self._open.discard(client)

    def _proxy(self, client: socket.socket, allowed: Collection[Address], outer: str | None) -> None:
        (request, *headers), body = _read_head(client)
        try:
            method, target, protocol = request.split(" ")
            address = Address.of_url(f"//{target}" if method == "CONNECT" else target)
        except ValueError:
            return _refuse(client, "400 Bad Request")
        if address not in allowed:
            self.denied[address] += 1
            return _refuse(client, "403 Forbidden")
        server = self._dial(address, outer_proxy(address, outer))
        if server is None:
            return _refuse(client, "502 Bad Gateway")
        if method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            return self._relay(client, server, body)
        url = urlsplit(target)
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        kept = [line for line in headers if not line.lower().startswith(("proxy-", "connection:"))]
        head = "\r\n".join([f"{method} {path} {protocol}", *kept, "Connection: close", "", ""])
        self._relay(client, server, head.encode("latin-1") + body)

    def _dial(self, address: Address | Path, outer: str | None) -> socket.socket | None:
        try:
            return dial(address, outer)
        except (OSError, ValueError) as error:
            if isinstance(address, Address):
                self.unreachable[address] = str(error)
            return None

    def _relay(self, client: socket.socket, server: socket.socket, first: bytes = b"") -> None:
        with server:
            self._open.add(server)
            for end in (client, server):
                end.settimeout(None)
                if end.family != socket.AF_UNIX:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            upload = threading.Thread(target=_pump, args=(client, server, first), daemon=True)
            upload.start()
            _pump(server, client, b"")
            upload.join()
            self._open.discard(server)


def _pump(source: socket.socket, sink: socket.socket, first: bytes) -> None:
    try:
        sink.sendall(first)
        while data := source.recv(1 << 18):
            sink.sendall(data)
    except OSError:
        _shut(sink, socket.SHUT_RDWR)
    else:
        _shut(sink, socket.SHUT_WR)


def _shut(connection: socket.socket, how: int) -> None:
    with suppress(OSError):  # the other end closed it first
        connection.shutdown(how)


def _refuse(client: socket.socket, status: str) -> None:
    client.sendall(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())


def _read_head(connection: socket.socket) -> tuple[list[str], bytes]:
    data = b""
    while b"\r\n\r\n" not in data:
        more = connection.recv(4096)
        if not more or len(data) > _LONGEST_HEAD:
            raise ConnectionError("no complete HTTP header arrived")
        data += more
    head, _, rest = data.partition(b"\r\n\r\n")
    return head.decode("latin-1").split("\r\n"), rest
