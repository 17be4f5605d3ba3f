import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from codegenie import config
from codegenie.cli import options, output
from codegenie.context.task_classes import SHORT_NAMES, task_name
from codegenie.errors import BadInput, Exit
from codegenie.repo.repository import Repo
from codegenie.sandbox.job import ISOLATIONS
from codegenie.tasks import record
from codegenie.tasks.catalog import DEFAULT_TASK, TASKS
from codegenie.tasks.options import Options
from codegenie.tasks.request import Request


@click.command()
@options.repository
@options.advisory_paths
@options.offline
@options.exclude
@options.fail_on
@options.production_only
@options.no_imports
@options.formats("markdown", *options.STANDARD_FORMATS)
@options.severity("--severity", "Fix only findings this severe or worse.")
@click.option(
    "--task",
    type=click.Choice([*TASKS, *SHORT_NAMES]),
    default=DEFAULT_TASK,
    show_default=True,
    metavar="NAME",
    help=f"The task class: {', '.join([*TASKS, *SHORT_NAMES])}.",
)
@click.option("--patch", type=click.Path(dir_okay=False, path_type=Path), help="Write a patch in place of a branch.")
@click.option("--dry-run", is_flag=True, help="Prove the changes, but make no branch or patch.")
@click.option("--open-pr", is_flag=True, help="Push the branch, and open or update its pull request.")
@click.option("--as-of", metavar="DATE", help="Hide releases published after this date (UTC) or time.")
@click.option("--test-command", metavar="CMD", help="Run this as the tests, in every project, or beside each image.")
@click.option(
    "--sandbox",
    type=click.Choice([*ISOLATIONS, "none"]),
    default="bwrap",
    show_default=True,
    help="`none` runs the repository's code with no isolation.",
)
@click.option("--env", multiple=True, metavar="NAME[=VALUE]", help="Give the sandbox this variable.")
@click.option("--mount", "mounts", multiple=True, metavar="PATH[:rw]", help="Show the sandbox this path.")
@click.option(
    "--allow-host",
    "allow_hosts",
    multiple=True,
    metavar="HOST[:PORT]",
    help="Let downloads, scripts and tests reach this host.",
)
@click.option(
    "--registry-host",
    "registry_hosts",
    multiple=True,
    metavar="HOST[:PORT]",
    help="Let only downloads reach this host.",
)
@click.option(
    "--forward", multiple=True, metavar="PORT[:HOST:PORT]", help="Forward a loopback port out of the sandbox."
)
@click.option(
    "--timeout",
    "timeout_seconds",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="The limit for each command.  [default: 900]",
)
@click.option(
    "--memory",
    "memory_mb",
    type=click.IntRange(256, 1 << 30),
    metavar="MB",
    help="The limit for each command.  [default: 4096]",
)
@options.disk
def fix(path: Path, output_format: str, patch: Path | None, **flags: Any) -> Exit:
    """Fix a repository's vulnerable packages, or move its image to a distroless base, on a new branch."""
    chosen = read_options(flags)
    task = TASKS[chosen.task]
    if output_format in options.STANDARD_FORMATS and not task.results:
        raise BadInput(
            f"{chosen.task} has no findings to print as {output_format}; use --format text, json or markdown"
        )
    if patch and not os.access(patch if patch.exists() else patch.absolute().parent, os.W_OK):
        raise BadInput(f"{patch} cannot be written; create its folder or choose another file")
    if patch and chosen.open_pr:
        raise BadInput("--open-pr needs a branch, and --patch makes none; leave one of them out")
    request = replace(Request.of(Repo.open(path), chosen, config.load_user()), patch=patch, remembers=True)
    say = output.progress()
    try:
        if chosen.open_pr:
            from codegenie.forges.pulls import fix_and_propose

            report = fix_and_propose(request, say)
        else:
            report = task.run(request, say)
    except BaseException as error:
        output.warn(record.failed(request, error))
        raise
    output.warn(record.finished(request, report))
    if task.results and output_format in options.STANDARD_FORMATS:
        output.show_standard(output_format, task.results(report, request, output_format))
    elif output_format == "json":
        output.warn(report.warnings)
        output.show_json(report.as_json())
    else:
        output.show(task.render(report, output_format))
    return report.exit_code


fix.params.extend(option for task in TASKS.values() for option in task.options)


def read_options(flags: Mapping[str, Any]) -> Options:
    """Checks click's flags, and gives them their type. A command may have only some of the flags of `fix`."""
    name, source = task_name(flags.get("task", DEFAULT_TASK)), click.get_current_context().get_parameter_source
    for other in TASKS.keys() - {name}:
        for option in TASKS[other].options:
            if "task" in flags and source(option.name or "") is ParameterSource.COMMANDLINE:
                raise BadInput(f"{option.opts[0]} belongs to --task {other}; add that, or leave the flag out")
    chosen = Options(**{**flags, "task": name, "advisory_paths": tuple(map(str, flags["advisory_paths"]))})
    if chosen.test_command is not None and not chosen.test_command.strip():
        raise BadInput("--test-command is empty; give a command, or leave the flag out")
    return chosen
