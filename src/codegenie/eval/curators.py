"""Curators' signatures on cases. A bench can require each case to have several."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from codegenie import signatures
from codegenie.agents.trees import FileKind, content, walk
from codegenie.errors import BadInput
from codegenie.eval.settings import CaseSettings
from codegenie.scan.render import count
from codegenie.signatures import AllowedSigners, NotVouchedFor, Signer
from codegenie.text import textfile

FILE, FOLDER = "curators", "signatures"
_PURPOSE = "codegenie-case"


def statement(bench: str, folder: Path, settings: CaseSettings) -> bytes:
    """What a curator signs. It has the case's name, or copies of a signed case would count as more evidence.

    The caches' digests are too short to rule out two cases that were made to have the same one.
    """
    stated = {name: value for name, value in msgspec.to_builtins(settings).items() if value}
    stated.pop("last_validated", None)
    hasher = hashlib.sha256(msgspec.json.encode([bench, folder.name, stated], order="sorted"))
    try:
        for part in (folder / name for name in ("input", "expected", "advisories")):
            entries: list[tuple[str, FileKind]] = [("", "file")] if part.is_file() else []
            entries += walk(part, lambda name: False) if part.is_dir() else ()
            for name, kind in entries:
                if kind != "folder":  # git keeps no empty folder
                    value = hashlib.sha256(content(part / name, kind)).hexdigest()
                    hasher.update(os.fsencode(f"{part.name}/{name}\0{kind}\0{value}\0"))
    except OSError as error:
        raise BadInput(
            f"{error.filename or folder} cannot be read ({error.strerror}); check its permissions"
        ) from error
    return f"sha256:{hasher.hexdigest()}\n".encode()


class Curators:
    """The keys in a bench's allowed-signers file."""

    def __init__(self, bench: Path) -> None:
        if not (bench / FILE).exists():
            raise BadInput(f"{bench / FILE} is missing; list the curators' public keys in it (docs/benches.md)")
        self._bench, self._allowed = bench.name, AllowedSigners(bench / FILE)

    def sign(self, cases: Mapping[Path, CaseSettings], key: Path) -> Signer:
        """Adds a signature to each case's folder, in place of that key's earlier one. A passphrase is asked once."""
        messages = [statement(self._bench, folder, settings) for folder, settings in cases.items()]
        made = signatures.sign(messages, key, _PURPOSE)
        try:
            signer = self._verify(messages[0], made[0])
        except NotVouchedFor as error:
            raise BadInput(f"{self._allowed.path} does not list {key} as a person's; add its public key") from error
        for folder, signature in zip(cases, made, strict=True):
            file = folder / FOLDER / f"{hashlib.sha256(signer.key.encode()).hexdigest()[:16]}.sig"
            try:
                file.parent.mkdir(exist_ok=True)
                file.unlink(missing_ok=True)
                file.write_text(signature)
            except OSError as error:
                raise BadInput(f"{file} cannot be written ({error.strerror}); check its permissions") from error
        return signer

    def _verify(self, message: bytes, signature: str) -> Signer:
        if (signer := self._allowed.verify(message, signature, _PURPOSE)).is_ci:
            raise NotVouchedFor("is signed by a key of CI's, and only people are curators")
        return signer

    def shortfall(self, folder: Path, settings: CaseSettings, needed: int) -> str | None:
        """Why a case's signatures are not enough, if they are not."""
        people, faults = list[set[str]](), list[str]()
        try:
            message = statement(self._bench, folder, settings)
        except BadInput as error:
            return str(error)
        for file in sorted((folder / FOLDER).glob("*.sig")):
            try:
                signer = self._verify(message, textfile.read(file).readable)
            except NotVouchedFor as error:
                faults.append(f" By {FOLDER}/{file.name}, the case {error}.")
            except BadInput as error:
                faults.append(f" {error}.")
            else:  # one person may have several keys, and one key several names
                known = {signer.key, *signer.principals}
                people = [*(p for p in people if not p & known), known.union(*(p for p in people if p & known))]
        if len(people) >= needed:
            return None
        have = f"{folder} is signed by {count(len(people), 'curator')}, and bench.toml requires {needed}."
        return f"{have}{''.join(faults)} Have it reviewed, and signed with `codegenie eval sign`"
