"""Reads the jobs of a GitHub Actions workflow, with the local actions and workflows that they use."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from codegenie.ecosystems.commands import CHECKOUT, Script, Setting, resolved
from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.environment.ci.expressions import EXPRESSION, Context, as_text, fill, holds, is_true, resolve
from codegenie.environment.ci.job import MOST_LEGS, NOT_LINUX, Container, Job, combinations, load, settings, values
from codegenie.environment.containers import set_up_by_action
from codegenie.environment.variables import placeholder
from codegenie.gather.probes.repository.ci_jobs import image_names, image_runtimes, strings
from codegenie.repo.files import Files
from codegenie.text import nested

_DEEPEST = 3
_MOST_STEPS = 200
_ROUTINE = {"push", "pull_request", "pull_request_target", "merge_group"}
_AMBIENT = {
    "GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": CHECKOUT, "RUNNER_OS": "Linux", "RUNNER_TEMP": "/tmp",
    "GITHUB_STEP_SUMMARY": "/dev/null", "GITHUB_OUTPUT": "/dev/null", "GITHUB_ENV": "/dev/null",
    "GITHUB_PATH": "/dev/null",
}  # fmt: skip
# Actions that run a command, with the input that holds it.
_RUNNING_ACTIONS = {r"/retry$": "command", r"xvfb": "run", r"/codeclimate-action$": "coverageCommand"}

_Part = Script | Container | str
"""What a step gives its job. Text is a runtime that it sets up."""


def jobs(files: Files, path: str) -> Iterator[Job]:
    return _Workflow(files, path, load(files, path), {}, 0).jobs()


def _legs(matrix: Any, context: Context) -> list[dict[str, Any]]:
    table = {key: resolve(value, context) for key, value in nested.table(resolve(matrix, context)).items()}
    axes = {key: value for key, value in table.items() if key not in ("include", "exclude") and nested.array(value)}
    excluded = [nested.table(entry) for entry in nested.array(table, "exclude")]
    legs = [leg for leg in combinations(axes) if axes and not any(_agrees(entry, leg) for entry in excluded)]
    added = []
    for entry in map(nested.table, nested.array(table, "include")[:MOST_LEGS]):
        matching = [leg for leg in legs if _agrees({k: v for k, v in entry.items() if k in axes}, leg)]
        for leg in matching:
            leg.update(entry)
        if not matching:
            added.append(entry)
    return [{key: resolve(value, context) for key, value in leg.items()} for leg in legs + added] or [{}]


def _agrees(part: Any, whole: Any) -> bool:
    if isinstance(part, dict):
        return all(_agrees(value, nested.at(whole, key)) for key, value in part.items())
    return bool(part == whole)


def _inputs(declared: Any, given: Any, context: Context) -> dict[str, Any]:
    defaults = {name: nested.at(entry, "default") for name, entry in nested.table(declared).items()}
    return {name: resolve(value, context) for name, value in (defaults | nested.table(given)).items()}


def _variables(table: Any, path: str, context: Context) -> dict[str, Setting]:
    """A variable that holds only a secret is left out, if no placeholder stands for that."""
    written = settings(table, path)
    found = {name: setting._replace(value=fill(setting.value, context)) for name, setting in written.items()}
    return {n: s for n, s in found.items() if s.value or not re.search(r"\b(secrets|vars)\b|token", written[n].value)}


def _with(context: Context, variables: Mapping[str, Setting]) -> Context:
    return {**context, "env": context["env"] | values(variables)}


def _service_ports(services: Any, name: str) -> dict[str, Any]:
    """GitHub picks a free port for one that is given alone. In the sandbox, that is the service's own."""
    ports = [text.partition("/")[0].split(":") for text in nested.texts(services, name, "ports")]
    return {"ports": {parts[-1]: parts[-2:][0] for parts in ports}}


