"""Finds the files that an agent's command names, and that this machine has but the agent's sandbox does not."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from codegenie.eval.agents import words_in
from codegenie.eval.bench import Case
from codegenie.sandbox import bwrap

_ITS_OWN = (Path("/dev"), Path("/proc"), Path("/etc"))  # every sandbox has these
_RUNS_A_FILE = re.compile(r"(\S*/)?(\.|source|(ba|da|z)?sh|python[\d.]*|node|ruby|perl|php|bun|deno|tsx)")
_BEFORE_A_PROGRAM = re.compile(r"\w+=.*|exec|env|-.*", re.DOTALL)


class Unseen(NamedTuple):
    word: str
    is_program: bool  # the command starts by running it

    def advice(self) -> str:
        path = Path(os.path.abspath(self.word))  # noqa: PTH100 (a link must stay as it is)
        mount = shlex.quote(str(path if path.parent == Path.cwd() else path.parent))
        flag = f"`--agent-mount {mount}`"
        if os.path.isabs(self.word):  # noqa: PTH117
            return f"--agent-command names {self.word}, which the agent's sandbox does not show; add {flag}"
        return (
            f"--agent-command names {self.word}, which is in this folder, but an agent starts in a copy of a case's "
            f"input. Write {shlex.quote(str(path))} in its place, and show it to the agent with {flag}"
        )


def unseen_files(command: str, shown: Sequence[Path], cases: Sequence[Case]) -> Iterator[Unseen]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:  # a shell may still accept it, as when a here-document has a lone quote
        return
    first, second, *_ = [*(word for word in words if not _BEFORE_A_PROGRAM.fullmatch(word)), "", ""]
    program = second if _RUNS_A_FILE.fullmatch(first) else first if "/" in first else None
    if "||" in words or "PATH=" in command:  # it may do without the file, or find it elsewhere
        program = None
    inner = (part for word in words for part in words_in(word))  # as in `sh -c '...'`
    for word in dict.fromkeys([*words, *inner]):
        if not os.path.isfile(word):  # noqa: PTH113 (Path raises on a long word)
            continue
        if (path := Path(re.sub(r"^/+", "/", word))).is_absolute():
            is_seen = bwrap.always_shown(path.resolve()) or any(map(path.is_relative_to, [*shown, *_ITS_OWN]))
        else:
            is_seen = any(os.path.lexists(case.input / path) for case in cases)
        if not is_seen:
            yield Unseen(word, word == program)
