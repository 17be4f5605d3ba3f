"""Enough of the shell's grammar to tell which programs a command line starts. Nothing is expanded.

tree-sitter-bash takes `curl` in `apt-get install >/dev/null curl` for a part of the redirection, and loses `node b` in
`cat <<A; node b`. bashlex refuses `case` and `$((1+2))`. shlex only splits words.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

SHELLS = {"sh", "bash", "ash", "dash", "zsh", "ksh"}

_KEYWORDS = {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "{", "}", "!"}
_QUOTED = r"""\\.|'[^']*+'?|"(?:[^"\\]++|\\.)*+"?"""
TOKEN = (
    r"(?s)\\\n|#[^\n]*|<<(?!<)-?[ \t]*[\"'\\]?(?P<heredoc>\w+)[\"']?"
    r"|(?P<redirect>[\d&]?[<>](?!\()[<>]?+[<&|]?)|(?P<operator>&&|\|\||[;&|()\n])"
    rf"|(?P<word>(?:(?!\\\n)(?:{_QUOTED})|[$<]\((?:[^()]++|\([^()]*+\)?)*+\)?|\$\{{[^}}]*+\}}?|`[^`]*+`?"
    r"|[^\s;&|()<>\\]|(?:\\\n)++(?=[^\s;&|()<>]))++)"
)
_FEATURES = {
    "a list of commands": r"&&|\|\||;|\n[ \t]*+\S",
    "a pipe": r"(?<!\|)\|(?!\|)",
    "a background job": r"(?<![&<>])&(?![&>])",
    "a redirection": r"[<>]",
    "a glob": r"\*",
    "an assignment": r"\A\s*\w+=",
}
_EXPANSIONS = {"a variable": r"\$[\w{@]", "a command substitution": r"\$\(|`"}  # these also work in double quotes


class SimpleCommand(NamedTuple):
    words: tuple[str, ...]  # without quotes, redirections and leading assignments
    piped: bool  # it reads what the one before writes


def commands(script: str) -> Iterator[SimpleCommand]:
    return (command for command, _, _ in spans(script))


def spans(script: str) -> Iterator[tuple[SimpleCommand, int, int]]:
    """Each command, and where it starts and ends with its assignments and redirections."""
    words: list[str] = []
    endings: list[str] = []
    at, piped, redirected, script = 0, False, False, f"{script}\n"
    start, last, tokens = -1, 0, re.compile(TOKEN)
    while token := tokens.search(script, at):
        at, is_keyword = token.end(), not words and token["word"] in _KEYWORDS
        if token["heredoc"] or token["redirect"] or (token["word"] and not is_keyword):
            start, last = token.start() if start < 0 else start, at
        if token["word"] == "do" and len(words) == 2 and words[0] == "for":  # `for i do` needs no semicolon
            words, start = [], -1
        elif token["heredoc"]:
            endings.append(token["heredoc"])
        elif word := token["word"]:
            if not redirected and (words or not (is_keyword or re.match(r"\w+=", word))):
                words.append(re.sub(f"(?s){_QUOTED}", _unquoted, word))
        elif operator := token["operator"]:
            if words and words[0] not in ("for", "case"):
                yield SimpleCommand(tuple(words), piped), start, last
            piped, words, start = operator == "|" or (piped and not words), [], -1
            while operator == "\n" and endings:
                end = re.compile(rf"(?m)^\t*{endings.pop(0)}$").search(script, at)
                at = end.end() if end else len(script)
        redirected = bool(token["redirect"])
    if words:  # a quote was never closed
        yield SimpleCommand(tuple(words), piped), start, last


def split(text: str) -> list[str]:
    """The words of a text, without their quotes. Operators mean nothing here."""
    words = re.findall(rf"(?s)\\\n|((?:{_QUOTED}|\S)++)", text)
    return [re.sub(f"(?s){_QUOTED}", _unquoted, word) for word in words if word]


def _unquoted(match: re.Match[str]) -> str:
    """An escape or a string without its marks. Outside single quotes, a backslash and a newline are dropped."""
    mark, text = match[0][0], match[0][1:]
    if mark == "\\":
        return text.strip("\n")
    if mark == '"':
        text = re.sub(r"(\\\\)|\\\n", r"\1", text)
    return text.removesuffix(mark).replace('\\"', '"')


def program(words: Sequence[str]) -> str:
    return words[0].rpartition("/")[2] if words else ""


def operands(words: Sequence[str], valued: Sequence[str] = ()) -> tuple[str, ...]:
    """What follows the program and its leading options. Those in `valued` take the next word too."""
    at, assigns = 1, program(words) in ("env", "cross-env", "sudo")
    while at < len(words) and (words[at].startswith("-") or (assigns and "=" in words[at])):
        at += 2 if words[at] in valued else 1
    return tuple(words[at:])


def inline_script(words: Sequence[str]) -> str | None:
    """The text of `sh -c TEXT`."""
    rest = operands(words, ("-o", "-eo", "-euo", "-euxo")) if program(words) in SHELLS else ()
    options = words[1 : len(words) - len(rest)]
    return rest[0] if rest and any("c" in word and word[0] == "-" != word[1:2] for word in options) else None


def started(script: str, depth: int = 2) -> Iterator[SimpleCommand]:
    """Like `commands`, but looks through `sudo`, `env` and `sh -c`."""
    for words, piped in commands(script):
        words = operands(words, ("-u",)) if program(words) in ("sudo", "env", "exec") else words
        if words:
            yield SimpleCommand(words, piped)
        if depth and (inner := inline_script(words)):
            yield from started(inner, depth - 1)


def features(script: str) -> tuple[str, ...]:
    """The features of a script that only a shell can provide. With none, its words can be run as they are."""
    bare = re.sub(f"(?s){_QUOTED}", "_", script)
    expanded = re.sub(f"(?s){_QUOTED}", lambda quoted: quoted[0] if quoted[0][0] == '"' else "_", script)
    found = [name for name, pattern in _FEATURES.items() if re.search(pattern, bare)]
    return (*found, *(name for name, pattern in _EXPANSIONS.items() if re.search(pattern, expanded)))
