from datetime import UTC, datetime
from pathlib import Path

import click

from codegenie import config
from codegenie.advisories.source import open_advisories
from codegenie.cli import options, output
from codegenie.ecosystems.files import Folder
from codegenie.errors import Exit
from codegenie.scan import findings, render


@click.command()
@options.repository
@options.advisory_paths
@options.offline
@options.formats()
def scan(path: Path, advisory_paths: tuple[Path, ...], offline: bool, output_format: str) -> Exit:
    """List the vulnerable packages in a repository's lockfiles."""
    settings, repo_config = config.load_user().advisories, config.load_repo(path)
    advisories = open_advisories(advisory_paths, None if offline else settings, output.note)
    result, _ = findings.scan(Folder(path), advisories, repo_config, datetime.now(UTC).date())
    for warning in result.warnings:
        output.note(f"warning: {warning}")
    if output_format == "json":
        output.show_json(result)
    else:
        output.show(render.text(result))
    return result.exit_code()
