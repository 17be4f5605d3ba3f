"""Arguments that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from codegenie.advisories.records import Severity

Command = TypeVar("Command", bound=Callable[..., object])

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

repository = click.argument("path", default=".", type=FOLDER)
repo = click.option(
    "--repo", default=".", metavar="PATH", type=FOLDER, help="The repository, if it is not this folder."
)
advisory_paths = click.option(
    "--advisories",
    "advisory_paths",
    multiple=True,
    metavar="PATH",
    type=click.Path(exists=True, path_type=Path),
    help="Use this OSV zip, JSON file or folder in place of the index.",
)
offline = click.option(
    "--offline", is_flag=True, help="Use the advisory index, runtimes and base images as they are; fetch none."
)
exclude = click.option(
    "--exclude", multiple=True, metavar="GLOB", help="Pass over these paths, written as in .gitignore."
)
production_only = click.option("--production-only", is_flag=True, help="Set aside findings in development packages.")
no_imports = click.option("--no-imports", is_flag=True, help="Do not look for the code that imports each package.")
disk = click.option(
    "--disk",
    "disk_mb",
    type=click.IntRange(1, 1 << 30),
    metavar="MB",
    help="The limit on what each command writes.  [default: 16384]",
)

STANDARD_FORMATS = ("sarif", "cyclonedx", "openvex")


def severity(flag: str, text: str) -> Callable[[Command], Command]:
    return click.option(
        flag,
        type=click.Choice(["low", "medium", "moderate", "high", "critical"], case_sensitive=False),
        default="low",
        callback=lambda context, parameter, value: Severity(value.replace("moderate", "medium")),
        help=text,
    )


fail_on = severity("--fail-on", "Let only findings this severe or worse set the exit code.")


def formats(*extra: str) -> Callable[[Command], Command]:
    choice = click.Choice(["text", "json", *extra])
    return click.option(
        "--format", "output_format", type=choice, default="text", show_default=True, help="What to print."
    )


FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def signing_key(required: bool) -> Callable[[Command], Command]:
    about = "Sign with this private SSH key, or the public half of one that ssh-agent holds."
    return click.option("--key", required=required, metavar="SSH_KEY", type=FILE, help=about)
