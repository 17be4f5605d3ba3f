from datetime import UTC, datetime
from pathlib import Path

import click

from codegenie import config
from codegenie.advisories.records import Severity
from codegenie.advisories.source import open_advisories
from codegenie.cli import options, output
from codegenie.ecosystems.contract import Lookups
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.errors import Exit
from codegenie.repo.files import Folder
from codegenie.scan import render, scanner


@click.command()
@options.repository
@options.advisory_paths
@options.offline
@options.exclude
@options.fail_on
@options.production_only
@options.no_imports
@click.option("--env", multiple=True, metavar="NAME[=VALUE]", help="Fill in this variable in an index's URL.")
@click.option("--registry-host", "hosts", multiple=True, metavar="HOST[:PORT]", help="Also ask an index on this host.")
@options.formats("markdown", *options.STANDARD_FORMATS)
def scan(
    path: Path,
    advisory_paths: tuple[Path, ...],
    offline: bool,
    exclude: tuple[str, ...],
    fail_on: Severity,
    production_only: bool,
    no_imports: bool,
    env: tuple[str, ...],
    hosts: tuple[str, ...],
    output_format: str,
) -> Exit:
    """List the vulnerable packages in a repository's lockfiles."""
    user, repo_config = config.load_user(), config.load_repo(path).excluding(exclude)
    advisories = open_advisories(advisory_paths, None if offline else user.advisories, output.note)
    now = datetime.now(UTC)
    lookups = Lookups.for_scan(path, user.sandbox, now, offline, env, hosts)
    result, inventories = scanner.scan(Folder(path), advisories, repo_config, now, lookups)
    result = result.judged(fail_on, production_only)
    used = (ecosystem_named(each.ecosystem) for each in inventories)
    reads_code = any(each.language or each.find_calls for each in used) or any(each.imported for each in inventories)
    if (result.findings or result.ignored) and reads_code and not no_imports:
        from codegenie.context.usage import annotate
        from codegenie.scan.calls import with_calls

        result = with_calls(annotate(result, inventories, path), inventories, advisories.index, lookups)
    if output_format in options.STANDARD_FORMATS:
        from codegenie.scan.formats.results import Results

        output.show_standard(output_format, Results.of(result, inventories, path.resolve().name, now))
        return result.exit_code()
    output.warn(result.warnings)
    if output_format == "json":
        output.show_json(result)
    elif output_format == "markdown":
        from codegenie.scan.markdown import markdown

        output.show(markdown(result))
    else:
        output.show(render.text(result))
    return result.exit_code()
