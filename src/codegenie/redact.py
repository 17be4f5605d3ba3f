"""The one door for text that leaves the program: removes secrets and terminal control codes."""

import re
from functools import lru_cache
from typing import Any, NewType

Redacted = NewType("Redacted", str)

MASK = "[redacted]"
SECRET_NAME = re.compile(r"token|secret|passw|credential|api_?key|private_?key|access_?key|auth", re.I)

# Shorter values would mask ordinary words and numbers.
_SHORTEST_SECRET = 6
_known: frozenset[str] = frozenset()

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

# Each pattern's group 1 is kept. Repeats that can backtrack are bounded, so time stays linear.
_SECRETS = [
    re.compile(pattern)
    for pattern in (
        r"(?s)()-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,30}PRIVATE KEY-----|\Z)",
        r"()\b(?:npm_|gh[pousr]_)[A-Za-z0-9]{30,}",
        r"()\b(?:github_pat_|glpat-|pypi-AgE|xox[abprs]-|sk-ant-|sk-proj-|[sr]k_live_|AIza)[\w-]{20,}",
        r"()\bsk-[A-Za-z0-9]{32,}",
        r"()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"()\beyJ[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]+",
        r"(://)[^\s/@]{1,500}(?=@(?<!://git@))",
        r"(?i)(authorization[\"']?\s{0,3}[:=]\s{0,3}[\"']?(?:bearer|basic|token) )[^\s\"']+",
        r"(?i)((?:token|secret|passw(?:or)?d|api_?key|access_?key|secret_?key|_auth)=[\"']?)(?!\$\{)[^\s\"'&]{6,}",
        r"(?i)((?:[a-z_]token|secret|password|api_?key|access_?key)[\"']?: ?[\"'])[^\s\"']{8,}",
    )
]


def remember_secret(value: str) -> None:
    """Mask this exact value from now on, whatever it looks like."""
    global _known
    _known |= {line for line in value.splitlines() if len(line) >= _SHORTEST_SECRET}


def redact(text: str) -> Redacted:
    text = _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    text = _CONTROL.sub("\ufffd", text)
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    for pattern in _SECRETS:
        text = pattern.sub(rf"\1{MASK}", text)
    return Redacted(text)


# A large report says the same things many times.
_redact_short = lru_cache(maxsize=1 << 12)(lambda text, known: redact(text))


def redact_values(data: Any) -> Any:
    """Redact each string inside JSON-like data."""
    if isinstance(data, str):
        return _redact_short(data, _known) if len(data) < 500 else redact(data)
    if isinstance(data, dict):
        return {key: redact_values(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [redact_values(value) for value in data]
    return data
