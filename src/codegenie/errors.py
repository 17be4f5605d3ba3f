"""Exit codes, and the failures that a user can act on."""

from enum import IntEnum


class Exit(IntEnum):
    """When several apply, the highest wins."""

    DONE = 0
    SOMETHING_LEFT = 1
    BAD_INPUT = 2
    UNAVAILABLE = 3
    STOPPED = 4
    OWN_FAULT = 5
    INTERRUPTED = 130


class UserError(Exception):
    """Shown without a traceback. The message names the thing, the cause and the next step."""

    exit_code: Exit


class BadInput(UserError):
    exit_code = Exit.BAD_INPUT


class Unavailable(UserError):
    """This machine cannot do the job."""

    exit_code = Exit.UNAVAILABLE


class OverBudget(UserError):
    exit_code = Exit.STOPPED
