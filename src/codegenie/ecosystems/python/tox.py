"""Reads what tox would install and run. tox itself cannot make its environments offline."""

import configparser
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from codegenie.ecosystems.commands import CHECKOUT, Call, Opened, Purpose, Script, Setting, purpose_of_name
from codegenie.text import nested, tomltext
from codegenie.text.textfile import TextFile

FILES = ("tox.ini", "setup.cfg", "pyproject.toml", "tox.toml")

_CONDITION = re.compile(r"([\w.!{},-]+):\s+(.*)")
_SUBSTITUTION = re.compile(r"(?<![\\$])\{((?:[^{}]|\{[^{}]*\})*)\}")
_UNUSUAL = re.compile(r"pypy|py2|jython|dev|main|master|min|lowest|oldest|nightly|pre\b|postgres|mysql")
_Sections = dict[str, dict[str, str]]


def opened(call: Call) -> Opened | None:
    words = list(call.words)
    own, arguments = (words[: words.index("--")], words[words.index("--") + 1 :]) if "--" in words else (words, [])
    named = _option(own, "-c", "--conf")
    for name in (named, *(posixpath.join(named, each) for each in FILES)):
        if (file := call.read(name)) and (sections := _sections(file)):
            break
    else:
        return None
    listed = _names(sections.get("tox", {}).get("envlist", ""))
    asked = _names(_option(own, "-e") or call.variables.get("TOXENV", ""))
    factors = set(re.split(r"[-,]", _option(own, "-f"))) - {""}
    names = asked or [name for name in listed if factors <= set(name.split("-"))] or ["py"]
    python = "py" + "".join(call.runtime.split(".")[:2])

    def rank(name: str) -> tuple[bool, ...]:
        is_plain = name.startswith(("py", "3")) or purpose_of_name(name) == Purpose.TEST
        return not is_plain, bool(_UNUSUAL.search(name)), python not in name.replace(".", "").split("-")

    environment = _Environment(file, sections, min(reversed(names), key=rank), arguments, call)
    scripts = list(environment.scripts(runs="--notest" not in own))
    return Opened(scripts, name="test" if not rank(environment.name)[0] else environment.name)


def _option(words: Sequence[str], *flags: str) -> str:
    found = re.search(rf" (?:{'|'.join(flags)})[ =]?([^\s-]\S*)", " ".join(words))
    return found[1] if found else ""


def _names(text: str) -> list[str]:
    """The names in a list such as `py{311,312}-django5, lint`."""
    pending, names = re.findall(r"(?:\{[^{}]*\}|[^\s,{}])+", re.sub(r"#.*", "", text)), list[str]()
    while pending and len(names) + len(pending) < 500:
        name = pending.pop(0)
        if group := re.search(r"\{([^{}]*)\}", name):
            parts = re.sub(r"(?<![^\s,])(\d{1,3})-(\d{1,3})(?![^\s,])", _written_out, group[1]).split(",")
            pending[:0] = [name[: group.start()] + part.strip() + name[group.end() :] for part in parts]
        else:
            names.append(name)
    return names


def _written_out(span: re.Match[str]) -> str:
    """The numbers of a range, as in `py3{10-12}`."""
    first, last = sorted(map(int, span.groups()))
    return ",".join(map(str, range(first, last + 1))) if last - first < 50 else span[0]


def _sections(file: TextFile) -> _Sections:
    """tox's settings as in an INI file, with no underscores in keys. Empty if the file has none."""
    text = file.text
    if file.name.endswith(".toml"):
        document = tomltext.load(file)
        settings = document if file.name.endswith("tox.toml") else nested.table(document, "tool", "tox")
        if not (text := nested.text(settings, "legacy_tox_ini")):
            tables = {"tox": settings, "testenv": nested.table(settings, "env_run_base")}
            tables |= {f"testenv:{name}": nested.table(table) for name, table in nested.table(settings, "env").items()}
            flat = {name: {k.replace("_", ""): _as_ini(v) for k, v in table.items()} for name, table in tables.items()}
            return flat if settings else {}
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise file.syntax_error("INI", str(error).partition("\n")[0]) from error
    sections: _Sections = {}
    for title in parser.sections():
        names = [f"testenv:{name}" for name in _names(title[8:])] if title.startswith("testenv:") else []
        for name in (title.replace("tox:tox", "tox"), *names):
            sections.setdefault(name, {}).update({k.replace("_", ""): v for k, v in parser[title].items()})
    return sections if any(name.startswith("testenv") for name in sections) else {}


