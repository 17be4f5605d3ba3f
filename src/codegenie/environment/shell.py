"""Parses a shell script into a tree, and expands its words as far as that needs no process."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from codegenie.ecosystems.commands import CHECKOUT, CHECKOUT_VARIABLE
from codegenie.gather.probes.runtime.shell_syntax import TOKEN

Kind = Literal["simple", "list", "and", "or", "not", "pipe", "background", "if", "for", "subshell", "function", "other"]

_CLOSERS = {"then", "elif", "else", "fi", "do", "done", "esac", "}", ")"}
_PIECE = re.compile(
    r"""(?s)\\.|\$\{(?P<braced>\w+|[@*])(?:(?P<how>:?[-=+?])(?P<other>(?:[^{}]|\{[^{}]*\})*+))?\}"""
    r"""|\$(?P<bare>[A-Za-z_]\w*|[\d@*])|(?P<computed>\$[({?$!#]|`)|[^\\"'$`]+|."""
)
_LONGEST_VALUE = 20_000
_BASH_ONLY = re.compile(
    r"\[\[|[<>]\(|<<<|&>|\|&|\$'|\w=\(|\$\{\w+(?:[/^,\[]|:\d)|(?<!\$)\{[^\s{}]*(?:,|\.\.)[^\s{}]*\}|\[ [^\]]* == "
    r"|(?:^|[\s;(])(?:source|pushd|popd|shopt|declare|function|echo -e) |\$RANDOM"
)


class Unreadable(Exception):
    """The text is not a script that this parser knows."""


class Computed(Exception):
    """A word's value is known only when the script runs."""


@dataclass(frozen=True)
class Node:
    kind: Kind
    start: int
    end: int
    parts: tuple["Node", ...] = ()  # for `if`: the condition, the branch and perhaps the other branch
    words: tuple[str, ...] = ()  # as written. For `for`: the variable and its values. For a function: its name
    redirections: tuple[str, ...] = ()
    document: str = ""  # the lines of its here-documents that follow `end`, with the words that close them

    def commands(self) -> Iterator["Node"]:
        if self.kind == "simple":
            yield self
        for part in self.parts:
            yield from part.commands()


@dataclass(frozen=True)
class _Token:
    kind: str
    text: str
    start: int
    end: int
    document: str = ""
    document_start: int = 0


def parse(script: str) -> Node:
    parser = _Parser(_tokens(script))
    tree = parser.sequence()
    if parser.next.kind != "end":
        raise Unreadable
    return tree


def _tokens(script: str) -> list[_Token]:
    tokens: list[_Token] = []
    waiting: list[tuple[int, str]] = []
    at, pattern = 0, re.compile(TOKEN)
    while found := pattern.search(script, at):
        at = found.end()
        if found["heredoc"]:
            waiting.append((len(tokens), found["heredoc"]))
        if found.lastgroup:
            tokens.append(_Token(found.lastgroup, found[0], found.start(), at))
        while found[0] == "\n" and waiting:
            index, word = waiting.pop(0)
            closing = re.compile(rf"(?m)^\t*{word}$").search(script, at)
            end = closing.end() if closing else len(script)
            tokens[index] = replace(tokens[index], document="\n" + script[at:end].removeprefix("\n"), document_start=at)
            at = end
    return [*tokens, _Token("end", "", len(script), len(script))]


class _Parser:
    def __init__(self, tokens: list[_Token]) -> None:
        self._tokens, self._at = tokens, 0

    @property
    def next(self) -> _Token:
        return self._tokens[self._at]

    def _take(self, *expected: str) -> str:
        token = self.next
        if token.kind == "end" or (expected and token.text not in expected):
            raise Unreadable
        self._at += 1
        return token.text

    def _skip(self, *texts: str) -> None:
        while self.next.text in texts:
            self._at += 1

    def _node(self, kind: Kind, first: int, *parts: Node, words: tuple[str, ...] = ()) -> Node:
        tokens = self._tokens[first : self._at] or [self.next]
        document = "".join(token.document for token in tokens if token.document_start >= tokens[-1].end)
        return Node(kind, tokens[0].start, tokens[-1].end, parts, words, document=document)

    def sequence(self, in_case: bool = False) -> Node:
        first, parts = self._at, []
        self._skip("\n")
        while self.next.kind != "end" and self.next.text not in _CLOSERS and self.next.text != ";":
            start, node = self._at, self._chain()
            if self.next.text == "&":
                self._take()
                node = self._node("background", start, node)
            elif self.next.text == ";" and not (in_case and self._tokens[self._at + 1].text == ";"):
                self._take()
            parts.append(node)
            self._skip("\n")
        return self._node("list", first, *parts)

    def _chain(self) -> Node:
        first, node = self._at, self._pipeline()
        while self.next.text in ("&&", "||"):
            kind: Kind = "and" if self._take() == "&&" else "or"
            self._skip("\n")
            node = self._node(kind, first, node, self._pipeline())
        return node

    def _pipeline(self) -> Node:
        first = self._at
        if self.next.text == "!":
            self._take()
            return self._node("not", first, self._pipeline())
        parts = [self._command()]
        while self.next.text == "|":
            self._skip("|", "&", "\n")
            parts.append(self._command())
        return self._node("pipe", first, *parts) if parts[1:] else parts[0]

    def _command(self) -> Node:
        first, words, redirections = self._at, list[str](), []
        compound = self._compound()
        while self.next.kind in ("word", "redirect", "heredoc") or (words[:1] == ["[["] and "]]" not in words):
            kind = self.next.kind
            if compound and kind == "word":
                break
            text = self._take()
            if kind == "redirect":
                redirections.append(f"{text}{'' if text.endswith('&') else ' '}{self._take()}")
            elif kind == "heredoc":
                redirections.append(text)
            elif text.endswith("=") and self.next.text == "(":  # an array
                while not text.endswith(")"):
                    text += self._take() + " " * (self.next.text != ")")
                words.append(text)
            else:
                words.append(text)
        if self._at == first:
            raise Unreadable
        node = self._node("simple", first, words=tuple(words))
        if compound:
            node = replace(compound, end=node.end, document=node.document)
        return replace(node, redirections=tuple(redirections))

    def _compound(self) -> Node | None:
        first, word = self._at, self.next.text
        ahead = [token.text for token in self._tokens[first + 1 : first + 3]]
        if word == "function" or (ahead == ["(", ")"] and not word.endswith("=")):
            self._skip("function")
            name = self._take()
            self._skip("(", ")", "\n")
            return self._node("function", first, self._command(), words=(name,))
        if word in ("(", "{"):
            self._take()
            body = self.sequence()
            self._take(")", "}")
            return self._node("subshell" if word == "(" else "list", first, body)
        if word == "if":
            return self._if()
        if word in ("for", "while", "until"):
            return self._loop()
        return self._case() if word == "case" else None

    def _if(self) -> Node:
        first = self._at
        self._take("if", "elif")
        parts = [self.sequence()]
        self._take("then")
        parts.append(self.sequence())
        if self.next.text == "elif":
            return self._node("if", first, *parts, self._if())
        if self._take("else", "fi") == "else":
            parts.append(self.sequence())
            self._take("fi")
        return self._node("if", first, *parts)

    def _loop(self) -> Node:
        first, words, parts = self._at, [], []
        if self._take() == "for":
            while self.next.text != "do":
                words.append(self._take())
        else:
            parts.append(self.sequence())
        self._take("do")
        parts.append(self.sequence())
        self._take("done")
        values = tuple(word for word in words[:1] + words[2:] if word not in (";", "\n"))
        return self._node("for" if words[1:2] == ["in"] else "other", first, *parts, words=values)

    def _case(self) -> Node:
        first, parts = self._at, []
        while self.next.text != "esac":
            while self._take() != ")":
                pass
            parts.append(self.sequence(in_case=True))
            self._skip(";", "&", "\n")
        self._take()
        return self._node("other", first, *parts)


def _pieces(text: str, quoting: bool) -> Iterator[tuple[re.Match[str], str]]:
    """Each piece of a text, with the quote that it is in. A quote that opens or closes is in `mark`."""
    quote = ""
    for piece in _PIECE.finditer(text):
        if quoting and piece[0] in ("'", '"') and quote in ("", piece[0]):
            quote = "" if quote else piece[0]
            yield piece, "mark"
        else:
            yield piece, quote


def expand(text: str, lookup: Callable[[str], str | None], quoting: bool = True) -> str:
    """A word's value. `lookup` gives None for a variable that is not set. Raises Computed."""
    value = ""
    for piece, quote in _pieces(text, quoting):
        if quote == "mark":
            continue
        if quote == "'":
            value += piece[0]
        elif name := piece["braced"] or piece["bare"]:
            known, how = lookup(name), piece["how"] or ""
            is_set = bool(known) if how.startswith(":") else known is not None
            uses_other = is_set if how.endswith("+") else how.endswith(("-", "=")) and not is_set
            value += expand(piece["other"], lookup, quoting) if uses_other else "" if "+" in how else known or ""
        elif piece["computed"] and quoting:
            raise Computed
        elif quoting and piece[0].startswith("\\") and (not quote or piece[0][1:] in '$`"\\\n'):
            value += piece[0][1:].strip("\n")
        else:
            value += piece[0]
        if len(value) > _LONGEST_VALUE:
            raise Computed
    return value


def filled(text: str, values: Mapping[str, str]) -> str:
    """The text with these variables written out. Their values must mean the same inside quotes and outside."""
    parts = []
    for piece, quote in _pieces(text, quoting=True):
        is_known = quote != "'" and (piece["braced"] or piece["bare"]) in values and "$" not in (piece["other"] or "")
        parts.append(expand(piece[0], values.get) if is_known else piece[0])
    return "".join(parts)


def mentioned(text: str) -> set[str]:
    return set(re.findall(r"\$\{?([A-Za-z_]\w*)", text))


def needs_bash(text: str) -> bool:
    return bool(_BASH_ONLY.search(re.sub(r"(?<!\$)'[^']*'", "''", text)))


def interpolate(text: str, values: Mapping[str, str]) -> str:
    """Expands variables as Compose, GitLab and `.env` files do: quotes mean nothing, and `$$` is a dollar sign."""
    known = {CHECKOUT_VARIABLE: CHECKOUT, "HOME": "${HOME}", **values}
    try:
        return "$".join(expand(part, known.get, quoting=False) for part in text.split("$$"))
    except Computed:  # it grew too long
        return text


def words_in(text: str) -> list[str]:
    """The words of a simple command, as written."""
    return [text] if "=(" in text else [token.text for token in _tokens(text)[:-1]]
