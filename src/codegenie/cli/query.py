from pathlib import Path

import click

from codegenie.cli import options, output
from codegenie.errors import Exit
from codegenie.gather import freshness, search


@click.group()
def query() -> None:
    """Ask a question of a repository's facts. They are brought up to date first."""


@query.command()
@click.argument("words", nargs=-1, required=True)
@click.option(
    "--repo",
    default=".",
    metavar="PATH",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The repository, if it is not this folder.",
)
@click.option("--limit", default=10, type=click.IntRange(1, 1000), show_default=True, help="The most results to print.")
@options.formats()
def docs(words: tuple[str, ...], repo: Path, limit: int, output_format: str) -> Exit:
    """Search notes, decisions, agent instructions and your outside documents."""
    answer = search.ask(repo, words, limit)
    if isinstance(answer.freshness, freshness.Stale):
        output.warn([f"the index is {freshness.describe(answer.freshness)}; run `codegenie gather` to see why"])
    if output_format == "json":
        output.show_json(answer)
    else:
        hits = (f"{h.file}:{h.line} ({h.source}) {h.title}\n  {h.excerpt}".rstrip() for h in answer.results)
        output.show("\n\n".join(hits) or "Nothing matched.")
    return Exit.DONE
