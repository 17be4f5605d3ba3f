"""The flags of this task, and what they ask for."""

from contextlib import ExitStack, closing
from datetime import UTC, datetime, time, timedelta
from typing import TYPE_CHECKING

import click

from codegenie.advisories.source import open_advisories
from codegenie.ecosystems.model import Method
from codegenie.errors import BadInput
from codegenie.proof.gates import Commands
from codegenie.tasks.contract import Order, Say, Task
from codegenie.tasks.vuln import render
from codegenie.tasks.vuln.fix import Request, fix
from codegenie.tasks.vuln.policy import Policy
from codegenie.tasks.vuln.report import Report

if TYPE_CHECKING:
    from codegenie.scan.formats.results import Results

_OPTIONS = (
    click.Option(["--package", "packages"], multiple=True, metavar="NAME", help="Fix only this package's findings."),
    click.Option(["--advisory", "ids"], multiple=True, metavar="ID", help="Fix only this advisory, by id or alias."),
    click.Option(["--skip"], multiple=True, metavar="NAME", help="Never change this package."),
    click.Option(
        ["--max-method"],
        type=click.Choice([m.value for m in Method]),
        help="The most invasive method to use.  [default: major]",
    ),
    click.Option(
        ["--cooldown-days"],
        type=click.FloatRange(0, 36500),
        metavar="DAYS",
        help="Hide releases younger than this.  [default: 3]",
    ),
    click.Option(
        ["--engines"],
        type=click.Choice(["strict", "majors", "ignore"]),
        help="What may drop a Node that `engines` allows: nothing, a new major, or anything.  [default: majors]",
    ),
    click.Option(
        ["--allow-unexercised"],
        is_flag=True,
        help="Apply out-of-range changes to production packages that the tests never load.",
    ),
    click.Option(["--allow-untested"], is_flag=True, help="Go on without the checks that fail before any change."),
    click.Option(["--build-command"], metavar="CMD", help="Run this as the build; '' for none."),
    click.Option(["--setup-command"], metavar="CMD", help="Run this after installing and before the build."),
    click.Option(["--no-install-scripts"], is_flag=True, help="Do not run packages' install scripts."),
    click.Option(["--model"], metavar="NAME", help="Ask this model to repair what no recipe does; '' for none."),
    click.Option(["--max-cost-usd"], type=click.FloatRange(0), metavar="X", help="The most that the model may cost."),
)


def _run(order: Order, say: Say) -> Report:
    flags, knowledge = order.flags, order.knowledge
    with ExitStack() as stack:
        if model := order.user.fix.model:
            from codegenie.models.chat import Chat

            knowledge.chat = stack.enter_context(
                closing(Chat(model, knowledge.run, flags["max_cost_usd"], order.user.models))
            )
        request = request_for(order)
        advisories = open_advisories(flags["advisory_paths"], None if flags["offline"] else order.user.advisories, say)
        report = fix(request, advisories, say)
    knowledge.remember()
    report.warnings += knowledge.warnings
    return report


def request_for(order: Order) -> Request:
    flags, settings, now = order.flags, order.user.fix, order.now

    def commands(lockfile: str) -> Commands:
        own = order.config.commands_for(lockfile)
        return Commands(
            test=_first(flags["test_command"], *(c.test_command for c in own)),
            build=_first(flags["build_command"], *(c.build_command for c in own)),
            setup=_first(flags["setup_command"], *(c.setup_command for c in own), order.user.sandbox.setup_command),
            install_scripts=not flags["no_install_scripts"],
        )

    return Request(
        **vars(order),
        policy=Policy(
            cutoff=min(now - timedelta(days=settings.cooldown_days), _moment(flags["as_of"]) or now),
            max_method=Method(settings.max_method),
            packages=frozenset(flags["packages"]),
            advisories=frozenset(flags["ids"]),
            severity=flags["severity"],
            fail_on=flags["fail_on"],
            production_only=flags["production_only"],
            skipped=frozenset(flags["skip"]),
            allow_unexercised=settings.allow_unexercised,
            allow_untested=flags["allow_untested"],
            engines=settings.engines,
        ),
        commands=commands,
    )


def _results(report: Report, order: Order, form: str) -> "Results":
    from codegenie.tasks.vuln.results import results

    return results(report, order, foresee=form == "sarif")


def _first(*commands: str | None) -> str | None:
    return next((command for command in commands if command is not None), None)


def _moment(text: str | None) -> datetime | None:
    """A date stands for its whole day."""
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError as error:
        raise BadInput(f"--as-of {text!r} is not a date; write it as YYYY-MM-DD") from error
    if len(text) <= len("YYYY-MM-DD"):
        moment = datetime.combine(moment, time(23, 59, 59, 999000))
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


TASK = Task(
    _OPTIONS, _run, lambda report, form: (render.markdown if form == "markdown" else render.text)(report), _results
)
