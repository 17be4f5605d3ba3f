"""Secrets that their shape gives away: the rules, the signs that lead to them, and values that only look like one."""

import re
from collections.abc import Iterator

from codegenie.secrets import redact
from codegenie.secrets.redact import SecretPattern
from codegenie.secrets.rules import TextKind

_NAME = (
    r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|[_-](?:auth|pass|pwd|pat|dsn)"
    r"|(?:api|access|secret|private|account|auth|signing|encryption|license|master|deploy|app|client)[_-]?key"
    r"|secret_key_base)"
)
_SIGN = r"\\?[\"']?\]?[ \t]{0,40}(?:=>|:=|:-|[:=])[ \t]{0,40}"
_OPENING = r"[bru]{0,2}\\?([\"'`])"
# A looser name, then only punctuation, line ends and a linking word. Only a long random value counts there.
_NEAR = "random-value"
_GAP = r"[\s\"'`*:=,>|?()\]\\]"
_LOOSE = (
    rf"(?:{_NAME}|pass|pwd|api key|[_-]key|\bauth|authident|[.]login|cookie|[_-]signature|authorization(?:: [\w-]+)?)"
    + _GAP
)
_LINK = rf"{_GAP}|-|<<<|\w+:|is |or |value|session"
_LEAD = rf"{_LOOSE}(?>{_LINK}){{0,60}}"  # atomic, or each `value:` would double the time
_LONG = r"[\w+/][\w+/=-]{15}"
_COMMAND = (
    r"(?:(?:[ \t-]login|login\.sh|mysql\w*|mongo(?:sh|dump|restore|import|export|stat)?|sshpass|twine)"
    r"(?:\.exe)?(?: .*)?? -p|redis-cli.* -a|codecov(?:\.io/bash\S*|cli|@\S+)?(?: .*)?? -t|nuget push.* -k)"
)
_SAME_COMMAND = r"(?:(?!&&|mkdir ).|\\\n){0,200}?"
_ANYWHERE = (
    *redact.FORMATS,
    *(rule for rule in redact.CONTEXTS if rule.name != "assigned-secret"),
    SecretPattern(
        "assigned-secret", ("",), rf"(?i)({_NAME}(?:: \w{{1,9}})?{_SIGN}{_OPENING})(?:(?!\\?\2)\S){{6,999}}+(?=\\?\2)"
    ),
    SecretPattern("url-credentials", ("=",), rf"(?i)([?&;](?:[\w-]{{0,30}}{_NAME}|key|sig)=)[^\s\"'`&;\\]{{8,}}"),
    SecretPattern("assigned-secret", ("=",), rf"({_NAME.upper()}=)[^\s\"'`&;\\]{{6,}}"),
    SecretPattern("url-credentials", ("@",), r"((?<!ssh)://[\w.-]{1,60}:)(?!\d+/)[\w+=/]{16,200}(?<!/)(?=@\w)"),
    SecretPattern(_NEAR, ("",), rf"(?i)({_LEAD}[\"'`]){_LONG}[\w+/=-]*+(?=[\"'`])"),
)
_IN_SETTINGS = (
    SecretPattern("assigned-secret", ("",), rf"(?i)({_NAME}{_SIGN})(?!\$)[^\s\"'`\\,;]{{6,999}}(?=[\s\"'`\\,;]|\Z)"),
    SecretPattern(
        "assigned-secret", ("env ",), rf"(?im)(^[ \t]{{0,40}}env \w{{0,60}}{_NAME}[ \t]{{1,40}}[\"']?)[^\s\"'=]{{6,}}"
    ),
    SecretPattern(
        "assigned-secret",
        ("value:",),
        rf"(?i)(name: [\"']?\w{{0,60}}{_NAME}[\"']?\s{{1,80}}value: [\"']?)[^\s\"']{{6,}}",
    ),
    SecretPattern(
        "command-option", ('"-p', "'-p"), r"(mysql\w{0,9}[\"'],.{0,200}?[\"']-p)[^\s\"'\\]{6,}"
    ),  # as a list of words
    SecretPattern("command-option", (" -",), rf"({_COMMAND.replace('.*', _SAME_COMMAND)} ?[\"']?)[^\s\"'\\]{{6,}}"),
    SecretPattern(
        "command-option",
        ("passw",),
        r"(echo (?:-n )?[\"']?(?:\w{1,30}:)?)[^\s\"'|]{6,200}(?=[\"']? ?\|.{0,200}(?:chpasswd|--password-stdin))",
    ),
    SecretPattern(_NEAR, ("",), rf"(?i)({_LEAD}){_LONG}[\w+/=-]*+(?![.@:]\w)"),
)
FORMAT_NAMES = {rule.name for rule in redact.FORMATS}

