"""Runs repository code: under bubblewrap, gVisor or a microVM or, when the user insists, with no isolation."""

import json
import os
import secrets
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from codegenie.errors import Unavailable
from codegenie.sandbox import bwrap, disk, host, process
from codegenie.sandbox.background import BackgroundCall
from codegenie.sandbox.gvisor import Gvisor
from codegenie.sandbox.job import PROXY_VARIABLES, Cancelled, Job, Limits, Run, View
from codegenie.sandbox.kind import Kind, Launch
from codegenie.sandbox.network import Address, Bridge, outer_proxy
from codegenie.sandbox.scratch import marked, remove, scratch_folder
from codegenie.sandbox.shared_kernel import Bubblewrap, Unisolated
from codegenie.secrets.redact import redact

_PROXY = Address("127.2.0.1", 3128)
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"


def _microvm() -> Kind:
    from codegenie.sandbox.microvm.kind import Microvm  # slow to import

    return Microvm()


_KINDS = {"none": Unisolated, "bwrap": Bubblewrap, "gvisor": Gvisor, "microvm": _microvm}


@contextmanager
def open_sandbox(kind: str, limits: Limits, say: Callable[[str], None] = lambda text: None) -> Iterator["Sandbox"]:
    """Opens a sandbox. On the way out, every job is killed and every file removed."""
    if kind not in _KINDS:
        raise Unavailable(f"this version of codegenie has no {kind} sandbox; use --sandbox bwrap")
    with scratch_folder() as scratch:
        box = Sandbox(kind, limits, scratch)
        try:
            box.prepare(say)
            yield box
        finally:
            box.stop()


class Sandbox:
    def __init__(self, kind: str, limits: Limits, scratch: Path) -> None:
        self.kind, self.limits, self.scratch = kind, limits, scratch
        self.isolated = kind != "none"
        self.overlays: bool | None = None if self.isolated else False
        self._kind = _KINDS[kind]()
        self._closing = threading.Event()
        self._running = 0
        self._idle = threading.Condition()

    def prepare(self, say: Callable[[str], None]) -> None:
        """Raises Unavailable unless jobs can run. Where a start can hang, only a trial shows that."""
        kind = self._kind
        kind.check()
        if notice := kind.prepare(self.limits, self.scratch):
            say(notice)
        if kind.start_seconds:
            with self.view() as view:
                run = self.run(Job(["true"], view, seconds=kind.start_seconds))
            if not run.ok:
                cause = run.stopped or run.output.strip()
                raise Unavailable(f"a command fails under {kind.title} ({cause}); {kind.remedy}")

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
        if job.as_root and not self._kind.runs_images:
            raise Unavailable(f"images cannot be built or run under {self._kind.title}; use --sandbox bwrap")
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
        started, kind, marker = time.monotonic(), self._kind, secrets.token_hex(8)
        ports, guard = self._ports(job), disk.DiskGuard(disk.places(job), self.limits)
        with ExitStack() as stack:
            channel, far_channel, info, far_info = map(stack.enter_context, socket.socketpair() + socket.socketpair())
            env, ends = self._environment(job, marker), (far_channel.fileno(), far_info.fileno())
            start = kind.start(Launch(job, env, ports, self.limits, guard.largest_file(), self.scratch, *ends))
            child = stack.enter_context(
                subprocess.Popen(
                    start.argv,
                    cwd="/" if self.isolated else job.view.tree / job.folder,
                    env=marked(self.scratch) if self.isolated else {},
                    stdin=subprocess.DEVNULL if start.stdin is None else start.stdin,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE if job.separate_stdout else subprocess.STDOUT,
                    pass_fds=start.passed,
                    start_new_session=True,
                )
            )
            seconds = job.seconds or self.limits.seconds
            limits = replace(kind.outer_limits(self.limits), seconds=min(seconds, job.view.seconds or seconds))
            watch = process.JobMonitor(
                child, limits, [self._closing, until or self._closing], guard, kind.hidden_memory
            )
            init = []
            try:
                far_channel.close()
                far_info.close()
                if description := b"".join(iter(lambda: info.recv(4096), b"")):
                    # Killing the namespace's first process kills everything in it.
                    init = process.find(json.loads(description)["child-pid"])
                channel.settimeout(kind.start_seconds)
                with guard.watching(partial(process.halt, child, init)):
                    launched = self._connect(job, bridge, channel, start.request, len(ports))
                    if launched and init and kind.shares_temporary:
                        guard.include(Path(f"/proc/{init[0].pid}/root{folder}") for folder in bwrap.TEMPORARY)
                    stopped = watch.wait(bridge.limit_passed)
            finally:
                process.kill(child, init if self.isolated else process.with_marker(marker))
            text, stdout = watch.output()
            if launched and not stopped:
                stopped = kind.limit_passed(channel, self.limits, text)
        output = redact(text.replace(f"{job.view.tree_inside}/", "").replace(str(job.view.tree_inside), "."))
        if not launched and not stopped:
            remedy = kind.remedy
            if job.as_root:
                remedy = "images need the uidmap package, and a range for you in /etc/subuid"
            raise Unavailable(f"the sandbox did not start ({output.strip()}); {remedy}")
        seconds = time.monotonic() - started
        if stopped and stopped.startswith("the time limit"):
            is_short = limits.seconds == job.view.seconds
            stopped += ", far longer than it took before (--timeout sets another)" if is_short else " (--timeout)"
        denied, unreachable = frozenset(bridge.denied), dict(bridge.unreachable)
        return Run(child.returncode, output, seconds, stopped, denied, unreachable, stdout)

    def _ports(self, job: Job) -> list[Address]:
        if not self.isolated:
            return []
        ports = [bwrap.listening_address(job, route.inside) for route in job.routes]
        return [*ports, _PROXY] if job.proxied else ports

    def _environment(self, job: Job, marker: str) -> dict[str, str]:
        """The job's whole environment. Of ours it inherits nothing but, with no isolation, PATH and the proxy."""
        system = _SYSTEM_PATH if self.isolated else os.environ.get("PATH", _SYSTEM_PATH)
        env = {"HOME": str(job.view.home_inside), "LANG": "C.UTF-8", "CI": "true", "USER": "sandbox"}
        if not self.isolated:
            env |= {"TMPDIR": str(job.view.state / "tmp"), process.MARKER: marker}
            if job.proxied:
                inherited = (*PROXY_VARIABLES, "no_proxy", "NO_PROXY")
                env |= {name: os.environ[name] for name in inherited if name in os.environ}
                if job.outer_proxy:
                    env |= dict.fromkeys(PROXY_VARIABLES, job.outer_proxy)
        env |= job.env
        if self.isolated and job.proxied:
            env |= dict.fromkeys(PROXY_VARIABLES, f"http://{_PROXY}") | {"no_proxy": "", "NO_PROXY": ""}
        return env | {"PATH": os.pathsep.join([*map(str, job.path), env.get("PATH", system)])}

    def _connect(self, job: Job, bridge: Bridge, channel: socket.socket, request: bytes, ports: int) -> bool:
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
            kind = self._kind
            raise Unavailable(f"{kind.title} did not start in {kind.start_seconds} s; {kind.remedy}") from error
