import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import click

from codegenie import config
from codegenie.cli import options, output
from codegenie.cli.options import FOLDER
from codegenie.context.task_classes import VULN_REMEDIATION
from codegenie.errors import BadInput, Exit
from codegenie.eval.bench import Bench
from codegenie.learn import builder, examples, loop, views
from codegenie.learn.daemon import serve
from codegenie.learn.induce import Induced
from codegenie.ledger import episodes, switches
from codegenie.ledger.events import new_run_id
from codegenie.ledger.iterations import clean_up_dead, iteration
from codegenie.ledger.memory import open_memory
from codegenie.recipes import model, tripwires
from codegenie.recipes.example import Example
from codegenie.repo.repository import Repo
from codegenie.sandbox.job import ISOLATIONS
from codegenie.secrets.redact import short
from codegenie.text import textfile


def _pass_options(command: options.Command) -> options.Command:
    for option in (
        options.formats(),
        click.option("--sandbox", type=click.Choice(ISOLATIONS), default="bwrap", help="The isolation."),
        options.offline,
        options.advisory_paths,
        click.option(
            "--bench-root",
            "bench",
            metavar="DIR",
            type=FOLDER,
            callback=lambda context, parameter, root: Bench(root, VULN_REMEDIATION.name) if root else None,
            help="Also use its vuln-remediation bench: training cases as examples, validation cases to verify on.",
        ),
        click.option("--repo", "repos", multiple=True, metavar="PATH", type=FOLDER, help="Verify on this repository."),
    ):
        command = option(command)
    return command


def _print_pass(output_format: str, summary: loop.PassSummary) -> None:
    output.warn(summary.warnings)
    output.show_as(output_format, summary, "\n".join(views.pass_lines(summary)))


def _keep(output_format: str, found: Iterable[tuple[Example, Induced]]) -> None:
    with open_memory() as memory:
        kept = [
            (*episodes.add_example(memory.ledger, example.subject, example.encode(), example.origin), example, induced)
            for example, induced in found
        ]
    output.show_as(output_format, *views.added(kept))


@click.group()
def learn() -> None:
    """Turn repairs of breaking upgrades into recipes, which go live only through a gate."""


@learn.command()
@click.argument("repo", type=FOLDER)
@click.argument("commit")
@options.formats()
def add(repo: Path, commit: str, output_format: str) -> None:
    """Keep as an example a commit that upgrades a package and adapts the code."""
    _keep(output_format, examples.from_commit(Repo.open(repo), commit))


@learn.command()
@click.argument("repo", type=FOLDER)
@click.option("--limit", type=click.IntRange(1), default=200, show_default=True, help="How many commits to read.")
@options.formats()
def mine(repo: Path, limit: int, output_format: str) -> None:
    """Find such commits in a repository's history."""
    _keep(output_format, examples.mine(Repo.open(repo), limit, output.progress()))


@learn.command()
@_pass_options
def run(output_format: str, **flags: Any) -> Exit:
    """Build candidates from the examples, verify each, and promote those that pass."""
    request = loop.LearnRequest(config.load_user(), **flags)
    with open_memory() as memory, loop.open_pass(memory, request, output.progress()) as work:
        summary = work.run()
    _print_pass(output_format, summary)
    return summary.exit_code


@learn.command()
@_pass_options
@click.option("--passes", type=click.IntRange(1), metavar="N", help="End after so many.")
def daemon(output_format: str, passes: int | None, **flags: Any) -> Exit:
    """Keep learning, one package at a time, until `learn stop`."""
    request = loop.LearnRequest(config.load_user(), **flags)
    with open_memory() as memory:
        return serve(memory, request, passes, partial(_print_pass, output_format), output.progress())


@learn.command("list")
@options.formats()
def list_(output_format: str) -> None:
    """List the recipes, skills and examples."""
    with open_memory() as memory:
        clean_up_dead(memory)
        found = views.listing(memory)
    output.show_as(output_format, found, found.text())


@learn.command()
@click.argument("id")
@options.formats()
def show(id: str, output_format: str) -> None:
    """Print an entry, and every step that it has taken."""
    with open_memory() as memory:
        output.show_as(output_format, *views.shown(memory, memory.named(id)))


