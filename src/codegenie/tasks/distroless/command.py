"""The flags of this task."""

from typing import TYPE_CHECKING

import click

from codegenie.tasks.contract import Say, Task

if TYPE_CHECKING:
    from codegenie.tasks.distroless.report import Report
    from codegenie.tasks.request import Request

_OPTIONS = (
    click.Option(
        ["--target"],
        metavar="NAME",
        help="(distroless) The images to move to: chainguard, google or your own.  [default: chainguard]",
    ),
    click.Option(
        ["--dockerfile", "dockerfiles"],
        multiple=True,
        metavar="FILE",
        help="(distroless) Only this one, by its path from PATH.",
    ),
    click.Option(["--stage"], metavar="NAME", help="(distroless) The stage that you ship.  [default: the last]"),
    click.Option(
        ["--builder"],
        type=click.Choice(["buildah", "docker", "none"]),
        default="buildah",
        show_default=True,
        help="(distroless) `docker` has your daemon run the build, outside the sandbox.",
    ),
)


def _run(request: "Request", say: Say) -> "Report":
    from codegenie.tasks.distroless.migrate import migrate

    return migrate(request, say)


def _render(report: "Report", form: str) -> str:
    from codegenie.tasks.distroless.render import shown

    return shown(report, form)


TASK = Task(_OPTIONS, _run, _render)
