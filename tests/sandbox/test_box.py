import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from codegenie.config import SandboxSettings
from codegenie.errors import BadInput, Unavailable
from codegenie.sandbox import bwrap, gvisor, network, process
from codegenie.sandbox.box import Sandbox, open_sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Job, Limits, Route
from codegenie.sandbox.network import Address
from tests.support.tools import MICROVM

FETCH = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], timeout=5).read().decode())"


isolating = pytest.mark.parametrize("kind", ["bwrap", "gvisor", MICROVM])
on_linux = pytest.mark.parametrize("kind", ["bwrap", MICROVM])


@pytest.fixture
def kind():
    return "bwrap"


@pytest.fixture
def run(kind, tmp_path):
    """It leaves out the trial that opening a sandbox makes, which would double gVisor's time."""

    def run(argv, limits=None, shown_at=None, **fields):
        box = Sandbox(kind, limits or Limits(), tmp_path / "tmp")
        with box.view(shown_at=shown_at) as view:
            return box.run(Job(["sh", "-c", argv] if isinstance(argv, str) else argv, view, **fields))

    return run


def python(code, *args):
    return [str(bwrap.python()), "-c", code, *args]


@isolating
def test_the_environment_and_home_are_empty(run, monkeypatch):
    monkeypatch.setenv("FROM_HOST", "x")
    result = run(
        "cd; ls -A; cat /proc/[0-9]*/environ 2>&1 | grep -c FROM_HOST; env -u OLDPWD | cut -d= -f1 | sort | xargs"
    )
    assert result.output == "0\nCI HOME LANG PATH PWD USER\n"


def test_no_setting_of_the_kernel_can_be_written_even_when_we_are_root(run):
    found = run("find /proc/[a-z]* -type f -writable ! -perm -o=w 2>/dev/null; cat /proc/sys/kernel/hostname")
    assert found.output == "sandbox\n"


@isolating
def test_the_host_is_hidden_and_the_toolchain_is_read_only(run, kind, tmp_path):
    hidden = [tmp_path / "gitconfig", __file__, "/etc/shadow", "/etc/ssl/private", "/usr/etc", "/usr/local/etc", "/run"]
    fixed = ["/usr/bin/x", "/x", "/dev/x"] if kind != "gvisor" else ["/usr/bin/x", "/x"]
    result = run(
        f"for path in {' '.join(map(str, hidden))}; do test -e $path && echo $path; done;"
        f"touch {' '.join(fixed)} 2>&1 | grep -c Read-only; grep CapEff /proc/self/status; id -u"
    )
    assert result.output.split() == [str(len(fixed)), "CapEff:", "0000000000000000", "1000"]


