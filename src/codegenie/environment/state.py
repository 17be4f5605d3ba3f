"""What a shell knows while a job is read: its folder and its variables."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from codegenie.ecosystems.commands import CHECKOUT, CHECKOUT_VARIABLE, Setting
from codegenie.environment import shell
from codegenie.environment.variables import may_be_set

_PLAIN = re.compile(r"[\w./:=@,+ -]*")
_DEFERRED = {CHECKOUT_VARIABLE: CHECKOUT, "HOME": "${HOME}", "PATH": "${PATH}"}


def quoted(value: str) -> str:
    """A value as one word for the shell, which fills in the paths that are known only in the sandbox."""
    if re.fullmatch(r"[\w./:=@,+%-]+", value):
        return value
    deferred = "|".join(map(re.escape, _DEFERRED.values()))
    return '"' + re.sub(rf'({deferred})|[$`"\\]', lambda found: found[1] or f"\\{found[0]}", value) + '"'


@dataclass
class ShellState:
    folder: str
    ambient: Mapping[str, str]  # what the CI system sets. A command is given only those that it mentions
    exported: dict[str, Setting] = field(default_factory=dict)
    local: dict[str, Setting] = field(default_factory=dict)
    # The lines that set what only a running shell can compute, by the variable's name. Later commands repeat them.
    computed: dict[str, str] = field(default_factory=dict)
    functions: dict[str, tuple[str, int | None]] = field(default_factory=dict)  # each one's body, and its line
    arguments: Sequence[str] = ()
    exports_all: bool = False
    has_ended: bool = False

    def subshell(self) -> "ShellState":
        tables = {name: dict(getattr(self, name)) for name in ("exported", "local", "computed", "functions")}
        return replace(self, **tables)  # type: ignore[arg-type]

    def child(self, folder: str | None, variables: Mapping[str, Setting], arguments: Sequence[str]) -> "ShellState":
        """The state of a script that this shell starts."""
        exported = self.exported | {name: each for name, each in variables.items() if may_be_set(name, each.value)}
        computed = {name: line for name, line in self.computed.items() if name not in variables}
        place = self.folder if folder is None else folder
        return ShellState(place, self.ambient, exported, {}, computed, {}, arguments)

    def lookup(self, name: str) -> str | None:
        """Raises Computed."""
        if name in ("@", "*") or name.isdecimal():
            chosen = self.arguments[int(name) - 1 : int(name)] if name.isdecimal() else self.arguments
            return " ".join(chosen) if chosen else None
        if name in _DEFERRED:
            return _DEFERRED[name]
        if name in self.computed:
            raise shell.Computed
        if setting := self.local.get(name) or self.exported.get(name):
            return setting.value
        return {"PWD": posixpath.join(CHECKOUT, self.folder).rstrip("/"), "CI": "true", **self.ambient}.get(name)

    def value(self, word: str) -> str | None:
        """None if only a running shell can tell."""
        try:
            return shell.expand(word, self.lookup)
        except shell.Computed:
            return None

    def assign(self, word: str, exports: bool, file: str, line: int | None) -> None:
        """Takes in `NAME=value`, or the bare name of an `export`."""
        name, given, written = word.partition("=")
        exports = exports or self.exports_all or name in self.exported
        value = self.value(written)
        if not given:
            if name in self.local:
                self.exported[name] = self.local.pop(name)
            elif name in self.computed:
                self.computed[name] += f"; export {name}"
        elif name == "PATH":
            if value and "${PATH}" in value:
                self.computed[f"PATH {len(self.computed)}"] = f"export PATH={quoted(value)}"
        elif may_be_set(name, value or ""):
            for table in (self.exported, self.local, self.computed):
                table.pop(name, None)
            if value is None or written.startswith("("):
                self.computed[name] = "export " * exports + self.written_out(word)
            else:
                (self.exported if exports else self.local)[name] = Setting(value, file, line)

    def written_out(self, text: str, exported_too: bool = False) -> str:
        """A command with the arguments and plain local variables in it, which a shell of its own would lack."""
        known = (self.exported if exported_too else {}) | self.local
        plain = {name: each.value for name, each in known.items() if _PLAIN.fullmatch(each.value)}
        numbered = {str(at): "".join(self.arguments[at - 1 : at]) for at in range(1, 10)}
        plain |= {name: value for name, value in numbered.items() if _PLAIN.fullmatch(value)}
        all_of_them = " ".join(map(quoted, self.arguments))
        return shell.filled(re.sub(r'"\$\{?[@*]\}?"|\$[@*]|\$\{[@*]\}', lambda _: all_of_them, text), plain)

    def preamble(self, text: str) -> list[str]:
        """The lines that a command needs before it, to run in a shell of its own."""
        lines: list[str] = []
        wanted = shell.mentioned(text)
        for name, line in reversed(self.computed.items()):
            if name in wanted or re.search(r"(^|; )(export|set -a|\.) ?", line):
                lines.insert(0, line)
                wanted |= shell.mentioned(line)
        return [f"{name}={quoted(each.value)}" for name, each in self.local.items() if name in wanted] + lines

    def ambient_in(self, texts: Iterable[str], file: str, line: int | None) -> dict[str, Setting]:
        names = {name for text in texts for name in shell.mentioned(text)}
        return {name: Setting(value, file, line) for name, value in self.ambient.items() if name in names}
