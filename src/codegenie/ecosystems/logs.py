"""How a language's tools mark the parts of a log, so that an excerpt can show why a command failed."""

import msgspec


class LogPatterns(msgspec.Struct, frozen=True):
    """Regular expressions, each searched for in one line."""

    prefix: str = ""  # what a package manager puts before each line of a program that it runs
    noise: str = ""  # lines that never explain a failure
    failures_heading: str = ""  # where a test runner starts its list of failures
    failed_test: str = ""
    marked_cause: str = ""  # the line that a test runner itself marks as the cause
    compile_error: str = ""
    install_error: str = ""
    fatal: str = ""  # the runtime's own crash
