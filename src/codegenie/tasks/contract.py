"""What a task class must provide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import click

    from codegenie.scan.formats.results import Results
    from codegenie.tasks.report import TaskReport
    from codegenie.tasks.request import Request

Say = Callable[[str], None]
"""Shows the user one line of progress."""


def quiet(text: str) -> None:
    """A `Say` for a process whose only output is its result."""


@dataclass(frozen=True)
class Task:
    """Each task's `command.py` defines one. Every `fix` imports them all, so they put off their heavy imports."""

    options: Sequence["click.Option"]  # the flags that only this task takes; each is a field of `Options`
    run: Callable[["Request", Say], "TaskReport"]
    render: Callable[[Any, str], str]  # gives the task's report as "text" or "markdown"
    results: Callable[[Any, "Request", str], "Results"] | None = None  # gives it for SARIF, CycloneDX or OpenVEX
    describe: Callable[[Any], str] | None = None  # gives it for a pull request, if the Markdown does not serve
