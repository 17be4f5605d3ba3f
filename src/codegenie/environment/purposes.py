"""Tells what one command of a job is for, and whether it concerns this project or another."""

import posixpath
import re
from collections.abc import Sequence

from codegenie.ecosystems.commands import CHECKOUT, GENERAL, Call, Purpose, purpose_by, resolved
from codegenie.environment.scope import Scope
from codegenie.environment.state import quoted


class Purposes:
    """Must be asked about a job's commands in order, since an install shows which project the later ones concern."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._installed: set[str | None] = set()  # the projects that the job has installed

    def of(self, call: Call, command: str) -> Purpose:
        scope, program = self._scope, command.partition(" ")[0]
        general = purpose_by(GENERAL, command)
        if general == Purpose.FOREIGN and re.fullmatch(scope.rules.programs, program):
            general = None
        if general == Purpose.NOTHING and writes_a_file([call.redirections]):
            return Purpose.STEP
        if purpose := general or scope.rules.purpose(command):
            if purpose == Purpose.TOOL and scope.rules.installs_tool(command):
                return Purpose.INSTALL
            if purpose == Purpose.INSTALL:
                return purpose if self._installs_ours(call) else Purpose.FOREIGN
            return Purpose.FOREIGN if purpose == Purpose.TEST and not self.is_ours(call.folder, call.words) else purpose
        for runtime, rules in scope.other_rules.items():
            is_tool = re.fullmatch(rules.programs, program) and not program.startswith(runtime) and "." not in program
            if (purpose := rules.purpose(command)) or is_tool:
                return purpose if purpose and purpose not in (Purpose.TEST, Purpose.INSTALL) else Purpose.FOREIGN
        is_elsewhere = not posixpath.join(call.folder, "").startswith(posixpath.join(scope.folder, ""))
        is_sibling = is_elsewhere and scope.owner(call.folder) is not None and not self.is_ours(call.folder, call.words)
        return Purpose.FOREIGN if is_sibling and re.fullmatch(scope.rules.programs, program) else Purpose.STEP

    def _owners_named(self, folder: str, words: Sequence[str]) -> set[str | None]:
        paths = (resolved(folder, re.sub(r"^-[rec](?=.)|\[.*|::.*", "", word)) for word in words if word)
        return {self._scope.owner(path) for path in paths if self._scope.has(path)}

    def is_ours(self, folder: str, words: Sequence[str]) -> bool:
        """Whether a command works on this project: by the paths that it names, or else by where it runs."""
        scope, owner = self._scope, self._scope.owner(folder)
        if named := self._owners_named(folder, words[1:]) - {None}:
            return scope.folder in named
        is_above = scope.folder.startswith(folder) and owner not in self._installed - {None}
        is_only = owner is None and not scope.other_projects
        return owner == scope.folder or (is_above and (scope.folder in self._installed or is_only))

    def _installs_ours(self, call: Call) -> bool:
        scope = self._scope
        owners = self._owners_named(call.folder, call.words[2:]) or {scope.owner(call.folder)}
        self._installed |= owners
        return scope.folder in owners or (owners == {None} and scope.folder.startswith(call.folder))

    def install_command(self, call: Call) -> str:
        """An install with its variables filled in, and its paths from the project's folder."""
        words = [posixpath.basename(call.words[0])]
        for before, word, written in zip(call.words, call.words[1:], call.written[1:], strict=False):
            for part in word.split() if re.fullmatch(r"\$\{?\w+\}?", written) else [word]:
                flag, name, extras = re.findall(r"(?s)^(-[rec](?=[./$])|--[\w-]+=|)([^\[]*)(.*)", part)[0]
                is_path = name.startswith((".", CHECKOUT)) or "/" in name or before in ("-r", "-e", "-c")
                if is_path and self._scope.has(path := call.path(name)):
                    name = self._scope.relative(path)
                    name = f"./{name}" if path in self._scope.folders and not name.startswith(".") else name
                words.append(flag + name + extras)
        return " ".join(word if re.fullmatch(r"[\w./:=@,+\[\]-]+", word) else quoted(word) for word in words if word)


def writes_a_file(redirections: Sequence[str]) -> bool:
    return bool(re.search(r">(?![>&]| ?/dev/)", " ".join(each.partition("\n")[0] for each in redirections)))
