"""Tells a secret from the other things that are given to a key such as `password`: references, paths and labels."""

import re
from typing import Literal

Strength = Literal["sure", "likely"]
"""A `sure` key holds a secret whatever its value looks like. A `likely` one needs a value that is no plain text."""

STAGES = "prod|production|dev|development|stag(?:e|ing)|test|local|live|default|value|base|base64|b64|plain|raw"
OWNERS = "admin|root"
KEY_KINDS = "api|access|secret|private|account|auth|signing|encryption|license|master|deploy|app|client|session|jwt"

_SURE = re.compile(
    r"(?:passw(?:or)?d|passphrase|passcode|requirepass|(?:^| )(?:db|admin|root|smtp)?pass| pwd?|secret"
    r"|(?:api|secret|master) ?key|(?:access|signing|encryption) key"
    r"|(?:api|auth|access|refresh|bearer|bot|admin|session) ?token)$"
)
_LIKELY = re.compile(rf"(?:token|credentials?|^pwd|(?:{KEY_KINDS}) ?key)$")
# These make the key an action, a message, or the name of a secret that is kept elsewhere.
_ABOUT_A_SECRET = re.compile(
    r"(?:^| )(?:invalid|incorrect|wrong|missing|expired|empty|weak|bad|not|reset|forgot|forgotten|change|update|edit"
    r"|enter|show|hide|toggle|set|get|has|is|use|ask|require|allow|generate|gen|create|delete|rotate|check|verify"
    r"|validate|existing|label|error|msg|message|icon|with|without) (?!.*(?:password|token|email) secret$)"
    r"|(?:^| )(?:no|pull|tls|route|on|render|first|second|single)(?<!sign on) \w+$"
    r"|(?:^| )(?:pull|tls) (?:\w+ )+secret$"
)
_REFERENCE = re.compile(
    r"^(?:\$[{(]|\{[{%]|#\{|<%)|(?:[$#]\{|\{[{%])(?s:.){0,999}\}|\$\((?:.{0,999}\)|[a-z]+$)|<%.{0,999}%>|%\(\w+\)s"
    r"|^\$(?:env:)?(?:[A-Z_][A-Z0-9_]*|[a-z_]+\d?|[a-z]+(?:[A-Z][a-z]+)+|\d)$"
    r"|^(?:%[sd]\W?)+$|^%[\w()]+%$|^\{[\w.!()\[\]'\"]*\}(?:\\[rn])*$|^(?:<[^<>]*>:?)+$"
    r"|^\[[^][]*\]$|^ENC[\[(]|^(?:@[\w.]+@|__\w+__)$"
)
_LOOKUP = re.compile(
    r"(?i)^(?:process\.env|os\.environ|secrets|settings|config|self|this|env|vars?|npm|github|workspace|catalog|file|link"
    r"|arn|vault|sha\d+)[.:\[-]\S+$|^\w+://|^[\w.]+[(\[].*[)\]]$|^[~^<>=v ]*\d+\.[\dx*]+(?:[.\w+-]*)(?: *[|<>,-].*)?$"
    r"|^[\w./-]+\.(?:[cm]?[jt]sx?|json|py|ya?ml|pem|key|txt|html?|css|svg|png)$"
    r"|^(?:node|npm|npx|yarn|pnpm|python3?|bash|sh|tsx|openssl) "
)
_PLACEHOLDER = re.compile(
    r"(?i)example|placeholder|change[_ -]?me|replace[_ -]?me|\byour[_ -]|dummy|redacted|\.\.\.|\*\*\*|xxxx|^\W*$"
    r"|^(?:pass(?:word|wd)?|secret|token|(?:required|optional)(?:\|.*)?|str(?:ing)?!?|text|hidden|inherit|undefined"
    r"|include|latest|true|false|yes|no|on|off|null|none|nil|read|write|todo|(?:new|current)-password)$"
)
_MESSAGE = re.compile(
    r"(?i)\b(?:required|invalid|missing|must|enter|incorrect|wrong|please|forgot|confirm|should|cannot|failed|expired"
    r"|unexpected|characters|used (?:to|for|by)|to use|(?:is|was|does|do) not)\b|^(?-i:The|An?) [a-z]"
)
_NAMES_A_SECRET = re.compile(
    r"(?i)pass|secret|token|key|senha|contrasen|wachtwoord|kennwort|geheim|paro+l|salasana|[hg]eslo|lozinka|kode|sandi"
    r"|\.$"
)
_PATH = re.compile(r"[~.]*(?:/[\w.:-]+)+/?|[#.][A-Za-z_-]+|#(?:[0-9a-fA-F]{3}){1,2}")


