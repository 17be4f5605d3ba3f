"""Runs repository code: under bubblewrap or gVisor or, when the user insists, with no isolation."""

import json
import marshal
import os
import re
import resource
import shlex
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib import resources
from pathlib import Path

from codegenie.errors import Unavailable
from codegenie.sandbox import bwrap, disk, gvisor, host, process
from codegenie.sandbox.background import BackgroundCall
from codegenie.sandbox.job import PROXY_VARIABLES, Cancelled, Job, Limits, Run, View
from codegenie.sandbox.network import Address, Bridge, outer_proxy
from codegenie.sandbox.scratch import remove, scratch_folder
from codegenie.secrets.redact import redact

_PROXY = Address("127.2.0.1", 3128)
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
# Variables that dash and bash both let a script set.
_SETTABLE = re.compile(r"(?!BASH|(E?UID|PPID|SHELLOPTS|OPTIND)$)[A-Za-z_]\w*", re.ASCII)


@contextmanager
def open_sandbox(kind: str, limits: Limits) -> Iterator["Sandbox"]:
    """Opens a sandbox. On the way out, every job is killed and every file removed."""
    if kind == "bwrap":
        bwrap.check()
    elif kind == "gvisor":
        gvisor.check()
    elif kind != "none":
        raise Unavailable(f"this version of codegenie has no {kind} sandbox; use --sandbox bwrap")
    with scratch_folder() as scratch:
        box = Sandbox(kind, limits, scratch)
        try:
            if kind == "gvisor":
                _try_gvisor(scratch)
            yield box
        finally:
            box.stop()


def _try_gvisor(scratch: Path) -> None:
    """Runs one job under gVisor, since only that shows whether this kernel lets runsc work."""
    box = Sandbox("gvisor", Limits(seconds=gvisor.START_SECONDS), scratch)
    with box.view() as view:
        if not (run := box.run(Job(["true"], view))).ok:
            raise Unavailable(f"a command fails under gVisor ({run.stopped or run.output.strip()}); {gvisor.REMEDY}")


def _within_own_limit(kind: int, wanted: int) -> int:
    """Caps a resource limit at our own, since no process can raise one above its parent's."""
    ceiling = resource.getrlimit(kind)[1]
    return wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)


