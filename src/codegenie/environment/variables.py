"""Which variables a repository may set, what stands for its secrets, and its files of example variables."""

import posixpath
import re
from collections.abc import Mapping

from codegenie.ecosystems.commands import Setting, read_text
from codegenie.environment import shell
from codegenie.gather.probes.runtime.launch import names_a_secret
from codegenie.repo.files import Files
from codegenie.secrets.redact import remember_secret

_EXAMPLES = [
    *(f".env.{kind}.{ending}" for kind in ("test", "testing", "ci") for ending in ("example", "sample")),
    *(f".env{mark}{ending}" for mark in ".-_" for ending in ("example", "sample", "template", "dist", "tpl")),
    ".env.local.example", "example.env", "sample.env", ".example.env", ".sample.env", "env.example", "env.sample",
]  # fmt: skip
_ENTRY = re.compile(
    r"""(?m)^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=[ \t]*(?:'([^']*)'|"((?:\\.|[^"\\])*)"|(.*))""", re.ASCII
)
_RESERVED = re.compile(r"PATH|HOME|PWD|BASH_ENV|CODEGENIE_\w*|(?i:(?:https?|all|no|ftp)_proxy)")


def may_be_set(name: str, value: str = "") -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)) and not _RESERVED.fullmatch(name) and "\0" not in value


def is_secret(name: str) -> bool:
    return names_a_secret(name) or bool(
        re.search(
            r"(?i)(?:^|_)(?:s?key|pwd|salt|dsn)$|(?<!by)(?<!com)pass$|secret_key|(?:secret|token|password)_?\d+$", name
        )
    )


def placeholder(secret: str) -> str:
    """What stands for one of CI's secrets. An outside service's is empty, as in a fork, so that its tests skip."""
    is_own = re.search(r"(?i)secret|pass|salt|(?:jwt|app|encryption|signing|session)_key", secret)
    return "placeholder-for-a-secret-of-the-tests" if is_own and not re.search(r"(?i)client|aws|api", secret) else ""


def example_in(files: Files, folder: str) -> str | None:
    return next((path for name in _EXAMPLES if files.is_plain(path := posixpath.join(folder, name))), None)


def read_dotenv(files: Files, path: str, known: Mapping[str, str] = {}) -> dict[str, Setting]:
    """The variables of a `.env` file. There are none if it is missing. Raises BadInput."""
    file, found, values = read_text(files, path), {}, dict(known)
    line, at = 1, 0
    for entry in _ENTRY.finditer(text := file.text if file else ""):
        name, literal, quoted, bare = entry.groups()
        line, at = line + text.count("\n", at, entry.start()), entry.start()
        written = re.sub(r"(^|\s)#.*", "", bare).strip() if bare else (quoted or "").replace("\\n", "\n")
        values[name] = literal or shell.interpolate(written.replace('\\"', '"'), values)
        found[name] = Setting(values[name], path, line)
    return found


def remember_secrets(variables: Mapping[str, str]) -> None:
    """Has the redactor mask the secrets among these. A plain word such as `postgres` would mask much else."""
    for name, value in variables.items():
        login = re.search(r"://[^/:@]*:([^/@]+)@", value)
        secret = login[1] if login else value if is_secret(name) else ""
        if len(secret) >= 16 or (len(secret) >= 8 and re.search(r"\d", secret) and re.search(r"[A-Za-z]", secret)):
            remember_secret(secret)
