"""Follows a job's scripts as a shell would, into the scripts and targets that they call, and lists their commands."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from codegenie.ecosystems.commands import (
    CHECKOUT,
    Call,
    Opened,
    Purpose,
    Script,
    Setting,
    purpose_of_name,
    resolved,
)
from codegenie.environment import docker, make, shell
from codegenie.environment.ci.job import Container, Job, values
from codegenie.environment.conditions import succeeds
from codegenie.environment.containers import CLIENTS, started_by
from codegenie.environment.purposes import Purposes, writes_a_file
from codegenie.environment.scope import Scope
from codegenie.environment.shell import Node
from codegenie.environment.state import ShellState, quoted
from codegenie.environment.variables import read_dotenv
from codegenie.gather.probes.runtime import shell_syntax

RUN = (Purpose.TEST, Purpose.STEP, Purpose.BUILD)

_HARMLESS = (*RUN, Purpose.NOTHING, Purpose.LINT, Purpose.REPORT, Purpose.DOCS, Purpose.WAIT)
_DEEPEST = 12
_MOST_COMMANDS = 3000
_LONGEST_JUDGED = 1000  # of a command, in characters
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_WRAPPER = re.compile(
    r"(?:(?:env|time|nice|nohup|exec|command(?! -v)|stdbuf|travis_retry|retry)(?: -\S+| \d+)*|travis_wait(?: \d+)?"
    r"|timeout(?: -[sk] \w+| -\S+)* \S+) "
)
_FILE_TOOLS = re.compile(r"(mkdir|cp|mv|rm|ln|touch|chmod|sed|echo|printf|cat|tee|find|tar|unzip|export)\b")
_TASK_RUNNERS = ("just", "task", "invoke", "inv", "make", "doit", "fab")
_OWN_PATH = r'"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?'
_CARRIERS = re.compile(r"\$\{?(GITHUB_ENV|GITHUB_PATH|BASH_ENV|GITHUB_OUTPUT|GITHUB_STEP_SUMMARY)\b")


@dataclass(frozen=True)
class Action:
    """One command of a job, with all that it needs to run in a shell of its own."""

    purpose: Purpose
    text: str
    folder: str
    file: str
    line: int | None
    variables: Mapping[str, Setting] = field(default_factory=dict)
    preamble: Sequence[str] = ()
    is_simple: bool = True
    in_background: bool = False
    is_guess: bool = False  # only a step's name says that it runs tests
    runs: str = ""  # the test runner's own command, apart from what measures coverage


@dataclass(frozen=True)
class _Source:
    """A script that is being read."""

    text: str
    file: str
    line: int | None
    has_lines: bool  # its lines are those of the file
    depth: int

    def line_of(self, node: Node) -> int | None:
        return self.line + self.text.count("\n", 0, node.start) if self.line and self.has_lines else self.line

    def at(self, node: Node) -> "_Source":
        return replace(self, line=self.line_of(node), has_lines=False)


def read_job(job: Job, scope: Scope) -> tuple[list[Action], list[Container]]:
    """Raises BadInput if a file that the job needs cannot be read."""
    reader = _Reader(job, scope)
    return reader.actions(), reader.containers


class _Reader:
    def __init__(self, job: Job, scope: Scope) -> None:
        self._job, self._scope = job, scope
        self._between = ShellState("", job.ambient).child("", job.variables, ())  # what each step starts with
        self._commands = 0
        self._rewrites = 0  # of commands that cannot run as they are written
        self._prepared: list[str] = []  # the steps so far
        self._purposes = Purposes(scope)
        self.containers = list(job.containers)

    def actions(self) -> list[Action]:
        found: list[Action] = []
        for step in self._job.steps:
            state = self._between if self._job.one_shell else self._between.child(step.folder, step.variables, ())
            state.has_ended = False
            actions = self._script(step, state, _Source("", step.file, step.line, False, 0))
            found += self._named(actions, step.name, is_guess=True)
        return found

    def _script(self, script: Script, state: ShellState, caller: _Source) -> list[Action]:
        text = _with_places(script.text, script.file)
        file, line = (script.file, script.line) if script.file else (caller.file, caller.line)
        source = _Source(text, file, line, bool(script.file), caller.depth + 1)
        try:
            if source.depth <= _DEEPEST:
                return self._node(shell.parse(text), state, source)
        except (shell.Unreadable, RecursionError):
            pass  # it is reported like one that is nested too deeply
        return [Action(Purpose.UNREAD, text.strip(), state.folder, file, line)]

    def _node(self, node: Node, state: ShellState, source: _Source) -> list[Action]:
        if state.has_ended or self._commands > _MOST_COMMANDS:
            return []
        self._commands += 1
        if node.kind == "simple":
            return self._simple(node, state, source)
        if carrier := _CARRIERS.search(source.text[node.start : node.end] if _is_redirected(node) else ""):
            for command in node.commands():
                self._carry(carrier[1], command, state, source.at(command))
            return []
        parts = None if node.redirections else self._parts_run(node, state)
        if node.kind == "function":
            body = node.parts[0]
            state.functions[node.words[0]] = source.text[body.start : body.end], source.line_of(body)
            return []
        if node.kind == "for" and (actions := self._loop(node, state, source)) is not None:
            return actions
        if parts is None:
            return self._whole(node, state, source)
        inner = state.subshell() if node.kind in ("subshell", "background") else state
        actions = [action for part in parts for action in self._node(part, inner, source)]
        return [replace(action, in_background=True) for action in actions] if node.kind == "background" else actions

    def _parts_run(self, node: Node, state: ShellState) -> Sequence[Node] | None:
        """Which of a compound command's parts would run, if that can be told."""
        if node.kind in ("list", "subshell", "background", "not"):
            return node.parts
        if node.kind not in ("and", "or", "if"):
            return None
        result = succeeds(node.parts[0], state, lambda name: self._exists(resolved(state.folder, name)))
        if result is None:
            return None
        if node.kind == "if":
            return (node.parts[0], *(node.parts[1:2] if result else node.parts[2:]))
        return node.parts if result == (node.kind == "and") else node.parts[:1]

    def _exists(self, path: str) -> bool | None:
        may_be_made = any(posixpath.basename(path) in text for text in self._prepared)
        return self._scope.has(path) or (None if may_be_made else False)

    def _loop(self, node: Node, state: ShellState, source: _Source) -> list[Action] | None:
        items = [state.value(word) for word in node.words[1:]]
        if any(item is None or re.search(r"[*?{]", item.replace(CHECKOUT, "")) for item in items):
            return None
        actions = []
        for item in " ".join(filter(None, items)).split()[:50]:
            state.local[node.words[0]] = Setting(item, source.file, source.line)
            actions += self._node(node.parts[0], state, source)
        return self._whole(node, state, source) if any(a.purpose == Purpose.WAIT for a in actions) else actions

    def _whole(self, node: Node, state: ShellState, source: _Source) -> list[Action]:
        """A pipeline, or a compound command that stays in one piece. What must not run in it becomes `true`."""
        text, at, inner, found = "", node.start, state.subshell(), list[Action]()
        for command in node.commands():
            before, inner.has_ended = self._rewrites, False
            actions = self._node(command, inner, source)
            kept = [action.text for action in actions if action.purpose in (*RUN, Purpose.NOTHING)]
            if self._rewrites > before or len(kept) < len(actions):
                start = [word for word in command.words if _ASSIGNMENT.match(word)] if len(kept) == 1 else []
                text += source.text[at : command.start] + " ".join([*start, " && ".join(kept) or "true"])
                at = command.end
            found += actions
        purposes = [action.purpose for action in found if action.purpose != Purpose.NOTHING]
        passed = [purpose for purpose in purposes if purpose not in RUN]
        installs = [action for action in found if action.purpose == Purpose.INSTALL]
        if Purpose.TEST in purposes or not passed:
            text = state.written_out(text + source.text[at : node.end]) + node.document
            writes = writes_a_file(node.redirections) or Purpose.STEP in purposes or Purpose.BUILD in purposes
            purpose = Purpose.TEST if Purpose.TEST in purposes else Purpose.STEP if writes else Purpose.NOTHING
        else:
            text, purpose = source.text[node.start : node.end], Purpose.WAIT if Purpose.WAIT in passed else passed[0]
        whole = replace(self._action(purpose, text, state, source.at(node)), is_simple=False)
        return installs if purpose == Purpose.INSTALL else [*installs, whole]

    def _action(self, purpose: Purpose, text: str, state: ShellState, source: _Source) -> Action:
        preamble = state.preamble(text)
        variables = state.ambient_in([text, *preamble], source.file, source.line) | state.exported
        if purpose == Purpose.STEP:
            self._prepared.append(text)
        return Action(purpose, text, state.folder, source.file, source.line, variables, preamble)

    def _simple(self, node: Node, outer: ShellState, whole: _Source) -> list[Action]:
        source = whole.at(node)
        count = next((at for at, word in enumerate(node.words) if not _ASSIGNMENT.match(word)), len(node.words))
        state = outer.subshell() if 0 < count < len(node.words) else outer
        for word in node.words[:count]:
            state.assign(word, state is not outer, source.file, source.line)
        if carrier := _CARRIERS.search(" ".join(node.redirections)):
            self._carry(carrier[1], node, state, source)
            return []
        if not (call := self._call(node, node.words[count:], outer, state)):
            return []
        if (done := self._built_in(call, state, source)) is not None:
            return done
        if wrapped := _unwrapped(call):
            self._rewrites += call.words[0].startswith(("travis", "xvfb", "retry"))
            return self._script(Script(wrapped), state.subshell(), source)
        if call.words[0] == "sudo":
            return self._as_root(call, state, source)
        if opened := self._open(call):
            return self._opened(opened, call, state, source)
        return self._program(call, state, source)

    def _call(self, node: Node, words: Sequence[str], outer: ShellState, state: ShellState) -> Call | None:
        # A variable that names the program may hold several words.
        texts = (outer.written_out(word, exported_too=not at) for at, word in enumerate(words))
        written = [part for text in texts for part in shell.words_in(text)]
        expanded = [word if (value := outer.value(word)) is None else value for word in written]
        redirections = "".join(f" {outer.written_out(each)}" for each in node.redirections) + node.document
        while expanded[:1] == [""]:
            del expanded[0], written[0]
        if not expanded:
            return None
        expanded[0] = re.sub(r"^(/usr(/local)?)?/s?bin/", "", expanded[0])
        variables, scope = values(state.exported), self._scope
        manager = scope.inventory.manager
        return Call(expanded, written, redirections, state.folder, variables, scope.files, manager, scope.runtime)

    def _built_in(self, call: Call, state: ShellState, source: _Source) -> list[Action] | None:
        """What one of the shell's own commands does. None for any other."""
        program, operands = call.words[0], [word for word in call.words[1:] if not word.startswith("-")]
        if program in state.functions:
            (body, line), before = state.functions[program], state.arguments
            state.arguments = call.words[1:]
            actions = self._script(Script(body, source.file, line), state, source)
            state.arguments, state.has_ended = before, False
            return actions
        if program in ("export", "local", "readonly", "declare"):
            for word in call.written[1:]:
                if word.startswith(("$(", "`")):
                    state.computed[word] = f"export {word}"
                elif not word.startswith("-"):
                    word = re.sub(r"""^(["'])(\w+=)""", r"\2\1", word)
                    state.assign(word, program == "export", source.file, source.line)
        elif program in ("cd", "pushd", "popd"):
            back = state.local.get("OLDPWD", Setting(state.folder, "", None)).value
            state.local["OLDPWD"] = Setting(state.folder, source.file, source.line)
            if "$" not in (folder := call.path(operands[0]) if operands else back):
                state.folder = folder
        elif program == "unset":
            state.exported = {name: each for name, each in state.exported.items() if name not in operands}
        elif program in ("exit", "return"):
            state.has_ended = True
        elif program == "set":
            state.exports_all |= "allexport" in operands or any(re.fullmatch(r"-\w*a\w*", word) for word in call.words)
        elif program in ("source", ".", "eval") and operands:
            return self._sourced(call, operands[0], state, source)
        else:
            return None
        return []

    def _sourced(self, call: Call, name: str, state: ShellState, source: _Source) -> list[Action]:
        if file := call.read(name):
            return self._script(Script(file.text, file.name, 1), state, source)
        if call.words[0] == "eval" and "$(" not in name:
            return self._script(Script(" ".join(call.words[1:])), state, source)
        if call.words[0] != "eval" and self._exists(call.path(name)) is None and "/bin/" not in name:
            line = f". {quoted(posixpath.join(CHECKOUT, call.path(name)))}"
            state.computed[name] = f"set -a; {line}; set +a" if state.exports_all else line
            return []
        return [self._action(Purpose.TOOL, call.after(0), state, source)]

    def _carry(self, carrier: str, command: Node, state: ShellState, source: _Source) -> None:
        """Takes in what a command writes to a file of variables or of PATH for the later steps."""
        program, operands = "".join(command.words[:1]), [word for word in command.words[1:] if word[0] != "-"]
        if program == "cat" and operands and carrier == "GITHUB_ENV":
            found = read_dotenv(self._scope.files, resolved(state.folder, state.value(operands[0]) or ""))
            self._between.exported = self._between.child("", found, ()).exported
            return
        lines = [f'"{line.strip()}"' for line in command.document.split("\n")[1:-1]] or [" ".join(operands)]
        for line in lines if program in ("echo", "cat") else ():
            value = state.value(line)
            if carrier == "BASH_ENV" and value:
                self._script(Script(value), self._between, source)
            elif carrier == "GITHUB_PATH" and value and (self._prepared or not value.startswith(("/", "${HOME}", "~"))):
                folder = value if value.startswith(("/", "$")) else posixpath.join(CHECKOUT, resolved("", value))
                self._between.assign(f"PATH={quoted(f'{folder}:${{PATH}}')}", True, source.file, source.line)
            elif carrier == "GITHUB_ENV" and (named := re.match(r"""(["']?)(\w+)=(.*)""", line)):
                if value is not None:
                    self._between.assign(
                        f"{named[2]}={quoted(value.partition('=')[2])}", True, source.file, source.line
                    )
                elif not re.search(r"(?i)cache|store", line) and not self._is_harmful(line, state, source):
                    word = state.written_out(f"{named[2]}={named[1]}{named[3]}")
                    self._between.assign(word, True, source.file, source.line)

    def _is_harmful(self, text: str, state: ShellState, source: _Source) -> bool:
        """Whether a command that a text substitutes must not run."""
        scripts = (Script(inner) for inner in re.findall(r"\$\(([^()]*)", text))
        return any(a.purpose not in _HARMLESS for each in scripts for a in self._script(each, state.subshell(), source))

    def _as_root(self, call: Call, state: ShellState, source: _Source) -> list[Action]:
        """Nothing is root in the sandbox. A database's client still works, as the user that `sudo` names."""
        self._rewrites += 1
        rest = shell_syntax.operands(call.words, ("-u", "-iu"))
        user = {"PGUSER": Setting("postgres", source.file, source.line)} if "postgres" in call.words[:4] else {}
        script = Script(call.after(len(call.words) - len(rest)))
        actions = self._script(script, state.child(None, user, ()), source)
        return [
            a if a.purpose != Purpose.STEP or _is_client(a) else replace(a, purpose=Purpose.SYSTEM) for a in actions
        ]

    def _open(self, call: Call) -> Opened | None:
        program = call.words[0]
        if program in ("make", "gmake"):
            return make.opened(call)
        if inline := shell_syntax.inline_script(call.words):
            return Opened([Script(inline)])
        by_shell = program in shell_syntax.SHELLS
        words = shell_syntax.operands(call.words, ("-o", "-eo", "-euo")) if by_shell else call.words
        path = call.path(words[0]) if words and (by_shell or "/" in program) else ""
        if call.files.is_plain(path) and (file := call.read(words[0])):
            first = file.text.partition("\n")[0]
            if by_shell or re.match(r"#!.*\b(ba|da|z)?sh\b", first) or (path.endswith(".sh") and first[:2] != "#!"):
                script = Script(file.text, path, 1, arguments=words[1:])
                return Opened([script], "if changed", posixpath.basename(path))
        return self._scope.rules.open(call)

    def _opened(self, opened: Opened, call: Call, state: ShellState, source: _Source) -> list[Action]:
        before, actions = self._rewrites, []
        for script in opened.scripts:
            inner = state.child(script.folder, script.variables, script.arguments)
            inner.local = {} if script.file else dict(state.local)
            actions += self._named(self._script(script, inner, source), script.name, is_guess=False)
        actions = self._named(actions, opened.name, is_guess=False)
        purposes = [action.purpose for action in actions if action.purpose != Purpose.NOTHING]
        if opened.replaces == "always":
            self._rewrites += 1
            return actions
        text = opened.spelling or call.after(0)
        if Purpose.UNREAD in purposes:
            return self._named([self._action(Purpose.STEP, text, state, source)], opened.name, is_guess=False)
        if not {*RUN, Purpose.INSTALL} & set(purposes):
            return [self._action(purposes[0] if purposes else Purpose.NOTHING, text, state, source)]
        if opened.replaces == "if harmful":
            if not set(purposes) <= set(_HARMLESS) or self._scope.owner(state.folder) != self._scope.folder:
                self._rewrites += 1
                return actions
            self._rewrites = before + (call.manager != call.words[0])
        elif self._rewrites > before or not set(purposes) <= set(RUN):
            return actions
        purpose = Purpose.TEST if Purpose.TEST in purposes else Purpose.BUILD if opened.is_build else Purpose.STEP
        kept = self._action(purpose, text, state, source)
        ambient = state.ambient_in((script.text for script in opened.scripts), source.file, source.line)
        ambient |= {name: each for a in actions for name, each in a.variables.items() if name in state.ambient}
        runs = "\n".join(action.runs for action in actions if action.runs)
        return [replace(kept, variables={**ambient, **kept.variables}, runs=runs)]

    def _named(self, actions: list[Action], name: str, is_guess: bool) -> list[Action]:
        """The actions of a step, script or target. Its name tells the purpose of those that do not tell their own."""
        purpose, purposes = purpose_of_name(name), {action.purpose for action in actions}
        if purpose is None or (Purpose.TEST in purposes and purpose != Purpose.BROWSER):
            return actions
        if purpose != Purpose.TEST:
            return [replace(action, purpose=purpose) if action.purpose in RUN else action for action in actions]
        steps = [
            a for a in actions if a.purpose == Purpose.STEP and not _FILE_TOOLS.match(a.text) and not _is_client(a)
        ]
        if not steps or purposes & {Purpose.BROWSER, Purpose.FOREIGN}:
            return actions
        words = shell_syntax.split(steps[-1].text)
        is_foreign = any(re.fullmatch(rules.programs, words[0]) for rules in self._scope.other_rules.values())
        is_ours = (not is_foreign or not is_guess) and self._purposes.is_ours(steps[-1].folder, words)
        test = replace(steps[-1], purpose=Purpose.TEST if is_ours else Purpose.FOREIGN, is_guess=is_guess)
        return [test if action is steps[-1] else action for action in actions]

    def _program(self, call: Call, state: ShellState, source: _Source) -> list[Action]:
        # A script may look for the container engine, as in `$(command -v podman || command -v docker) run`.
        is_engine = call.words[0].startswith("$(") and re.search(r"\b(docker|podman)\b", call.words[0])
        words = ["docker" if is_engine else posixpath.basename(call.words[0]), *call.words[1:]]
        servers = list(started_by(words, source.file, source.line))
        self.containers += servers
        purpose = (
            Purpose.SYSTEM if servers else self._purposes.of(call, " ".join(filter(None, words))[:_LONGEST_JUDGED])
        )
        text = call.after(0)
        if purpose == Purpose.CONTAINER:
            return self._in_container(call, state, source)
        if purpose == Purpose.INSTALL:
            return [Action(purpose, self._purposes.install_command(call), self._scope.folder, source.file, source.line)]
        if purpose != Purpose.TEST:
            return self._named([self._action(purpose, text, state, source)], _task_of(words), is_guess=True)
        whole = re.sub(rf" (?:{self._scope.rules.partial_flags})", "", text)
        runs = " ".join([call.folder, *(word for word in words if not re.match(r"--cov|nyc$|c8$", word))])
        return [replace(self._action(purpose, whole, state, source), runs=runs)]

    def _in_container(self, call: Call, state: ShellState, source: _Source) -> list[Action]:
        self._rewrites += 1
        effect = docker.effect_of(call, self._scope, source.file, source.line)
        self.containers += effect.containers
        actions: list[Action] = []
        for script in effect.scripts:
            inside = self._script(script, state.child(script.folder, script.variables, ()), source)
            is_taken = not effect.only_tests or any(action.purpose == Purpose.TEST for action in inside)
            actions += inside if is_taken else filter(_is_client, inside)
        return actions or [self._action(Purpose.CONTAINER, call.after(0), state, source)]


