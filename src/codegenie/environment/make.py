"""Reads the recipes that `make` would run for a target, without running it."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from codegenie.ecosystems.commands import CHECKOUT, Call, Opened, Script, Setting, read_text, resolved

NAMES = ("GNUmakefile", "makefile", "Makefile")

_ASSIGNMENT = re.compile(r"(export |override )?\s*([\w.-]+)\s*(\?|\+|!|:{0,2})=\s*(.*)")
_RULE = re.compile(r"([^:=#\t][^:=#]*)::?(?!=)([^#]*).*")
_REFERENCE = re.compile(r"\$(?:\(((?:[^()]|\((?:[^()]|\([^()]*\))*+\))*+)\)|\{([^{}]*)\}|(.))")
_CONDITIONAL = re.compile(r"(else\s+)?if(n?)(eq|def)\s*(.*)")
_DEEPEST = 8
_MOST_EXPANSIONS = 5000


@dataclass
class _Rule:
    needs: list[str] = field(default_factory=list)
    recipe: list[Script] = field(default_factory=list)
    variables: dict[str, Setting] = field(default_factory=dict)


def opened(call: Call) -> Opened | None:
    options, targets, given = {"-C": ".", "-f": ""}, [], {}
    words = iter(call.words[1:])
    for word in words:
        word = re.sub(r"^--directory=?", "-C", re.sub(r"^--(make)?file=?", "-f", word))
        if word[:2] in options:
            options[word[:2]] = word[2:] or next(words, "")
        elif "=" in word and not word.startswith("-"):
            given[word.partition("=")[0]] = word.partition("=")[2]
        elif not word.startswith("-") and not word.isdecimal():
            targets.append(word)
    folder = call.path(options["-C"])
    paths = (resolved(folder, name) for name in ([options["-f"]] if options["-f"] else NAMES))
    if not (path := next((path for path in paths if path in call.files.paths), None)):
        return None
    makefile = _Makefile(call, folder, given)
    makefile.read(path)
    targets = targets or [name for name in makefile.rules if not name.startswith(".")][:1]
    if not any(target in makefile.rules for target in targets):
        return None
    seen: set[str] = set()
    scripts = [script for target in targets for script in makefile.scripts(target, {}, seen)]
    return Opened(scripts, "if changed", targets[-1])


class _Makefile:
    def __init__(self, call: Call, folder: str, given: dict[str, str]) -> None:
        self._call, self._folder, self._given = call, folder, given
        here = posixpath.join(CHECKOUT, folder).rstrip("/").replace("$", "$$")
        self._defaults = {"MAKE": "make", "CURDIR": here, "PWD": here, "RM": "rm -f", "HOME": "$${HOME}"}
        self._variables: dict[str, Setting] = {}
        self._exported: set[str] = set()
        self._files: set[str] = set()
        self._expansions = 0
        self.rules: dict[str, _Rule] = {}

    def read(self, path: str) -> None:
        if path in self._files or len(self._files) > _DEEPEST or not (file := read_text(self._call.files, path)):
            return
        self._files.add(path)
        current: list[_Rule] = []
        branches: list[list[bool]] = []  # for each open conditional, whether each of its branches so far holds
        number = 1
        for whole in re.findall(r"(?:\\\n|.)*\n?", re.sub(r"(?ms)^define .*?^endef", _blank, file.text)):
            line, text = number, re.sub(r"\s*\\\n\s*", " ", whole).rstrip()
            number += whole.count("\n")
            directive = re.sub(r"(?<!\\)#.*", "", text).rstrip().lstrip(" ")
            if conditional := _CONDITIONAL.fullmatch(directive):
                if not (conditional[1] and branches):
                    branches.append([])
                branches[-1].append(self._holds(conditional[3], conditional[4]) != bool(conditional[2]))
            elif directive == "else" and branches:
                branches[-1].append(True)
            elif directive == "endif" and branches:
                branches.pop()
            elif any(not each[-1] or any(each[:-1]) for each in branches):
                continue
            elif text.startswith("\t") and current:
                for rule in current:
                    rule.recipe.append(Script(text.strip(), path, line))
            elif statement := directive.strip():
                current = self._statement(statement, path, line)

    def _statement(self, text: str, path: str, line: int) -> list[_Rule]:
        """Takes in a line that is not part of a recipe. Gives the rules that it starts."""
        keyword, _, rest = text.partition(" ")
        if assigned := _ASSIGNMENT.fullmatch(text):
            self._assign(assigned, path, line)
        elif keyword in ("export", ".EXPORT_ALL_VARIABLES:"):
            self._exported.update(rest.split() if rest and "$" not in rest else ["*"])
        elif keyword in ("include", "-include"):
            for name in self._expand(rest, {}).split():
                self.read(resolved(self._folder, name))
        elif found := _RULE.fullmatch(text):
            rules = [self.rules.setdefault(name, _Rule()) for name in self._expand(found[1], {}).split()]
            needs, _, recipe = found[2].partition(";")
            for rule in rules:
                if own := _ASSIGNMENT.fullmatch(found[2].strip()):
                    rule.variables[own[2]] = Setting(own[4], path, line)
                    self._exported.update([own[2]] if own[1] else [])
                else:
                    rule.needs += self._expand(needs, {}).replace("|", " ").split()
                    rule.recipe += [Script(recipe.strip(), path, line)] if recipe.strip() else []
            return rules
        return []

    def _assign(self, assigned: re.Match[str], path: str, line: int) -> None:
        keyword, name, how, value = assigned.groups()
        old = self._written(name, {})
        if keyword == "export ":
            self._exported.add(name)
        if how == "?" and old is not None:
            return
        if how.startswith(":"):
            value = self._expand(value, {}).replace("$", "$$")
        forms = {"+": f"{old or ''} {value}".strip(), "!": f"$(shell {value})"}
        self._variables[name] = Setting(forms.get(how, value), path, line)

    def _holds(self, kind: str, text: str) -> bool:
        if kind == "def":
            return bool(self._written(text.strip(), {}))
        sides = re.split(r""",|["']\s+["']""", self._expand(text.strip()[1:-1], {}), maxsplit=1)
        return sides[0].strip() == sides[-1].strip()

    def _written(self, name: str, own: dict[str, Setting]) -> str | None:
        if setting := None if name in self._given else own.get(name) or self._variables.get(name):
            return setting.value
        outer = (self._call.variables.get(name) or "").replace("$", "$$")
        return self._given.get(name, self._defaults.get(name, outer or None))

    def _expand(self, text: str, own: dict[str, Setting], depth: int = 0) -> str:
        def value(found: re.Match[str]) -> str:
            self._expansions += 1
            if found[3] == "$" or depth > _DEEPEST or self._expansions > _MOST_EXPANSIONS:
                return "$" if found[3] == "$" else ""
            name, _, argument = self._expand(found[1] or found[2] or found[3] or "", own, depth + 1).partition(" ")
            if argument:
                located = re.fullmatch(r"(?:which|command -v) (\S+).*", argument)
                return {"shell": located[1] if located else f"$({argument})", "wildcard": argument}.get(name, "")
            return self._expand(self._written(name, own) or "", own, depth + 1)

        return _REFERENCE.sub(value, text)[:20_000]

    def scripts(self, target: str, inherited: dict[str, Setting], seen: set[str]) -> Iterator[Script]:
        """The recipes for a target, after those of what it needs. A file that is committed counts as made."""
        if target in seen or len(seen) > 100 or resolved(self._folder, target) in self._call.files.paths:
            return
        seen.add(target)
        rule = self.rules.get(target, _Rule())
        own = inherited | rule.variables
        for need in rule.needs:
            yield from self.scripts(need, own, seen)
        automatic = {"@": target, "<": "".join(rule.needs[:1]), "^": " ".join(rule.needs)}
        known = own | {name: Setting(value, "", None) for name, value in automatic.items()}
        exported = {
            name: setting._replace(value=value)
            for name, setting in (self._variables | own).items()
            if {name, "*"} & self._exported and "$(" not in (value := self._expand(f"$({name})", known))
        }
        for line in rule.recipe:
            text = self._expand(line.text, known).lstrip("@-+ \t")
            yield Script(text, line.file, line.line, self._folder, exported, name=target)


def _blank(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")