@dataclass(frozen=True)
class _Workflow:
    files: Files
    path: str
    document: dict[str, Any]
    inputs: dict[str, Any]
    depth: int

    def jobs(self) -> Iterator[Job]:
        triggers = {*nested.texts(self.document, "on"), *nested.table(self.document, "on")}
        if nested.at(self.document, "on", "push", "tags") and not nested.at(self.document, "on", "push", "branches"):
            triggers.discard("push")
        event = "pull_request" if "pull_request" in triggers or self.depth else "push"
        context = {
            "github": {"workspace": CHECKOUT, "event_name": event, "ref": "refs/heads/ci", "sha": "0" * 40},
            "runner": {"os": "Linux", "arch": "X64", "temp": "/tmp"},
            "secrets": placeholder,
            "env": {},
        }
        declared = nested.at(self.document, "on", "workflow_call", "inputs")
        context["inputs"] = _inputs(declared, self.inputs, context)
        for name, job in nested.table(self.document, "jobs").items():
            condition = nested.text(job, "if")
            if EXPRESSION.sub(r"\1", condition).strip() == "false":
                continue
            legs = _legs(nested.at(job, "strategy", "matrix"), context)
            matrix = list(dict.fromkeys(strings(legs)))
            for leg in legs[: MOST_LEGS >> 3 * self.depth]:
                within = {**context, "matrix": leg}
                is_optional = is_true(fill(nested.text(job, "continue-on-error"), within))
                routine = bool(self.depth or triggers & _ROUTINE) and not is_optional
                for found in self._job(name, nested.table(job), within):
                    own = [*found.leg, *(key if value == "true" else value for key, value in _flat(leg))]
                    yield replace(found, leg=own, matrix=[*found.matrix, *matrix], routine=found.routine and routine)

    def _job(self, name: str, job: dict[str, Any], context: Context) -> Iterator[Job]:
        if (uses := nested.text(job, "uses")).startswith("./") and self.depth < _DEEPEST - 1:
            path, inputs = resolved("", uses), _inputs({}, job.get("with"), context)
            for called in _Workflow(self.files, path, load(self.files, path), inputs, self.depth + 1).jobs():
                yield replace(called, name=f"{name} / {called.name}")
        if uses or NOT_LINUX.search(fill(" ".join(strings(job.get("runs-on"))), context)):
            return
        context = {**context, "job": {"services": lambda service: _service_ports(job.get("services"), service)}}
        variables: dict[str, Setting] = {}
        for table in (self.document.get("env"), nested.at(job, "container", "env"), job.get("env")):
            variables |= _variables(table, self.path, _with(context, variables))
        context = _with(context, variables)
        defaults = nested.table(self.document, "defaults", "run") | nested.table(job, "defaults", "run")
        parts = list(self._steps(self.path, nested.array(job, "steps"), defaults, context, 0))
        containers = [
            Container(
                fill(nested.text(body) or nested.text(body, "image"), context),
                *(self.path, nested.line(host), [str(host)]),
                values(_variables(nested.at(body, "env"), self.path, context)),
                [fill(port, context) for port in nested.texts(body, "ports") if "container" not in job],
                fill(nested.text(body, "options"), context),
            )
            for host, body in nested.table(job, "services").items()
        ]
        images = [fill(image, context) for image in image_names(job.get("container"))]
        yield Job(
            str(name),
            *(self.path, nested.line(name), [part for part in parts if isinstance(part, Script)], variables),
            [*containers, *(part for part in parts if isinstance(part, Container))],
            _AMBIENT,
            title=EXPRESSION.sub("", nested.text(job, "name")),
            runtimes=[*image_runtimes(images), *(part for part in parts if isinstance(part, str))],
        )

    def _steps(
        self, path: str, steps: list[Any], defaults: dict[str, Any], outer: Context, depth: int
    ) -> Iterator[_Part]:
        top = ""  # where the repository is checked out, in the workspace
        for step in map(nested.table, steps[: _MOST_STEPS >> 2 * depth]):
            variables = _variables(step.get("env"), path, outer)
            context = _with(outer, variables)
            if not holds(nested.text(step, "if"), context):
                continue
            uses, given = nested.text(step, "uses").partition("@")[0], _inputs({}, step.get("with"), context)
            if uses == "actions/checkout" and "repository" not in given:
                top = resolved("", nested.text(given, "path"))
            elif uses.startswith("./") and depth < _DEEPEST:
                for part in self._action(resolved("", uses), given, context, depth):
                    yield replace(part, variables={**variables, **part.variables}) if isinstance(part, Script) else part
            elif container := set_up_by_action(uses, given, path, nested.line(step)):
                yield container
            elif runtimes := _set_up_by(nested.text(step, "uses"), given):
                yield from runtimes
            elif "setup" in uses:
                for name in (key.removesuffix("-version") for key in given if key.endswith("-version")):
                    yield from (f"{name} {version}" for version in nested.text(given, f"{name}-version").split())
            key = next((key for pattern, key in _RUNNING_ACTIONS.items() if re.search(pattern, uses)), None)
            if run := nested.text(step, "with", key) if key else nested.text(step, "run"):
                options = defaults | step
                folder = resolved("", fill(nested.text(options, "working-directory"), context))
                folder = (
                    resolved("", posixpath.relpath(folder or ".", top)) if top and folder.startswith(top) else folder
                )
                text = _for_shell(run, fill(nested.text(options, "shell"), context), context)
                yield Script(text, path, nested.line(run), folder, variables, fill(nested.text(step, "name"), context))

    def _action(self, folder: str, given: Any, context: Context, depth: int) -> Iterator[_Part]:
        for path in (posixpath.join(folder, name) for name in ("action.yml", "action.yaml")):
            action = load(self.files, path)
            github = context["github"] | {"action_path": posixpath.join(CHECKOUT, folder)}
            inner = {**context, "github": github, "inputs": _inputs(action.get("inputs"), given, context)}
            yield from self._steps(path, nested.array(action, "runs", "steps"), {}, inner, depth + 1)


def _set_up_by(uses: str, given: Any) -> list[str]:
    inputs = {key: nested.text(given, key) for key in given}
    return [runtime for each in ECOSYSTEMS if uses and (runtime := each.load_commands().set_up_by(uses, inputs))]


def _flat(leg: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in leg.items():
        yield from ((str(key), as_text(text)) for text in strings(value))


def _for_shell(run: str, shell: str, context: Context) -> str:
    """A step's script. A variable that the workflow does not set may be one that a step wrote to $GITHUB_ENV."""
    known = context["env"]
    text = fill(run, {**context, "env": lambda name: known.get(name, f"${{{name}}}")})
    program = shell.partition(" ")[0]
    is_interpreter = program and not re.search(r"sh$", program)
    return f"{shlex.quote(program)} - <<'END_OF_STEP'\n{text.rstrip()}\nEND_OF_STEP" if is_interpreter else text