class Sandbox:
    def __init__(self, kind: str, limits: Limits, scratch: Path) -> None:
        self.kind, self.limits, self.scratch = kind, limits, scratch
        self.isolated = kind != "none"
        self.overlays: bool | None = None if self.isolated else False
        self._launcher = resources.files(__package__).joinpath("launcher.py").read_text()
        self._closing = threading.Event()
        self._running = 0
        self._idle = threading.Condition()

    def folder(self, purpose: str) -> Path:
        """A new empty folder, which lasts as long as the sandbox."""
        return Path(tempfile.mkdtemp(prefix=f"{purpose}-", dir=self.scratch))

    @contextmanager
    def view(self, tree: Path | None = None, shown_at: Path | None = None) -> Iterator[View]:
        """A view that writes straight to `tree`, or to a new empty folder."""
        state = self.folder("view")
        for name in ("home", "tmp", "tree"):
            (state / name).mkdir()
        yield View(tree or state / "tree", state, shown_at=shown_at)
        remove(state)

    @contextmanager
    def throwaway(self, tree: Path) -> Iterator[View]:
        """A view of `tree` whose changes are discarded: an overlay where possible, otherwise a copy.

        It has the tree's own path, which virtual environments and pnpm's programs have written into them.
        """
        with self.view(tree) as direct:
            overlay = View(tree, direct.state, overlay=True)
            for name in ("upper", "work"):
                (direct.state / name).mkdir()
            if self.overlays is None:
                self.overlays = bwrap.can_overlay(overlay)
            if self.overlays:
                yield overlay
                return
            kept = direct.state / "kept"
            copied = host.ask("cp", "-a", str(tree), str(kept))
            if not copied.ok:
                raise Unavailable(f"cannot copy the project ({copied.error}); make room, or set TMPDIR")
            yield direct
            remove(tree)
            kept.rename(tree)

    def avoid_overlays(self) -> None:
        """Makes `throwaway` copy its tree from now on."""
        self.overlays = False

    def stop(self) -> None:
        """Kills every job, refuses new ones, and waits until none is left."""
        self._closing.set()
        with self._idle:
            self._idle.wait_for(lambda: not self._running)

    @contextmanager
    def serving(self, job: Job) -> Iterator[BackgroundCall[Run]]:
        """Runs a job in the background, and kills it on the way out."""
        ending = threading.Event()
        call = BackgroundCall(lambda: self.run(job, ending))
        try:
            yield call
        finally:
            ending.set()
            with suppress(Cancelled):
                call.result()

    def run(self, job: Job, until: threading.Event | None = None) -> Run:
        if job.as_root and self.kind == "gvisor":
            raise Unavailable("images cannot be built or run under gVisor; use --sandbox bwrap")
        with self._idle:
            if self._closing.is_set():
                raise Cancelled
            self._running += 1
        try:
            with closing(Bridge()) as bridge:
                return self._run(job.view.access.extend(job) if job.view.access else job, bridge, until)
        finally:
            with self._idle:
                self._running -= 1
                self._idle.notify_all()

    def _run(self, job: Job, bridge: Bridge, until: threading.Event | None) -> Run:
        """Starts the launcher in isolation, sends it the job, takes over its ports, and watches it to its end."""
        started = time.monotonic()
        own = job.view.state if self.kind == "bwrap" else Path(tempfile.mkdtemp(dir=job.view.state))
        ports = self._ports(job)
        guard = disk.DiskGuard(disk.places(job), self.limits)
        requests = self._requests(job, own, ports, guard.largest_file())
        launcher = [str(bwrap.python()), "-I", "-S", "-c", self._launcher]
        script = None if ports else self._script(job, own, guard.largest_file())
        with ExitStack() as stack:
            channel, far_channel, info, far_info = map(stack.enter_context, socket.socketpair() + socket.socketpair())
            wrapper = host.as_root() if job.as_root else []
            if self.kind == "bwrap":
                wrapper = bwrap.command(job, self.limits, self.scratch, far_info.fileno())
            elif self.kind == "gvisor":
                inner = [*launcher, "0", str(len(requests[1]))]
                wrapper = gvisor.command(job, self.limits, self.scratch, own, far_info.fileno(), inner)
            launcher = ["/bin/sh"] if script else [*launcher, str(far_channel.fileno()), str(len(requests[0]))]
            passed = [] if script else [far_channel.fileno()]
            if self.isolated:
                passed.append(far_info.fileno())
            child = stack.enter_context(
                subprocess.Popen(
                    [*wrapper, *launcher],
                    cwd="/" if self.isolated else job.view.tree / job.folder,
                    env={},
                    stdin=far_channel.fileno() if script else subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE if job.separate_stdout else subprocess.STDOUT,
                    pass_fds=passed,
                    start_new_session=True,
                )
            )
            seconds = job.seconds or self.limits.seconds
            limits = replace(self.limits, seconds=min(seconds, job.view.seconds or seconds))
            held_elsewhere = gvisor.memory if self.kind == "gvisor" else None
            watch = process.JobMonitor(child, limits, [self._closing, until or self._closing], guard, held_elsewhere)
            init = []
            try:
                far_channel.close()
                far_info.close()
                if description := b"".join(iter(lambda: info.recv(4096), b"")):
                    # Killing the namespace's first process kills everything in it.
                    init = process.find(json.loads(description)["child-pid"])
                if self.kind == "gvisor":
                    channel.settimeout(gvisor.START_SECONDS)
                with guard.watching(partial(process.halt, child, init)):
                    launched = self._connect(job, bridge, channel, script or b"".join(requests), len(ports))
                    if launched and init and self.kind == "bwrap":
                        guard.include(Path(f"/proc/{init[0].pid}/root{folder}") for folder in bwrap.TEMPORARY)
                    stopped = watch.wait()
            finally:
                process.kill(child, init if self.isolated else process.with_marker(str(own)))
            text, stdout = watch.output()
        output = redact(text.replace(f"{job.view.tree_inside}/", "").replace(str(job.view.tree_inside), "."))
        if not launched and not stopped:
            remedy = gvisor.REMEDY if self.kind == "gvisor" else "see `codegenie doctor`"
            if job.as_root:
                remedy = "images need the uidmap package, and a range for you in /etc/subuid"
            raise Unavailable(f"the sandbox did not start ({output.strip()}); {remedy}")
        seconds = time.monotonic() - started
        if stopped and stopped.startswith("the time limit"):
            is_short = limits.seconds == job.view.seconds
            stopped += ", far longer than it took before (--timeout sets another)" if is_short else " (--timeout)"
        denied, unreachable = frozenset(bridge.denied), dict(bridge.unreachable)
        return Run(child.returncode, output, seconds, stopped, denied, unreachable, stdout)

    def _requests(self, job: Job, own: Path, ports: list[Address], largest_file: int) -> list[bytes]:
        """The message for each run of the launcher: one, or two under gVisor."""
        argv, env, addresses = list(job.argv), self._environment(job, own), list(map(tuple, ports))
        memory, niceness = self.limits.memory_mb << 20, 10 if job.background else 0
        if self.kind != "gvisor":
            role = "root" if job.as_root and self.isolated else self.kind
            return [marshal.dumps((argv, env, addresses, memory, largest_file, niceness, role))]
        return [
            marshal.dumps((gvisor.runsc(bool(ports), job.listens), {}, addresses, 0, 0, niceness, "outer")),
            marshal.dumps((argv, env, [], memory, largest_file, 0, self.kind)),
        ]

    def _script(self, job: Job, own: Path, largest_file: int) -> bytes | None:
        """A shell script that stands in for the launcher, if it can. A shell starts in a tenth of Python's time."""
        env = self._environment(job, own)
        if self.kind != "bwrap" or job.background or job.as_root or not all(map(_SETTABLE.fullmatch, env)):
            return None
        kilobytes = _within_own_limit(resource.RLIMIT_DATA, self.limits.memory_mb << 20) >> 10
        blocks = _within_own_limit(resource.RLIMIT_FSIZE, largest_file) // 512
        exported = shlex.join(f"{name}={value}" for name, value in env.items())
        start = f"ulimit -c 0 && ulimit -d {kilobytes} && ulimit -f {blocks} && export {exported} && printf ! >&0"
        return os.fsencode(f"{start} && exec {shlex.join(job.argv)} </dev/null; exit\n")

    def _ports(self, job: Job) -> list[Address]:
        if not self.isolated:
            return []
        ports = [bwrap.listening_address(job, route.inside) for route in job.routes]
        return [*ports, _PROXY] if job.proxied else ports

    def _environment(self, job: Job, own: Path) -> dict[str, str]:
        """The job's whole environment. Of ours it inherits nothing but, with no isolation, PATH and the proxy."""
        system = _SYSTEM_PATH if self.isolated else os.environ.get("PATH", _SYSTEM_PATH)
        env = {"HOME": str(job.view.home_inside), "LANG": "C.UTF-8", "CI": "true", "USER": "sandbox"}
        if not self.isolated:
            env |= {"TMPDIR": str(job.view.state / "tmp"), process.MARKER: str(own)}
            if job.proxied:
                inherited = (*PROXY_VARIABLES, "no_proxy", "NO_PROXY")
                env |= {name: os.environ[name] for name in inherited if name in os.environ}
                if job.outer_proxy:
                    env |= dict.fromkeys(PROXY_VARIABLES, job.outer_proxy)
        env |= job.env
        if self.isolated and job.proxied:
            env |= dict.fromkeys(PROXY_VARIABLES, f"http://{_PROXY}") | {"no_proxy": "", "NO_PROXY": ""}
        return env | {"PATH": os.pathsep.join([*map(str, job.path), env.get("PATH", system)])}

    @staticmethod
    def _connect(job: Job, bridge: Bridge, channel: socket.socket, request: bytes, ports: int) -> bool:
        """The host's side of the exchange with the launcher. False if the launcher died first."""
        try:
            channel.sendall(request)
            for number in range(ports):
                _, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
                if not descriptors:
                    return False
                listener = socket.socket(fileno=descriptors[0])
                if number < len(job.routes):
                    route = job.routes[number]
                    outer = outer_proxy(route.target) if route.web and isinstance(route.target, Address) else None
                    bridge.forward(listener, route.target, outer)
                else:
                    bridge.proxy(listener, job.proxied, job.outer_proxy)
            if ports:
                bridge.start()
            return channel.recv(1) == b"!"
        except ConnectionError:
            return False
        except TimeoutError as error:
            raise Unavailable(f"gVisor did not start in {gvisor.START_SECONDS} s; {gvisor.REMEDY}") from error
