"""The redactor at the speed of a whole repository: finds and masks secrets in files, and redacts bulk data.

RE2 finds the few lines that could hold a secret, and only those meet the rules.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, NewType

import msgspec

from codegenie.secrets import redact
from codegenie.secrets.rules import SecretSpan, TextKind, keys, kubernetes, shapes

RedactedBytes = NewType("RedactedBytes", bytes)

STAND_IN = "REDACTED"
"""What a secret becomes in a file. It is a word, so the file still parses."""
WITHHELD = "withheld"

_CONTROL_IN_JSON = r"\\[ubfr]|\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xaa-\xae]|\xe2\x81[\xa6-\xa9]"
_BEFORE_A_PASSWORD = (
    rb"(?i)((?:pass|pwd)\w{0,9}\W{1,90}(?:value\W{1,4})?|://[^\s/:@]{0,99}:|-p\W{0,2}|(?:-u |--user.)\S{1,61}:)"
)
_BEFORE_A_HOST_OR_IMAGE = rb"(?im)((?:\b(?:image|container_name|host(?:name)?)[\"']?: *[\"']?|^FROM +)[\w./-]{0,99}?)"
_SHORTEST_COPY = 6
_ENCODER = msgspec.json.Encoder(enc_hook=lambda value: _plain(value))
_UNESCAPED = {b"\\\\": b"_", b'\\"': b'"', b"\\n": b" ", b"\\t": b" "}
_WINDOW = 12_000
_MOST_SOUGHT = 200 << 20


class Secret(NamedTuple):
    rule: str
    line: int
    value: str
    span: tuple[int, int] | None = None  # the bytes that hold it, where its place shows them

    @property
    def fingerprint(self) -> str:
        """A short digest of the value. It is withheld if the value could be guessed, since it would confirm a guess."""
        import hashlib

        if self.rule not in shapes.FORMAT_NAMES and not _looks_random(self.value):
            return WITHHELD
        return hashlib.sha256(self.value.encode(errors="replace")).hexdigest()[:12]


def _looks_random(value: str) -> bool:
    """Whether a value changes between digits, capitals and small letters every few characters, as words do not."""
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", value)
    return len(value) >= 16 and " " not in value and len(pieces) >= 8 and len(value) < 4 * len(pieces)


@cache
def _prefilter(*patterns: str) -> Any:
    import re2

    options = re2.Options()
    options.encoding, options.case_sensitive = re2.Options.Encoding.LATIN1, False
    options.max_mem = 32 << 20
    return re2.compile("|".join(patterns).encode(), options)


def find(data: bytes, kind: TextKind) -> list[Secret]:
    """The secrets in a UTF-8 file. One that both its shape and its place give away is listed once."""
    by_line = defaultdict(list)
    for secret in _by_shape(data, kind):
        by_line[secret.line].append(secret)
    found = []
    for secret in _by_place(data, kind):
        within = []
        for line in range(secret.line, secret.line + secret.value.count("\n") + 1):
            within += [each for each in by_line[line] if each.value in secret.value or secret.value in each.value]
            by_line[line] = [each for each in by_line[line] if each not in within]
        kept = [each for each in within if each.rule in shapes.FORMAT_NAMES or secret.value in each.value]
        found += [kept[0]._replace(span=secret.span), *kept[1:]] if kept else [secret]
    found += (secret for secrets in by_line.values() for secret in secrets)
    return sorted(found, key=lambda secret: secret.line)


def _by_place(data: bytes, kind: TextKind) -> Iterator[Secret]:
    signs = _prefilter(keys.SIGN, keys.SIGN_WITHOUT_KEY, *(() if kind == "code" else (keys.SIGN_IN_SETTINGS,)))
    positions = [sign.start() for sign in signs.finditer(data)]
    has_manifest = _prefilter(kubernetes.SIGN).search(data)
    if not (positions or has_manifest):
        return
    text = data.decode("latin-1")  # so that a position in the text is one in the bytes
    places: list[SecretSpan] = list(kubernetes.in_text(text, kind)) if has_manifest else []
    places += (place for position in positions for place in keys.at(text, position, kind))
    line, counted, taken = 1, 0, 0
    for rule, start, end in sorted(places, key=lambda place: (place.start, -place.end)):
        if start >= taken:
            line, counted, taken = line + data.count(b"\n", counted, start), start, end
            yield Secret(rule, line, data[start:end].decode(errors="replace"), (start, end))


def _by_shape(data: bytes, kind: TextKind) -> list[Secret]:
    signs = _prefilter(*shapes.signs(kind))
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
        for rule, offset, value in shapes.in_text(text, kind):
            secret = Secret(rule, line + text.count("\n", 0, offset), value)
            alike = found.setdefault((secret.line, value[:100]), [])
            if not any(each.value.startswith(value) for each in alike):  # a window may end in the middle of a key
                alike[:] = [*(each for each in alike if not value.startswith(each.value)), secret]
    return sorted((each for alike in found.values() for each in alike), key=lambda secret: secret.line)


def masked(data: bytes, secrets: Sequence[Secret]) -> bytes:
    """The file with each secret and its copies replaced, and its lines where they were."""
    pieces, position = [], 0
    for start, end in sorted(secret.span for secret in secrets if secret.span):
        is_number = data[start:end].isdigit() and data[start - 1 : start] not in (b"'", b'"')
        stand_in = b"0" if is_number else STAND_IN.encode()
        pieces += [data[position:start], re.sub(rb"(?m)^([ \t]*)\S.*", rb"\g<1>" + stand_in, data[start:end])]
        position = end
    return without_copies(b"".join([*pieces, data[position:]]), secrets)


def masked_text(text: str, kind: TextKind) -> redact.Redacted:
    """A file's text without its secrets, for a prompt or a store, where the text does not come from `gather`."""
    data = redact.printable(text).encode()
    return redact.redact(masked(data, find(data, kind)).decode(errors="replace"))


