import pytest

from codegenie.config import SandboxSettings
from codegenie.ecosystems.hints import failure_hints
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Run
from codegenie.secrets.redact import redact


@pytest.mark.parametrize(
    "output",
    [
        "Error: getaddrinfo EAI_AGAIN github.com\n    at GetAddrInfoReqWrap.onlookup",
        "npm error code ENOTFOUND\nrequest failed, reason: getaddrinfo ENOTFOUND github.com",
        "Error: getaddrinfo ENOTFOUND github.com github.com:443",
        "Error: queryA ENOTFOUND github.com",
        "curl: (6) Could not resolve host: github.com",
        "ssh: Could not resolve hostname github.com: Temporary failure in name resolution",
        "wget: unable to resolve host address \u2018github.com\u2019",
        "NameResolutionError(\"<HTTPSConnection>: Failed to resolve 'github.com' ([Errno -3] Temporary failure)\")",
        'could not translate host name "github.com" to address: Temporary failure in name resolution',
        "java.net.UnknownHostException: github.com: Temporary failure in name resolution",
        "Failed to resolve import 'left-pad'\ngetaddrinfo EAI_AGAIN github.com.",
    ],
)
def test_a_failed_lookup_names_its_whole_host(output):
    hints = failure_hints(Grants.parse(SandboxSettings()), Run(1, redact(output), 0), isolated=True)
    assert hints == ["It tried to reach github.com; allow that with --allow-host github.com."]


@pytest.mark.parametrize("output", ["ok 1 - retries on ENOTFOUND errors", "Error: gave up on EAI_AGAIN after 3 tries"])
def test_the_word_after_an_error_code_is_not_taken_for_a_host(output):
    assert failure_hints(Grants.parse(SandboxSettings()), Run(1, redact(output), 0), isolated=True) == []


def hints_for(output):
    return failure_hints(Grants.parse(SandboxSettings()), Run(1, redact(output), 0), isolated=True)


def test_a_sentence_in_a_java_exception_is_not_taken_for_a_host():
    assert hints_for("java.net.UnknownHostException: Temporary failure in name resolution") == []
    assert hints_for("java.net.UnknownHostException: Failed to resolve 'db.example' after 2 queries") == [
        "It tried to reach db.example; allow that with --allow-host db.example."
    ]


@pytest.mark.parametrize(
    "line",
    [
        "[ERROR] Medium: Possible null pointer dereference in a.B.set(C) [a.B] At B.java:[line 9] NP_NULL_ON_SOME_PATH",
        "[ERROR] Low: Unwritten field: a.B.required [a.B] In B.java UWF_UNWRITTEN_FIELD",
        "[ERROR] /src/B.java:3:5: Variable 'MAX_SIZE' must be private. [VisibilityModifier]",
    ],
)
def test_a_java_linters_code_is_not_taken_for_a_variable(line):
    [hint] = hints_for(f"{line}\n[ERROR]   BTest.connects:12 IllegalState DB_URL is not set")
    assert "--env DB_URL" in hint
