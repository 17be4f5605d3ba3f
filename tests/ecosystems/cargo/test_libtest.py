"""The output of Rust's test harness, as a test's child processes and crashes leave it."""

from codegenie.ecosystems.cargo import libtest
from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.results import CUT_SHORT

LOG = """{"reason":"compiler-artifact","package_id":"leaf 1.0.0 (registry+x)","target":{"name":"leaf","src_path":"/l"}}
     Running unittests src/lib.rs (/t/deps/app-0123456789abcdef)

running 4 tests
test noisy ... a child's line
ok
test quiet ... ignored, it needs a server
test loud ... a child's line
FAILED
test panics - should panic ... ok

failures:

---- loud stdout ----
test nested ... ok
it broke

failures:
    loud

test result: FAILED. 2 passed; 1 failed; 1 ignored

     Running tests/cli.rs (/t/deps/cli-0123456789abcdef)

running 3 tests
test first ... ok
test crashes ... error: test failed
"""


def test_each_test_gets_its_outcome():
    log = libtest.read(LOG)
    assert log.built == {Pin("leaf", "1.0.0")}
    assert log.tests == [
        ("app", "noisy", "passed", ""),
        ("app", "quiet", "skipped", ""),
        ("app", "loud", "failed", "test nested ... ok\nit broke"),
        ("app", "panics", "passed", ""),
        ("cli", "first", "passed", ""),
        ("cli", "crashes", "failed", CUT_SHORT),
    ]
