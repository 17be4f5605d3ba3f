"""Who may read the dashboard. A token works once, and is exchanged for a session that a cookie holds."""

import hashlib
import secrets
import socket
import sys
import threading
from pathlib import Path

# Each of Linux's tables of connections, with how an IPv4 address starts in it.
_TABLES = {Path("/proc/net/tcp"): b"", Path("/proc/net/tcp6"): bytes(10) + b"\xff\xff"}


class Logins:
    """The token and the sessions. A session is good only for the local user who began it.

    A browser sends its cookies to every port of a host, so another user's server on 127.0.0.1 can collect them.
    """

    def __init__(self) -> None:
        self.token = secrets.token_hex(24)
        self._sessions: set[tuple[bytes, int | None]] = set()
        self._lock = threading.Lock()

    def exchange(self, token: str, user: int | None) -> str | None:
        """Returns a new session for the right token, and replaces the token. None for a wrong one."""
        with self._lock:
            if not secrets.compare_digest(_digest(token), _digest(self.token)):
                return None
            self.token, session = secrets.token_hex(24), secrets.token_hex(24)
            self._sessions.add((_digest(session), user))
        return session

    def admits(self, session: str, user: int | None) -> bool:
        return (_digest(session), user) in self._sessions


def _digest(secret: str) -> bytes:
    """Secrets are compared by digest, so that the time that a comparison takes says nothing of them."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def user_of(connection: socket.socket) -> int | None:
    """The id of the local user who opened a loopback connection, or None where the system does not say."""
    for table, prefix in _TABLES.items():
        if not table.exists():
            continue
        ends = [_as_listed(prefix, *connection.getpeername()), _as_listed(prefix, *connection.getsockname())]
        with table.open() as lines:
            for fields in map(str.split, lines):
                if fields[1:3] == ends:
                    return int(fields[7])
    return None


def _as_listed(prefix: bytes, host: str, port: int) -> str:
    """An address as the kernel prints it: as 32-bit words in the machine's own byte order."""
    packed = prefix + socket.inet_aton(host)
    words = (int.from_bytes(packed[at : at + 4], sys.byteorder) for at in range(0, len(packed), 4))
    return "".join(f"{word:08X}" for word in words) + f":{port:04X}"