def _is_client(action: Action) -> bool:
    return action.text.partition(" ")[0] in CLIENTS


def _task_of(words: Sequence[str]) -> str:
    """The name in a call of a task runner that is not read, such as `just test`."""
    return words[1] if len(words) > 1 and words[0] in _TASK_RUNNERS else ""


def _is_redirected(node: Node) -> bool:
    return bool(node.redirections) or node.kind == "pipe"


def _unwrapped(call: Call) -> str | None:
    """The command behind a program that only starts it."""
    if call.words[0] == "xvfb-run":
        return call.after(len(call.words) - len(shell_syntax.operands(call.words, ("-s", "-n", "-e"))))
    wrapper = _WRAPPER.match(" ".join(word.replace(" ", "_") or "_" for word in call.words))
    return call.after(len(wrapper[0].split())) if wrapper else None


def _with_places(text: str, file: str) -> str:
    """A script with the usual ways of finding its own folder, and the repository's top, worked out."""
    folder = posixpath.join(CHECKOUT, posixpath.dirname(file)).rstrip("/")
    text = re.sub(rf"\$\( *dirname (?:-- )?{_OWN_PATH} *\)|`dirname {_OWN_PATH}`|\$\{{0%/\*\}}", lambda _: folder, text)
    text = re.sub(r'\$\( *cd (?:-- )?"?(\$\{CODEGENIE_\w+\}[\w./-]*)"?([\w./]*)[^()]*pwd[^()]*\)', r"\1\2", text)
    return re.sub(r"\$\(pwd\)|`pwd`", "${PWD}", text).replace("$(git rev-parse --show-toplevel)", CHECKOUT)
