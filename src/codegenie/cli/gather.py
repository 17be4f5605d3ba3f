from pathlib import Path

import click

from codegenie.cli import options, output
from codegenie.errors import Exit
from codegenie.gather import deep, run
from codegenie.gather.outcome import GatherResult
from codegenie.gather.ownership import DOCUMENT, REPORT
from codegenie.gather.snapshot import CONTEXT
from codegenie.gather.words import joined, plural


@click.command()
@options.repository
@click.option("--no-cache", is_flag=True, help="Read every file and run every probe again.")
@click.option(
    "--out", metavar="DIR", type=click.Path(file_okay=False, path_type=Path), help=f"Write here, not to {CONTEXT}."
)
@click.option("--deep", "go_deep", is_flag=True, help="Also run the outside tools that are installed, in the sandbox.")
@click.option("--fetch-docs", is_flag=True, help="First download the pages that your settings list as docs.")
@click.option(
    "--sandbox", type=click.Choice(["bwrap", "none"]), default="bwrap", help="`none` runs --deep with no isolation."
)
@click.option(
    "--image", metavar="PATH", type=click.Path(exists=True), help="With --deep, scan this image archive or OCI layout."
)
@options.exclude
@options.advisory_paths
@options.formats()
def gather(
    path: Path,
    no_cache: bool,
    out: Path | None,
    go_deep: bool,
    fetch_docs: bool,
    sandbox: str,
    image: str | None,
    exclude: tuple[str, ...],
    advisory_paths: tuple[Path, ...],
    output_format: str,
) -> Exit:
    """Write down a repository's facts, for people and for agents."""
    if image and not go_deep:
        raise click.UsageError("--image needs --deep")
    chosen = run.GatherOptions(
        out, not no_cache, exclude, advisory_paths, deep.DeepOptions(sandbox, image) if go_deep else None
    )
    unfetched = _fetch_docs() if fetch_docs else []
    result = run.gather(path, chosen)
    output.warn([*unfetched, *result.warnings])
    if output_format == "json":
        output.show_json(result)
    else:
        output.show(_text(result, out or path / CONTEXT))
    return max(result.exit_code, Exit.UNAVAILABLE) if unfetched else result.exit_code


def _fetch_docs() -> list[str]:
    from codegenie.gather import fetch

    return fetch.docs()


def _text(result: GatherResult, folder: Path) -> str:
    states = result.probes.values()
    counts = {status: sum(state.status == status for state in states) for status in ("ok", "skipped", "failed")}
    probes = joined(f"{count} {status}" for status, count in counts.items() if count)
    cached = sum(state.cached for state in states)
    flags = joined(f"{count:,} {severity}" for severity, count in result.flags.items() if count)
    return "\n".join(
        [
            *(line.replace("`", "") for line in result.headlines),
            "",
            f"Risk flags: {flags or 'none from the probes that ran'}.",
            f"Probes: {probes}; {cached} from the cache. {plural(result.files, 'file')}.",
            f"Read {folder / REPORT}. The data is in {DOCUMENT} beside it.",
        ]
    )
