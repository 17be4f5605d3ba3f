"""Signs with an SSH key, and checks against an allowed-signers file, through `ssh-keygen -Y` as git does."""

import re
import tempfile
from functools import lru_cache
from pathlib import Path

import msgspec

from codegenie.errors import BadInput, Exit, Unavailable, UserError
from codegenie.sandbox import host
from codegenie.secrets.redact import short
from codegenie.text import textfile

BEGINNING = "-----BEGIN SSH SIGNATURE-----"

_FINGERPRINT = re.compile(r"SHA256:[A-Za-z0-9+/]{43}")
_KEY = re.compile(r"\s(ssh|ecdsa|sk)-\S+\s+AAAA")
_FORM = "each line must be a name and then a public key, as in `ada@example.com ssh-ed25519 AAAA...`"


class NotVouchedFor(UserError):
    """A signature is missing, false, or by a key that is not allowed."""

    exit_code = Exit.SOMETHING_LEFT


class Signer(msgspec.Struct, frozen=True):
    principals: tuple[str, ...]  # the names that the allowed-signers file gives the key
    key: str  # its fingerprint


def sign(message: bytes, key: Path, purpose: str) -> str:
    """`key` is a private key, or the public half of one in ssh-agent. A signature holds only for its `purpose`."""
    with tempfile.TemporaryDirectory() as folder:
        (signed := Path(folder, "message")).write_bytes(message)
        answer = host.ask("ssh-keygen", "-q", "-Y", "sign", "-n", purpose, "-f", str(key.absolute()), str(signed))
        if not answer.ok:
            _require_recent(answer)
            cause = short(" ".join(answer.error.replace("@", "").split()), 300)
            raise BadInput(
                f"{key} cannot sign ({cause}); give a private SSH key that only you can read, "
                "or the public half of one that ssh-agent holds"
            )
        return signed.with_suffix(".sig").read_text()


def _require_recent(answer: host.ToolOutput) -> None:
    if "Unsupported operation for -Y" in answer.error or "unknown option -- Y" in answer.error:
        raise Unavailable("this ssh-keygen cannot check signatures; install OpenSSH 8.2 or later")


class AllowedSigners:
    def __init__(self, path: Path) -> None:
        self.path = path
        text = textfile.decode(str(path), textfile.read_bytes(path, str(path))).readable
        lines = [line.strip() for line in text.splitlines()]
        for number, line in enumerate(lines, 1):
            if line and not line.startswith("#") and not _KEY.search(line):
                raise BadInput(f"{path}:{number} is not an allowed signer; {_FORM}")
        self._text = "".join(f"{line}\n" for line in lines)
        if not _KEY.search(self._text):
            raise BadInput(f"{path} lists no signer; {_FORM}")

    def verify(self, message: bytes, signature: str, purpose: str) -> Signer:
        """Raises NotVouchedFor, with a cause that follows "it" in a sentence."""
        armoured = "".join(f"{line.strip()}\n" for line in signature.strip().splitlines())
        return _verify(message, armoured, purpose, self._text, self.path)


@lru_cache(maxsize=1 << 14)
def _verify(message: bytes, signature: str, purpose: str, allowed: str, origin: Path) -> Signer:
    with tempfile.TemporaryDirectory() as folder:
        (signers := Path(folder, "signers")).write_text(allowed, encoding="utf-8")
        (signed := Path(folder, "signature")).write_text(signature, encoding="utf-8")

        def ask(action: str, *args: str) -> host.ToolOutput:
            return host.ask("ssh-keygen", "-Y", action, "-s", str(signed), *args, stdin=message)

        _require_recent(sound := ask("check-novalidate", "-n", purpose))
        if not (sound.ok and (key := _FINGERPRINT.search(sound.text))):
            raise NotVouchedFor("has a signature that does not match, so it has changed since it was signed")
        found = ask("find-principals", "-f", str(signers))
        names = found.text.splitlines() if found.ok else []
        # Only this step heeds a line's `namespaces`.
        principals = tuple(name for name in names if ask("verify", "-f", str(signers), "-I", name, "-n", purpose).ok)
    if not principals:
        why = re.search(r"signers:(\d+): (.*)", found.error)  # such as that the key has expired
        cause = f" (line {why[1]}: {short(why[2])})" if why else ""
        raise NotVouchedFor(f"is signed by the key {key[0]}, which {origin} does not allow for {purpose}{cause}")
    return Signer(principals, key[0])
