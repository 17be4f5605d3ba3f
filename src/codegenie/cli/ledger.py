from pathlib import Path

import click

from codegenie.cli import options, output
from codegenie.errors import BadInput, Exit, UserError
from codegenie.ledger import anchors, audit, chain, store, transfer
from codegenie.ledger.events import Event, new_run_id, open_ledger
from codegenie.ledger.recent import data_of, recent
from codegenie.secrets.redact import redact, redact_values, short
from codegenie.signatures import AllowedSigners, NotVouchedFor
from codegenie.text import textfile


@click.group()
def ledger() -> None:
    """Read, check and carry the record of what has been run."""


@ledger.command()
@click.option("--head", "saved", metavar="HEAD", help="What `ledger head` printed earlier, or a file that holds it.")
@click.option("--anchor", metavar="FILE", type=options.FILE, help="A file that `ledger anchor` wrote earlier.")
@click.option("--signers", metavar="FILE", type=options.FILE, help="The allowed-signers file for --anchor.")
@options.formats()
def verify(saved: str | None, anchor: Path | None, signers: Path | None, output_format: str) -> Exit:
    """Check that no event has been edited, deleted or moved."""
    if (anchor is None) != (signers is None):
        raise BadInput("--anchor and --signers go together: an anchor, and the file of the keys that may sign it")

    def failed(error: UserError, text: str) -> Exit:
        output.show_as(output_format, {"intact": False, "problem": str(error), "head": None, "anchor": None}, text)
        return error.exit_code

    expected, signed = [] if saved is None else [chain.read_head(saved)], None
    if anchor and signers:
        try:
            signed = anchors.check(textfile.read(anchor).readable, anchor, AllowedSigners(signers), anchors.ANCHOR)
        except NotVouchedFor as error:
            return failed(error, f"The anchor vouches for nothing: {error}.")
        expected.append(signed.head)
    with open_ledger() as opened:
        try:
            for each in expected or [chain.START]:
                found = chain.verify(opened, each)
            audit.verify_totals(opened)
            audit.verify_memory(opened)
        except chain.ChainBroken as error:
            return failed(
                error, f"The chain in {opened.path} is broken: {error}.\nRestore it from a copy or an export."
            )
    scope = [] if saved is None else [f"The saved head vouches for {expected[0].seq:,}."]
    scope += [f"The anchor vouches for {signed.head.seq:,}. It was signed by {signed}."] if signed else []
    unknown = "Only --anchor or --head can show that it has not been cut short or wholly rewritten."
    text = f"The chain is intact, with {_events(found.seq)}. {' '.join(scope) or unknown}"
    output.show_as(output_format, {"intact": True, "problem": None, "head": found, "anchor": signed}, text)
    return Exit.DONE


@ledger.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.signing_key(required=True)
@options.formats()
def anchor(file: Path, key: Path, output_format: str) -> None:
    """Sign the chain's end into FILE, for `verify --anchor`."""
    with open_ledger() as opened:
        found = transfer.anchor_to(opened, file, key)
    output.show_as(output_format, {"head": found}, f"Wrote an anchor for {_events(found.seq)} to {file}.")


@ledger.command()
@options.formats()
def head(output_format: str) -> None:
    """Print the chain's end, to keep elsewhere for `verify --head`."""
    with open_ledger() as opened:
        found = chain.require_intact(opened)
    output.show_as(output_format, found, str(found))


@ledger.command()
@click.option("--kind", metavar="KIND", help="Only events of this kind, such as `fix`.")
@click.option("--run", metavar="ID", help="Only the events of this run.")
@click.option("--limit", type=click.IntRange(1, 1 << 40), default=20, metavar="N", help="How many.  [default: 20]")
@options.formats()
def show(kind: str | None, run: str | None, limit: int, output_format: str) -> None:
    """List the latest events."""
    with open_ledger() as opened:
        events, total = recent(opened, limit, kind and redact(kind), run and redact(run))
    lines = [_describe(event) for event in events] or ["No events match." if kind or run else "No events."]
    if total > len(events):
        lines.append(f"The last {len(events):,} of {_events(total)}; --limit shows more.")
    listed = [event._asdict() | {"data": data_of(event)} for event in events]
    output.show_as(output_format, {"events": listed, "total": total}, "\n".join(lines))


@ledger.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.signing_key(required=False)
@options.formats()
def export(file: Path, key: Path | None, output_format: str) -> None:
    """Write every event to FILE, for `ledger import` elsewhere."""
    with open_ledger() as opened:
        found = transfer.export_to(opened, file, key)
    output.show_as(output_format, {"head": found}, f"Wrote {_events(found.seq)} to {file}{', signed' if key else ''}.")


@ledger.command("import")
@click.argument("file", type=options.FILE)
@click.option(
    "--signers", metavar="FILE", type=options.FILE, help="Require a signature by a key that this file allows."
)
@options.formats()
def import_(file: Path, signers: Path | None, output_format: str) -> None:
    """Add the events of an exported FILE that this ledger lacks."""
    with open_ledger() as opened:
        result = transfer.import_from(opened, file, AllowedSigners(signers) if signers else None)
    signature = f"It was signed by {result.signed}." if result.signed else "No signature was checked (--signers)."
    output.show_as(output_format, result, f"Added {_events(result.added)}; {result.known:,} already here. {signature}")


@ledger.command()
@options.formats()
def purge(output_format: str) -> None:
    """Remove the stored patches, results and logs. The events stay."""
    result = {"freed_bytes": store.purge()}
    with open_ledger() as opened:
        opened.append("ledger.purge", new_run_id(), "", result)
    output.show_as(output_format, result, f"The store is empty; {result['freed_bytes'] / 1e6:,.1f} MB freed.")


def _events(number: int) -> str:
    return "1 event" if number == 1 else f"{number:,} events"


def _describe(event: Event) -> str:
    data = redact_values(data_of(event))
    if isinstance(data, dict):
        data = ", ".join(f"{name}: {_brief(value)}" for name, value in data.items() if value not in (None, "", [], {}))
    fields = (f"{event.time[:19].replace('T', ' ')}Z", event.kind, event.run, event.actor, event.subject)
    title = "  ".join(short(field, 80) for field in fields).rstrip()
    return f"{event.seq:<6} {title}\n       {short(str(data), 240)}"


def _brief(value: object) -> str:
    if isinstance(value, list):
        return f"[{len(value)}]"
    return "{...}" if isinstance(value, dict) else short(str(value), 70)
