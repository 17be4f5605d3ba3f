from contextlib import suppress
from pathlib import Path

import click

from codegenie.cli import options, output
from codegenie.errors import Exit


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8642, show_default=True, help="0 takes a free one.")
@click.option(
    "--bench-root",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where the benches are, if they have moved since they were run.",
)
@options.advisory_paths
def dashboard(port: int, bench_root: Path | None, advisory_paths: tuple[Path, ...]) -> Exit:
    """Serve read-only pages about findings, fixes, evaluations and spend, to whoever has the printed address."""
    from codegenie.dashboard.server import Server

    # An address does not pass the redactor, which would mask its token.
    def offer(address: str) -> None:
        click.echo(f"That address has been used. For another browser: {address}", err=True)

    with Server(port, bench_root, advisory_paths, output.note, offer) as server, suppress(KeyboardInterrupt):
        click.echo(server.address)
        output.note("Paste that into a browser; it works once. Ctrl-C stops the dashboard.")
        server.serve_forever()
    return Exit.DONE
