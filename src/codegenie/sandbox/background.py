"""Runs one function in a thread.

concurrent.futures does the same, but takes 5 to 6 ms to import, which is 4% of a scan or of a repeated gather.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

Value = TypeVar("Value")


class BackgroundCall(Generic[Value]):
    def __init__(self, function: Callable[[], Value]) -> None:
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=[function])
        self._thread.start()

    def _run(self, function: Callable[[], Value]) -> None:
        try:
            self._value = function()
        except Exception as error:  # noqa: BLE001 (`result` raises it)
            self._error = error

    @property
    def is_done(self) -> bool:
        return not self._thread.is_alive()

    def result(self) -> Value:
        self._thread.join()
        if self._error:
            raise self._error
        return self._value


@contextmanager
def alongside(watch: Callable[[threading.Event], None]) -> Iterator[None]:
    """Runs `watch` in a thread during a block. When the block ends, it sets the event and waits for `watch`."""
    ended = threading.Event()
    thread = threading.Thread(target=watch, args=[ended], daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
