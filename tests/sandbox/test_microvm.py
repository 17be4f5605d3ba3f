"""What only a microVM does. It also runs the tests that every kind of sandbox must pass."""

import os
import socket
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from codegenie.errors import Unavailable
from codegenie.sandbox import bwrap
from codegenie.sandbox.background import BackgroundCall
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.job import Job, Limits, Route
from codegenie.sandbox.microvm import kernel, snapshot
from codegenie.sandbox.microvm.link import in_background
from codegenie.sandbox.network import Address


@pytest.fixture
def box():
    said = []
    with open_sandbox("microvm", Limits(), said.append) as opened:
        assert ("software emulation" in said[0]) != ("hardware virtualisation" in said[0])
        yield opened


def run(box, *argv, **fields):
    with box.view() as view:
        return box.run(Job(argv, view, **fields))


@pytest.mark.microvm
def test_each_job_has_a_clean_kernel_of_its_own_with_the_time_and_its_own_random_numbers(box):
    script = (
        "ls /tmp/left; touch /tmp/left; uname -r; date +%s; cat /proc/sys/kernel/random/uuid; grep -c : /proc/net/dev"
    )
    started = int(time.time())
    first, second = (run(box, "sh", "-c", script, separate_stdout=True).stdout.decode().split() for _ in range(2))
    assert first[0] == second[0] == kernel.find().version
    assert started - 1 <= int(second[1]) <= time.time() + 1
    assert (first[2] != second[2], second[3]) == (True, "1")
    with pytest.raises(PermissionError):
        os.pwrite(snapshot.snapshot_for(box.limits.memory_mb, box.scratch).memory, b"x", 0)


@pytest.mark.microvm
def test_git_works_in_the_tree_and_a_missing_program_is_named(box):
    script = (
        "git init -q && echo a > a && git add a && git -c user.name=a -c user.email=a@b commit -qm a && git ls-files"
    )
    assert run(box, "sh", "-c", f"{script} > /dev/stdout").output == "a\n"
    missing = run(box, "no-such-program")
    assert (missing.code, "no-such-program: not found" in missing.output) == (127, True)
    with pytest.raises(Unavailable, match="images cannot be built or run under a microVM"):
        run(box, "true", as_root=True)


@pytest.mark.microvm
def test_a_machine_that_dies_is_no_failure_of_its_command(box):
    with box.view() as view:
        call = BackgroundCall(lambda: box.run(Job(["sh", "-c", "touch started; sleep 60"], view)))
        while not ((view.tree / "started").exists() or call.is_done):
            time.sleep(0.02)
        next(each for each in psutil.Process().children(recursive=True) if each.name().startswith("qemu")).kill()
        with pytest.raises(Unavailable, match="ended before its command did"):
            call.result()


ECHO = """
import _socket, _thread
def connected(family, address):
    (made := _socket.socket(family)).connect(address)
    return made
def send(connection, data):
    connection.sendall(data)
    connection.shutdown(_socket.SHUT_WR)
data = bytes(range(256)) * 8192
unread = connected(_socket.AF_INET, ("127.0.0.1", 80))
_thread.start_new_thread(send, (unread, data * 8))
for each in (connected(_socket.AF_INET, ("127.0.0.1", 80)), connected(_socket.AF_UNIX, "/var/run/echo/socket")):
    _thread.start_new_thread(send, (each, data))
    print(b"".join(iter(lambda: each.recv(1 << 16), b"")) == data)
"""


@pytest.mark.microvm
def test_the_hosts_sockets_carry_much_data_exactly_while_another_connection_is_stuck(box, tmp_path, monkeypatch):
    def echo(connection):
        with connection, suppress(OSError):
            while data := connection.recv(1 << 16):
                connection.sendall(data)

    (folder := tmp_path / "echo").mkdir()
    monkeypatch.chdir(folder)  # a socket's path must be short
    with closing(socket.create_server("socket", family=socket.AF_UNIX)) as server:
        in_background(lambda: [in_background(echo, server.accept()[0]) for _ in range(3)])
        route, placed = Route(Address("localhost", 80), Path("socket")), {Path("/var/run/echo"): folder}
        assert run(box, str(bwrap.python()), "-IS", "-c", ECHO, routes=[route], placed=placed).output == "True\nTrue\n"


def test_what_is_missing_is_named_with_its_package(tmp_path, monkeypatch):
    monkeypatch.setenv(kernel.VARIABLE, str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match=r"install qemu-system-x86.*has no kernel.*install linux-image-amd64"):
        snapshot.check()


def test_the_newest_kernel_with_the_drivers_is_taken(tmp_path, monkeypatch):
    monkeypatch.setenv(kernel.VARIABLE, str(tmp_path))
    (tmp_path / "boot").mkdir()
    for version, drivers in {"6.8.0-9": "9p 9pnet_virtio", "6.8.0-10": "9p 9pnet_virtio", "6.9.0-cloud": ""}.items():
        (tmp_path / f"boot/vmlinuz-{version}").touch()
        (folder := tmp_path / "usr/lib/modules" / version).mkdir(parents=True)
        (folder / "modules.builtin").write_text("kernel/virtio_mmio.ko\nkernel/virtio_console.ko\n")
        (folder / "modules.order").write_text("".join(f"{name}.ko\n" for name in drivers.split()))
        for name in drivers.split():
            (folder / f"{name}.ko.zst").touch()
    found = kernel.find()
    assert (found.version, [file.name for file in found.modules]) == ("6.8.0-10", ["9p.ko.zst", "9pnet_virtio.ko.zst"])
