"""Exit codes, and the failures that a user can act on."""

import errno
import traceback
from enum import IntEnum

# How the interpreter and the dynamic loader report a lack of memory, other than by MemoryError.
_NO_MEMORY = ("can't start new thread", "failed to map segment", "cannot map zero-fill pages", "annot allocate memory")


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


class OutOfMemory(Unavailable):
    def __init__(self) -> None:
        super().__init__("out of memory; free some, raise this process's limit, or leave out large files")


class OverBudget(UserError):
    exit_code = Exit.STOPPED


def is_out_of_memory(error: BaseException) -> bool:
    """Whether this error, or one that led to it, is a lack of memory in our own process."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, MemoryError | OutOfMemory):
            return True
        if isinstance(cause, OSError) and cause.errno == errno.ENOMEM:
            return True
        if isinstance(cause, RuntimeError | ImportError) and any(text in str(cause) for text in _NO_MEMORY):
            return True
        if isinstance(cause, BaseExceptionGroup) and any(map(is_out_of_memory, cause.exceptions)):
            return True
        cause = cause.__cause__ or cause.__context__
    return False


def explain(error: Exception) -> tuple[str, Exit]:
    """The message and the exit code for any error."""
    if isinstance(error, UserError):
        return str(error), error.exit_code
    if is_out_of_memory(error):
        return str(OutOfMemory()), Exit.UNAVAILABLE
    if isinstance(error, OSError):
        return f"{error}; check the disk and its permissions", Exit.UNAVAILABLE
    trace = "".join(traceback.format_exception(error))
    return f"a fault in codegenie itself; please report it with this:\n{trace}", Exit.OWN_FAULT
