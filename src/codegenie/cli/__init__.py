"""The command line. Each command parses its arguments, calls one function and prints."""

import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from types import FrameType

import click

from codegenie import __version__
from codegenie.cli import output
from codegenie.errors import Exit, OutOfMemory, explain, is_out_of_memory

COMMANDS = (
    "advisories", "bundle", "dashboard", "doctor", "eval", "fix", "fleet", "gather", "learn", "ledger", "mcp", "query",
    "scan", "skills",
)  # fmt: skip


class _Commands(click.Group):
    """Imports a command only when it is used, so that `scan` does not pay for `fix`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="codegenie")
def cli() -> None:
    """Gathers a repository's facts, fixes its vulnerable dependencies, and proves the fix with its own tests."""


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise KeyboardInterrupt


def _run() -> int | None:
    """Runs the command, and gives its exit code. None if it ran out of memory."""
    try:
        return cli.main(prog_name="codegenie", standalone_mode=False) or Exit.DONE
    except (click.Abort, KeyboardInterrupt):
        return output.fail("interrupted", Exit.INTERRUPTED)
    except Exception as error:  # noqa: BLE001
        return None if is_out_of_memory(error) else _report(error)


def _report(error: Exception) -> Exit:
    match error:
        case click.exceptions.NoArgsIsHelpError():
            error.show()
            return Exit.BAD_INPUT
        case click.ClickException():
            context = getattr(error, "ctx", None)
            see = f" See `{context.command_path} --help`." if context else ""
            return output.fail(error.format_message() + see, Exit.BAD_INPUT)
    return output.fail(*explain(error))


def main() -> None:
    gc.set_threshold(200_000)  # at the default of 700, a short run spends a tenth of its time finding no garbage
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as by `>&-`
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: PTH123, SIM115
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    # Reported after the handler has ended, which frees all that the failed command held.
    if (code := _run()) is None:
        gc.collect()
        code = output.fail(str(OutOfMemory()), Exit.UNAVAILABLE)
    if sys.argv[1:2] in (["gather"], ["query"], ["scan"]):
        # These leave nothing open, and to free what they hold piece by piece would add a tenth to their time.
        with suppress(OSError):
            sys.stdout.flush()
            os._exit(code)
    sys.exit(int(code))