# Each finds a part of every match of the rules above, and of the redactor's.
_PREFIXES = "|".join(re.escape(keyword) for rule in redact.FORMATS for keyword in rule.keywords)
SIGNS_ANYWHERE = (
    rf"(?:^|[^a-z0-9])(?:{_PREFIXES})[\w/-]{{14}}|-----begin [a-z ]*private key|/api/webhooks/|eyj[\w-]+\.eyj"
    r"|://[^\s/@]+@"
    rf"|authorization\\?[\"']?\s*[:=]|{_NAME}(?:(?:: \w+)?{_SIGN}{_OPENING}\S{{6}}|=[^\s=])|[?&;](?:key|sig)="
    r"|--[a-z-]*(?:token|password|secret|api-key) |\s(?:-u |--user[ =])\S+:|django-insecure-|telegram\.org/bot"
)
_SIGNS_IN_CODE = rf"{_LOOSE}(?:{_LINK})*[\"'`]{_LONG}|://[\w.-]+:[\w+=/]+@"
_SIGNS_IN_SETTINGS = (
    rf"{_LOOSE}(?:{_LINK})*{_LONG}|{_NAME}(?:{_SIGN}\S{{6}}|[\"']?\s+value:)|env \w*{_NAME}|chpasswd|--password-stdin|"
    + r"mysql\w*[\"'],.*[\"']-p|"
    + _COMMAND.replace(".*", r"(?:.|\\\n)*")
)

_NOT_A_VALUE = re.compile(
    r"(?i)^[$%<{(\[*!&@~^>=/.|#?-]|\$[{(]|\{\{|%[(sd]|#\{|\.\.\.|\*\*\*|xxxx|\[redacted|^redacted$|^\d+\.\d|://"
    r"|^\d{2,5}:\d{2,5}(?:/\w+)?$"
    r"|^(?:process\.env|os\.environ|secrets|env|vars?|npm|github|workspace|catalog|file|link|arn|vault|sha\d+)[.:\[-]"
    r"|(?:\\u\w{4}){2}|^[\w.]+[(\[]|^[\w./-]+\.(?:[cm]?[jt]sx?|json|py|ya?ml|pem|key|txt|html?|css)$"
)
_PLACEHOLDER = re.compile(
    r"(?i)example|placeholder|change[_-]?me|replace[_-]?me|your[_-]|dummy|^(?:pass(?:word|wd)?|secret|token|required|optional"
    r"|string!?|inherit|undefined|include|same-origin|latest)$"
)
_IMAGE_OR_HOST = re.compile(r"(?:(?:image: |FROM )[\"']?[\w./:-]*|://[\w.-]*|\w/[\w.-]*auth):\Z")


def signs(kind: TextKind) -> tuple[str, ...]:
    """The RE2 patterns that find lines worth a closer look. The first to match wins, so those that span lines lead."""
    return *(() if kind == "code" else (_SIGNS_IN_SETTINGS,)), _SIGNS_IN_CODE, SIGNS_ANYWHERE


def in_text(text: str, kind: TextKind) -> Iterator[tuple[str, int, str]]:
    """The rule, offset and value of each secret."""
    taken: list[range] = []
    for rule, pattern in redact.applicable(_ANYWHERE if kind == "code" else _ANYWHERE + _IN_SETTINGS, text):
        for match in pattern.finditer(text):
            start, value = match.end(1), match[0][len(match[1]) :].rstrip("\\)]},")  # not the syntax round it
            if match[1] == "://":
                start, value = start + value.find(":") + 1, value.split(":", 1)[-1]
            overlaps = any(start < span.stop and span.start < match.end() for span in taken)
            if not overlaps and _is_secret(rule, value, match, kind in ("script", "settings")):
                taken.append(range(start, match.end()))
                yield rule, start, value


def _is_secret(rule: str, value: str, match: re.Match[str], settings: bool) -> bool:
    if rule == "private-key":  # code that handles keys has the header without a key
        return bool(re.search(r"[A-Za-z0-9+/]{32}", value[:400]))
    if rule in FORMAT_NAMES:
        return True
    if len(value) < 6 or _NOT_A_VALUE.search(value) or _PLACEHOLDER.search(value):
        return False
    if rule != "url-credentials" and _IMAGE_OR_HOST.search(match.string, max(match.end(1) - 200, 0), match.end(1)):
        return False  # the tag of `acme/user-auth:v2`, or a port
    if "badge" in _before(match) or re.search(r"(?i)(?:existingsecret|cache[_-]key)\W+$", _before(match) + match[1]):
        return False
    if match[1] == "://" and ":" in match[0][3:]:
        return True
    # Names have long words and few digits. Random text has neither.
    mixed = bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))
    letters, words = len(re.sub(r"[\W_]", "", value)), len(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", value))
    if rule == _NEAR:  # a public key's fingerprint is in capitals
        return mixed and letters < 3.2 * words and not value.isupper() and "pub" not in _before(match).lower()
    if settings and re.search("(?i)pass|pwd| -p", match[1]) and not _is_label(value, match):
        return True
    return len(value) >= 8 and (mixed or 16 <= len(value) < 2.8 * words)


def _before(match: re.Match[str]) -> str:
    return match.string[max(match.start() - 12, 0) : match.start()]


def _is_label(value: str, match: re.Match[str]) -> bool:
    """Whether a value is a translation of `password`: a word with a capital, or in another script."""
    named = match[1].rstrip("\"' ").endswith(":") and not match[1].isupper()
    return named and not re.search(r"\d", value) and (not value.isascii() or (value.isalpha() and value.istitle()))
