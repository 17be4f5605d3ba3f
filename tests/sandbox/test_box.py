import os

import psutil
import pytest

from codegenie.config import SandboxSettings
from codegenie.errors import BadInput
from codegenie.sandbox import bwrap
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Job, Limits, Route
from codegenie.sandbox.network import Address

FETCH = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], timeout=5).read().decode())"


def run(argv, kind="bwrap", limits=None, **fields):
    with open_sandbox(kind, limits or Limits()) as box, box.view() as view:
        return box.run(Job(["sh", "-c", argv] if isinstance(argv, str) else argv, view, **fields))


def python(code, *args):
    return [str(bwrap.python()), "-c", code, *args]


def test_the_environment_and_home_are_empty(monkeypatch):
    monkeypatch.setenv("FROM_HOST", "x")
    result = run('ls -A "$HOME"; cat /proc/[0-9]*/environ 2>&1 | grep -c FROM_HOST; env | cut -d= -f1 | sort | xargs')
    assert result.output == "0\nCI HOME LANG PATH PWD USER\n"


def test_the_host_is_hidden_and_the_toolchain_is_read_only(tmp_path):
    hidden = [tmp_path, __file__, "/etc/shadow", "/etc/ssl/private", "/usr/etc", "/usr/local/etc", "/run"]
    result = run(f"ls -d {' '.join(map(str, hidden))} 2>/dev/null; touch /usr/bin/x /x /dev/x 2>&1 | grep -c Read-only")
    assert result.output == "3\n"
    assert run("grep CapEff /proc/self/status").output.split() == ["CapEff:", "0000000000000000"]


def test_loopback_works_inside_and_does_not_lead_to_the_host(server):
    own = "import socket; s = socket.create_server(('localhost', 0)); socket.create_connection(s.getsockname())"
    assert run(python(own)).ok
    assert not run(python(FETCH, server.url)).ok
    assert server.requests == []


def test_the_proxy_reaches_listed_hosts_only(server, registry):
    server.files["/a?b"] = b"hello"
    allowed = frozenset([Address("127.0.0.1", server.port)])
    assert run(python(FETCH, f"{server.url}/a?b"), proxied=allowed).output == "hello\n"
    for url in (registry.url, registry.url.replace("http", "https")):
        refused = run(python(FETCH, url), proxied=allowed)
        assert (refused.ok, refused.denied) == (False, {Address("127.0.0.1", registry.port)})
    assert registry.requests == []


def test_the_proxy_tunnels(server):
    server.files["/"] = b"hello"
    code = (
        "import http.client, os; c = http.client.HTTPConnection(os.environ['https_proxy'][7:]);"
        f"c.set_tunnel('127.0.0.1', {server.port}); c.request('GET', '/'); print(c.getresponse().read().decode())"
    )
    assert run(python(code), proxied=frozenset([Address("127.0.0.1", server.port)])).output == "hello\n"


@pytest.mark.parametrize("inside", [Address("service.test", 80), Address("localhost", 5432)])
def test_a_route_needs_no_proxy_setting(server, inside):
    server.files["/"] = b"hello"
    route = Route(inside, Address("127.0.0.1", server.port))
    assert run(python(FETCH, f"http://{inside}/"), routes=[route]).output == "hello\n"


@pytest.mark.parametrize("kind", ["bwrap", "none"])
@pytest.mark.parametrize("ending", ["sleep {0}", "true"])
def test_no_process_outlives_its_job(kind, ending):
    marker = f"8765.{os.getpid()}"
    result = run(f"(setsid sleep {marker} &); sleep 0.1; {ending.format(marker)}", kind, Limits(seconds=1))
    assert (result.stopped or "").startswith("the time limit") == (ending != "true")
    assert [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", marker]] == []


def test_output_is_capped():
    result = run("yes", limits=Limits(output_bytes=2 << 20))
    assert result.stopped == "the output limit of 2 MB"
    assert len(result.output) < 1 << 20


def test_memory_is_capped_for_one_process_and_for_all_together():
    limits = Limits(memory_mb=256)
    assert "MemoryError" in run(python("bytearray(400 << 20)"), limits=limits).output
    together = run(
        python("import os, time; os.fork(); os.fork(); b = b'x' * (100 << 20); time.sleep(30)"), limits=limits
    )
    assert together.stopped.startswith("the memory limit")
    assert "No space left" in run("head -c 200M /dev/zero > /tmp/full", limits=limits).output


@pytest.mark.parametrize("overlays", [None, False])
def test_a_throwaway_view_keeps_changes_between_jobs_and_then_drops_them(overlays):
    with open_sandbox("bwrap", Limits()) as box:
        box.overlays = overlays
        (tree := box.folder("tree")).joinpath("file").write_text("old")
        with box.throwaway(tree) as view:
            assert box.run(Job(["sh", "-c", "echo new > file; mkdir -p a/b; chmod 0 a"], view)).ok
            assert box.run(Job(["cat", "file"], view)).output == "new\n"
        assert (tree / "file").read_text() == "old"
    assert not box.scratch.exists()


def test_output_is_redacted():
    assert run(f"printf '\\033[31mnpm_{'a' * 36}\\a'").output == "[redacted]\ufffd"


@pytest.mark.parametrize(
    "settings",
    [{"env": ("NOT_SET_ANYWHERE",)}, {"env": ("a b=1",)}, {"mounts": ("/",)}, {"mounts": ("/no/such",)},
     {"forward": ("99999",)}, {"allow_hosts": ("*.test",)}, {"registry_hosts": ("a.test:x",)}],
)  # fmt: skip
def test_a_bad_grant_is_refused(settings):
    with pytest.raises(BadInput):
        Grants.parse(SandboxSettings(**settings))
