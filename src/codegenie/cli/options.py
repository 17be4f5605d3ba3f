"""Arguments that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., object])

repository = click.argument("path", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
advisory_paths = click.option(
    "--advisories",
    "advisory_paths",
    multiple=True,
    metavar="PATH",
    type=click.Path(exists=True, path_type=Path),
    help="Use this OSV zip, JSON file or folder in place of the index.",
)
offline = click.option("--offline", is_flag=True, help="Use the advisory index as it is, without syncing.")


def formats(*extra: str) -> Callable[[Command], Command]:
    choice = click.Choice(["text", "json", *extra])
    return click.option(
        "--format", "output_format", type=choice, default="text", show_default=True, help="What to print."
    )
