"""The flags of this task, and its entry points."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import TYPE_CHECKING, get_args

import click

from codegenie.config import Grouping
from codegenie.ecosystems.model import Method
from codegenie.tasks.contract import Say, Task

if TYPE_CHECKING:
    from codegenie.repair.contract import Assistant
    from codegenie.scan.formats.results import Results
    from codegenie.tasks.request import Request
    from codegenie.tasks.vuln.report import Report

_OPTIONS = (
    click.Option(
        ["--package", "packages"], multiple=True, metavar="NAME", help="(vuln) Fix only this package's findings."
    ),
    click.Option(
        ["--advisory", "ids"], multiple=True, metavar="ID", help="(vuln) Fix only this advisory, by id or alias."
    ),
    click.Option(["--known-exploited"], is_flag=True, help="(vuln) Fix only what CISA lists as exploited (KEV)."),
    click.Option(
        ["--min-epss"],
        type=click.FloatRange(0, 1),
        metavar="SCORE",
        help="(vuln) Fix only findings with at least this EPSS score, or known to be exploited.",
    ),
    click.Option(["--skip"], multiple=True, metavar="NAME", help="(vuln) Never change this package."),
    click.Option(
        ["--max-method"],
        type=click.Choice([m.value for m in Method]),
        help="(vuln) The most invasive method to use.  [default: major]",
    ),
    click.Option(
        ["--cooldown-days"],
        type=click.FloatRange(0, 36500),
        metavar="DAYS",
        help="(vuln) Hide releases younger than this.  [default: 3]",
    ),
    click.Option(
        ["--engines"],
        type=click.Choice(["strict", "majors", "ignore"]),
        help="(vuln) What may raise the declared runtime: nothing, a new major, or any fix, even one that drops a "
        "runtime in use.  [default: majors]",
    ),
    click.Option(
        ["--allow-unexercised"],
        is_flag=True,
        help="(vuln) Apply out-of-range changes to production packages that neither tests nor uses vouch for.",
    ),
    click.Option(
        ["--allow-untested"],
        is_flag=True,
        help="(vuln) With no proof to be had, use any method, not only lock and range.",
    ),
    click.Option(["--require-tests"], is_flag=True, help="(vuln) With no proof to be had, change nothing."),
    click.Option(["--build-command"], metavar="CMD", help="(vuln) Run this as the build; '' for none."),
    click.Option(["--setup-command"], metavar="CMD", help="(vuln) Run this after installing and before the build."),
    click.Option(["--no-install-scripts"], is_flag=True, help="(vuln) Do not run packages' install scripts."),
    click.Option(
        ["--search-minutes"],
        type=click.FloatRange(0, 1e6),
        metavar="N",
        help="(vuln) After this long, keep what has passed and try no more.  [default: 20]",
    ),
    click.Option(["--no-derived-repairs"], is_flag=True, help="(vuln) Derive no repair from the releases themselves."),
    click.Option(["--model"], metavar="NAME", help="(vuln) Ask this model to repair what no rule does; '' for none."),
    click.Option(
        ["--agent-command"], metavar="CMD", help="(vuln) Have this agent repair what no rule does, with --model."
    ),
    click.Option(
        ["--max-cost-usd"], type=click.FloatRange(0), metavar="X", help="(vuln) The most that the model may cost."
    ),
    click.Option(
        ["--grouping"],
        type=click.Choice(get_args(Grouping)),
        help="(vuln) With --open-pr, a pull request for each risky change, a single one, or one for each package.  "
        "[default: risk]",
    ),
    click.Option(
        ["--max-pull-requests"],
        type=click.IntRange(1, 1000),
        metavar="N",
        help="(vuln) With --open-pr, the most that are open at once.  [default: 5]",
    ),
)


def _run(request: "Request", say: Say) -> "Report":
    from codegenie.repair.learned import remember
    from codegenie.tasks.vuln.fix import fix

    with _assistant(request, say) as assistant:
        report = fix(request, say, assistant)
    return report.with_warnings(remember(report.lessons)) if request.remembers else report


@contextmanager
def _assistant(request: "Request", say: Say) -> Iterator["Assistant | None"]:
    name, command = request.user.fix.model, request.user.fix.agent_command
    terms = request.run_id, request.options.max_cost_usd, request.user.models
    if command:
        from codegenie.models.gateway import open_gateway
        from codegenie.repair.by_agent import AgentRepairer

        with open_gateway(name, "live", *terms) if name else nullcontext() as gateway:
            yield AgentRepairer(command, gateway, say)
    elif name:
        from codegenie.models.chat import Chat
        from codegenie.repair.by_model import ModelRepairer

        with closing(Chat(name, *terms)) as chat:
            yield ModelRepairer(chat, request.learned, request.repo, say)
    else:
        yield None


def _render(report: "Report", form: str) -> str:
    from codegenie.tasks.vuln import render

    return render.markdown(report) if form == "markdown" else render.text(report)


def _describe(report: "Report") -> str:
    from codegenie.tasks.vuln.description import description

    return description(report)


def _results(report: "Report", request: "Request", form: str) -> "Results":
    from codegenie.tasks.vuln.results import results

    return results(report, request, foresee=form == "sarif")


TASK = Task(_OPTIONS, _run, _render, _results, _describe)
