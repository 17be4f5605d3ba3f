"""A Dockerfile's stages with their instructions, and edits that leave every other byte as it is."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from codegenie.errors import BadInput
from codegenie.gather.probes.runtime import dockerfiles, shell_syntax
from codegenie.gather.probes.runtime.dockerfile_syntax import Instruction, expand, json_array, parse
from codegenie.gather.probes.runtime.dockerfiles import Stage
from codegenie.gather.source import SourceText
from codegenie.tasks.report import Blocker
from codegenie.text.textfile import TextFile

Words = tuple[str, ...]
_GONE = "\0"


class Declined(Exception):
    def __init__(self, file: str, line: int | None, reason: str) -> None:
        self.blocker = Blocker(file, line or 1, reason)


def is_for_development(stage: Stage) -> bool:
    return bool(re.search(r"(?i)(?:^|[_.-])(?:dev|develop(?:ment)?|debug|tests?|lint)(?:$|[_.-])", stage.name or ""))


class Dockerfile:
    def __init__(self, path: str, text: str, stage: str | None = None) -> None:
        """`stage` names the stage that is shipped. Raises BadInput where Docker would refuse the file."""
        self.path, self.text = path, text
        self.instructions, self.escape = parse(text)
        self.stages = dockerfiles.stages(path, SourceText(TextFile(path, text).readable.encode(), "Dockerfile"))
        self._steps: list[list[Instruction]] = [[]]
        for step in self.instructions:
            if step.keyword == "FROM":
                self._steps.append([])
            self._steps[-1].append(step)
        named = [each for each in self.stages if stage and (each.name or "").lower() == stage.lower()]
        if stage and not named:
            raise BadInput(f"it has no stage {stage}; correct --stage")
        # A last stage for development or tests gives way to the last other one that starts something.
        others = [s for s in self.stages if s.name and not is_for_development(s) and (s.command or s.entrypoint)]
        last = others[-1] if others and is_for_development(self.stages[-1]) else self.stages[-1]
        self.final = named[-1] if named else last
        self.shipped = self.lineage(self.final)
        self.shipped_copies = [copy for each in self.shipped for copy in each.copies]

    def declined(self, reason: str, line: int | None = None) -> Declined:
        """The error that declines this file at a line, by default that of the shipped stage."""
        return Declined(self.path, line or self.final.line, reason)

    def lineage(self, stage: Stage) -> list[Stage]:
        """The stages that a stage is built on, from the one on an outside image down to itself."""
        return dockerfiles.lineage(self.stages, stage)[::-1]

    def steps(self, stages: Iterable[Stage], *keywords: str) -> list[Instruction]:
        found = (step for stage in stages for step in self._steps[stage.index + 1])
        return [step for step in found if not keywords or step.keyword in keywords]

    def head(self, stage: Stage) -> Instruction:
        return self._steps[stage.index + 1][0]

    def step_at(self, line: int) -> Instruction:
        return next(step for step in self.instructions if step.line == line)

    def commands(self, stages: Iterable[Stage]) -> Iterator[tuple[Instruction, Words]]:
        for step in self.steps(stages, "RUN"):
            yield from ((step, command.words) for command in shell_syntax.started(step.script))

    def script(self, stages: Iterable[Stage]) -> str:
        """The scripts of all the stages' RUN instructions, as one text."""
        return " ".join(step.script for step in self.steps(stages, "RUN"))

    def needed(self) -> list[Stage]:
        """The stages that a build of the shipped one runs."""
        names = {name: stage.index for stage in self.stages for name in (str(stage.index), (stage.name or "").lower())}
        wanted = {self.final.index}
        for stage in reversed(self.stages):
            if stage.index in wanted:
                wanted |= {copy.stage for copy in stage.copies if copy.stage is not None}
                if stage.parent is not None:
                    wanted.add(stage.parent)
                mounts = " ".join(flag for step in self.steps([stage], "RUN") for flag in step.flags)
                wanted |= {names[name] for name in re.findall(r"\bfrom=([\w.-]+)", mounts.lower()) if name in names}
        return [stage for stage in self.stages if stage.index in wanted]

    def expand(self, word: str, stage: Stage) -> str:
        """Fills in a word with the variables that the stage ends with."""
        given = (each for own in self.lineage(stage) for each in (*own.arguments, *own.environment))
        return expand(word, {each.name: each.value for each in given if each.value is not None}, self.escape)

    def bases(self) -> list[str]:
        """The outside images that a build reads."""
        stages = self.needed()
        names = [stage.base for stage in stages if stage.parent is None and stage.base != "scratch"]
        return list(dict.fromkeys([*names, *(copy.image for stage in stages for copy in stage.copies if copy.image)]))

    def source(self, step: Instruction) -> str:
        return self.text[step.start : step.end].replace("\r\n", "\n")

    def comments_above(self, step: Instruction) -> str:
        above = re.search(r"(?m)(?:^[ \t]*#.*\n)+[ \t]*\Z", self.text[max(0, step.start - 4000) : step.start])
        return above[0] if above else ""

    def keyword(self, word: str) -> str:
        """A keyword in upper or lower case, as the file writes them."""
        return word.lower() if self.source(self.head(self.final))[:4] == "from" else word

    def line(self, keyword: str, arguments: str | Sequence[str]) -> str:
        text = arguments if isinstance(arguments, str) else json.dumps(list(arguments), ensure_ascii=False)
        return f"{self.keyword(keyword)} {text}"


