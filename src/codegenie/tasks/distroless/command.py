"""The flags of this task."""

from typing import TYPE_CHECKING

import click

from codegenie.tasks.contract import Order, Outcome, Say, Task

if TYPE_CHECKING:
    from codegenie.tasks.distroless.report import Report

_OPTIONS = (
    click.Option(
        ["--target"],
        metavar="NAME",
        help="The images to move to: chainguard, google or your own.  [default: chainguard]",
    ),
    click.Option(
        ["--dockerfile", "dockerfiles"], multiple=True, metavar="FILE", help="Only this one, by its path from PATH."
    ),
    click.Option(["--stage"], metavar="NAME", help="The stage that you ship.  [default: the last]"),
    click.Option(
        ["--builder"],
        type=click.Choice(["buildah", "docker", "none"]),
        default="buildah",
        show_default=True,
        help="`docker` has your daemon run the build, outside the sandbox.",
    ),
)


def _run(order: Order, say: Say) -> Outcome:
    from codegenie.tasks.distroless.migrate import migrate

    return migrate(order, say)


def _render(report: "Report", form: str) -> str:
    from codegenie.tasks.distroless.render import shown

    return shown(report, form)


TASK = Task(_OPTIONS, _run, _render)
