"""Reads the jobs of GitHub, GitLab, CircleCI, Azure Pipelines, Bitbucket Pipelines, Travis CI and Jenkins."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from codegenie.gather.probes.repository.ci_jobs import (
    CiJob,
    action,
    commands,
    image_names,
    image_runtimes,
    script,
    secret_variables,
    strings,
    unique,
)
from codegenie.gather.probes.runtime.launch import may_be_secret
from codegenie.text import nested

GITLAB_DEFAULTS = ("image", "services", "before_script", "after_script")
GITLAB_RESERVED = {"default", "include", "stages", "variables", "workflow", "cache", "spec", *GITLAB_DEFAULTS}
_AZURE_SCRIPTS = ("script", "bash", "pwsh", "powershell")
_AZURE_RUNTIMES = {"NodeTool": "node", "UseNode": "node", "UsePythonVersion": "python", "GoTool": "go"}
_TRAVIS_PHASES = (
    "before_install", "install", "before_script", "script", "after_success", "after_failure", "before_deploy",
    "after_deploy", "after_script",
)  # fmt: skip
_TRAVIS_RUNTIMES = {"node_js": "node", "python": "python", "go": "go", "rvm": "ruby", "jdk": "java", "php": "php"}
_GROOVY = (
    r"(?s)//[^\n]*|/\*.*?(?:\*/|\Z)"
    r"|(?:\b(?P<step>sh|bat|pwsh|powershell|stage|image|label|script|credentials|credentialsId)\b[\s(:]*+)?"
    r"(?P<quote>'''|\"\"\"|'|\")(?P<text>(?:\\.|(?!(?P=quote)).)*+)(?P=quote)?"
)


def _github_values(texts: list[str], job: Any, workflow: Any) -> Iterator[str]:
    """The texts, with an expression that is only a matrix key or a variable replaced by its values."""
    for text in texts:
        found = []
        if key := re.fullmatch(r"\$\{\{\s*(matrix|env)\.([\w.-]+)\s*\}\}", text):
            first, *rest = key[2].split(".")
            matrix = nested.table(job, "strategy", "matrix")
            if key[1] == "env" and not may_be_secret(first):
                found = nested.texts(job, "env", first) or nested.texts(workflow, "env", first)
            elif key[1] == "matrix":
                entries = nested.array(matrix, first) + [nested.at(e, first) for e in nested.array(matrix, "include")]
                found = [value for entry in entries for value in nested.texts(entry, *rest)]
        yield from found or [text]


def _github_runtimes(steps: list[Any], job: Any, workflow: Any) -> Iterator[str]:
    for step in steps:
        for key, value in nested.table(step, "with").items():
            if "setup" in nested.text(step, "uses") and (named := re.fullmatch(r"(\w+)-version(-file)?", key)):
                runtime = f"{named[1]} from" if named[2] else named[1]
                for text in _github_values(nested.texts(value), job, workflow):
                    yield from (f"{runtime} {line}" for line in text.splitlines() if line)


def _github_secrets(job: Any, workflow: Any) -> Iterator[str]:
    for text in strings([nested.at(workflow, "env"), job]):
        for expression in text.split("${{")[1:]:
            yield from re.findall(r"\bsecrets(?:\.|\[')([\w-]+)", expression.partition("}}")[0])
    if nested.text(job, "secrets") == "inherit":
        yield "(inherited)"


def github(path: str, workflow: dict[str, Any]) -> Iterator[CiJob]:
    """The jobs of a workflow, or the one of a composite action."""
    triggers = unique([*nested.texts(workflow, "on"), *nested.table(workflow, "on")])
    named = nested.table(workflow, "jobs") or {key: body for key, body in workflow.items() if key == "runs"}
    for name, job in named.items():
        steps = nested.array(job, "steps")
        runners = [text for keys in ((), ("group",), ("labels",)) for text in nested.texts(job, "runs-on", *keys)]
        images = image_names(nested.at(job, "container"), *nested.table(job, "services").values())
        images = unique(_github_values(list(images), job, workflow))
        yield CiJob(
            path,
            nested.line(name),
            "GitHub Actions",
            name if "jobs" in workflow else nested.text(workflow, "name") or name,
            triggers,
            unique(nested.texts(job, "needs")),
            unique(_github_values(runners, job, workflow)),
            images,
            unique([*_github_runtimes(steps, job, workflow), *image_runtimes(images)]),
            unique(_github_secrets(job, workflow)),
            commands(nested.text(step, "run") for step in steps),
            tuple(action(uses) for step in (job, *steps) if (uses := nested.text(step, "uses"))),
        )


def _job(path: str, line: int, system: str, name: str, body: Any, images: tuple[str, ...], **fields: Any) -> CiJob:
    fields["runtimes"] = unique([*fields.get("runtimes", ()), *image_runtimes(images)])
    return CiJob(path, line, system, name, images=images, secrets=secret_variables(body), **fields)


def _tables(value: Any, *keys: str) -> Iterator[dict[str, Any]]:
    """The outermost tables that have one of the keys, however they are nested in stages and conditions."""
    if isinstance(value, dict) and any(key in value for key in keys):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tables(item, *keys)


def _extended(name: str, document: dict[str, Any], seen: set[str]) -> dict[str, Any]:
    seen.add(name)
    merged: dict[str, Any] = {}
    for parent in nested.texts(document, name, "extends"):
        if parent not in seen and len(seen) < 50:
            merged |= _extended(parent, document, seen)
    return merged | nested.table(document, name)


def gitlab_script(value: Any, document: dict[str, Any]) -> Iterator[str]:
    """The lines of a script, with each `!reference [job, key]` followed. The tag arrives as a plain list."""
    keys = nested.texts(value) if isinstance(value, list) else []
    if len(keys) > 1 and (keys[0] in document or keys[0].startswith(".")) and re.fullmatch(r"\w*script", keys[1]):
        yield from strings(nested.at(document, *keys))
    elif isinstance(value, list):
        yield from (text for item in value for text in gitlab_script(item, document))
    else:
        yield from nested.texts(value)


def gitlab(path: str, document: dict[str, Any]) -> Iterator[CiJob]:
    defaults = {key: document[key] for key in GITLAB_DEFAULTS if key in document} | nested.table(document, "default")
    for name, own in document.items():
        if name in GITLAB_RESERVED or name.startswith(".") or not isinstance(own, dict):
            continue
        job = defaults | _extended(name, document, set())
        rules = [*nested.array(document, "workflow", "rules"), *nested.array(job, "rules")]
        conditions = [nested.text(rule, "if") for rule in rules if nested.text(rule, "when") != "never"]
        scripts = (job.get(key) for key in ("before_script", "script", "after_script"))
        yield _job(
            *(path, nested.line(name), "GitLab CI", name, job),
            image_names(job.get("image"), *nested.array(job, "services")),
            triggers=unique([*nested.texts(job, "only"), *nested.texts(job, "only", "refs"), *conditions]),
            needs=unique(nested.text(need) or nested.text(need, "job") for need in nested.array(job, "needs")),
            runners=unique(nested.texts(job, "tags")),
            commands=commands(text for value in scripts for text in gitlab_script(value, document)),
        )


def _circle_steps(steps: list[Any], document: dict[str, Any], seen: set[str]) -> Iterator[tuple[str, Any]]:
    for step in steps:
        for name, body in ({step: None} if isinstance(step, str) else nested.table(step)).items():
            if name in ("when", "unless"):
                yield from _circle_steps(nested.array(body, "steps"), document, seen)
            elif name in nested.table(document, "commands") and name not in seen and len(seen) < 50:
                seen.add(name)
                yield from _circle_steps(nested.array(document, "commands", name, "steps"), document, seen)
            else:
                yield name, body


def circleci(path: str, document: dict[str, Any]) -> Iterator[CiJob]:
    orbs = {name: orb for name, orb in nested.table(document, "orbs").items() if isinstance(orb, str)}
    calls: dict[str, list[tuple[str, Any]]] = {}
    for workflow, body in nested.table(document, "workflows").items():
        for name, options in _circle_steps(nested.array(body, "jobs"), {}, set()):
            calls.setdefault(name, []).append((workflow, options))
    defined = nested.table(document, "jobs")
    for name in (*defined, *(name for name in calls if name not in defined)):
        job, called = nested.table(defined, name), calls.get(name, [])
        executor = nested.text(job, "executor") or nested.text(job, "executor", "name")
        machine = nested.table(document, "executors", executor) | job
        steps = list(_circle_steps(nested.array(job, "steps"), document, set()))
        used = unique(each.partition("/")[0] for each in (name, executor, *(step for step, _ in steps)) if "/" in each)
        yield _job(
            *(path, nested.line(name), "CircleCI", name, [job, [body for _, body in steps]]),
            image_names(*nested.array(machine, "docker")),
            triggers=unique(f"workflow {workflow}" for workflow, _ in called),
            needs=unique(need for _, options in called for need in nested.texts(options, "requires")),
            runners=unique(
                [executor, nested.text(machine, "machine", "image"), nested.text(machine, "resource_class")]
            ),
            commands=commands(nested.text(body) or nested.text(body, "command") for s, body in steps if s == "run"),
            actions=tuple(action(orbs[orb]) for orb in used if orb in orbs),
        )


def _azure_runtimes(steps: list[dict[str, Any]], job: dict[str, Any]) -> Iterator[str]:
    for step in steps:
        if runtime := _AZURE_RUNTIMES.get(nested.text(step, "task").partition("@")[0]):
            version = nested.text(step, "inputs", "versionSpec") or nested.text(step, "inputs", "version")
            legs = nested.table(job, "strategy", "matrix").values()
            for each in unique(nested.text(leg, version.strip("$()")) for leg in legs) or unique([version]):
                yield f"{runtime} {each}"


def azure(path: str, document: dict[str, Any]) -> Iterator[CiJob]:
    triggers = tuple(key for key in ("trigger", "pr", "schedules") if document.get(key, "none") != "none")
    stages = list(_tables(document.get("stages"), "stage")) or [document]
    for stage in stages:
        for job in [stage] if "steps" in stage else _tables(stage.get("jobs"), "job", "deployment", "template"):
            name = nested.text(job, "job") or nested.text(job, "deployment") or nested.text(job, "template")
            steps = list(_tables([job.get("steps"), job.get("strategy")], "task", "template", *_AZURE_SCRIPTS))
            pool = job.get("pool") or stage.get("pool") or document.get("pool")
            scripts = (
                nested.text(o, key) for step in steps for o in (step, step.get("inputs")) for key in _AZURE_SCRIPTS
            )
            yield _job(
                *(path, nested.line(name or job), "Azure Pipelines", name or "job", job),
                image_names(job.get("container")),
                triggers=triggers,
                needs=unique(nested.texts(job, "dependsOn")),
                runners=unique([nested.text(pool), nested.text(pool, "vmImage"), nested.text(pool, "name")]),
                runtimes=tuple(_azure_runtimes(steps, job)),
                commands=commands(scripts),
                actions=tuple(action(task) for step in steps if (task := nested.text(step, "task"))),
            )


def bitbucket(path: str, document: dict[str, Any]) -> Iterator[CiJob]:
    for event, value in nested.table(document, "pipelines").items():
        for pattern, pipeline in (nested.table(value) or {"": value}).items():
            for entry in _tables(pipeline, "step"):
                step = nested.table(entry, "step")
                lines = [*nested.array(step, "script"), *nested.array(step, "after-script")]
                name = nested.text(step, "name") or "step"
                yield _job(
                    *(path, nested.line(entry, "step"), "Bitbucket Pipelines", name, step),
                    image_names(step.get("image") or document.get("image")),
                    triggers=(f"{event} {pattern}".strip(),),
                    runners=unique(nested.texts(step, "runs-on")),
                    commands=commands(nested.texts(lines)),
                    actions=tuple(action(pipe) for line in lines if (pipe := nested.text(line, "pipe"))),
                )


def travis(path: str, document: dict[str, Any]) -> Iterator[CiJob]:
    included = [*nested.array(document, "jobs", "include"), *nested.array(document, "matrix", "include")]
    shared = {key: value for key, value in document.items() if key not in ("jobs", "matrix")}
    expands = not included or any(len(nested.array(document, key)) > 1 for key in (*_TRAVIS_RUNTIMES, "os"))
    for own in [shared, *included] if expands else included:
        job = shared | nested.table(own)
        name = nested.text(own, "name") or nested.text(own, "stage") or "test"
        yield _job(
            *(path, nested.line(own), "Travis CI", name, job, ()),
            triggers=unique([*nested.texts(job, "branches", "only"), nested.text(job, "if")]),
            runners=unique([*nested.texts(job, "os"), *nested.texts(job, "dist")]),
            runtimes=[f"{runtime} {v}" for key, runtime in _TRAVIS_RUNTIMES.items() for v in nested.texts(job, key)],
            commands=commands(text for phase in _TRAVIS_PHASES for text in nested.texts(job, phase)),
        )


def jenkins(path: str, text: str) -> list[CiJob]:
    """A job for each stage. A Jenkinsfile is a program, so each literal is given to the last stage begun before it."""
    stages: list[tuple[str, int, list[tuple[str, str, int]]]] = [("pipeline", 1, [])]
    at, line = 0, 1
    for token in re.finditer(_GROOVY, text):
        if step := token["step"]:
            at, line = token.start("text"), line + text.count("\n", at, token.start("text"))
            if step == "stage":
                stages.append((token["text"], line, []))
            elif step != "label" or ":" not in token[0].partition(token["quote"])[0]:  # `label:` names a step
                stages[-1][2].append((step, token["text"], line))
    jobs = []
    for name, line, steps in stages:
        scripts = [(value, n) for step, value, n in steps if step in ("sh", "bat", "pwsh", "powershell", "script")]
        every = [*stages[0][2], *steps]
        job = _job(
            *(path, line, "Jenkins", name, None),
            unique(value for step, value, _ in every if step == "image"),
            runners=unique(value for step, value, _ in every if step == "label"),
            commands=tuple(command for value, first in scripts for command in script(value, first)),
        )
        if scripts or steps is not stages[0][2] or len(stages) == 1:
            jobs.append(replace(job, secrets=unique(value for step, value, _ in every if step.startswith("cred"))))
    return jobs
