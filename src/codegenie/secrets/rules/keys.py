"""Finds the values that a file gives to a key such as `password` or `Authorization`, whatever they look like."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from codegenie.secrets.rules import SecretSpan, TextKind, values

SIGN = (
    rf"(?:pass(?:word|wd|phrase|code)?|pwd|_pw|secret|token|(?:{values.KEY_KINDS})[_.-]?key|credentials?"
    r"|authorization)"
    rf"(?:[_.-]?(?:\d+|{values.STAGES}|{values.OWNERS}))*"
    r"(?:[\\\"'\])?]*[ \t]*[:=>|?]|\\?[\"'`](?:,|\)? or |\s+value|\s*\})|[ \t]+[\\\"']| or |\" \{| string =|\([\"'])"
)
"""For RE2: the end of such a key, and what can follow it."""
SIGN_WITHOUT_KEY = (
    r"://[\w.%+-]*:[^\s\"'`@]+@| -p ?[\"']|auth ?= ?\(|basicauth\(|\.login\(|identified by '|\"auth\": ?\""
)
SIGN_IN_SETTINGS = r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|key)(?:[ \t]*(?:[\n,]|$)|[ \t]+\S)"

_KEY = re.compile(r"[\w.-]*", re.A)
_LONGEST_KEY, _LONGEST_LEAD = 100, 200

_CLOSERS = r"\\?[\"']?[\])]?"
_BRACKETS = r"\[(?:[^][\n]|\[[^][\n]{0,60}\]){0,200}\]"
_TYPE = rf"(?:\??[ \t]*:[ \t]*(?:&'static )?(?:[\w.|&<> ]|{_BRACKETS}){{1,60}}?| string)"
_WRAPPER = r"(?:(?:new )?[\w.]*(?:Secret\w*|Buffer\.from|Field)\(\s*(?:default ?= ?)?|\(\s*|\{(?=\S[^:\n]*\}))"
_ASSIGNED = re.compile(
    rf"{_CLOSERS}(?:(?:{_TYPE})?[ \t]*(?:=>|:?=|\|\|=?|\?\?=?|\?=)\s*|[ \t]*(?P<colon>:)\s*|(?<![\"']) or ){_WRAPPER}?",
    re.A,
)
# What leads from a variable of the environment to the value that is used without it.
_FALLBACK = re.compile(
    r"""[\w.]{0,30}env\w*(?:\.get|\.fetch|\.str)?(?:\(\s*["']\w+["'](?:,\s*(?:default ?= ?)?|\) or )"""
    r"""|(?:\.\w+|\[["']\w+["']\])\s*(?:\|\||\?\?)\s*)""",
    re.A | re.I,
)
_CONDITION = re.compile(r"""[\w.!]{1,60}(?: [!=]==? (?:\w+|"\w*"|'\w*'))?\s+\?\s+""", re.A)
_OTHERWISE = re.compile(r"""["'`](?:\s+:\s+| if [^\n]{1,99}? else )""")
_CONTINUED = re.compile(r"""["'`](?:\s*\+\s*|[ \t]*\\\n\s*)""")
_ADJACENT = re.compile(r"""["']\s+""")
_EARLIER_TARGETS = re.compile(r"[ \t]*(?:[\w.]+, *)+")
_NEXT_VALUE = re.compile(r"""(?:"[^"\n]*"|'[^'\n]*'|[\w.]+), *""")
_SETTER = re.compile(r"(?:.*\.)?set_?([A-Za-z]\w*)")
_HEADER_NAME = re.compile(r"(?i)(?:x|content|accept|access|if)(?:-[a-z]+\d{0,3})+")
_NEXT_ITEM = re.compile(r"""["']?\n[ \t]*- +(?!["']?-)""")
_REGISTRY_LOGIN = re.compile(r'"auth": ?"([A-Za-z0-9+/]{8,999}={0,2})"')
_MOST_PIECES = 100
_NEXT_ARGUMENT = re.compile(r"\\?[\"'`],\s*(?:(?:default|fallback|value) ?[=:] ?)?", re.A)
_LATER_DEFAULT = re.compile(r"[\"'],(?:[^()]{0,200}?[\s,{])?default(?:Value)? ?[=:] ?", re.A)
_TAKES_A_VALUE = re.compile(
    r"(?i)(?:env\w*|get(?:property|ordefault)?|config|setdefault|set\w*|append|header|put|add|fetch|define|\.str)\(\s*[\"']\Z"
)
_VALUE_FIELD = re.compile(r"[\"']?,?\s+[\"']?value[\"']?[ \t]*[:=][ \t]*|[\"'],[\"']value[\"']:", re.A)
_NAME_FIELD = re.compile(r"(?i)\b(?:name|key)[\"']?[ \t]*[:=][ \t]*[\"']?\Z")
_QUOTED = re.compile(
    r"""[bru]{0,2}(?:"{3}(?s:(.{1,4000}?))"{3}|'{3}(?s:(.{1,4000}?))'{3}|\\"(.{0,999}?)\\"|"((?:[^"\\\n]|\\.){0,999})"|"""
    r"""'((?:[^'\\\n]|\\.|''){0,999})'|`([^`]{0,999})`)"""
)
_QUOTED_LINES = re.compile(r"""(["'])((?:(?!\1)(?s:.)){1,4000})\1[ \t]*(?:\n|\Z)""")
_FORMAT_STRING = re.compile(r"""f(?:"([^"{\n]{0,999})"|'([^'{\n]{0,999})')""")
# The code between two texts, as in `"?password=" + value + "&"`.
_BETWEEN_TEXTS = re.compile(r" ?[+,.%)] ?[\w$(;].*[+,.(=] ?| ?[+,] ?")
_BLOCK = re.compile(r"[|>][+\d-]{0,2}[ \t]*(?:#.*)?\n")
_ANCHOR = re.compile(r"(?:(?:&[\w-]+|!!\w+)[ \t]+)*")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|apikey|api-key|bot|key|negotiate|ntlm|digest|oauth)(?: +|\Z)")
_THEN_A_COMMAND = re.compile(
    r"[ \t]+(?:\.{0,2}/\w|\\$|&&|\||\$[({A-Z]|\w+=|"
    r"(?:node|npm|npx|yarn|pnpm|python3?|pytest|make|bash|sh|docker|psql|pg_\w+|mysql)\b)"
)
_IN_URL = re.compile(r"://[\w.%+-]{0,60}:(?!\d+[/?#])(?!//)([^\s\"'`@]{1,200})@[\w\[]", re.A)
_MYSQL = re.compile(r"(?:mysql\w*|sshpass|login)\b.{0,200}? -p ?(?=[\"'])")
_SECOND_ARGUMENT = re.compile(
    r"""(?:auth ?= ?|[bB]asicAuth|\.login)\(\s*(?:"[^"\n]*"|'[^'\n]*'|[\w.]+),\s*|IDENTIFIED BY """
)
_VALUE_FIRST = re.compile(r"""(?:- +|\{\s*)["']?value["']?: *(?=.*,?\s*["']?name["']?: *["']?\Z)""")
_DEFAULT_BELOW = re.compile(
    r"""" \{[^{}]{0,500}?\bdefault *= *|:[ \t]*\n([ \t]+)(?:\w+:.*\n\1){0,5}?(?:default|value): *"""
)
_JOINED_TO_SCHEME = re.compile(r"""(?:["'] *\+ *|\$\{)(?:(?:btoa|Buffer\.from)\()?""")


class _Value(NamedTuple):
    start: int
    end: int
    may_be_label: bool = False


def at(text: str, position: int, kind: TextKind) -> Iterator[SecretSpan]:
    """The secrets that a match of one of the SIGN patterns, at this position, leads to."""
    if argument := _SECOND_ARGUMENT.match(text, position):
        yield from _as_password("assigned-secret", text, _quoted(text, argument.end()))
        return
    if text.startswith(("://", " -p", '"auth"'), position):
        yield from _without_key(text, position)
        return
    lead = text[max(position - _LONGEST_KEY, 0) : position]
    start = position - len(_key_at_start(lead[::-1]))
    end = position + len(_key_at_start(text[position : position + _LONGEST_KEY]))
    key = text[start:end]
    if text.startswith("(", end):
        yield from _as_password("assigned-secret", text, _given_to_a_setter(text, end, key))
        return
    is_header = values.words_of(key).endswith("authorization")
    strength = "sure" if is_header else values.strength_of(key, kind == "code")
    if strength is None:
        return
    before = text[max(start - _LONGEST_LEAD, 0) : start]
    if "badge" in before[-20:]:  # a badge's token is made to be published
        return
    if (found := _value_after(text, end, key, before, kind)) is None:
        return
    first, last = found.start, found.end
    if is_header and (scheme := _SCHEME.match(text, first, last)):
        first = scheme.end()
        joined = _JOINED_TO_SCHEME.match(text, first)
        if joined and (literal := _quoted(text, joined.end())):
            first, last = literal.start, literal.end
    elif is_header:
        if _HEADER_NAME.fullmatch(text, first, last):  # the next in a list of headers
            return
        strength = "likely"
    value = text[first:last].encode("latin-1").decode(errors="replace")
    if values.is_secret(key, value, strength, found.may_be_label and not is_header and not key.isupper()):
        rule = "authorization-header" if is_header else "assigned-secret"
        yield SecretSpan(rule, first, last)
        if kind == "code":
            yield from (SecretSpan(rule, piece.start, piece.end) for piece in _further_pieces(text, end, found))
    if kind == "code" and (other := _quoted_after(_OTHERWISE, text, found.end)):
        is_a_choice = "?" in text[end : found.start] or text.startswith(" if ", found.end + 1)
        if is_a_choice and values.is_secret(key, text[other.start : other.end], strength, found.may_be_label):
            yield SecretSpan("assigned-secret", other.start, other.end)


def _given_to_a_setter(text: str, end: int, key: str) -> _Value | None:
    """The only argument of a call such as `setPassword`. Of several, the first may be a user's or service's name."""
    setter = _SETTER.fullmatch(key)
    found = _quoted(text, end + 1) if setter and values.strength_of(setter[1], True) == "sure" else None
    return found if found and text.startswith(")", found.end + 1) else None


def _further_pieces(text: str, key_end: int, found: _Value) -> Iterator[_Value]:
    """The texts that are joined to a secret's first. In parentheses, Python joins them with no operator."""
    in_parentheses = "(" in text[key_end : found.start]
    for _ in range(_MOST_PIECES):
        piece = _quoted_after(_CONTINUED, text, found.end)
        if piece is None and in_parentheses:
            piece = _quoted_after(_ADJACENT, text, found.end)
        if piece is None or values.is_reference(text[piece.start : piece.end]):
            return
        if piece.end - piece.start >= 4:
            yield piece
        found = piece


def _quoted_after(link: re.Pattern[str], text: str, position: int) -> _Value | None:
    found = link.match(text, position)
    return _quoted(text, found.end()) if found else None


def _key_at_start(text: str) -> str:
    found = _KEY.match(text)
    return found[0] if found else ""


def _without_key(text: str, position: int) -> Iterator[SecretSpan]:
    if login := _REGISTRY_LOGIN.match(text, position):
        if '"auths"' in text[max(position - 2000, 0) : position]:  # Docker's config.json
            yield SecretSpan("assigned-secret", *login.span(1))
        return
    if url := _IN_URL.match(text, position):
        if values.is_secret("password", url[1], "sure", False):
            yield SecretSpan("url-credentials", *url.span(1))
        return
    line = max(text.rfind("\n", max(position - _LONGEST_LEAD, 0), position), position - _LONGEST_LEAD, 0)
    command = _MYSQL.search(text, line, position + 5)
    yield from _as_password("command-option", text, _quoted(text, command.end()) if command else None)


def _as_password(rule: str, text: str, found: _Value | None) -> Iterator[SecretSpan]:
    if found and values.is_secret("password", text[found.start : found.end], "sure", False):
        yield SecretSpan(rule, found.start, found.end)


def _value_after(text: str, end: int, key: str, before: str, kind: TextKind) -> _Value | None:
    """The value that a key is given. `end` is where the key ends, and `before` is the text that leads up to it."""
    line = before.rpartition("\n")[2]
    found: _Value | None
    if _NAME_FIELD.search(line) and (field := _VALUE_FIELD.match(text, end)):
        bare = None if kind == "code" else _in_yaml(text, field.end(), "{" in line)
        return _quoted(text, field.end()) or bare
    if earlier := _VALUE_FIRST.search(before):
        start = end - len(key) - len(before) + earlier.end()
        return _quoted(text, start) or _in_yaml(text, start, "{" in earlier[0])
    if default := _DEFAULT_BELOW.match(text, end):  # a Terraform variable, or an input of a workflow
        bare = None if kind == "code" else _in_yaml(text, default.end(), False)
        return _quoted(text, default.end()) or bare
    if line.endswith("${") and text.startswith((":-", ":=", ":"), end):
        start = end + (2 if text.startswith((":-", ":="), end) else 1)
        return None if text.startswith((":?", ":+"), end) else _quoted(text, start) or _until(text, start, r"[}\n]")
    if line.endswith("<") and text.startswith(">", end):
        found = _until(text, end + 1, r"[<\n]")
        return found if text.startswith(f"</{key}", found.end) else None
    if kind == "settings" and key.startswith("--") and (item := _NEXT_ITEM.match(text, end)):
        return _in_yaml(text, item.end(), False) if line.strip(" \t\"'") == "-" else None
    if argument := _NEXT_ARGUMENT.match(text, end):
        if default := _LATER_DEFAULT.match(text, end):
            return _quoted(text, default.end())
        takes_a_value = _TAKES_A_VALUE.search(before) or key.startswith("--") or key.lower().endswith("authorization")
        found = _quoted(text, argument.end()) if takes_a_value else None
        is_value = found and not text.startswith(("-", "<"), found.start) and _is_options_value(text, found, key)
        return found if is_value else None
    if assigned := _ASSIGNED.match(text, end):
        return _assigned(text, end, key, assigned, line, kind)
    if key == "PASSWORD" and text.startswith(" '", end):  # SQL
        return _quoted(text, end + 1)
    if kind != "code" and (gap := re.compile(r"[ \t]+").match(text, end)):
        return _after_a_space(text, gap.end(), key, line)
    return None


def _is_options_value(text: str, found: _Value, key: str) -> bool:
    """False for the text after an option's name in a call that declares the option: that is its description."""
    return not key.startswith("--") or not re.search(
        r"(?i)(?:option|argument|flag)\([^()]*\Z", text[max(found.start - 99, 0) : found.start]
    )


def _assigned(text: str, end: int, key: str, assigned: re.Match[str], line: str, kind: TextKind) -> _Value | None:
    sign = re.compile(r"[ \t]*([:=])(?!>)[ \t]*").match(text, end)
    found: _Value | None
    if line.endswith(("'", '"')) and sign and not _QUOTED.match(text, sign.end()):
        # The key and its value share one pair of quotes, as in `"PASSWORD=a b"` or `-H 'Authorization: Basic a'`.
        found = _until(text, sign.end(), rf"\\?{line[-1]}|\n|[;&] ?(?:[\w ]+=|\\?{line[-1]})")
        if sign[1] == ":":
            is_header = key.lower().endswith("authorization") or re.search(r"(?:-H|--header) \\?.\Z", line)
            return found if is_header else None
        return _before_a_command(text, found) if sign[0] == "=" else None
    in_a_choice = assigned["colon"] and re.search(r"\?\s*[\"']?[\w.]*\Z", line)  # `shown ? "password" : "text"`
    is_markup = kind == "prose" and text.startswith("`", assigned.end()) and assigned["colon"]
    if not (in_a_choice or is_markup) and (quoted := _quoted(text, _start_of_literal(text, assigned, line, kind))):
        is_next_key = "\n" in assigned[0] and text.startswith(":", quoted.end + 1)
        is_docstring = "\n" in assigned[0] and assigned["colon"] and text.startswith(('"""', "'''"), assigned.end())
        if is_next_key or is_docstring or _BETWEEN_TEXTS.fullmatch(text, quoted.start, quoted.end):
            return None
        return quoted._replace(may_be_label=bool(assigned["colon"]))
    if kind == "script" and not line and re.fullmatch(r" +[:?]?= *|[:?]= *", assigned[0]):  # a Makefile's variable
        return _until(text, assigned.end(), r"[ \t]*[#\n]")
    if sign is None:
        return None
    if kind != "code" and sign[0] == "=" and (lines := _QUOTED_LINES.match(text, sign.end())):
        return _Value(*lines.span(2))
    if sign[0] == "=" and line.endswith(";"):  # a connection string
        return _until(text, sign.end(), r"[;\"'`\n]")
    if kind in ("code", "prose"):
        return None
    if sign[1] == ":":
        in_flow = bool(re.search(r"\{[^}]*\Z", line)) and line.rstrip().endswith(("{", ","))
        is_entry = in_flow or re.fullmatch(r"[ \t#-]*", line)
        found = _in_yaml(text, sign.end(), in_flow) if is_entry and kind == "settings" else None
        return found._replace(may_be_label=True) if found else None
    if kind == "settings" and sign[0] == "=" and re.fullmatch(r"[ \t]*\w+: *\[(?:[^]\"']*,)? *", line):
        return _in_yaml(text, sign.end(), True)
    if kind == "settings" and re.fullmatch(r"[ \t#-]*(?:export )?", line):
        return _before_a_command(text, _until(text, sign.end(), r"[ \t]+#|#\s|[ \t]*\n"))
    return _until(text, sign.end(), r"(?<!\\)[\s\"'`;&]|\\[\n\"]") if sign[0] == "=" else None


def _start_of_literal(text: str, assigned: re.Match[str], line: str, kind: TextKind) -> int:
    """Where a quoted value would start: at once, or after a look-up, a condition or the values of earlier targets."""
    start = assigned.end()
    if kind != "code":
        return start + 1 if text.startswith("$'", start) else start
    if lead := _FALLBACK.match(text, start) or _CONDITION.match(text, start):
        return lead.end()
    if assigned[0] == " = " and _EARLIER_TARGETS.fullmatch(line):
        for _ in range(line.count(",")):
            if not (earlier := _NEXT_VALUE.match(text, start)):
                return assigned.end()
            start = earlier.end()
    return start


def _after_a_space(text: str, start: int, key: str, line: str) -> _Value | None:
    if re.fullmatch(r"(?i)[ \t]*env[ \t]+", line):
        return _quoted(text, start) or _until(text, start, r"[ \t]*\\?\n")
    if key.lstrip("-") == "requirepass" or (key == "password" and re.search(r"\blogin \S+\s+\Z", line)):
        return _quoted(text, start) or _until(text, start, r"[\s\"']")
    return _quoted(text, start) if key.startswith("--") or re.search(r"(?i)header(?: set)? +\Z", line) else None


def _quoted(text: str, start: int) -> _Value | None:
    found = _QUOTED.match(text, start) or _FORMAT_STRING.match(text, start)
    return _Value(*found.span(found.lastindex or 0)) if found else None


def _until(text: str, start: int, ending: str) -> _Value:
    limit = min(start + 999, len(text))
    found = re.compile(ending, re.A).search(text, start, limit)
    return _Value(start, found.start() if found else limit)


def _before_a_command(text: str, found: _Value) -> _Value:
    """Cuts a value short where it is set for one command, as in `PASSWORD=a ./deploy`."""
    word = _until(text, found.start, r"\s")
    return word if word.end < found.end and _THEN_A_COMMAND.match(text, word.end) else found


def _in_yaml(text: str, start: int, in_flow: bool) -> _Value | None:
    span = yaml_scalar(text, start, in_flow)
    return _Value(*span) if span else None


def yaml_scalar(text: str, start: int, in_flow: bool) -> tuple[int, int] | None:
    """The span of the YAML scalar that starts here, without its quotes. None for a table, a list, a tag or an alias."""
    anchor = _ANCHOR.match(text, start)
    start = anchor.end() if anchor else start
    if quoted := re.compile(r"\"((?:[^\"\\]|\\(?s:.))*+)\"|'((?:[^']|'')*+)'").match(text, start, start + 100_000):
        return quoted.span(quoted.lastindex or 0)
    if in_flow:
        found = _until(text, start, r"[ \t]*[,}\]\n]")
        return None if text.startswith(("{", "[", "*"), start) else (found.start, found.end)
    below = _end_of_deeper_lines(text, start)
    if block := _BLOCK.match(text, start):
        body = text[block.end() : below]
        return (block.end() + len(body) - len(body.lstrip()), below) if body.strip() else None
    line_end = text.find("\n", start) if "\n" in text[start:below] else below
    written = re.split(r"(?:^|[ \t]+)#(?:\s|\Z)|[ \t]+#", text[start:line_end], maxsplit=1)[0].rstrip()
    if re.fullmatch(r"[{\[].*|\*[\w-]+|![A-Za-z:]+(?: .*)?|&[\w-]+", written):
        return None
    rest = text[line_end:below]
    if rest.strip() and not re.search(r":(?:\s|\Z)|^\s*[-#{\[]|=", rest):  # a plain scalar can go on below its key
        if written:
            return start, below
        start = below - len(rest.lstrip())
        return yaml_scalar(text, start, False) if rest.lstrip()[0] in "\"'" else (start, below)
    return (start, start + len(written)) if written else None


def _end_of_deeper_lines(text: str, position: int) -> int:
    """The end of the last line that is indented further than the key on this line."""
    line = text.rfind("\n", 0, position) + 1
    margin = re.compile(r"[ \t]*(?:- +)*").match(text, line)
    depth = margin.end() - line if margin else 0
    found = re.compile(rf".*(?:(?:\n[ \t]*(?=\n))*+\n[ \t]{{{depth + 1}}}.*)*+").match(text, position)
    return found.end() if found else position