@learn.command()
@click.argument("id")
@click.option("--reason", default="retired by command", metavar="TEXT", help="Why, for the ledger.")
@options.formats()
def retire(id: str, reason: str, output_format: str) -> None:
    """Take an entry out of use for good."""
    with open_memory() as memory:
        changed = memory.retire(id, new_run_id(), short(reason, 1000))
        entry = memory.named(id)
    text = f"{entry.id}, a {entry.kind} for {entry.name}, {'is now' if changed else 'was already'} retired."
    output.show_as(output_format, views.ListedEntry.of(entry), text)


@learn.command()
@click.argument("example")
@options.formats()
def forget(example: str, output_format: str) -> None:
    """Delete an example and its code. What was built from it stays."""
    with open_memory() as memory:
        if not episodes.forget_example(memory.ledger, short(example)):
            raise BadInput(f"no one example has the id {short(example, 60)!r}; `codegenie learn list` shows the ids")
    output.show_as(output_format, {"forgotten": example}, f"The example {example} is deleted.")


@learn.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("ids", metavar="[ID]...", nargs=-1)
@options.formats()
def export(folder: Path, ids: tuple[str, ...], output_format: str) -> None:
    """Write entries to FOLDER, one file each. By default, the live ones."""
    with open_memory() as memory:
        entries = list(map(memory.named, ids)) or memory.select("state = 'live'")
    names = ["{}-{}.yaml".format(re.sub(r"\W+", "-", entry.subject), entry.id) for entry in entries]
    files = {folder / name: model.decode(entry.content, entry.id) for name, entry in zip(names, entries, strict=True)}
    for path, content in files.items():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            path.write_text(model.dump(content), encoding="utf-8")
        except OSError as error:
            raise BadInput(f"{path} cannot be written ({error.strerror}); choose another folder") from error
    output.show_as(output_format, {"files": list(map(str, files))}, "\n".join(map(str, files)) or "No entry is live.")


@learn.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@options.formats()
def import_(files: tuple[Path, ...], output_format: str) -> None:
    """Add exported FILES as candidates, all or none."""
    contents = {path: model.load(textfile.decode(str(path), textfile.read_bytes(path, str(path)))) for path in files}
    with open_memory() as memory, iteration(memory) as run, memory.ledger.transaction():
        entries = [
            memory.add(run, builder.draft(content, f"imported from {path.name}")) for path, content in contents.items()
        ]
    for path, content in contents.items():
        output.warn(f"{path} {what}, so it will not pass the gate." for what in tripwires.screen(content))
    lines = []
    for path, entry in zip(contents, entries, strict=True):
        known = "" if entry.iteration == run else " that was here already"
        lines.append(f"{path} is {entry.id}, a {entry.state} {entry.kind}{known}.")
    output.show_as(output_format, {"entries": list(map(views.ListedEntry.of, entries))}, "\n".join(lines))


@learn.command()
@click.option("--reason", default="by command", metavar="TEXT", help="Why, for the ledger.")
@options.formats()
def stop(reason: str, output_format: str) -> None:
    """Promote nothing more, in any process, until `learn resume`."""
    with open_memory() as memory:
        switches.stop(memory.ledger, short(reason, 1000) or "by command")
    output.show_as(
        output_format, {"stopped": True}, "Learning is stopped. Live entries stay in use until they are retired."
    )


@learn.command()
@options.formats()
def resume(output_format: str) -> None:
    """Undo `learn stop`."""
    with open_memory() as memory:
        switches.stop(memory.ledger, None)
    output.show_as(output_format, {"stopped": False}, "Learning is allowed again.")


@learn.command()
@options.formats()
def status(output_format: str) -> None:
    """Show the stop switch, the daemon's heartbeat, today's budget, and which upgrades break."""
    settings = config.load_user().learn
    with open_memory() as memory:
        budget = switches.LearningBudget(settings.max_day_usd, settings.max_day_verifications)
        output.show_as(output_format, *views.status(memory, budget))