def without_copies(data: bytes, secrets: Sequence[Secret]) -> bytes:
    """Masks the secrets' values wherever they stand, but for a short word where it is an ordinary name."""
    secrets = [secret for secret in secrets if len(secret.value) >= _SHORTEST_COPY]
    values = {secret.value for secret in secrets}
    # In a table of accounts, to seek each value in the whole file could take minutes.
    if len(values) * len(data) > _MOST_SOUGHT:
        lines = data.split(b"\n")
        for secret in (secret for secret in secrets if secret.line <= len(lines)):
            lines[secret.line - 1] = without_copies(lines[secret.line - 1], [secret])
        data, values = b"\n".join(lines), {value for value in values if "\n" in value}
    for value in sorted(values, key=lambda value: (-len(value), value)):
        old = value.encode()
        new = re.sub(rb"[A-Za-z0-9+/=]{16,}", STAND_IN.encode(), old) if value.startswith("-----") else None
        if re.fullmatch(r"[A-Za-z_-]{1,15}|\d{1,15}", value):  # `postgres` or `my-app` is also an ordinary name
            # A number stays one, since JSON and TOML have no bare words.
            data = re.sub(
                _BEFORE_A_PASSWORD + re.escape(old), rb"\g<1>" + (b"0" if value.isdigit() else STAND_IN.encode()), data
            )
        elif re.fullmatch(r"[a-z_-]{1,15}\d{1,2}", value):  # `rabbitmq3` may be an image or a host as well
            data = re.sub(
                _BEFORE_A_HOST_OR_IMAGE + rb"?" + re.escape(old),
                lambda copy: copy[0] if copy[1] else STAND_IN.encode(),
                data,
            )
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
    signs = _prefilter("." if redact.remembers_secrets() else f"{shapes.SIGNS_ANYWHERE}|{_CONTROL_IN_JSON}")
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