def _as_ini(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{name}={item}" for name, item in value.items() if isinstance(item, str))
    if not isinstance(value, list):
        return str(value)

    def word(item: Any) -> str:
        if nested.text(item, "replace") == "posargs":
            return f"{{posargs:{shlex.join(nested.texts(item, 'default'))}}}"
        return item if re.fullmatch(r"[^\s'\"]*\{.*\}\S*", nested.text(item)) else shlex.quote(nested.text(item))

    return "\n".join(" ".join(map(word, item)) if isinstance(item, list) else nested.text(item) for item in value)


@dataclass(frozen=True)
class _Environment:
    file: TextFile
    sections: _Sections
    name: str
    arguments: Sequence[str]
    call: Call

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.file.name)

    def scripts(self, runs: bool) -> Iterator[Script]:
        needs = [word for line in self._lines("deps") for word in _requirement(line)]
        if extras := ",".join(self._lines("extras")).replace(" ", ""):
            needs += ["-e", f".[{extras}]"]
        needs += [word for group in self._lines("dependencygroups") for word in ("--group", group)]
        if needs:
            text = shlex.join(["pip", "install", *needs])
            yield Script(text, self.file.name, self._line_of("deps|extras|dependency_groups"), self.folder)
        pairs = (line.partition("=") for line in self._lines("setenv"))
        variables = {
            name.strip(): Setting(value.strip(), self.file.name, self._line_of(re.escape(name.strip())))
            for name, given, value in pairs
            if given
        }
        changed = "".join(self._lines("changedir")[:1])
        folder = self.folder if changed.startswith("/") else self.call.path(posixpath.join(self._root, changed))
        folder = self.call.path(changed) if changed.startswith(CHECKOUT) else folder
        for key, spelled in (("commandspre", "commands_pre"), ("commands", "commands")) if runs else ():
            for line in self._lines(key):
                yield Script(_for_shell(line.lstrip("-! ")), self.file.name, self._line_of(spelled), folder, variables)

    @property
    def _root(self) -> str:
        return posixpath.join(CHECKOUT, self.folder).rstrip("/")

    def _line_of(self, key: str) -> int | None:
        text = self.file.text
        starts = (text.find(title) for title in (f":{self.name}]", f".{self.name}]", "[testenv]", "env_run_base]"))
        pattern = re.compile(rf"(?m)^[ \t]*(?:{key})[ \t]*=")
        found = next(filter(None, (pattern.search(text, start) for start in starts if start >= 0)), None)
        return text.count("\n", 0, found.start()) + 1 if found else None

    def _lines(self, key: str) -> list[str]:
        own = self.sections.get("testenv", {}) | self.sections.get(f"testenv:{self.name}", {})
        return [line.strip() for line in self._value(own.get(key, ""), 0).split("\n") if line.strip()]

    def _value(self, text: str, depth: int) -> str:
        """The lines whose conditions hold, with their substitutions made."""
        lines, factors = [], set(self.name.split("-"))
        for line in re.sub(r"\\\n\s*", " ", re.sub(r"(?m)(^|\s)#.*", "", text)).split("\n"):
            if conditional := _CONDITION.fullmatch(line.strip()):
                choices = (name.split("-") for name in _names(conditional[1]))
                holds = any(all((f.lstrip("!") in factors) != f.startswith("!") for f in each) for each in choices)
                line = conditional[2] if holds else ""
            lines.append(_SUBSTITUTION.sub(lambda found: self._substitute(found, depth + 1), line, count=20))
        return "\n".join(lines).replace("[]", "")[:20_000]

    def _substitute(self, found: re.Match[str], depth: int) -> str:
        kind, _, rest = found[1].partition(":")
        if depth > 3:
            return ""
        if other := re.fullmatch(r"\[(.+)\](\w+)", found[1]):
            return self._value(self.sections.get(other[1], {}).get(other[2].replace("_", ""), ""), depth)
        if kind == "posargs":
            return shlex.join(self.arguments) or self._value(rest, depth)
        if kind == "env":
            name, _, default = rest.partition(":")
            return self.call.variables.get(name) or self._value(default, depth)
        known = {"toxinidir": self._root, "toxroot": self._root, "envname": self.name, "envpython": "python", "/": "/"}
        known |= dict.fromkeys(("toxworkdir", "workdir", "tempdir", "envdir", "envlogdir"), "/tmp")
        known |= {"envtmpdir": f"/tmp/{self.name}", "envbindir": ".venv/bin", "basepython": "python", "tty": ""}
        return ":" if found[1] == ":" else known.get(kind.replace("_", ""), found[0])


def _requirement(line: str) -> list[str]:
    option = re.fullmatch(r"(-[rce]|--[\w-]+)[ =]*(.*)", line)
    return list(filter(None, option.groups())) if option else [line]


def _for_shell(line: str) -> str:
    """tox starts a command with no shell, so only its quotes are special."""
    return re.sub(r"""('[^']*'|"[^"]*")|([*?;&|<>()])""", lambda found: found[1] or f"\\{found[2]}", line)
