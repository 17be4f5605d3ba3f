"""The commands of `fleet` that read repositories."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec
from click.core import ParameterSource

from codegenie import config
from codegenie.cli import options, output
from codegenie.cli.fix import fix, read_options
from codegenie.errors import BadInput, Exit, Unavailable
from codegenie.fleet import listing, payloads, render
from codegenie.fleet import scan as scanning
from codegenie.fleet.job import MACHINE_FLAGS, on_machine
from codegenie.fleet.machine import Machine
from codegenie.fleet.packages import open_packages
from codegenie.fleet.portfolio import RepoRow
from codegenie.fleet.results import StoredResult
from codegenie.fleet.run import FleetRequest, Submit, local_pool, run_fleet
from codegenie.fleet.webhook import poster
from codegenie.forges import hosts
from codegenie.ledger.memory import Memory, open_memory
from codegenie.ledger.store import Store, open_store
from codegenie.sandbox.workers import cores
from codegenie.secrets.redact import redact_values
from codegenie.tasks.options import Options
from codegenie.text import textfile

if TYPE_CHECKING:
    from codegenie.fleet.temporal import Server

_IN_FLIGHT = 100
_queue = click.option("--task-queue", default="codegenie", show_default=True, metavar="NAME", help="Temporal's queue.")
_list = click.argument("file", metavar="[LIST]", required=False, type=click.Path(allow_dash=True, path_type=Path))
_organisations = click.option(
    "--org", "organisations", multiple=True, metavar="URL", help="Also this organisation's repositories."
)


@click.command()
@_list
@_organisations
@click.option(
    "--jobs", type=click.IntRange(1, 1000), default=8, show_default=True, metavar="N", help="How many at a time."
)
@click.option("--force", is_flag=True, help="Also read those whose commit has not changed.")
@click.option("--prune", is_flag=True, help="Forget the stored repositories that are not listed.")
@click.option("--offline", is_flag=True, help="Ask no registry about what has no lockfile.")
@options.formats()
def scan(
    file: Path | None,
    organisations: tuple[str, ...],
    jobs: int,
    force: bool,
    prune: bool,
    offline: bool,
    output_format: str,
) -> Exit:
    """Store the packages of each repository in LIST, for `fleet find`. None of their code is run."""
    user, say = config.load_user(), output.progress()
    hosts.mask_tokens(user)
    found = _collect(file, organisations, user, say)
    with open_packages() as packages:
        result = scanning.Scanner(packages, user, offline, force).scan_all(found, jobs, prune, say)
    if output_format == "json":
        output.show_json(result)
    else:
        output.show(scanning.text(result))
    return result.exit_code


@click.command()
@_list
@_organisations
@click.option(
    "--jobs",
    type=click.IntRange(1, 1000),
    metavar="N",
    help=f"How many at a time.  [default: one for each core; {_IN_FLIGHT} with --temporal]",
)
@click.option("--force", is_flag=True, help="Also run those for which nothing has changed.")
@click.option(
    "--push", is_flag=True, help="Push the branch to each URL. Without this or --open-pr, a URL is a dry run."
)
@click.option("--webhook", metavar="VARIABLE", help="Post the summary to the URL that this variable holds.")
@click.option("--temporal", metavar="ADDRESS", help="Have `fleet worker` processes do the work, through this server.")
@_queue
@options.formats("markdown")
def run(
    file: Path | None,
    organisations: tuple[str, ...],
    jobs: int | None,
    force: bool,
    push: bool,
    webhook: str | None,
    temporal: str | None,
    task_queue: str,
    output_format: str,
    **flags: Any,
) -> Exit:
    """Work through LIST, which has one path or git URL a line.

    It takes the flags of `fix`. Nothing is pushed without --push or --open-pr.
    """
    given, user, say = read_options(flags), config.load_user(), output.progress()
    hosts.keep_tokens_out(user, given)
    post = poster(webhook) if webhook else None
    blank = Options(task=given.task)
    shared, own = on_machine(given, blank), on_machine(blank, given)
    found = _collect(file, organisations, user, say)
    settings, jobs = given.applied_to(user.fix), jobs or (_IN_FLIGHT if temporal else cores())
    with open_memory() as memory, open_store() as store, open_packages() as packages:
        if temporal:
            pool = _temporal_pool(_server(temporal, task_queue, user), memory, shared, own, say)
            if settings.model:
                output.warn(["workers call no model, so only recipes repair"])
            settings = msgspec.structs.replace(settings, model=None)
        else:
            pool = local_pool(Machine(own, say))
        with pool as submit:
            request = FleetRequest(found, shared, settings, jobs, force, push)
            summary, results = run_fleet(request, memory, store, packages, submit, say)
        if output_format == "json":
            rows = (_with_report(row, result, store) for row, result in zip(summary.repos, results, strict=True))
            output.show_json_list(msgspec.structs.replace(summary, repos=[]), "repos", rows)
        else:
            output.show(render.markdown(summary) if output_format == "markdown" else render.text(summary))
    try:
        if post:
            post(summary)
    except Unavailable as error:  # the summary is on standard output already, and stays the only document there
        output.note(f"error: {error}")
        return max(summary.exit_code, error.exit_code)
    return summary.exit_code


@click.command()
@click.option("--temporal", required=True, metavar="ADDRESS", help="The server, as HOST:PORT.")
@_queue
@click.option(
    "--jobs", type=click.IntRange(1, 1000), metavar="N", help="How many at a time.  [default: one for each core]"
)
def worker(temporal: str, task_queue: str, jobs: int | None, **flags: Any) -> Exit:
    """Take jobs from Temporal until stopped."""
    from codegenie.sandbox.box import open_sandbox
    from codegenie.sandbox.job import Limits

    given, say = read_options(flags), output.progress()
    machine = Machine(given, say)
    server = _server(temporal, task_queue, machine.user)
    from codegenie.fleet.temporal import serve

    with open_sandbox(given.sandbox, Limits.of(machine.user.sandbox)):
        pass  # a worker without one would fail every job that it took
    serve(server, machine, jobs or cores(), say)
    return Exit.DONE


run.params += [param for param in fix.params if param.name not in ("path", "patch", "output_format")]
worker.params += [param for param in fix.params if param.name in MACHINE_FLAGS]


def _collect(
    file: Path | None, organisations: tuple[str, ...], user: config.UserConfig, say: Callable[[str], None]
) -> listing.Listing:
    found = listing.collect(_listed(file) if file else (), organisations, user, say)
    if not (found.repos or found.passed_over or found.hidden):
        without_file = "--org found" if organisations else "there is no LIST or --org, and so"
        where = f"{file} names" if file else without_file
        problem = f"{where} no repository; give a file with one path or git URL a line"
        raise BadInput("\n".join([problem, *found.warnings]))
    return found


def _listed(file: Path) -> Iterator[listing.ListedRepo]:
    if file.is_dir():
        raise BadInput(f"{file} is a folder; give a file with one path or git URL a line, or use `codegenie fix`")
    name = "standard input" if str(file) == "-" else str(file)
    data = sys.stdin.buffer.read() if str(file) == "-" else textfile.read_bytes(file, name)
    return listing.read(textfile.decode(name, data), file.parent)


def _server(address: str, queue: str, user: config.UserConfig) -> "Server":
    if not find_spec("temporalio"):
        raise Unavailable("this needs Temporal's SDK; install codegenie with its extra: `pipx install '.[temporal]'`")
    from codegenie.fleet.temporal import Server

    return Server(address, queue, user.fleet.heartbeat_seconds)


def _temporal_pool(
    server: "Server", memory: Memory, shared: Options, own: Options, say: Callable[[str], None]
) -> AbstractContextManager[Submit]:
    from codegenie.fleet.temporal import pool

    source, built = click.get_current_context().get_parameter_source, msgspec.to_builtins(shared)
    for param in run.params:
        name, flag = param.name or "", param.opts[0]
        if name in MACHINE_FLAGS and name != "advisory_paths" and source(name) is ParameterSource.COMMANDLINE:
            raise BadInput(f"{flag} is for the machine that does the work; give it to `codegenie fleet worker`")
        if name == "model" and shared.model:
            raise BadInput("workers call no model, so that spend stays in one ledger; leave out --model or --temporal")
        if _is_secret(built.get(name)):
            raise BadInput(f"{flag} holds what looks like a secret, which Temporal would keep; use a worker's --env")
    live = [entry for entry in memory.select("state = 'live' AND kind = 'recipe'") if not memory.fault(entry)]
    recipes = [entry._replace(origin="", sources="", reason=None) for entry in live]
    paths = [Path(path) for path in own.advisory_paths]
    return pool(server, recipes, payloads.advisories_to_send(paths) if paths else None, say)


def _is_secret(value: object) -> bool:
    return msgspec.json.encode(redact_values(value)) != msgspec.json.encode(value)


def _with_report(row: RepoRow, result: StoredResult, store: Store) -> dict[str, Any]:
    report = store.get(result.report or "")
    return {**msgspec.structs.asdict(row), "gather": result.gathered, "result": report and msgspec.json.decode(report)}