@isolating
def test_a_job_gets_its_mounts_at_their_places_and_its_output_apart(run, tmp_path):
    for name in ("read", "write", "placed"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text(f"{name}\n")
    result = run(
        f"pwd; echo $HOME; cat - {tmp_path}/*/file /case/in/file /one; touch x ~/x;"
        f"for folder in {tmp_path}/read {tmp_path}/write /case/in; do echo new > $folder/file; done; kill $$",
        shown_at=Path("/case"),
        readable=[tmp_path / "read"],
        writable=[tmp_path / "write"],
        placed={Path("/case/in"): tmp_path / "placed", Path("/one"): tmp_path / "placed/file"},
        separate_stdout=True,
    )
    assert result.stdout.split() == [b"/case/work", b"/case/home", b"read", b"write", b"placed", b"placed"]
    assert (result.code, result.output.count("Read-only"), result.output.count("\n")) == (128 + signal.SIGTERM, 2, 2)
    assert [(tmp_path / n / "file").read_text() for n in ("read", "write", "placed")] == ["read\n", "new\n", "placed\n"]


@isolating
@pytest.mark.parametrize("routed", [False, True])
def test_loopback_works_inside_and_does_not_lead_to_the_host(run, server, routed):
    own = "import socket; s = socket.create_server(('localhost', 0)); socket.create_connection(s.getsockname())"
    outside = f"print(socket.socket().connect_ex(('127.0.0.1', {server.port})) != 0)"
    route = Route(Address("localhost", 5432), Address("127.0.0.1", server.port))
    assert run(python(f"{own}; {outside}"), routes=[route] if routed else []).output == "True\n"
    assert server.requests == []


@on_linux
def test_the_proxy_reaches_listed_hosts_only(run, server, registry):
    server.files["/a?b"] = b"hello"
    allowed = frozenset([Address("127.0.0.1", server.port)])
    assert run(python(FETCH, f"{server.url}/a?b"), proxied=allowed).output == "hello\n"
    for url in (registry.url, registry.url.replace("http", "https")):
        refused = run(python(FETCH, url), proxied=allowed)
        assert (refused.ok, refused.denied) == (False, {Address("127.0.0.1", registry.port)})
    assert registry.requests == []


def test_a_job_that_asks_for_a_refused_host_without_end_is_stopped_and_the_host_named(run, server, monkeypatch):
    monkeypatch.setattr(network, "_MOST_REFUSALS", 20)
    code = (
        "import os, socket; host, port = os.environ['https_proxy'][7:].split(':')\n"
        "while c := socket.create_connection((host, port)):\n"
        "    c.send(b'CONNECT a.test:443 HTTP/1.1\\r\\n\\r\\n'); c.recv(9)"
    )
    result = run(python(code), proxied=frozenset([Address("127.0.0.1", server.port)]))
    assert result.stopped == "the limit of 20 refused requests, most of them for a.test:443"


@isolating
def test_the_proxy_tunnels(run, server):
    server.files["/"] = b"hello"
    code = (
        "import http.client, os; c = http.client.HTTPConnection(os.environ['https_proxy'][7:]);"
        f"c.set_tunnel('127.0.0.1', {server.port}); c.request('GET', '/'); print(c.getresponse().read().decode())"
    )
    assert run(python(code), proxied=frozenset([Address("127.0.0.1", server.port)])).output == "hello\n"


@pytest.mark.parametrize(
    ("kind", "inside"),
    [
        ("bwrap", Address("service.test", 80)),
        ("bwrap", Address("localhost", 5432)),
        ("gvisor", Address("a.test", 80)),
        pytest.param("microvm", Address("a.test", 80), marks=MICROVM.marks),
    ],
)
def test_a_route_needs_no_proxy_setting(run, server, inside):
    server.files["/"] = b"hello"
    route = Route(inside, Address("127.0.0.1", server.port))
    assert run(python(FETCH, f"http://{inside}/"), routes=[route]).output == "hello\n"


@pytest.mark.parametrize("kind", ["bwrap", "gvisor", MICROVM, "none"])
@pytest.mark.parametrize("ending", ["sleep {0}", "true"])
def test_no_process_outlives_its_job(run, tmp_path, ending):
    marker = f"8765.{os.getpid()}"
    result = run(
        f"(setsid sleep {marker} &); sleep 0.1; {ending.format(marker)}", seconds=30 if ending == "true" else 1
    )
    assert (result.stopped or "").startswith("the time limit") == (ending != "true")
    assert [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", marker]] == []
    assert [p for p in psutil.process_iter(["cmdline"]) if str(tmp_path) in " ".join(p.info["cmdline"] or ())] == []


@pytest.mark.parametrize(
    ("kind", "program", "number"),
    [
        ("gvisor", "runsc", signal.SIGINT),
        ("gvisor", "runsc", signal.SIGKILL),
        pytest.param("microvm", "qemu-system", signal.SIGKILL, marks=MICROVM.marks),
    ],
)
def test_another_kernel_leaves_nothing_when_we_are_stopped(tmp_path, kind, program, number):
    code = (
        "import sys; from pathlib import Path; from codegenie.sandbox.box import Job, Limits, open_sandbox\n"
        "with open_sandbox(sys.argv[2], Limits(memory_mb=256)) as box, box.view(Path(sys.argv[1])) as view:\n"
        "    box.run(Job(['sh', '-c', 'setsid sleep 99 & touch started; sleep 99'], view))"
    )
    (tree := tmp_path / "tree").mkdir()
    with subprocess.Popen([sys.executable, "-c", code, tree, kind], stderr=subprocess.DEVNULL) as ours:
        until(lambda: (tree / "started").exists() or ours.poll() is not None)
        family = psutil.Process(ours.pid).children(recursive=True)
        assert any(program in " ".join(member.cmdline()) for member in family)
        ours.send_signal(number)
    until(lambda: not any(map(process._alive, family)))
    assert list((tmp_path / "tmp").iterdir()) == []


KILLED_AT_THE_START = """
import os, signal, subprocess, sys, time
from codegenie.sandbox.box import Job, Limits, Sandbox, scratch_folder

def stop_between_its_fork_and_its_word_to_go_on(start):
    def started(argv, **options):
        _, full = os.pipe()
        at = argv.index("--info-fd")
        os.dup2(full, info := int(argv[at + 1]))
        os.set_blocking(info, False)
        try:
            while True:
                os.write(info, bytes(4096))
        except BlockingIOError:  # it now cannot name its child, which it does just before it lets that go on
            os.set_blocking(info, True)
        child = start(argv, **options)
        while not (waiting := open(f"/proc/{child.pid}/task/{child.pid}/children").read()):
            time.sleep(0.01)
        print(waiting, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    return started

with scratch_folder() as scratch, (box := Sandbox("bwrap", Limits(), scratch)).view() as view:
    box.run(Job(["true"], view))
    subprocess.Popen = stop_between_its_fork_and_its_word_to_go_on(subprocess.Popen)
    box.run(Job(["true"], view))
"""


def test_a_kill_in_a_sandboxs_first_moment_leaves_no_process():
    waiting = process.find(int(subprocess.run([sys.executable, "-c", KILLED_AT_THE_START], capture_output=True).stdout))
    until(lambda: not any(map(process._alive, waiting)))


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_runsc_that_cannot_start_is_explained_before_any_job(tmp_path, monkeypatch):
    (tmp_path / "runsc").write_text("#!/bin/sh\necho ptrace is not allowed >&2; exit 1")
    (tmp_path / "runsc").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with pytest.raises(Unavailable, match=r"ptrace is not allowed.*--sandbox bwrap"), open_sandbox("gvisor", Limits()):
        pass


@isolating
def test_output_is_capped(run):
    result = run("head -c 500K /dev/zero && head -c 500K /dev/zero >&2 && yes", limits=Limits(output_bytes=2 << 20))
    assert result.stopped == "the output limit of 2 MB"
    assert len(result.output) < 1 << 20


def test_standard_output_that_is_kept_apart_is_whole(run):
    assert run("seq 300000", separate_stdout=True).stdout.split() == [b"%d" % (n + 1) for n in range(300_000)]


@on_linux
def test_memory_is_capped_for_one_process_and_for_all_together(run):
    limits = Limits(memory_mb=256)
    assert "MemoryError" in run(python("bytearray(400 << 20)"), limits=limits).output
    together = run(
        python("import os, time; os.fork(); os.fork(); b = b'x' * (100 << 20); time.sleep(30)"), limits=limits
    )
    assert together.stopped.startswith("the memory limit")
    assert "No space left" in run("head -c 200M /dev/zero > /tmp/full", limits=limits).output


@pytest.mark.parametrize("kind", ["gvisor", MICROVM])
def test_another_kernel_holds_a_job_to_its_memory_and_processes(run):
    hungry = run(
        python("import mmap, time; b = mmap.mmap(-1, 300 << 20); b[::4096] = bytes(300 << 8); time.sleep(30)"),
        limits=Limits(memory_mb=256),
    )
    assert hungry.stopped.startswith("the memory limit")
    many = run("for n in $(seq 16); do sleep 30 & done; wait", limits=Limits(processes=16))
    assert many.stopped == "the limit of 16 processes"


@pytest.mark.parametrize(
    ("kind", "copies"),
    [("bwrap", False), ("bwrap", True), ("gvisor", False), pytest.param("microvm", False, marks=MICROVM.marks)],
)
def test_a_throwaway_view_keeps_changes_between_jobs_and_then_drops_them(kind, copies):
    with open_sandbox(kind, Limits()) as box:
        assert box.kind == kind
        if copies:
            box.avoid_overlays()
        (tree := box.folder("tree")).joinpath("file").write_text("old")
        with box.throwaway(tree) as view:
            assert box.run(Job(["sh", "-c", "echo new > file; mkdir -p a/b; chmod 0 a"], view)).ok
            assert box.run(Job(["cat", "file"], view)).output == "new\n"
        assert (tree / "file").read_text() == "old"
    assert not box.scratch.exists()


def test_output_is_redacted(run):
    assert run(f"printf '\\033[31mnpm_{'a' * 36}\\a'").output == "[redacted]\ufffd"


@pytest.mark.parametrize(
    "settings",
    [{"env": ("NOT_SET_ANYWHERE",)}, {"env": ("a b=1",)}, {"mounts": ("/",)}, {"mounts": ("/no/such",)},
     {"forward": ("99999",)}, {"allow_hosts": ("*.test",)}, {"registry_hosts": ("a.test:x",)}],
)  # fmt: skip
def test_a_bad_grant_is_refused(settings):
    with pytest.raises(BadInput):
        Grants.parse(SandboxSettings(**settings))


@on_linux
def test_arguments_and_variables_arrive_exactly_even_those_that_a_shell_keeps_for_itself(run):
    odd = "'\" $(id) `id` \\ * ~ é\n#"
    assert run(["printf", "[%s]", "", odd]).output == f"[][{odd}]"
    for name in ("PLAIN", "OPTIND", "UID"):
        assert run(["printenv", name], env={name: odd}).output == f"{odd}\n"


@on_linux
def test_a_mount_in_etc_is_shown_and_one_that_is_shown_anyway_is_not_read(run):
    shown = run(["cat", "/etc/shells"], readable=[Path("/etc/shells"), Path("/etc/ssl/certs/unreadable.pem")])
    assert shown.output == Path("/etc/shells").read_text()
    assert run(["cat", "/etc/resolv.conf"]).output == "nameserver 127.0.0.1\n"


def test_gvisors_memory_is_measured_while_it_holds_a_path_too_long_to_name(tmp_path):
    folder = os.open(tmp_path, os.O_RDONLY)
    for _ in range(20):
        os.mkdir("d" * 250, dir_fd=folder)
        parent, folder = folder, os.open("d" * 250, os.O_RDONLY, dir_fd=folder)
        os.close(parent)
    try:
        assert gvisor.Gvisor().hidden_memory([os.getpid()]) == 0
    finally:
        os.close(folder)


def test_a_root_job_has_many_users_and_cannot_undo_its_mounts(run):
    result = run(
        "touch a && chown 65532 a && stat -c %u a; mount -o remount,rw,bind /usr/bin 2>/dev/null || echo locked;"
        "umount /usr/share 2>/dev/null || echo locked; test -w /proc/sys/kernel/core_pattern || echo locked",
        as_root=True,
    )
    assert result.output.split() == ["65532", "locked", "locked", "locked"]
