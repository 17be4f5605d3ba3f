"""Turns a job's commands into steps and one test command, each for a shell of its own in the project's folder."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from codegenie.ecosystems.commands import Purpose, Setting
from codegenie.environment import shell
from codegenie.environment.model import Environment, PassedOver, Step, Variable
from codegenie.environment.reading import RUN, Action
from codegenie.environment.scope import Scope
from codegenie.environment.state import quoted


def plan(actions: Sequence[Action], scope: Scope, fixed: Collection[str]) -> Environment:
    """`fixed` has the variables that the user or the config decides, which no command may set for itself."""
    actions = _settled([action for action in actions if action.purpose != Purpose.NOTHING])
    running = [action for action in actions if action.purpose in RUN]
    tests = [action for action in running if action.purpose == Purpose.TEST]
    # A step's processes end with it, so one that starts a server must share a shell with the tests.
    first = next((at for at, a in enumerate(running) if tests and (a is tests[0] or a.in_background)), len(running))
    shared = _shared(tests or running[-1:])

    def command(action: Action) -> str:
        own = {name: each.value for name, each in action.variables.items() if name not in fixed}
        return _command(action, scope, {n: v for n, v in own.items() if n not in shared or shared[n].value != v})

    def step(action: Action, text: str) -> Step:
        return Step(text, file=action.file, line=action.line)

    passed = [action for action in actions if action.purpose not in (*RUN, Purpose.INSTALL)]
    return Environment(
        variables=tuple(Variable(name, each.value, file=each.file, line=each.line) for name, each in shared.items()),
        installs=tuple({a.text: step(a, a.text) for a in actions if a.purpose == Purpose.INSTALL}.values()),
        steps=tuple(step(action, command(action)) for action in running[:first]),
        test=step(tests[0], _joined([(action, command(action)) for action in running[first:]])) if tests else None,
        passed_over=tuple(PassedOver(_moved(a, scope), f"it {a.purpose}", file=a.file, line=a.line) for a in passed),
    )


def _settled(actions: list[Action]) -> list[Action]:
    """The actions, with the purposes that only their place in the job can tell."""
    is_sure = any(action.purpose == Purpose.TEST and not action.is_guess for action in actions)
    settled, seen, has_server = [], set(), False
    for action in actions:
        purpose = Purpose.STEP if action.is_guess and is_sure and action.purpose == Purpose.TEST else action.purpose
        if purpose == Purpose.TEST:
            key = action.runs or action.text, str({name: each.value for name, each in action.variables.items()})
            purpose = Purpose.REPEAT if key in seen else purpose
            seen.add(key)
        has_server = has_server or (action.in_background and purpose in RUN)
        if purpose == Purpose.WAIT and has_server:
            text = action.text if action.is_simple else f"timeout 60 bash -c {shlex.quote(action.text)}"
            action, purpose = replace(action, text=text), Purpose.STEP
        settled.append(replace(action, purpose=purpose))
    last = max((at for at, action in enumerate(settled) if action.purpose == Purpose.TEST), default=len(settled))
    settled[last:] = [
        replace(action, purpose=Purpose.LATE) if action.purpose in (Purpose.STEP, Purpose.BUILD) else action
        for action in settled[last:]
    ]
    # The build gate runs between the steps and the tests, so the build is a step only if another step follows it.
    first = next((at for at, action in enumerate(settled) if action.purpose == Purpose.TEST), len(settled))
    final = max((at for at, action in enumerate(settled[:first]) if action.purpose == Purpose.STEP), default=-1)
    return [
        replace(action, purpose=Purpose.GATE) if action.purpose == Purpose.BUILD and at > final else action
        for at, action in enumerate(settled)
    ]


def _shared(tests: Sequence[Action]) -> dict[str, Setting]:
    """The variables that every test command has, with one value."""
    first = tests[0].variables if tests else {}
    return {
        name: setting
        for name, setting in first.items()
        if all(name in test.variables and test.variables[name].value == setting.value for test in tests)
    }


def _change_of_folder(action: Action, scope: Scope) -> list[str]:
    folder = action.folder if action.folder.startswith("/") else scope.relative(action.folder)
    return [f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)}"] if folder != "." else []


def _moved(action: Action, scope: Scope) -> str:
    return " && ".join([*_change_of_folder(action, scope), action.text])


def _command(action: Action, scope: Scope, own: Mapping[str, str]) -> str:
    parts = _change_of_folder(action, scope)
    if own:
        parts.append("export " + " ".join(f"{name}={quoted(value)}" for name, value in own.items()))
    text = (" && " if action.is_simple and not action.preamble else "; ").join([*parts, *action.preamble, action.text])
    hides_failure = action.purpose == Purpose.TEST and not action.is_simple
    if hides_failure and re.search(r"(?<!\|)\|(?!\|)", action.text):
        return f"bash -eo pipefail -c {shlex.quote(text)}"
    return f"bash -ec {shlex.quote(text)}" if hides_failure or shell.needs_bash(text) else text


def _joined(commands: Sequence[tuple[Action, str]]) -> str:
    """One command in which each of these runs, and which fails if any of the tests does."""
    if len(commands) == 1:
        return commands[0][1]
    parts = []
    for action, text in commands:
        text = f"({text}\n)" if "\n" in text else f"({text})" if re.search(r"[;&]", text) else text
        is_test = action.purpose == Purpose.TEST
        parts.append(f"{text} || failed=1;" if is_test else f"{text} &" if action.in_background else f"{text};")
    return " ".join(["failed=0;", *parts, "exit $failed"])
