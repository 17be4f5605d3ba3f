from datetime import UTC, datetime
from pathlib import Path

import click

from codegenie import config
from codegenie.advisories.source import open_advisories
from codegenie.cli import options, output
from codegenie.errors import Exit
from codegenie.fleet import answer
from codegenie.fleet.find import find as find_in
from codegenie.fleet.packages import open_packages

_SLOW_TO_IMPORT = ("run", "scan", "worker")


class _Commands(click.Group):
    """Imports what reads repositories only when it is used, so that `find` answers at once."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*self.commands, *_SLOW_TO_IMPORT])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SLOW_TO_IMPORT:
            return super().get_command(ctx, cmd_name)
        from codegenie.cli import fleet_work

        command: click.Command = getattr(fleet_work, cmd_name)
        return command


@click.group(cls=_Commands)
def fleet() -> None:
    """Gather, scan and fix many repositories, and find who has a vulnerability."""


@fleet.command()
@click.argument("query", metavar="ID|PACKAGE[@RANGE]")
@options.advisory_paths
@options.offline
@options.formats("markdown")
def find(query: str, advisory_paths: tuple[Path, ...], offline: bool, output_format: str) -> Exit:
    """Say who has an advisory, such as CVE-2024-4068, or a package, such as 'braces@<3.0.3'.

    It answers from what `fleet scan` and `fleet run` have stored, with today's advisories.
    """
    advisories = open_advisories(advisory_paths, None if offline else config.load_user().advisories, output.note)
    with open_packages(read_only=True) as packages:
        found = find_in(query, packages, advisories, datetime.now(UTC))
    if output_format == "json":
        output.warn(found.warnings)
        output.show_json(found)
    else:
        output.show(answer.markdown(found) if output_format == "markdown" else answer.text(found))
    return found.exit_code
