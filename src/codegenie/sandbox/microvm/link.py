"""The one channel between a machine and its supervisor. It carries messages, and any number of connections.

Both ends run with Python's standard library alone.
"""

import os
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from queue import SimpleQueue

# To the guest: the job. From it: that it has booted, that the job has started, the job's output, the name of a socket
# that the job has made, and its end.
JOB, BOOTED, STARTED, OUTPUT, SOCKET, ENDED = range(6)
_OPEN, _DATA, _WRITTEN, _BROKEN = range(6, 10)

_HEAD = struct.Struct("<BII")  # a message's kind, a number, and the length of its data
_LONGEST = 1 << 24
_MOST_CONNECTIONS = 1024
_MOST_UNWRITTEN = 8  # parts of one connection. So one whose reader is slow holds up no other
PART = 1 << 16

Dial = Callable[[bytes], socket.socket]


def in_background(function: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


class _Connection:
    def __init__(self) -> None:
        self.arrived: SimpleQueue[bytes] = SimpleQueue()  # an empty part is the end
        self.room = threading.Semaphore(_MOST_UNWRITTEN)
        self.local: socket.socket | None = None

    def shut(self, how: int) -> None:
        if self.local:
            with suppress(OSError):  # the other end closed it first
                self.local.shutdown(how)


class Link:
    def __init__(self, descriptor: int, is_guest: bool) -> None:
        self._descriptor, self._sending = descriptor, threading.Lock()
        self._numbers = count(int(is_guest), 2)
        self._connections: dict[int, _Connection] = {}

    def send(self, kind: int, number: int = 0, data: bytes = b"") -> None:
        with self._sending:
            write_all(self._descriptor, _HEAD.pack(kind, number, len(data)) + data)

    def receive(self) -> tuple[int, int, bytes]:
        """Raises EOFError once the other end has gone, or if it makes no sense."""
        kind, number, length = _HEAD.unpack(self._read(_HEAD.size))
        if length > _LONGEST:
            raise EOFError
        return kind, number, self._read(length)

    def messages(self, dial: Dial) -> Iterator[tuple[int, int, bytes]]:
        """Serves the connections, and yields every other message. `dial` connects to a place that `offer` names."""
        while True:
            kind, number, data = self.receive()
            connection = self._connections.get(number)
            if kind < _OPEN:
                yield kind, number, data
            elif kind == _OPEN and len(self._connections) < _MOST_CONNECTIONS:
                self._connections[number] = _Connection()
                in_background(self._answer, number, dial, data)
            elif kind == _OPEN:
                in_background(self.send, _DATA, number)
            elif connection and kind == _DATA:
                connection.arrived.put(data)
            elif connection and kind == _WRITTEN:
                connection.room.release()
            elif connection:
                connection.shut(socket.SHUT_RDWR)

    def offer(self, listener: socket.socket, place: bytes) -> None:
        """Leads each of a listener's connections to a place at the other end."""
        while True:
            local, number = listener.accept()[0], next(self._numbers)
            self._connections[number] = _Connection()
            self.send(_OPEN, number, place)
            in_background(self._carry, number, local)

    def _answer(self, number: int, dial: Dial, place: bytes) -> None:
        try:
            local = dial(place)
        except OSError:  # the caller sees a closed connection
            local, closed = socket.socketpair()
            closed.close()
        self._carry(number, local)

    def _carry(self, number: int, local: socket.socket) -> None:
        connection = self._connections[number]
        connection.local = local
        with local:
            if local.family != socket.AF_UNIX:
                local.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sender = in_background(self._pass_on, number, local, connection.room)
            while data := connection.arrived.get():
                try:
                    local.sendall(data)
                except OSError:
                    self.send(_BROKEN, number)
                self.send(_WRITTEN, number)
            connection.shut(socket.SHUT_WR)
            sender.join()
        del self._connections[number]

    def _pass_on(self, number: int, local: socket.socket, room: threading.Semaphore) -> None:
        with suppress(OSError):  # a connection that is reset ends like any other
            while data := local.recv(PART):
                room.acquire()
                self.send(_DATA, number, data)
        self.send(_DATA, number)

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (part := os.read(self._descriptor, size - len(data))):
                raise EOFError
            data += part
        return bytes(data)


def connect(family: socket.AddressFamily, address: bytes | tuple[str, int]) -> socket.socket:
    connection = socket.socket(family)
    try:
        connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


def listen(family: socket.AddressFamily, address: bytes | str | tuple[str, int]) -> socket.socket:
    listener = socket.socket(family)
    listener.bind(address)
    listener.listen(512)
    return listener
