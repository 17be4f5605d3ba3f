import os
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from codegenie import config
from codegenie.advisories.source import open_advisories
from codegenie.change.gates import Commands
from codegenie.change.repo import Repo
from codegenie.cli import options, output
from codegenie.ecosystems.model import Method
from codegenie.errors import BadInput, Exit
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Limits
from codegenie.tasks.vuln import fix as task
from codegenie.tasks.vuln import record, render
from codegenie.tasks.vuln.policy import Policy


@click.command()
@options.repository
@options.advisory_paths
@options.offline
@options.exclude
@options.fail_on
@options.production_only
@options.no_imports
@options.formats("markdown", *options.STANDARD_FORMATS)
@click.option("--task", type=click.Choice([task.TASK]), default=task.TASK, expose_value=False, help="The task class.")
@click.option("--patch", type=click.Path(dir_okay=False, path_type=Path), help="Write a patch in place of a branch.")
@click.option("--dry-run", is_flag=True, help="Prove the changes, but make no branch or patch.")
@click.option("--package", "packages", multiple=True, metavar="NAME", help="Fix only this package's findings.")
@click.option("--advisory", "ids", multiple=True, metavar="ID", help="Fix only this advisory, by id or alias.")
@options.severity("--severity", "Fix only findings this severe or worse.")
@click.option("--skip", multiple=True, metavar="NAME", help="Never change this package.")
@click.option(
    "--max-method",
    type=click.Choice([m.value for m in Method]),
    help="The most invasive method to use.  [default: major]",
)
@click.option("--as-of", metavar="DATE", help="Hide releases published after this date (UTC) or time.")
@click.option(
    "--cooldown-days",
    type=click.FloatRange(0, 36500),
    metavar="DAYS",
    help="Hide releases younger than this.  [default: 3]",
)
@click.option(
    "--engines",
    type=click.Choice(["strict", "majors", "ignore"]),
    help="What may drop a Node that `engines` allows: nothing, a new major, or anything.  [default: majors]",
)
@click.option(
    "--allow-unexercised",
    is_flag=True,
    help="Apply out-of-range changes to production packages that the tests never load.",
)
@click.option("--allow-untested", is_flag=True, help="Go on without the checks that fail before any change.")
@click.option("--test-command", metavar="CMD", help="Run this as the tests, in every project.")
@click.option("--build-command", metavar="CMD", help="Run this as the build; '' for none.")
@click.option("--setup-command", metavar="CMD", help="Run this after installing and before the build.")
@click.option("--no-install-scripts", is_flag=True, help="Do not run packages' install scripts.")
@click.option(
    "--sandbox",
    type=click.Choice(["bwrap", "gvisor", "none"]),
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
def fix(path: Path, output_format: str, patch: Path | None, **flags: Any) -> Exit:
    """Fix a repository's vulnerable packages on a new branch, proved by its own tests."""
    user, repo_config, now = config.load_user(), config.load_repo(path).excluding(flags["exclude"]), datetime.now(UTC)
    sandbox, settings = _overlay(user.sandbox, flags), _overlay(user.fix, flags)
    if patch and not os.access(patch if patch.exists() else patch.absolute().parent, os.W_OK):
        raise BadInput(f"{patch} cannot be written; create its folder or choose another file")
    if flags["test_command"] is not None and not flags["test_command"].strip():
        raise BadInput("--test-command is empty; give a command, or leave the flag out")

    def commands(lockfile: str) -> Commands:
        own = repo_config.commands_for(lockfile)
        return Commands(
            test=_first(flags["test_command"], *(c.test_command for c in own)),
            build=_first(flags["build_command"], *(c.build_command for c in own)),
            setup=_first(flags["setup_command"], *(c.setup_command for c in own), sandbox.setup_command),
            install_scripts=not flags["no_install_scripts"],
        )

    request = task.Request(
        repo=Repo.open(path),
        config=repo_config,
        policy=Policy(
            cutoff=min(now - timedelta(days=settings.cooldown_days), _moment(flags["as_of"]) or now),
            max_method=Method(settings.max_method),
            packages=frozenset(flags["packages"]),
            advisories=frozenset(flags["ids"]),
            severity=flags["severity"],
            fail_on=flags["fail_on"],
            production_only=flags["production_only"],
            skipped=frozenset(flags["skip"]),
            allow_unexercised=settings.allow_unexercised,
            allow_untested=flags["allow_untested"],
            engines=settings.engines,
        ),
        commands=commands,
        sandbox=flags["sandbox"],
        limits=Limits(sandbox.timeout_seconds, sandbox.memory_mb),
        grants=Grants.parse(sandbox),
        now=now,
        patch=patch,
        dry_run=flags["dry_run"],
        imports=not flags["no_imports"],
    )
    say = output.progress()
    try:
        advisories = open_advisories(flags["advisory_paths"], None if flags["offline"] else user.advisories, say)
        report = task.fix(request, advisories, say)
    except BaseException as error:
        output.warn(record.failed(request, error))
        raise
    output.warn(record.finished(request, report))
    if output_format in options.STANDARD_FORMATS:
        from codegenie.tasks.vuln.results import results

        output.show_standard(output_format, results(report, request, foresee=output_format == "sarif"))
    elif output_format == "json":
        output.warn(report.warnings)
        output.show_json(report)
    else:
        output.show(render.markdown(report) if output_format == "markdown" else render.text(report))
    return report.exit_code


Settings = TypeVar("Settings", config.SandboxSettings, config.FixSettings)


def _overlay(settings: Settings, flags: dict[str, Any]) -> Settings:
    """A flag adds to the setting of the same name if that is a list, and otherwise replaces it."""
    given = {
        name: getattr(settings, name) + value if isinstance(value, tuple) else value
        for name in settings.__struct_fields__
        if (value := flags[name]) is not None and value is not False
    }
    try:
        return msgspec.convert(msgspec.structs.asdict(settings) | given, type(settings))
    except msgspec.ValidationError as error:
        raise BadInput(f"a flag's value is out of range: {error}") from error


def _first(*commands: str | None) -> str | None:
    return next((command for command in commands if command is not None), None)


def _moment(text: str | None) -> datetime | None:
    """A date stands for its whole day."""
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError as error:
        raise BadInput(f"--as-of {text!r} is not a date; write it as YYYY-MM-DD") from error
    if len(text) <= len("YYYY-MM-DD"):
        moment = datetime.combine(moment, time(23, 59, 59, 999000))
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
