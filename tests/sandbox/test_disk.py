"""The disk limit, and the room that a job must leave on a file system."""

import subprocess
import sys

import pytest

from codegenie.config import SandboxSettings
from codegenie.ecosystems.hints import failure_hints
from codegenie.sandbox import bwrap, host
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Job, Limits
from tests.support.tools import MICROVM

LIMITS = Limits(seconds=30, disk_mb=8)
AT_LIMIT = "the disk limit of 8 MB (--disk, or disk_mb under [sandbox] in your settings)"
every_kind = pytest.mark.parametrize("kind", ["bwrap", "gvisor", MICROVM, "none"])


def megabytes(count, folder="."):
    return f"for n in $(seq {count}); do head -c 1M /dev/zero > {folder}/$n; done"


def run(kind, command, *, before="true", **fields):
    with open_sandbox(kind, LIMITS) as box:
        subprocess.run(["sh", "-c", before], cwd=(tree := box.folder("tree")), check=True)
        with box.throwaway(tree) as view:
            return box.run(Job(["sh", "-c", command], view, **fields))


@every_kind
@pytest.mark.parametrize(
    "command",
    ["head -c 40M /dev/zero > big", f"{megabytes(6)}; {megabytes(6, '~')}; sleep 20"],
    ids=["one file", "the tree and the home together"],
)
def test_a_job_is_stopped_at_its_disk_limit(kind, command):
    assert run(kind, command).stopped == AT_LIMIT


@pytest.mark.parametrize(
    "command",
    [
        f"{megabytes(3)}; {megabytes(3, '/tmp')}; {megabytes(3, '/dev/shm')}",
        "exec 3>a 4>b; rm a b; head -c 7M /dev/zero >&3; head -c 7M /dev/zero >&4",
        "seq 5000 | xargs touch",
    ],
    ids=["temporary folders", "deleted files that are still open", "empty files"],
)
def test_everything_that_a_job_writes_counts(command):
    # The last step makes free space fall, which is what starts a count.
    assert run("bwrap", f"{command}; head -c 5M /dev/zero > last; sleep 20").stopped == AT_LIMIT


def test_a_job_with_no_sandbox_may_remove_its_own_folders():
    done = run("none", 'rm -r "$TMPDIR"; sleep 0.2')
    assert (done.code, done.stopped) == (0, None)
    assert run("none", f'rm -r "$TMPDIR"; {megabytes(20)}; sleep 20').stopped == AT_LIMIT


def test_a_writable_mount_counts(tmp_path):
    (cache := tmp_path / "cache").mkdir()
    assert run("bwrap", f"{megabytes(20, cache)}; sleep 20", writable=[cache]).stopped == AT_LIMIT


@every_kind
def test_what_was_there_before_and_what_was_removed_do_not_count(kind):
    rewrite = "for n in 1 2 3 4 5; do head -c 4M /dev/zero > new; done; false"
    result = run(kind, rewrite, before=f"{megabytes(12)}; sleep 0.1")
    assert (result.code, result.stopped) == (1, None)


@pytest.mark.parametrize("kind", ["bwrap", "gvisor", MICROVM])
def test_a_full_temporary_folder_is_explained_with_the_setting(kind):
    result = run(kind, f"set -e; {megabytes(20, '/tmp')}")
    assert not result.ok
    assert "disk_mb" in " ".join(failure_hints(Grants.parse(SandboxSettings()), result, isolated=True))


FILL = """
import os, sys
from codegenie.sandbox.box import Job, Limits, open_sandbox
with open_sandbox(sys.argv[1], Limits()) as box, box.view() as view:
    print(box.run(Job(sys.argv[2:], view)).stopped)
    left = os.statvfs(view.tree)
    assert left.f_bavail and left.f_favail, left
"""


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        *(
            (kind, "for n in range(400): open(str(n), 'wb').write(bytes(1 << 20))")
            for kind in ("bwrap", "gvisor", "none")
        ),
        ("bwrap", "import os; os.posix_fallocate(os.open('a', os.O_CREAT | os.O_WRONLY), 0, 255 << 20)"),
        ("bwrap", "for n in range(40_000): open(str(n), 'wb').close()"),
    ],
    ids=["bwrap", "gvisor", "none", "in one call", "inodes"],
)
def test_a_job_never_fills_the_file_system_that_holds_tmpdir(kind, code):
    small = 'mount -t tmpfs -o size=256m,nr_inodes=20000 none "$TMPDIR" && exec "$@"'
    namespace = [*host.as_root(), "unshare", "--mount", "sh", "-c", small, "sh"]
    command = [*namespace, sys.executable, "-c", FILL, kind, bwrap.python(), "-c", code]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    if "fallocate" not in code:  # which the kernel refuses, so that nothing is written
        assert "can spare; make room there, or set TMPDIR" in done.stdout
        assert "disk_mb" in done.stdout


@pytest.mark.slow
@pytest.mark.scripts_only
def test_fix_holds_the_tests_to_the_setting_and_names_it(world, fixable):
    fixable(test="for (let n = 0; n < 40; n++) require('fs').appendFileSync('big', Buffer.alloc(1 << 20, 1))")
    (world.root / "home").mkdir(exist_ok=True)
    (world.root / "home/config.toml").write_text("[sandbox]\ndisk_mb = 8\n")
    result = world.fix()
    assert (result.code, result["proof"]) == (1, "untested")
    assert f"It was stopped at {AT_LIMIT}" in result["warnings"][0]