def words_of(key: str) -> str:
    """A key as lower-case words, without its stage or owner: `DB_PASSWORD_2` and `dbPassword` give `db password`."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", key.rpartition(":")[2])).lower()
    return re.sub(rf"(?: (?:{STAGES}|{OWNERS}|b))+$", "", words)


def strength_of(key: str, in_code: bool) -> Strength | None:
    words = words_of(key)
    if _ABOUT_A_SECRET.search(words_of(key.rpartition(".")[2])):
        return None
    if _SURE.search(words) or (key.isupper() and words.endswith(" token") and not in_code):
        return "sure"
    return "likely" if _LIKELY.search(words) else None


def is_reference(value: str) -> bool:
    """Whether a value stands for one that is filled in later."""
    return bool(_REFERENCE.search(value))


def is_secret(key: str, value: str, strength: Strength, may_be_label: bool) -> bool:
    """Whether a key's value is a secret. `may_be_label` is for a table, where forms give words to `password` too."""
    if len(value) < 4 or is_reference(value) or _LOOKUP.search(value):
        return False
    value = re.sub(r"\\u[0-9a-fA-F]{4}", "\ufffd", value)  # JSON may write any script in escapes
    has_digit = bool(re.search(r"\d", value))
    if _is_path(value) or (not has_digit and _repeats_key(key, value)):
        return False
    is_mixed = any(re.search(r"\d", word) and re.search("[A-Za-z]", word) for word in value.split())
    is_phrase = " " in value
    if is_phrase and is_mixed and strength == "sure":
        return True
    if _PLACEHOLDER.search(value) or (is_phrase and _MESSAGE.search(value)):
        return False
    if strength == "likely":
        if is_phrase and not may_be_label and (words_of(key) == "token" or key.isupper()):
            return bool(re.fullmatch(r"\S+(?: \w+)+\S*", value))
        return is_mixed and len(value) >= 8 and not re.search(r"\[.*(?:a-z|A-Z|0-9)", value)  # no pattern
    if may_be_label and not has_digit:
        return value.isascii() and not (value[0].isupper() and _NAMES_A_SECRET.search(value))
    return True


def _repeats_key(key: str, value: str) -> bool:
    """Whether a value only names a field, a header or a variable, as in `API_KEY = "x-api-key"`."""
    name = words_of(key.rpartition(".")[2])
    if " " in value or not re.fullmatch(r"[\w./-]+", value):
        return False
    return words_of(value).removeprefix("x ") == name or (value.isupper() and strength_of(value, False) is not None)


def _is_path(value: str) -> bool:
    """Whether a value is a path, a route, a selector or a colour. A password can start with the same marks."""
    if not _PATH.fullmatch(value):
        return False
    if value.startswith(("#", ".")) and "/" not in value:
        return not value[1:].isalpha() or bool(_NAMES_A_SECRET.search(value)) or len(value) < 8
    steps = value.strip("/").split("/")
    if len(steps) == 1:
        return not re.search(r"\d", value)
    return not any(all(re.search(kind, step) for kind in (r"\d", "[a-z]", "[A-Z]")) for step in steps)
