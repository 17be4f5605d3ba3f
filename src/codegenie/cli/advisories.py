from contextlib import closing
from pathlib import Path

import click
import msgspec

from codegenie import config
from codegenie.advisories import files
from codegenie.advisories.index import Index, index_path
from codegenie.advisories.source import DataAge, ecosystems_to_sync
from codegenie.cli import options, output
from codegenie.ecosystems.supported import ECOSYSTEM_NAMES
from codegenie.errors import BadInput, Exit, Unavailable
from codegenie.scan.render import count


@click.group()
def advisories() -> None:
    """Manage the index of OSV advisories."""


@advisories.command()
@click.option("--url", help="A server laid out like OSV's dumps, in place of the configured one.")
@click.option("--full", is_flag=True, help="Download the whole dump, not only what has changed.")
@click.option(
    "--ecosystem",
    "more",
    multiple=True,
    type=click.Choice(ECOSYSTEM_NAMES, case_sensitive=False),
    help="Sync this ecosystem too. By default: npm, PyPI, and those that the index holds.",
)
@options.formats()
def sync(url: str | None, full: bool, more: tuple[str, ...], output_format: str) -> Exit:
    """Download new and changed advisories, and the KEV and EPSS feeds."""
    from codegenie.advisories.feeds import sync_feeds
    from codegenie.advisories.sync import NoDump
    from codegenie.advisories.sync import sync as sync_index

    index, settings = _open_index(), config.load_user().advisories
    settings = msgspec.structs.replace(settings, url=url or settings.url)

    def sync_the_feeds() -> None:
        for warning in sync_feeds(index.exploits, settings.feeds()):
            output.note(f"warning: {warning}")

    fetched, absent, wanted = 0, [], list(dict.fromkeys([*ecosystems_to_sync(index), *more]))
    try:
        for ecosystem in wanted:
            try:
                fetched += sync_index(index, settings.url, ecosystem, output.note, full=full)
            except NoDump as error:  # a mirror may carry one ecosystem alone
                absent.append(f"no {ecosystem} advisories were found: {error}")
                held = index.coverage().get(ecosystem)
                if len(absent) == len(wanted) or ecosystem in more or (held and held.synced):
                    raise
    except Unavailable as error:
        sync_the_feeds()  # they have servers of their own
        holds = "; ".join(map(str, _ages(index))) or "nothing"
        raise Unavailable(
            f"{error}. The index is unchanged by that download and holds {holds}. "
            "Try again, or use `codegenie advisories import PATH`"
        ) from error
    sync_the_feeds()
    for warning in absent:
        output.note(f"warning: {warning}")
    _show(index, output_format, f"Fetched {count(fetched, 'record')}.", fetched=fetched)
    return Exit.BAD_INPUT if any(c.synced and c.synced.skipped for c in index.coverage().values()) else Exit.DONE


@advisories.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@options.formats()
def import_(paths: tuple[Path, ...], output_format: str) -> Exit:
    """Add advisories from OSV zips, JSON files or folders of them."""
    index = _open_index()
    problems: list[str] = []
    with index.transaction():
        imported, _ = index.add(files.read(files.expand(paths), problems))
    for problem in problems:
        output.note(f"error: {problem}")
    if not (imported or problems):
        raise BadInput(
            f"{', '.join(map(str, paths))} holds no OSV records; name an OSV zip, a JSON file or a folder of them"
        )
    _show(index, output_format, f"Read {count(imported, 'record')}.", imported=imported, problems=problems)
    return Exit.BAD_INPUT if problems else Exit.DONE


@advisories.command()
@options.formats()
def status(output_format: str) -> Exit:
    """Show what the index holds, and how old it is."""
    index = _open_index()
    empty = not index.coverage()
    advice = " It is empty; run `codegenie advisories sync` or `codegenie advisories import PATH`." if empty else ""
    _show(index, output_format, f"The index is {index_path()}.{advice}")
    return Exit.UNAVAILABLE if empty else Exit.DONE


def _open_index() -> Index:
    """The user's index, closed when the command ends, which is when SQLite moves its log into the one file."""
    return click.get_current_context().with_resource(closing(Index(index_path())))


def _ages(index: Index) -> list[DataAge]:
    return [DataAge.of(coverage) for coverage in index.coverage().values()]


def _show(index: Index, output_format: str, headline: str, **fields: object) -> None:
    feeds = list(index.exploits.ages.values())
    if output_format == "json":
        output.show_json({"advisories": _ages(index), "feeds": feeds, **fields})
    else:
        output.show("\n".join([headline, *(f"{age}." for age in (*_ages(index), *feeds))]))
