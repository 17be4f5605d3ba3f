"""Opens a file of an index so that only the parts that are read need to be fetched."""

import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from codegenie.ecosystems.model import Refused
from codegenie.ecosystems.web import Web

_LARGEST_FILE = 4 << 30
_PART = 256 << 10
_AS_STORED = {"Accept-Encoding": "identity"}


@contextmanager
def opened(web: Web, subject: str, url: str, in_parts: bool) -> Iterator[IO[bytes]]:
    """Opens a remote file: by byte ranges if `in_parts` and the server allows it, and otherwise from a copy on disk."""
    with tempfile.TemporaryFile() as file:
        headers = _AS_STORED | ({"Range": f"bytes=-{_PART}"} if in_parts else {})
        answer = web.save(subject, url, headers, file, _LARGEST_FILE)
        span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", answer.headers.get("content-range", ""))
        if in_parts and (not answer.ok or (answer.status == 206 and not span)):  # some servers take no such range
            answer = web.save(subject, url, _AS_STORED, file, _LARGEST_FILE)
        if not answer.ok:
            raise Refused(f"the index answered {answer.status} for a file of {subject}")
        file.seek(0)
        if answer.status == 206 and span and int(span[1]):
            with io.BufferedReader(_RemoteFile(web, subject, answer.url, int(span[2]), file.read(_PART))) as parts:
                yield parts
        else:
            yield file


class _RemoteFile(io.RawIOBase):
    """A file read by byte ranges. It keeps the last part fetched, at first the end, where a zip's reader starts."""

    def __init__(self, web: Web, subject: str, url: str, size: int, end: bytes) -> None:
        self._web, self._subject, self._url, self._size = web, subject, url, size
        self._position, self._start, self._part = 0, size - len(end), end

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        if not self._start <= self._position < self._start + len(self._part):
            self._fetch(max(len(buffer), _PART))
        data = self._part[self._position - self._start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch(self, length: int) -> None:
        part, last = io.BytesIO(), min(self._position + length, self._size) - 1
        headers = _AS_STORED | {"Range": f"bytes={self._position}-{last}"}
        answer = self._web.save(self._subject, self._url, headers, part, length)
        if answer.status != 206:
            raise Refused(f"the index answered {answer.status} for a part of a file of {self._subject}")
        self._start, self._part = self._position, part.getvalue()
