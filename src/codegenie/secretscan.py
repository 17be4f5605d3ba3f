"""The redactor at the speed of a whole repository: finds and masks secrets in files, and redacts bulk data.

RE2 finds the few lines that could hold a secret, and only those meet the rules.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, NewType

import msgspec

from codegenie import redact, secretrules

RedactedBytes = NewType("RedactedBytes", bytes)

STAND_IN = "REDACTED"
"""What a secret becomes in a file. It is a word, so the file still parses."""

_CONTROL_IN_JSON = r"\\[ubfr]|\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xaa-\xae]|\xe2\x81[\xa6-\xa9]"
_PLACES = (  # of a password
    rb"(?i)((?:pass|pwd)\w{0,9}\W{1,90}(?:value\W{1,4})?|://[^\s/:@]{0,99}:|-p\W{0,2}|(?:-u |--user.)\S{1,61}:)"
)
_ENCODER = msgspec.json.Encoder(enc_hook=lambda value: _plain(value))
_UNESCAPED = {b"\\\\": b"_", b'\\"': b'"', b"\\n": b" ", b"\\t": b" "}
_WINDOW = 12_000
_MOST_SOUGHT = 200 << 20


class Secret(NamedTuple):
    rule: str
    line: int
    value: str

    @property
    def fingerprint(self) -> str:
        import hashlib

        return hashlib.sha256(self.value.encode(errors="replace")).hexdigest()[:12]


@cache
def _signs(*patterns: str) -> Any:
    import re2

    options = re2.Options()
    options.encoding, options.case_sensitive = re2.Options.Encoding.LATIN1, False
    options.max_mem = 32 << 20
    return re2.compile("|".join(patterns).encode(), options)


def find(data: bytes, kind: secretrules.Kind) -> list[Secret]:
    signs = _signs(*secretrules.signs(kind))
    found: dict[tuple[int, str], list[Secret]] = {}
    at, line, counted = 0, 1, 0
    while at < len(data) and (sign := signs.search(data, at)):
        start = max(data.rfind(b"\n", max(sign.start() - 300, 0), sign.start() + 1) + 1, sign.start() - 300)
        end = data.find(b"\n", sign.end(), sign.end() + _WINDOW)
        at = end if end >= 0 else sign.end() + _WINDOW // 4  # a long line is read in pieces that overlap
        if end < 0 or data.find(b"PRIVATE KEY", sign.start(), end) >= 0:
            end = sign.end() + _WINDOW
        line, counted = line + data.count(b"\n", counted, start), max(start, counted)
        text = data[start:end].decode(errors="replace").replace('\\"', '"')  # a command may stand in a JSON string
        for rule, offset, value in secretrules.in_text(text, kind):
            secret = Secret(rule, line + text.count("\n", 0, offset), value)
            alike = found.setdefault((secret.line, value[:100]), [])
            if not any(each.value.startswith(value) for each in alike):  # a window may end in the middle of a key
                alike[:] = [*(each for each in alike if not value.startswith(each.value)), secret]
    return sorted((each for alike in found.values() for each in alike), key=lambda secret: secret.line)


def masked(data: bytes, secrets: Sequence[Secret]) -> bytes:
    """The file with every copy of each secret replaced, and its lines where they were."""
    values = {secret.value for secret in secrets}
    if (
        len(values) * len(data) > _MOST_SOUGHT
    ):  # a table of accounts: to seek each value in all of it could take minutes
        lines = data.split(b"\n")
        for secret in secrets:
            lines[secret.line - 1] = masked(lines[secret.line - 1], [secret])
        data, values = b"\n".join(lines), {value for value in values if "\n" in value}
    for value in sorted(values, key=lambda value: (-len(value), value)):
        old = value.encode()
        new = re.sub(rb"[A-Za-z0-9+/=]{16,}", STAND_IN.encode(), old) if value.startswith("-----") else None
        if re.fullmatch(r"[A-Za-z_-]{1,15}|\d{1,15}", value):  # `postgres` or `my-app` is also an ordinary name
            # A number stays one, since JSON and TOML have no bare words.
            data = re.sub(_PLACES + re.escape(old), rb"\g<1>" + (b"0" if value.isdigit() else STAND_IN.encode()), data)
        else:
            data = data.replace(old, new.replace(b"PRIVATE KEY", b"KEY") if new else STAND_IN.encode())
    return data


def _plain(value: object) -> object:
    if isinstance(value, str):
        return str.__str__(value)
    raise NotImplementedError(f"{type(value).__name__} cannot be stored")


def json_lines(values: Iterable[object]) -> RedactedBytes:
    """One line of JSON for each value, with every string in it redacted."""
    values = list(values)
    try:
        data = _ENCODER.encode_lines(values)
    except UnicodeEncodeError:  # half of a surrogate pair, which JSON input can hold
        data = _ENCODER.encode_lines(redact.redact_values(msgspec.to_builtins(values, enc_hook=_plain)))
    if not data:
        return RedactedBytes(data)
    plain = re.sub(rb'\\[\\"nt]', lambda escape: _UNESCAPED[escape[0]], data) if b"\\" in data else data
    signs = _signs("." if redact.remembers_secrets() else f"{secretrules.SIGNS_ANYWHERE}|{_CONTROL_IN_JSON}")
    lines: list[bytes] = []
    at = number = 0
    while at < len(plain) and (sign := signs.search(plain, at)):
        lines = lines or data.split(b"\n")
        number += plain.count(b"\n", at, sign.end() - 1)
        lines[number] = _ENCODER.encode(redact.redact_values(msgspec.json.decode(lines[number])))
        at, number = plain.find(b"\n", sign.end() - 1) + 1, number + 1
    return RedactedBytes(b"\n".join(lines) if lines else data)


def utf8(text: redact.Redacted) -> RedactedBytes:
    return RedactedBytes(text.encode())
