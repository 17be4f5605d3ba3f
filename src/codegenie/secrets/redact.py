"""The one door for text that leaves the program: removes secrets and terminal control codes."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple, NewType

Redacted = NewType("Redacted", str)

MASK = "[redacted]"
SECRET_NAME = re.compile(r"token|secret|passw|credential|api_?key|private_?key|access_?key|auth", re.I)

# Shorter values would mask ordinary words and numbers.
_SHORTEST_SECRET = 6
_known: frozenset[str] = frozenset()

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class SecretPattern(NamedTuple):
    """One kind of secret. The secret follows group 1. Repeats that can backtrack are bounded, so time is linear."""

    name: str
    keywords: tuple[str, ...]  # in lower case; every match has one
    pattern: str


def _token(name: str, prefixes: str, rest: str) -> SecretPattern:
    starts = prefixes.split()
    return SecretPattern(
        name, tuple(map(str.lower, starts)), rf"()(?<![A-Za-z0-9])(?:{'|'.join(map(re.escape, starts))}){rest}"
    )


# How PEM keys start in base64, as Kubernetes holds them: plain, RSA, EC and OpenSSH.
_ENCODED_KEYS = " ".join(f"LS0tLS1CRUdJTiB{kind}" for kind in ("QUklWQVRF", "SU0EgUFJJ", "FQyBQUklW", "PUEVOU1NI"))
FORMATS = (
    SecretPattern(
        "private-key",
        ("private key",),
        r"(?s)()-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?=.{0,400}?(?:[A-Za-z0-9+/]{16}|-----END ))"
        r".*?(?:-----END [A-Z ]{0,30}KEY(?: BLOCK)?-----|\Z)",
    ),
    _token("npm-token", "npm_", "[A-Za-z0-9]{30,}"),
    _token("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", "[A-Za-z0-9]{30,}"),
    _token("github-token", "github_pat_", r"[\w-]{20,}"),
    _token("gitlab-token", "glpat- gldt- glrt- glptt-", r"[\w-]{20,}"),
    _token("pypi-token", "pypi-AgE", r"[\w-]{20,}"),
    _token("slack-token", "xoxa- xoxb- xoxp- xoxr- xoxs- xapp-", r"(?=[\w-]{0,9}\d)[\w-]{20,}"),
    _token("model-api-key", "sk-ant- sk-proj- sk-svcacct- sk-or-v1-", r"[\w-]{20,}"),
    _token("model-api-key", "sk- hf_ gsk_ xai- pplx-", "[A-Za-z0-9]{32,}"),
    _token("stripe-key", "sk_live_ rk_live_ sk_test_ whsec_", r"[\w-]{20,}"),
    _token("google-key", "AIza GOCSPX- ya29.", r"[\w-]{20,}"),
    _token("aws-access-key", "AKIA ASIA", "[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _token("sendgrid-key", "SG.", r"[\w-]{20,24}\.[\w-]{39,}"),
    _token("docker-token", "dckr_pat_", r"[\w-]{20,}"),
    _token("digitalocean-token", "dop_v1_ doo_v1_", "[a-f0-9]{64}"),
    _token("shopify-token", "shpat_ shpss_", "[a-fA-F0-9]{32}"),
    _token("vault-token", "hvs.", r"[\w-]{24,}"),
    _token("grafana-token", "glsa_ glc_", r"[A-Za-z0-9]{32}[\w+/=]*"),
    _token("sentry-token", "sntrys_ sntryu_", r"[\w+/=]{32,}"),
    _token("django-key", "django-insecure-", r"[^\s\"'`\\]{32,}"),
    _token("private-key", _ENCODED_KEYS, "[A-Za-z0-9+/=]{32,}"),
    _token("age-key", "AGE-SECRET-KEY-1", "[A-Z0-9]{50,}"),
    _token("jwt", "eyJ", r"[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]+"),
    SecretPattern("telegram-token", ("telegram.org/bot",), r"(telegram\.org/bot)\d{6,12}:[\w-]{30,}"),
    SecretPattern(
        "slack-webhook", ("hooks.slack.com/",), r"(hooks\.slack\.com/(?:services|workflows|triggers)/)[\w/]{20,}"
    ),
    SecretPattern("discord-webhook", ("/api/webhooks/",), r"(/api/webhooks/\d{1,30}/)[\w-]{30,}"),
)
"""Secrets that their own form gives away."""

_WORDS = ("token", "secret", "passw", "key", "_auth")
CONTEXTS = (
    SecretPattern("url-credentials", ("://",), r"(://)[^\s/@]{1,500}(?:@[^\s/@\"',]{1,99}){0,3}(?=@(?<!://git@))"),
    SecretPattern(
        "authorization-header",
        ("authorization",),
        r"(?i)(authorization[\"']?\s{0,3}[:=]\s{0,3}[\"']?(?:bearer|basic|token) )[^\s\"']+",
    ),
    SecretPattern(
        "assigned-secret",
        _WORDS,
        r"(?i)((?:token|secret|passw(?:or)?d|api_?key|access_?key|secret_?key|_auth)=[\"']?)(?!\$\{)[^\s\"'&]{6,}",
    ),
    SecretPattern(
        "assigned-secret",
        _WORDS,
        r"(?i)((?:[a-z_]token|secret|password|api_?key|access_?key)[\"']?: ?[\"'])[^\s\"']{8,}",
    ),
    SecretPattern(
        "command-option",
        ("-token ", "-password ", "-secret ", "-api-key "),
        r"(--[a-z-]{0,20}(?:token|password|secret|api-key) [\"']?)(?=[^\s\"'\d]{0,200}\d)(?![-$<])[^\s\"']{8,}",
    ),
    SecretPattern(
        "command-option", ("-u ", "--user"), r"(\s(?:-u |--user[ =])[\"']?[A-Za-z][\w.@-]{0,60}:)(?![$/])[^\s\"']{8,}"
    ),
)
"""Values that are secrets because of where they stand."""

_RULES = FORMATS + CONTEXTS
_compiled = cache(re.compile)


def applicable(rules: tuple[SecretPattern, ...], text: str) -> Iterator[tuple[str, re.Pattern[str]]]:
    """The rules whose keywords a text has, compiled. Most text has none, so most runs compile few patterns."""
    has = text.lower().__contains__
    return ((rule.name, _compiled(rule.pattern)) for rule in rules if any(map(has, rule.keywords)))


def remember_secret(value: str) -> None:
    """Mask this exact value from now on, whatever it looks like."""
    global _known
    _known |= {line for line in value.splitlines() if len(line) >= _SHORTEST_SECRET}


def remembers_secrets() -> bool:
    return bool(_known)


def printable(text: str) -> str:
    """The text without control codes and stray bytes, and with LF line ends."""
    text = _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROL.sub("\ufffd", text)


def redact(text: str) -> Redacted:
    text = printable(text)
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    for _, pattern in applicable(_RULES, text):
        text = pattern.sub(rf"\1{MASK}", text)
    return Redacted(text)


def short(text: str, width: int = 200) -> str:
    """The text as one short line. It is redacted before it is cut, since the redactor would not know half a secret."""
    if len(text) > width or "\n" in text:
        text = " ".join(redact(text[:20_000]).split())
    return text if len(text) <= width else text[: width - 3] + "..."


# A large report says the same things many times.
_redact_short = lru_cache(maxsize=1 << 12)(lambda text, known: redact(text))


def redact_values(data: Any) -> Any:
    """Redact each string inside JSON-like data, and each key."""
    if isinstance(data, str):
        return _redact_short(data, _known) if len(data) < 500 else redact(data)
    if isinstance(data, dict):
        return {redact_values(key): redact_values(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [redact_values(value) for value in data]
    return data
