"""Writes anchors, and carries events between ledgers in a file of JSON lines: a header, and then one whole chain."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec

from codegenie.errors import BadInput
from codegenie.ledger import anchors
from codegenie.ledger.anchors import Signed
from codegenie.ledger.chain import START, ChainBroken, Head, linked, require_intact, verified_events
from codegenie.ledger.events import Event, Ledger, new_run_id
from codegenie.signatures import AllowedSigners, NotVouchedFor
from codegenie.text import textfile

IMPORTED = "ledger.import"
_VERSION = 1
_AGAIN = "nothing was imported, so make it again with `codegenie ledger export`"


class _Format(msgspec.Struct):
    format: Literal["codegenie-ledger"]
    version: int


class _Header(_Format, omit_defaults=True):
    head: Head
    anchor: str | None = None  # it signs the head, whose hash stands for every event


_Line = msgspec.defstruct("_Line", Event.__annotations__.items(), forbid_unknown_fields=True)


class ImportSummary(msgspec.Struct, frozen=True):
    head: Head  # the file's
    added: int
    known: int
    signed: Signed | None = None  # None if no signature was checked


def anchor_to(ledger: Ledger, path: Path, key: Path) -> Head:
    head = require_intact(ledger)
    anchor = anchors.make(head, key, anchors.ANCHOR)
    with _replacing(path, ledger, mode=0o644) as file:
        file.write(anchor.encode())
    return head


def export_to(ledger: Ledger, path: Path, key: Path | None = None) -> Head:
    head = require_intact(ledger)
    anchor = anchors.make(head, key, anchors.EXPORT) if key else None
    with _replacing(path, ledger, mode=0o600) as file, verified_events(ledger) as events:
        file.write(msgspec.json.encode(_Header("codegenie-ledger", _VERSION, head, anchor)) + b"\n")
        for event in islice(events, head.seq):
            file.write(msgspec.json.encode(_Line(*event)) + b"\n")
    return head


@contextmanager
def _replacing(path: Path, ledger: Ledger, mode: int) -> Iterator[BinaryIO]:
    """Gives a new file, which takes the place of `path` once it is whole."""
    target = Path(os.path.realpath(path))
    own = os.path.realpath(ledger.path)
    if (path.exists() and not target.is_file()) or str(target) in (own, f"{own}-wal", f"{own}-shm"):
        raise BadInput(f"{path} is the ledger itself, or not a plain file; choose another file")
    try:
        if target.exists():
            with target.open("rb") as old:
                if re.match(rb"-----BEGIN [A-Z ]*PRIVATE KEY|(ssh|ecdsa|sk)-\S+ AAAA", old.read(100)):
                    raise BadInput(f"{path} holds a key; choose another file")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".codegenie-") as folder:
            draft = Path(folder, "draft")
            draft.touch(mode)
            with draft.open("wb") as file:
                yield file
            draft.replace(target)
    except OSError as error:
        raise BadInput(f"{path} cannot be written ({error.strerror}); choose another file") from error


def _signer_of(path: Path, header: _Header, signers: AllowedSigners) -> Signed:
    try:
        if header.anchor is None:
            raise NotVouchedFor(f"{path} is not signed (`ledger export --key` signs)")
        signed = anchors.check(header.anchor, path, signers, anchors.EXPORT)
        if signed.head != header.head:
            raise NotVouchedFor(f"{path} has the signature of another chain")
    except NotVouchedFor as error:
        raise NotVouchedFor(f"{error}; nothing was imported") from error
    return signed


def import_from(ledger: Ledger, path: Path, signers: AllowedSigners | None = None) -> ImportSummary:
    """Adds the file's events that the ledger lacks, all or none of them. With `signers`, one must have signed it."""
    require_intact(ledger)
    with path.open("rb") as file, ledger.transaction() as db:
        header = _header(path, file)
        signed = _signer_of(path, header, signers) if signers else None
        head, last, added = header.head, START, 0
        try:
            for event in linked(_events(path, file)):
                last = Head(event.seq, event.hash)
                ours = db.execute("SELECT * FROM events WHERE id = ?", (event.id,)).fetchone()
                if ours is None:
                    ledger.link(event)
                    added += 1
                elif _content(Event._make(ours)) != _content(event):
                    raise BadInput(
                        f"{path}: event {event.seq} has the id of this ledger's event {ours[0]} and other content, so "
                        "one chain has been rewritten; nothing was imported. Verify each against a saved head"
                    )
            if last != head:
                raise ChainBroken(f"it ends at event {last.seq}, which is not the head in its first line")
        except ChainBroken as error:
            raise ChainBroken(f"the chain in {path} is broken: {error}; {_AGAIN}") from error
        result = ImportSummary(head, added, known=head.seq - added, signed=signed)
        if added:
            ledger.append(IMPORTED, new_run_id(), path.name, result)
    return result


def _content(event: Event) -> Event:
    return event._replace(seq=0, prev="", hash="")


def _header(path: Path, file: BinaryIO) -> _Header:
    line = textfile.decode(str(path), file.readline(1 << 16)).readable
    try:
        if (version := msgspec.json.decode(line, type=_Format).version) != _VERSION:
            raise BadInput(f"{path} has version {version} and this codegenie reads {_VERSION}; upgrade codegenie")
        return msgspec.json.decode(line, type=_Header)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not an export of a ledger ({error}); {_AGAIN}") from error


def _events(path: Path, file: BinaryIO) -> Iterator[Event]:
    for number, line in enumerate(file, 2):
        if not line.strip():
            continue
        try:
            event = Event(*msgspec.structs.astuple(msgspec.json.decode(line, type=_Line)))
            msgspec.json.decode(event.data)
            # Events are put in order by the text of their times.
            if datetime.fromisoformat(event.time).utcoffset() != timedelta(0):
                raise ValueError("its time is not in UTC")
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise BadInput(f"{path}:{number} is not an event ({error}); {_AGAIN}") from error
        yield event
