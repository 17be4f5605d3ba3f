"""The logs of pip, pytest and unittest."""

from codegenie.ecosystems.logs import LogPatterns

LOGS = LogPatterns(
    failures_heading=r"^\s*=+ (FAILURES|ERRORS) =",
    failed_test=r"^\s*((FAIL|ERROR): [\w.]+ \(|=+ short test summary)",
    marked_cause=r"^E {3}",  # pytest also prints source code, in which anything may look like an error
    install_error=r"^\s*ERROR: ",
    fatal=r"^Fatal Python error: ",
)
