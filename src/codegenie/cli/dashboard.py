from contextlib import suppress
from pathlib import Path

import click

from codegenie.cli import output
from codegenie.errors import Exit


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8642, show_default=True, help="0 takes a free one.")
@click.option(
    "--bench-root",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where the benches are, if they have moved since they were run.",
)
def dashboard(port: int, bench_root: Path | None) -> Exit:
    """Serve read-only pages about fixes, evaluations, memory and spend, on this machine alone."""
    from codegenie.dashboard.server import listen

    with listen(port, bench_root, output.note) as server, suppress(KeyboardInterrupt):
        output.show(f"http://127.0.0.1:{server.server_port}/")
        output.note("Open that in a browser. Ctrl-C stops it.")
        server.serve_forever()
    return Exit.DONE
