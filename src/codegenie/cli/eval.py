import math
from collections.abc import Iterator
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, get_args

import click

from codegenie import config
from codegenie.cli import options, output
from codegenie.cli.live import live_cases
from codegenie.context.task_classes import VULN_REMEDIATION
from codegenie.errors import BadInput, Exit
from codegenie.eval import check as checking
from codegenie.eval import compare as comparing
from codegenie.eval import details, records, render, runner, shipped
from codegenie.eval import verdict as judging
from codegenie.eval.agents import Agent
from codegenie.eval.bench import Bench, problems_of, well_formed
from codegenie.eval.curators import Curators
from codegenie.eval.settings import Split
from codegenie.eval.summary import summarise
from codegenie.ledger.events import Ledger, open_ledger
from codegenie.ledger.store import open_store
from codegenie.sandbox.job import ISOLATIONS
from codegenie.sandbox.workers import cores
from codegenie.scan.render import count

_task_class = click.option("--task-class", required=True, metavar="NAME", help="The bench's name.")
_any_task_class = click.option("--task-class", metavar="NAME", help="The bench whose newest runs are meant.")
_bench_root = click.option(
    "--bench-root",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder that holds the benches.  [default: ./bench, and then those that come with codegenie]",
)
_cases = click.option("--cases", "globs", multiple=True, metavar="GLOB", help="Only the cases with such an id.")
_jobs = click.option(
    "--jobs", type=click.IntRange(1, 256), metavar="N", help="How many at once.  [default: by the cores]"
)
_sandbox = click.option("--sandbox", type=click.Choice(ISOLATIONS), help="The isolation.  [default: bwrap]")


def _bench(name: str, root: Path | None, writes: bool = False) -> Bench:
    return Bench(shipped.root_for(name, root, output.note, writes), name)


def _agent_options(command: options.Command) -> options.Command:
    for option in (
        _sandbox,
        click.option("--model", metavar="NAME", help="Give the agent this model, through the gateway."),
        click.option(
            "--agent-mount",
            "mounts",
            multiple=True,
            metavar="PATH",
            type=click.Path(exists=True, path_type=Path),
            help="Show the agent this file or folder, read-only, at the same path.",
        ),
        click.option("--agent-command", metavar="CMD", help="The agent.  [default: codegenie's own]"),
    ):
        command = option(command)
    return command


def _agent(flags: dict[str, Any]) -> Agent:
    return Agent.of(flags["agent_command"], flags["mounts"], flags["model"], flags["sandbox"] or "bwrap")


def _today() -> date:
    return datetime.now(UTC).date()


def _print(output_format: str, value: object, blocks: Iterator[render.Block]) -> None:
    if output_format == "json":
        output.show_json(value)
    else:
        output.show(render.markdown(blocks) if output_format == "markdown" else render.text(blocks))


def _print_run(output_format: str, finished: records.FinishedRun) -> None:
    summary = summarise(finished)
    if output_format in ("json", "junit"):
        output.warn(summary.warnings)
    if output_format == "junit":
        from codegenie.eval import junit

        output.show_exact(junit.document(summary))
    else:
        _print(output_format, summary, render.run(summary))


def _runs(ledger: Ledger, named: tuple[str, ...], task_class: str | None, wanted: int) -> list[records.FinishedRun]:
    """The `wanted` runs: first those that are named, and then the bench's newest."""
    if len(named) > wanted:
        raise BadInput(f"{len(named)} runs are named; name at most {wanted}")
    runs = [records.finished_run(ledger, run) for run in named]
    if missing := wanted - len(named):
        if not (task_class := task_class or next((run.task_class for run in runs), None)):
            raise BadInput("no run is named; give a run's id, or --task-class for the newest")
        newest = [run for run in records.finished_ids(ledger, task_class) if run not in named][:missing]
        if len(newest) < missing:
            raise BadInput(f"the ledger has too few finished runs of {task_class}; make one with `codegenie eval run`")
        runs += [records.finished_run(ledger, run) for run in reversed(newest)]
    return runs


@click.group()
def eval() -> None:
    """Measure how far an agent can be trusted with a task class."""


@eval.command()
@_task_class
@_bench_root
@_agent_options
@_cases
@click.option("--split", "splits", multiple=True, type=click.Choice(get_args(Split)), help="Only this split's cases.")
@_jobs
@click.option("--no-cache", is_flag=True, help="Run and score every case afresh.")
@click.option("--live", is_flag=True, help="Really call the model, in place of replaying cassettes.")
@click.option("--record", is_flag=True, help="With --live, write the cassettes.")
@click.option("--max-cost-usd", type=click.FloatRange(0), metavar="X", help="The most that this run may spend.")
@options.formats("markdown", "junit")
def run(task_class: str, bench_root: Path | None, output_format: str, max_cost_usd: float | None, **flags: Any) -> Exit:
    """Run an agent on each case of a bench, in sandboxes, and record the scores."""
    if max_cost_usd is not None and not math.isfinite(max_cost_usd):
        raise BadInput(f"--max-cost-usd {max_cost_usd} is not an amount; give a number")
    if flags["record"] and not flags["live"]:
        raise BadInput("--record calls the model and spends money; add --live to allow that")
    if flags["live"] and not flags["model"]:
        raise BadInput("--live has no model to call; name one with --model")
    request = runner.RunRequest(
        bench=_bench(task_class, bench_root, writes=flags["record"]),
        agent=_agent(flags),
        user=config.load_user(),
        today=_today(),
        jobs=flags["jobs"],
        globs=flags["globs"],
        splits=flags["splits"],
        cache=not flags["no_cache"],
        mode="record" if flags["record"] else "live" if flags["live"] else "replay",
        max_cost_usd=max_cost_usd,
    )
    with live_cases() as progress:
        finished = runner.run(request, progress, output.note)
    _print_run(output_format, finished)
    return finished.exit_code


