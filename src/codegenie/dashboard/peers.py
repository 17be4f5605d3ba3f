"""Finds which local user is at the other end of a loopback connection."""

import socket
import sys
from pathlib import Path

# Each of Linux's tables, with how an IPv4 address starts in it.
_TABLES = {Path("/proc/net/tcp"): b"", Path("/proc/net/tcp6"): bytes(10) + b"\xff\xff"}


def user_of(connection: socket.socket) -> int | None:
    """The id of the user who opened a connection, or None where the system does not say."""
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
