"""The output of Rust's test harness, as a test's child processes and crashes leave it."""

import json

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


def test_examples_belong_to_the_library_though_a_program_of_its_name_is_built_later():
    library = {"target": {"name": "app", "src_path": "src/lib.rs", "doctest": True}}
    program = {"target": {"name": "app", "src_path": "src/main.rs"}, "executable": "/t/debug/app"}
    built = (
        {"reason": "compiler-artifact", "package_id": "path+file:///app#0.1.0"} | each for each in (library, program)
    )
    text = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in built)
    log = libtest.read(f"{text}   Doc-tests app\n\nrunning 1 test\ntest src/lib.rs - (line 1) ... ok\n")
    assert log.tests == [("src/lib.rs", "src/lib.rs - (line 1)", "passed", "")]
