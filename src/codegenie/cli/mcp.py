from importlib.util import find_spec
from pathlib import Path

import click

from codegenie.cli import options
from codegenie.errors import Exit, Unavailable


@click.command()
@options.repo
def mcp(repo: Path) -> Exit:
    """Serve the queries, scan, skills and bundles to a coding agent, over standard input and output."""
    if not (find_spec("mcp") and find_spec("mcp_types")):
        raise Unavailable(
            "this needs version 2 of the MCP SDK; install codegenie with its extra: `pipx install '.[mcp]'`"
        )
    from codegenie.mcp.server import serve

    serve(repo)
    return Exit.DONE