class Edits:
    """Collects changes to a Dockerfile's instructions, which `applied` then makes."""

    def __init__(self, file: Dockerfile) -> None:
        self.file = file
        self._replaced: dict[Instruction, str | None] = {}
        self._added: dict[Instruction, list[str]] = {}
        self._moved: set[Instruction] = set()

    def current(self, step: Instruction) -> str:
        return self._replaced.get(step, self.file.source(step)) or ""

    def replace(self, step: Instruction, text: str) -> None:
        self._replaced[step] = text

    def rewrite(self, step: Instruction, text: str | None) -> None:
        """Replaces an instruction with text made from its parts, or removes it. Comments within it go above."""
        own = self.file.source(step).split("\n")[: step.heredocs[0].line - step.line if step.heredocs else None]
        comments = [line for line in own if line.lstrip().startswith("#")]
        self._replaced[step] = "\n".join([*comments, *filter(None, [text])]) or None

    def take(self, step: Instruction) -> str:
        """Removes an instruction, and returns its text with the comments above it."""
        text = self.file.comments_above(step).replace("\r\n", "\n") + self.current(step)
        self._moved.add(step)
        self._replaced[step] = None
        return text

    def add(self, after: Instruction, lines: Iterable[str]) -> None:
        self._added.setdefault(after, []).extend(lines)

    def change_commands(self, step: Instruction, change: Callable[[Words, str], str | None]) -> None:
        """Edits each command of a RUN. `change` gives a command's new text, or None to remove it."""
        script, edited, at = step.script, "", 0
        for command, start, end in shell_syntax.spans(script):
            new = change(command.words, script[start:end])
            edited, at = edited + script[at:start] + (_GONE if new is None else new), end
        if (edited := edited + script[at:]) == script:
            return
        run = " ".join([self.file.keyword("RUN"), *step.flags])
        edited = _without_gone(edited)
        if step.heredocs and script != step.arguments:
            comments_only = not any(words[0] != "set" for words, _ in shell_syntax.commands(edited))
            body = f"{run} {step.arguments}\n{edited}{step.heredocs[0].name}"
            self.rewrite(step, "\n".join(re.findall(r"(?m)^\s*#[^!].*", edited)) if comments_only else body)
        elif all(words[0] in ("set", "true") for words, _ in shell_syntax.commands(edited)):
            self.rewrite(step, None)
        else:
            if len(edited) > 100 and json_array(step.arguments) is None and not re.search("[\"'].*&&.*[\"']", edited):
                edited = re.sub(r"\s*&&\s*", lambda _: f" {self.file.escape}\n    && ", edited)
            bodies = "".join(f"\n{heredoc.text}{heredoc.name}" for heredoc in step.heredocs)
            self.rewrite(step, f"{run} {edited.strip()}{bodies}")

    def applied(self) -> str:
        text, parts, at = self.file.text, list[str](), 0
        newline = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
        for step in self.file.instructions:
            if step not in self._replaced and step not in self._added:
                continue
            start, end = step.start, step.end
            if step in self._moved:
                start -= len(self.file.comments_above(step))
            lines = [*filter(None, [self.current(step)]), *self._added.get(step, ())]
            is_apart = re.search(r"\n\r?\n[ \t]*\Z", "".join(parts[-20:]) + text[at:start])
            lines = lines[1:] if is_apart and lines[:1] == [""] else lines
            if not lines:  # its line goes too, and a blank line that would be doubled
                start = text.rfind("\n", 0, start) + 1
                rest = re.compile(r"\r?\n?(?:\r?\n)?" if is_apart else r"\r?\n?").match(text, end)
                end = rest.end() if rest else end
            parts += [text[at:start], "\n".join(lines).replace("\n", newline)]
            at = end
        return "".join([*parts, text[at:]])


def _without_gone(script: str) -> str:
    """Takes the removed commands out of a script. Where commands depend on each other's failure, leaves `true`."""
    if not re.search(r"\|\||\|\s*\0|\0\s*\||\b(?:if|while|until|for|case)\b|[({]\s*\0", script):
        script = re.sub(r"\0\s*(?:&&|;)[ \t]*(?:\\\n\s*)?", "", script)
        script = re.sub(r"(?m)^[ \t]*\0[ \t]*\n", "", re.sub(r"[ \t]*(?:\\\n\s*)?(?:&&|;)[\s\\]*\0", "", script))
    return script.replace(_GONE, "true")
