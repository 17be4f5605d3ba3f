"""Reads rules in ast-grep's format, and works out what a file must hold for one to match."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codegenie.errors import BadInput
from codegenie.gather import authored
from codegenie.gather.contract import View
from codegenie.gather.records import Gap
from codegenie.gather.source import SourceText
from codegenie.repo.paths import PARSED
from codegenie.text import nested

LANGUAGES = {
    "JavaScript": "javascript js jsx", "TypeScript": "typescript ts", "TSX": "tsx", "Python": "python py",
    "Go": "go golang", "Rust": "rust rs", "Java": "java", "Kotlin": "kotlin kt", "Scala": "scala", "C": "c",
    "C++": "cpp cc c++ cxx", "C#": "csharp cs", "Swift": "swift", "Ruby": "ruby rb", "PHP": "php", "Lua": "lua",
    "Elixir": "elixir ex", "Haskell": "haskell hs", "Shell": "bash", "Solidity": "solidity sol",
    "HTML": "html", "CSS": "css", "JSON": "json", "YAML": "yaml yml",
}  # fmt: skip
"""ast-grep's names for each of ours."""

_MATCHING = ("rule", "constraints", "utils")
_OTHER_KEYS = "id language message note severity files ignores url metadata labels fix transform rewriters"
_BUILT_IN = Path(__file__).with_name("rules.yaml")
_SEVERITIES = ("error", "warning", "info", "hint", "off")


@dataclass(frozen=True)
class PatternRule:
    id: str
    severity: str
    message: str
    languages: tuple[str, ...]
    config: Any
    prefilter: str  # an RE2 pattern that every file with a match holds; it may be empty
    applies: Callable[[str], bool]
    file: str  # empty for one that is built in


def parse(text: str, language: str) -> Any:
    from ast_grep_py import SgRoot

    return SgRoot(text, LANGUAGES[language].split()[0]).root()


@contextmanager
def as_bad_input() -> Iterator[None]:
    """Turns ast-grep's errors into BadInput. A panic is a BaseException of a class that cannot be imported."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        causes = re.split(r"\n +\d+: ", str(error).partition("\n\nStack backtrace:")[0])
        raise BadInput(f"ast-grep says: {' '.join(causes[-2:])}") from error


def built_in_as_json() -> str:
    """The built-in rules as `make generated` stores them, since importing a YAML reader takes longer than most runs."""
    from codegenie.text import yamltext
    from codegenie.text.textfile import TextFile

    rules = yamltext.load_all(TextFile(_BUILT_IN.name, _BUILT_IN.read_text("utf-8")))
    return "".join(f"{json.dumps(rule)}\n" for rule in rules)


def load(view: View) -> list[PatternRule]:
    """The built-in rules, the repository's and the user's. A rule that is wrong is added to the view's gaps."""

    def read(path: str, source: SourceText) -> list[PatternRule]:
        found = []
        for document in authored.documents(source):
            try:
                rule = _rule(
                    authored.without_lines(document), path, lambda text: authored.without_secrets(text, source)
                )
                with as_bad_input():
                    parse("", rule.languages[0]).find(rule.config)
                found.append(rule)
            except BadInput as error:
                cause = authored.without_secrets(str(error), source)
                reason = f"the rule at line {nested.line(document)} did not run ({cause}); correct it"
                view.gaps.append(Gap(path, reason, "unreadable"))
        return found

    rules = [_rule(json.loads(line), "", str) for line in _BUILT_IN.with_suffix(".jsonl").read_bytes().splitlines()]
    rules += [rule for file in authored.load(view, view.externals.user_rules, "rules", read) for rule in file]
    return [rule for rule in rules if rule.severity != "off"]


def _rule(document: Any, path: str, shown: Callable[[str], str]) -> PatternRule:
    if not isinstance(document, dict):
        raise BadInput("it is not a table; rules in one file are separated by `---`")
    if unknown := [key for key in document if key not in (*_MATCHING, *_OTHER_KEYS.split())]:
        raise BadInput(f"it has the unknown key `{unknown[0]}`")
    for key, reader in (("id", nested.text), ("language", nested.text), ("rule", nested.table)):
        if not reader(document, key):
            raise BadInput(f"it has no `{key}`")
    language = next((ours for ours, names in LANGUAGES.items() if document["language"].lower() in names.split()), None)
    if language is None:
        raise BadInput(f"gather has no parser for `{document['language']}`")
    if (severity := document.get("severity") or "hint") not in _SEVERITIES:
        raise BadInput(f"its severity is not one of {', '.join(_SEVERITIES)}")
    files, ignores = (_globs(document, key) for key in ("files", "ignores"))
    chosen, ignored = authored.globs(files), authored.globs(ignores)
    ours = {} if path else document["metadata"]
    words = _required(document["rule"], nested.table(document, "utils")) if path and language in PARSED else []
    return PatternRule(
        shown(document["id"]),
        severity,
        shown(nested.text(document, "message")),
        (language, *nested.texts(ours, "also")),
        {key: _typed(document[key]) for key in _MATCHING if document.get(key)},
        ours.get("needs") or "|".join(words),
        lambda file: (not files or chosen(file)) and not ignored(file),
        path,
    )


def _globs(document: dict[str, Any], key: str) -> list[str]:
    texts = nested.texts(document, key)
    if len(texts) < len(nested.array(document, key)) or nested.table(document, key):
        raise BadInput(f"`{key}` is not a list of plain globs")
    return texts


def _typed(value: Any, key: str = "") -> Any:
    """A rule with the numbers and booleans that ast-grep wants. The YAML reader gave every scalar as text."""
    if isinstance(value, dict):
        return {name: _typed(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_typed(each) for each in value]
    if key in ("line", "column") and re.fullmatch("[0-9]{1,9}", value):
        return int(value)
    return {"true": True, "false": False}.get(value.lower(), value) if key == "reverse" else value


def _required(rule: Any, utils: dict[str, Any]) -> list[str]:
    """Words of which a file with a match must hold one. Empty if none is certain."""
    if not isinstance(rule, dict):
        return []
    parts = [*nested.array(rule, "all"), *(rule.get(key) for key in ("has", "inside", "precedes", "follows"))]
    choices = [_words(nested.text(rule, "pattern")), *(_required(part, utils) for part in parts)]
    choices.append(_required(utils.get(nested.text(rule, "matches")), {}))
    if all(branches := [_required(branch, utils) for branch in nested.array(rule, "any")]):
        choices.append([word for branch in branches for word in branch])
    return max(choices, key=lambda words: min(map(len, words), default=0))


def _words(pattern: str) -> list[str]:
    """A word that every match must hold. ast-grep may pass over comments, text by an escape, and all after `$$$`."""
    if any(mark in pattern for mark in ("//", "/*", "#", "\\")):
        return []
    words = re.findall(r"[\w$]+", pattern.partition("$$$")[0])
    return sorted((word for word in words if "$" not in word and word.isascii()), key=len)[-1:]


if __name__ == "__main__":
    print(built_in_as_json(), end="")
