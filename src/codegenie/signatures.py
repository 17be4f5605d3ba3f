"""Signs with an SSH key, and checks against an allowed-signers file, through `ssh-keygen -Y` as git does."""

import os
import re
import tempfile
from base64 import b64decode
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import msgspec

from codegenie.errors import BadInput, Exit, Unavailable, UserError
from codegenie.sandbox import host
from codegenie.secrets.redact import short
from codegenie.text import textfile

BEGINNING = "-----BEGIN SSH SIGNATURE-----"
CI = "ci:"  # how the name of a key of CI's starts

_FINGERPRINT = re.compile(r"SHA256:[A-Za-z0-9+/]{43}")
_KEY = re.compile(r"\s(?:ssh|ecdsa|sk)-\S+\s+(AAAA(?:[A-Za-z0-9+/]{4})+)")
_FORM = "each line must be a name and then a public key, as in `ada@example.com ssh-ed25519 AAAA...`"


class NotVouchedFor(UserError):
    """A signature is missing, false, or by a key that is not allowed."""

    exit_code = Exit.SOMETHING_LEFT


class Signer(msgspec.Struct, frozen=True):
    principals: tuple[str, ...]  # the names that the allowed-signers file gives the key
    key: str  # its fingerprint

    @property
    def is_ci(self) -> bool:
        return any(name.startswith(CI) for name in self.principals)


def sign(messages: Sequence[bytes], key: Path, purpose: str) -> list[str]:
    """`key` is a private key, or the public half of one in ssh-agent. A signature holds only for its `purpose`."""
    # ssh-keygen's own input is a pipe, from which it would conclude that there is no terminal to ask on.
    env = {"SSH_ASKPASS_REQUIRE": os.environ.get("SSH_ASKPASS_REQUIRE", "never")} if os.isatty(0) else {}
    with tempfile.TemporaryDirectory() as folder:
        names = [str(number) for number in range(len(messages))]
        for name, message in zip(names, messages, strict=True):
            Path(folder, name).write_bytes(message)
        flags = ("-q", "-Y", "sign", "-n", purpose, "-f", str(key.absolute()))
        if not (answer := host.ask("ssh-keygen", *flags, *names, cwd=Path(folder), env=env)).ok:
            _require_recent(answer)
            cause = short(" ".join(answer.error.replace("@", "").split()), 300)
            raise BadInput(
                f"{key} cannot sign ({cause}); give a private SSH key that only you can read, "
                "or the public half of one that ssh-agent holds"
            )
        return [Path(folder, f"{name}.sig").read_text() for name in names]


def _require_recent(answer: host.ToolOutput) -> None:
    if "Unsupported operation for -Y" in answer.error or "unknown option -- Y" in answer.error:
        raise Unavailable("this ssh-keygen cannot check signatures; install OpenSSH 8.2 or later")


class AllowedSigners:
    def __init__(self, path: Path) -> None:
        self.path = path
        text = textfile.read(path).readable
        lines = [line.strip() for line in text.splitlines()]
        for number, line in enumerate(lines, 1):
            if line and not line.startswith("#") and not _KEY.search(line):
                raise BadInput(f"{path}:{number} is not an allowed signer; {_FORM}")
        self._lines = tuple(line for line in lines if line and not line.startswith("#"))
        if not self._lines:
            raise BadInput(f"{path} lists no signer; {_FORM}")

    def verify(self, message: bytes, signature: str, purpose: str) -> Signer:
        """Raises NotVouchedFor, with a cause that follows "it" in a sentence."""
        armoured = "".join(f"{line.strip()}\n" for line in signature.strip().splitlines())
        return _verify(message, armoured, purpose, self._lines, self.path)


@lru_cache(maxsize=1 << 14)
def _verify(message: bytes, signature: str, purpose: str, allowed: tuple[str, ...], origin: Path) -> Signer:
    with tempfile.TemporaryDirectory() as folder:
        signers = Path(folder, "signers")
        (signed := Path(folder, "signature")).write_text(signature, encoding="utf-8")

        def ask(action: str, *args: str) -> host.ToolOutput:
            return host.ask("ssh-keygen", "-Y", action, "-s", str(signed), *args, stdin=message)

        _require_recent(sound := ask("check-novalidate", "-n", purpose))
        if not (sound.ok and (key := _FINGERPRINT.search(sound.text))):
            raise NotVouchedFor("has a signature that does not match, so it has changed since it was signed")
        principals, cause = list[str](), ""
        # ssh-keygen stops at the first line that has the key, so it is given one at a time.
        for line in _with_the_key_of(signature, allowed):
            signers.write_text(f"{line}\n", encoding="utf-8")
            found = ask("find-principals", "-f", str(signers))
            for name in found.text.splitlines() if found.ok else ():
                if ask("verify", "-f", str(signers), "-I", name, "-n", purpose).ok:  # only this heeds `namespaces`
                    principals.append(name)
            if why := re.search(r"signers:1: (.*)", found.error):  # such as that the key has expired
                cause = f" ({short(why[1])})"
    if not principals:
        raise NotVouchedFor(f"is signed by the key {key[0]}, which {origin} does not allow for {purpose}{cause}")
    return Signer(tuple(principals), key[0])


def _with_the_key_of(signature: str, lines: Sequence[str]) -> list[str]:
    """A sound signature holds its key and, if that is a certificate, the authority's."""
    held = b64decode(signature.partition(BEGINNING)[2].partition("-----")[0])
    return [line for line in lines if (key := _KEY.search(line)) and b64decode(key[1]) in held]
