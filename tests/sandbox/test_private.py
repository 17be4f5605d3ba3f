"""What only root may read stays out of a sandbox that root starts.

Each test plants its files in a mount namespace of its own, as that namespace's root, so the machine is not changed.
"""

import subprocess
import sys

import pytest

from codegenie.sandbox import host
from tests.support.tools import MICROVM

JOB = """
import sys
from pathlib import Path
from codegenie.sandbox.box import Job, Limits, open_sandbox
kind, command, *readable = sys.argv[1:]
with open_sandbox(kind.removesuffix(" as root"), Limits()) as box, box.view() as view:
    job = Job(["sh", "-c", command], view, readable=list(map(Path, readable)), as_root=kind.endswith(" as root"))
    print(box.run(job).output, end="")
"""
# Folders that every sandbox shows, and that these tests can do without.
SHARE, CERTS = "/usr/local/share", "/etc/ssl/certs"

both = pytest.mark.parametrize("kind", ["bwrap", "gvisor"])


def read_as_root(kind, files, *, modes="true", readable=()):
    """Makes each file with its own name as its text, runs `modes`, and gives the names that a job can read."""
    steps = [f"mount -t tmpfs -o mode=755 none {folder}" for folder in (SHARE, CERTS)]
    steps += ["umask 022", *(f"mkdir -p $(dirname {file}) && basename {file} > {file}" for file in files), modes]
    command = f"cat {' '.join(map(str, files))} 2>/dev/null"
    namespace = [*host.as_root(), "unshare", "--mount", "sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh"]
    done = subprocess.run(
        [*namespace, sys.executable, "-c", JOB, kind, command, *readable], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize("kind", ["bwrap", "gvisor", "bwrap as root"])
def test_private_files_and_folders_of_the_system_cannot_be_read(kind):
    files = [f"{SHARE}/{name}" for name in ("public", "a/b/owner", "group", "closed/inner", "link")] + [f"{CERTS}/key"]
    modes = f"cd {SHARE} && chmod 600 a/b/owner {CERTS}/key && chmod 640 group && chmod 700 closed && ln -sf group link"
    assert read_as_root(kind, files, modes=modes) == ["public"]


def test_a_system_folder_that_is_private_as_a_whole_is_not_shown():
    assert read_as_root("bwrap", [f"{SHARE}/inner", f"{CERTS}/public"], modes=f"chmod 700 {SHARE}") == ["public"]


@pytest.mark.parametrize("kind", ["bwrap", "gvisor", MICROVM])
def test_a_private_file_that_the_user_mounts_is_shown_and_its_neighbours_are_not(kind):
    files = [f"{SHARE}/{name}" for name in ("named", "other", "closed/named-too", "closed/other")]
    modes = f"cd {SHARE} && chmod 600 named other && chmod 700 closed"
    assert read_as_root(kind, files, modes=modes, readable=[SHARE, files[0], files[2]]) == ["named", "named-too"]


@both
def test_toolchains_in_a_private_home_work_without_their_private_files(kind, tmp_path):
    usual, strict = tmp_path / "root/usual/lib", tmp_path / "root/strict/lib"
    files = [usual / "library", usual / "token", strict / "installed-with-umask-077"]
    modes = f"chmod 700 {tmp_path}/root && chmod 600 {usual}/token && chmod -R go= {strict}"
    assert read_as_root(kind, files, modes=modes, readable=[usual, strict]) == ["library", "installed-with-umask-077"]


def test_no_private_file_of_the_kernel_can_be_read():
    command = (
        "for file in $(find /proc -maxdepth 1 ! -perm -004); do head -c 1 $file >/dev/null 2>&1 && echo $file; done"
    )
    done = subprocess.run([sys.executable, "-c", JOB, "bwrap", f"{command}; echo done"], capture_output=True, text=True)
    assert done.stdout == "done\n", done.stderr