@eval.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@_any_task_class
@click.option("--case", metavar="ID", help="Show this case's diff and logs.")
@_bench_root
@options.formats("markdown", "junit")
def show(
    run_id: str | None, task_class: str | None, case: str | None, bench_root: Path | None, output_format: str
) -> Exit:
    """Print a recorded run again, or what happened in one of its cases."""
    with open_ledger() as ledger:
        [finished] = _runs(ledger, (run_id,) if run_id else (), task_class, 1)
    if case is None:
        _print_run(output_format, finished)
        return Exit.DONE
    if output_format not in ("text", "json"):
        raise BadInput(f"--case has no {output_format} form; use --format text or json")
    root = shipped.root_for(finished.task_class, bench_root, output.note)
    bench = Bench(root, finished.task_class) if (root / finished.task_class).is_dir() else None
    with open_store() as store:
        found = details.inspect(finished, case, store, bench)
    _print(output_format, found, render.inspected(found))
    return Exit.DONE


@eval.command()
@_task_class
@_bench_root
@click.option("--target-tier", required=True, metavar="TIER", help="A tier that bench.toml lists.")
@click.option("--agent", "agent_id", metavar="ID", help="Judge this agent, and not the one that ran last.")
@_agent_options
@options.formats("markdown")
def verdict(
    task_class: str, bench_root: Path | None, target_tier: str, agent_id: str | None, output_format: str, **flags: Any
) -> Exit:
    """Say whether the evidence supports a tier, and every condition that it does not meet."""
    bench, described = _bench(task_class, bench_root), any(value not in (None, ()) for value in flags.values())
    if described and agent_id is not None:
        raise BadInput("--agent names an agent that the other flags describe again; give one or the other")
    wanted = _agent(flags).identity(bench) if described else agent_id
    with open_ledger() as ledger:
        found = judging.judge(ledger, bench, target_tier, wanted, _today())
    _print(output_format, found, render.verdict(found))
    return found.exit_code


@eval.command()
@click.argument("run_ids", metavar="[BASE [NEW]]", nargs=-1)
@_any_task_class
@options.formats("markdown")
def compare(run_ids: tuple[str, ...], task_class: str | None, output_format: str) -> Exit:
    """Test whether one run is worse than another, case by case. By default, the newest two."""
    with open_ledger() as ledger:
        found = comparing.compare(*_runs(ledger, run_ids, task_class, 2))
    _print(output_format, found, render.comparison(found))
    return found.exit_code


@eval.command()
@click.option("--task-class", metavar="NAME", help="The bench's name.  [default: every bench]")
@_bench_root
@_cases
@_jobs
@_sandbox
@options.formats()
def check(
    task_class: str | None,
    bench_root: Path | None,
    globs: tuple[str, ...],
    jobs: int | None,
    sandbox: str | None,
    output_format: str,
) -> Exit:
    """Check a bench's files and size, and that its rubric passes right answers and fails wrong ones."""
    user, say = config.load_user().sandbox, output.progress()
    root = shipped.root_for(task_class, bench_root, output.note) if task_class else bench_root or shipped.USUAL_ROOT
    names, isolation = [task_class] if task_class else checking.benches(root), sandbox or "bwrap"
    found = [checking.check(root, name, globs, user, jobs or cores(), _today(), say, isolation) for name in names]
    _print(output_format, {"benches": found}, (block for one in found for block in render.checked(one)))
    return max(one.exit_code for one in found)


@eval.command()
@_task_class
@_bench_root
@click.option("--cases", "globs", multiple=True, required=True, metavar="GLOB", help="The cases that you have read.")
@options.signing_key(required=True)
@options.formats()
def sign(task_class: str, bench_root: Path | None, globs: tuple[str, ...], key: Path, output_format: str) -> None:
    """Sign cases as a curator, for a bench that requires it."""
    bench = Bench(bench_root or shipped.USUAL_ROOT, task_class)
    curators, chosen = Curators(bench.folder), runner.select(bench, bench.cases(), globs)
    if problems := problems_of(chosen) or bench.missing():
        raise BadInput(problems[0])
    signer = curators.sign({case.folder: case.settings for case in well_formed(chosen)}, key)
    result = {"cases": [case.id for case in chosen], "principal": signer.principals[0], "key": signer.key}
    output.show_as(output_format, result, f"Signed {count(len(chosen), 'case')} as {signer.principals[0]}.")


@eval.command()
@click.argument("repo", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--task-class", default=VULN_REMEDIATION.name, show_default=True, metavar="NAME", help="The bench's name."
)
@_bench_root
@options.advisory_paths
@options.offline
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="How many fixes to try.")
@click.option(
    "--test-command", metavar="CMD", help="The repository's tests, if the bench's checks would not find them."
)
@_sandbox
@options.formats()
def mine(repo: Path, task_class: str, bench_root: Path | None, output_format: str, **flags: Any) -> Exit:
    """Turn a repository's dependency-fixing commits into validated cases, in the bench's cases-pending/."""
    from codegenie.advisories.source import open_advisories
    from codegenie.eval import mine as mining
    from codegenie.repo.repository import Repo

    user, say, opened = config.load_user(), output.progress(), Repo.open(repo)
    bench, isolation = _bench(task_class, bench_root, writes=True), flags["sandbox"] or "bwrap"
    advisories = open_advisories(flags["advisory_paths"], None if flags["offline"] else user.advisories, say)
    request = mining.MiningRequest(
        opened, bench, advisories, user.sandbox, _today(), flags["limit"], flags["test_command"], isolation
    )
    found = mining.mine(request, say)
    _print(output_format, found, render.mined(found))
    return found.exit_code
