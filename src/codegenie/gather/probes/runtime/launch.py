"""Commands and variables, as Dockerfiles, Compose, Kubernetes and CI files give them, without secret values."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from codegenie.gather.records import Record
from codegenie.secrets.redact import MASK, SECRET_NAME

_LITERAL = r"""(?!["']?\$)(?:"[^"]++"|'[^']++'|[^\s"';&|]++)"""
_PASSWORD_OPTIONS = {"-a": "redis-cli", "-P": "sqlcmd"}
_OFF, _ON = ("0", "false", "no", "off"), ("1", "true", "yes", "on")
_WITHOUT_TLS_CHECKS = {
    "NODE_TLS_REJECT_UNAUTHORIZED": ("0",), "PYTHONHTTPSVERIFY": ("0",), "NPM_CONFIG_STRICT_SSL": _OFF,
    "YARN_ENABLE_STRICT_SSL": _OFF, "YARN_STRICT_SSL": _OFF, "CONDA_SSL_VERIFY": _OFF, "GIT_SSL_NO_VERIFY": _ON,
}  # fmt: skip


class Invocation(Record, frozen=True):
    form: Literal["exec", "shell"]
    words: tuple[str, ...]  # the shell form has one: its text
    line: int

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def argv(self) -> tuple[str, ...]:
        return ("/bin/sh", "-c", *self.words) if self.form == "shell" else self.words


class ContainerVariable(Record, frozen=True):
    name: str
    line: int
    value: str | None = None
    withheld: bool = False  # it has a value, but its name suggests a secret
    turns_tls_checks_off: bool = False


def may_be_secret(name: str) -> bool:
    return bool(SECRET_NAME.search(name) or re.search(r"(?i)(?:^|[_.-])(?:pass|pwd?|key|pat|salt|dsn)$", name))


def names_a_secret(name: str) -> bool:
    """Whether a name surely stands for a secret. `may_be_secret` is wider: AUTHOR and TOKEN_URL pass that too."""
    ending = r"token|secret|passw(?:or)?d|passphrase|(?:api|access|secret|private)_?key|_(?:_auth|pass|pat)|credentials"
    return bool(re.search(rf"(?i)(?:{ending})$", name))


def variable(name: str, value: str | None, line: int) -> ContainerVariable:
    withheld = bool(value) and may_be_secret(name)
    insecure = (value or "").lower() in _WITHOUT_TLS_CHECKS.get(name.upper(), ())
    return ContainerVariable(name, line, None if withheld else value, withheld, insecure)


def _takes_secret(option: str, command: str) -> bool:
    if option.startswith("--"):
        return names_a_secret(option.replace("-", "_")) or option == "--requirepass"
    return _PASSWORD_OPTIONS.get(option, "\0") in command


def scrubbed(command: str) -> str:
    """A command with each value masked that is given to a secret's name. The redactor misses short and plain ones."""
    parts, at, programs = [], 0, " ".join(name for name in _PASSWORD_OPTIONS.values() if name in command)
    for name in re.finditer(r"(?<![\w-])(?:([\w-]++)=|(-[\w-]++) ++(?!-))", command):
        is_secret = may_be_secret(name[1]) if name[1] else _takes_secret(name[2], programs)
        if is_secret and name.start() >= at and (value := re.compile(_LITERAL).match(command, name.end())):
            parts += [command[at : name.end()], MASK]
            at = value.end()
    return "".join([*parts, command[at:]])


def scrubbed_words(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(
        MASK if _takes_secret(before, words[0]) and not word.startswith(("$", "-")) else scrubbed(word)
        for before, word in pairwise(("", *words))
    )


def invocation(form: Literal["exec", "shell"], words: Sequence[str], line: int) -> Invocation:
    return Invocation(form, scrubbed_words(words), line)
