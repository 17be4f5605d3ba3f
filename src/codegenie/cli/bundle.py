from pathlib import Path

import click

from codegenie.cli import options, output
from codegenie.errors import Exit


@click.command()
@click.argument("task")
@options.repo
@click.option("--seed", "seeds", multiple=True, metavar="FILE", help="Put first what is near this file. Repeatable.")
@click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="In place of the manifest's budget of tokens.")
@click.option("--max-files", type=click.IntRange(1), metavar="N", help="In place of the manifest's budget of files.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["markdown", "json"]),
    default="markdown",
    show_default=True,
    help="What to print.",
)
def bundle(
    task: str, repo: Path, seeds: tuple[str, ...], max_tokens: int | None, max_files: int | None, output_format: str
) -> Exit:
    """Print what to read for a task, within a budget.

    TASK is repo-map, vuln-remediation, distroless, or the name of a manifest of your own.
    """
    from codegenie.context.bundle.build import build
    from codegenie.context.facts import Context

    output.show_exact(build(Context(repo), task, seeds, max_tokens, max_files, output_format))
    return Exit.DONE
