"""Follows an image's command through scripts, wrappers and package managers to the runtime and its arguments."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from codegenie.gather.probes.runtime import shell_syntax
from codegenie.gather.probes.runtime.dockerfile_syntax import Instruction, json_array
from codegenie.gather.probes.runtime.dockerfiles import Stage, absolute
from codegenie.gather.probes.runtime.images import known_entrypoint
from codegenie.gather.probes.runtime.shell_syntax import SHELLS, inline_script, operands, program
from codegenie.secrets.redact import short
from codegenie.tasks.distroless.dockerfile import Declined, Dockerfile, Words
from codegenie.tasks.distroless.service import Service
from codegenie.tasks.distroless.targets import Runtime

VARIABLE = r"\$(?:([A-Za-z_]\w*)|\{(\w+)(?::-([^${}\"'`\s\\]*))?\})"

_INITS = {"tini", "tini-static", "dumb-init", "catatonit"}
_MANAGERS = {"npm", "yarn", "pnpm"}
_PYTHON_RUNNERS = {"poetry", "pipenv", "uv", "pdm", "hatch"}
_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_MOST_STEPS = 20  # scripts can call each other in a circle
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.S)
_BARE_ASSIGNMENT = re.compile(r"""(?m)^[ \t;&]*(\w+=(?:.*\$\(.*|(?:".*?"|'.*?'|[^;&\n])*))""")


@dataclass(frozen=True)
class Start:
    """The program that a command comes to, once its scripts and wrappers are taken away."""

    workdir: str
    file: str  # with `line`, where the program's command is written
    line: int
    words: Words = ()  # empty if the program is not known
    expanded: dict[str, bool] = field(default_factory=dict)  # the words with variables, and whether a shell splits each
    env: dict[str, str] = field(default_factory=dict)  # what the scripts set
    supervised: bool = False  # PID 1 passed signals on to it
    through: Sequence[str] = ()  # the paths of the scripts, and the names of the wrappers
    runner: str | None = None  # the tool that put installed programs on its PATH
    notes: Sequence[str] = ()
    kept: int | None = None  # how many of the last words were CMD's arguments to an ENTRYPOINT

    def declined(self, reason: str) -> Declined:
        return Declined(self.file, self.line, reason)


def _words_of(step: Instruction | None) -> Words:
    if step is None:
        return ()
    array = json_array(step.arguments)
    return ("/bin/sh", "-c", step.arguments) if array is None else tuple(array)


def entrypoint_of(file: Dockerfile) -> Words:
    """The shipped stage's own ENTRYPOINT, and not its base's."""
    given = file.final.entrypoint
    return _words_of(file.step_at(given.line)) if given else ()


def after_base_entrypoint(stage: Stage, command: Words) -> Words:
    """What a command comes to where the ENTRYPOINT is left to the base."""
    if stage.entrypoint:
        return command
    if base := known_entrypoint(stage.image):
        return *base, *command
    if stage.image.endswith("node") and re.search(r"^-|\.[cm]?js$", command[0]):
        return "node", *command  # as the official image's own entrypoint does
    return command


def of_image(service: Service, runtime: Runtime) -> Start:
    """What the image starts by itself. Raises Declined."""
    file, final = service.file, service.file.final
    entrypoint, command = (file.step_at(each.line) if each else None for each in (final.entrypoint, final.command))
    first, rest = _words_of(entrypoint), _words_of(command)
    if entrypoint and json_array(entrypoint.arguments) is None:  # Docker then ignores CMD
        rest = ()
    line = ((entrypoint if first else command) or file.head(final)).line
    if not (first or rest):
        raise file.declined(
            "The image has no CMD or ENTRYPOINT of its own, so what it runs is not known; add one.", line
        )
    rest = after_base_entrypoint(final, rest)
    follower = Follower(service, file.path, line, can_expand=runtime == "python")
    start = follower.follow((*first, *rest), (rest, command.line) if command and first else None)
    if start.runner == "yarn" and service.uses_plug_and_play():
        raise start.declined("yarn's Plug'n'Play loader starts the service; set `nodeLinker: node-modules`.")
    if first and len(start.words) > len(rest) and start.words[len(start.words) - len(rest) :] == rest:
        return replace(start, kept=len(rest))
    return start


class Follower:
    """Follows one command, and keeps track of what each script and wrapper on the way changes."""

    def __init__(self, service: Service, file: str, line: int, can_expand: bool) -> None:
        """`can_expand` says that the runtime can read variables and then become the program."""
        self.service, self.file, self.line, self.can_expand = service, file, line, can_expand
        self.workdir, self.supervised = service.file.final.workdir or "/", False
        self.expanded, self.env = dict[str, bool](), dict[str, str]()
        self.through, self.notes = list[str](), list[str]()
        self.runner: str | None = None

    def _declined(self, reason: str) -> Declined:
        return Declined(self.file, self.line, reason)

    def follow(self, words: Words, handed: tuple[Words, int] | None = None) -> Start:
        """Raises Declined. `handed` is the CMD that an ENTRYPOINT may pass control to, with its line."""
        for _ in range(_MOST_STEPS):
            if handed and words == handed[0]:
                self.file, self.line = self.service.file.path, handed[1]
            if not words:
                raise self._declined("The command starts no program.")
            if (following := self._step(words)) is None:
                place = self.workdir, self.file, self.line
                return Start(
                    *place, words, self.expanded, self.env, self.supervised, self.through, self.runner, self.notes
                )
            words = following
        raise self._declined("The start scripts call each other in a circle.")

    def _step(self, words: Words) -> Words | None:
        """The command that this one starts in turn, or None if this one is the program itself."""
        name = program(words)
        if name == "exec":
            return words[1:]
        if name in ("env", "cross-env"):
            rest = operands(words)
            self.env |= _assignments(words[1 : len(words) - len(rest)])
            return rest
        if name in (*_INITS, "gosu", "su-exec"):
            self.through.append(words[0])
            self.supervised |= name in _INITS
            return operands(words, ("-p", "-e", "-r", "--rewrite")) if name in _INITS else words[2:]
        if (text := inline_script(words)) is not None:
            return self._script(text, operands(words)[2:], numbered=False)
        if name == "node" and words[1:2] == ("--run",):
            name, words = "npm", ("npm", "run", *words[2:])
        if name in _MANAGERS or name == "npx":
            self.supervised, self.runner = True, name
            return self._package_script(words)
        if name in _PYTHON_RUNNERS and "run" in words[1:3]:
            self.supervised, self.runner = self.supervised or name == "uv", name
            return self._python_run(words)
        if name == "nodemon" and len(rest := operands(words, ("-w", "--watch", "-e", "--ext", "--ignore"))) == 1:
            if re.search(r"\.[cm]?js$", rest[0]) and not any(
                word.startswith(("-x", "--exec", "--config")) for word in words
            ):
                self.notes.append("nodemon needs a shell, so Node now runs the service itself, and does not reload it.")
                self.supervised = True
                return "node", *rest
            return None
        return self._file(operands(words) if name in SHELLS else words, name in SHELLS)

    def _python_run(self, words: Words) -> Words:
        rest = operands(words[words.index("run") :], ("--python", "--group", "--extra", "--package"))
        own = words[: len(words) - len(rest)]
        installs = self.runner == "uv" and not any(
            {"sync", "add"} & set(each) or ("install" in each and {"pip", "pip3"} & set(each) and "uv" not in each[2:])
            for _, each in self.service.file.commands(self.service.file.needed())
        )
        if installs or any(word.startswith(("--with", "--env-file", "--directory", "--project")) for word in own):
            raise self._declined(
                f"`{own[0]} run` prepares the environment as the service starts; do that in the build."
            )
        if own[-1] in ("-m", "--module"):
            return "python", "-m", *rest
        return ("python", *rest) if rest and rest[0].endswith(".py") else rest

    def _file(self, words: Words, by_shell: bool) -> Words | None:
        if not words:
            raise self._declined("The image starts a shell.")
        folders = [self.workdir] if "/" in words[0] else [*_PATH, self.workdir]
        found = ((absolute(folder, words[0]), self.service.origin(folder, words[0])) for folder in folders)
        inside, path = next((pair for pair in found if pair[1]), ("", None))
        first = self.service.context.source(path).text[:200].partition("\n")[0] if path else ""
        if path and (by_shell or re.match(r"#!.*[/ ](?:ba|a|da|z)?sh\b", first) or path.endswith(".sh")):
            self.through.append(inside)
            self.file, self.line = path, 1
            return self._script(self.service.text(path), words[1:], numbered=True)
        if runtime := re.match(r"#!.*\b(node|python)", first):
            return runtime[1], inside, *words[1:]
        if by_shell or words[0].endswith(".sh"):
            raise self._declined(
                f"{short(words[0])} is a shell script that is not in the repository; start the service without it."
            )
        return None

    def _package_script(self, words: Words) -> Words:
        name, rest = program(words), operands(words)
        own = words[: words.index("--")] if "--" in words else words
        is_all_its_own = name == "npm" and rest[:1] != ("exec",)  # the others hand later options to the script
        picks = r"-[wCFr]$|--(?:prefix|work|filter|cwd|dir|package)|workspaces?$"
        if name == "npx":
            picks += "|-p$"
        leading = own[1:3] if words[1:2] == ("run",) else own[1:2]
        if any(re.match(picks, word) for word in (own[1:] if is_all_its_own else leading)):
            raise self._declined(f"{name} picks a package as the service starts; set WORKDIR to that package's folder.")
        if name == "npx" or rest[:1] == ("exec",):
            return rest if name == "npx" else operands(rest)
        rest = operands(rest) if rest[:1] in (("run",), ("run-script",)) else rest
        if not (package := self.service.package(self.workdir)) or not rest:
            raise self._declined(
                f"It starts with {name}, and no script for that is found in the repository; name the program."
            )
        lines = {script.name: script.line for script in package.scripts}
        swallowed = {word for word in own if word.startswith("-")} if is_all_its_own else set()
        arguments = tuple(word for word in rest[1:] if word not in ("--", *swallowed))
        if rest[0] not in lines:
            if rest[0] == "start" and name != "yarn":
                return "node", "server.js", *arguments
            if name == "npm":
                raise self._declined(
                    f"{package.file} has no script {short(rest[0])}; name the program that starts the service."
                )
            return rest
        scripts = json.loads(self.service.text(package.file))["scripts"]
        self.file = package.file
        if (hook := f"pre{rest[0]}") in lines:
            self.line = lines[hook]
            raise self._declined(
                f"{name} runs `{short(scripts[hook], 80)}` first, which takes a shell; do that in the build."
            )
        self.line = lines[rest[0]]
        return self._script(" ".join([scripts[rest[0]], *map(shlex.quote, arguments)]), (), numbered=False)

    def _script(self, text: str, arguments: Words, numbered: bool) -> Words:
        """The one command of a script that does nothing else but set the folder and variables."""
        found: Words | None = None
        first_line = self.line
        for words, raw, at in _commands(text):
            plain = re.sub(r'"?\$(?:@|\{@\})"?|\\\n|\s2>&1$', " ", raw)
            needs = [need for need in shell_syntax.features(plain) if need != "an assignment"]
            if words[0] in ("set", "exit") or (words[0] in ("echo", "printf") and set(needs) <= {"a variable"}):
                continue
            if found is not None:
                shown = short(" ".join(found), 80)
                raise self._declined(
                    f"A shell runs `{shown}` and then more; do that in the build, or as a job of its own."
                )
            if numbered:
                self.line = first_line + text.count("\n", 0, at)
            if re.match(r"\s*\|(?!\|)", text[at + len(raw) :]):
                raise self._declined(
                    f"`{short(raw, 80)}` writes to a pipe, which takes a shell; run that program alone."
                )
            if re.search(r"(?:^|\s)(?:if|while|until|do|then|!)\s+\Z", text[max(0, at - 40) : at]):
                raise self._declined("A condition or a loop takes a shell; start the program directly.")
            assigned = shell_syntax.split(raw)
            assigned = assigned if words[0] == "export" else list(takewhile(_ASSIGNMENT.match, assigned))
            if needs == ["a variable"] and self.can_expand and _is_expandable(plain, words, assigned):
                self.expanded |= {
                    word: word in plain.split() and bool(re.fullmatch(VARIABLE, word))
                    for word in words
                    if re.search(VARIABLE, word)
                }
            elif needs:
                cure = "read it in the program" if needs == ["a variable"] else "start the program directly"
                raise self._declined(f"`{short(raw, 80)}` has {needs[0]}, which takes a shell; {cure}.")
            self.env |= _assignments(assigned)
            if words[0] == "cd" and len(words) == 2:
                self.workdir = absolute(self.workdir, words[1])
            elif words[0] in (".", "source") and words[-1].endswith("/bin/activate"):
                self.env["VIRTUAL_ENV"] = posixpath.dirname(posixpath.dirname(absolute(self.workdir, words[-1])))
            elif words[0] != "export":
                found = tuple(w for word in words for w in (arguments if word in ("$@", "${@}") else [word]))
        if found is not None and re.search(r"(?<![&>])&\s*$", text):
            raise self._declined("The command is a background job, which takes a shell; start the program directly.")
        return found or ()


def _assignments(words: Sequence[str]) -> dict[str, str]:
    return {match[1]: match[2] for match in map(_ASSIGNMENT.match, words) if match}


def _is_expandable(text: str, words: Words, assigned: list[str]) -> bool:
    """Whether a command's variables are plain ones, and are only in a program's arguments."""
    is_program = words[0] not in ("cd", "export", ".", "source", "env") and "$" not in "".join([words[0], *assigned])
    return is_program and "$" not in re.sub(VARIABLE, "", text) and not re.search(r"\\\$|'[^']*\$[^']*'", text)


def _commands(text: str) -> Iterator[tuple[Words, str, int]]:
    """Each command of a script, with its text and offset.

    A bare assignment comes as an `export`, since it may change a variable that is exported already.
    """
    end = 0
    for command, at, following in shell_syntax.spans(text):
        for bare in _BARE_ASSIGNMENT.finditer(text[end:at]):
            yield ("export",), bare[1], end + bare.start()
        yield command.words, text[at:following], at
        end = following


def expression(text: str, runtime: Runtime) -> str:
    """An expression in the runtime's language that fills in the text's variables, as a shell would have."""
    terms, at = [], 0
    for use in re.finditer(VARIABLE, text):
        name, default = use[1] or use[2], use[3] or ""
        value = f"(process.env.{name} || {default!r})" if runtime == "node" else f"(os.getenv({name!r}) or {default!r})"
        terms += [repr(text[at : use.start()]), value]
        at = use.end()
    return " + ".join(term for term in (*terms, repr(text[at:])) if term != "''")
