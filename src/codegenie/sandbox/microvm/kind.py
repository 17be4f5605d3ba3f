"""Turns a job into an order for a machine, and into the bubblewrap command in which that machine runs."""

import marshal
import os
import socket
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from codegenie.errors import Unavailable
from codegenie.sandbox import bwrap, process, staging
from codegenie.sandbox.job import Limits
from codegenie.sandbox.kind import Kind, Launch, Start
from codegenie.sandbox.microvm import order, snapshot
from codegenie.sandbox.microvm.order import CHANGING, FIRST_PORT, FIXED, Order
from codegenie.sandbox.network import Address
from codegenie.secrets.redact import redact

_SYSTEM = f"{FIXED}/system"


class Microvm(Kind):
    title, remedy, start_seconds = "a microVM", snapshot.REMEDY, snapshot.START_SECONDS

    def check(self) -> None:
        snapshot.check()
        bwrap.check()

    def prepare(self, limits: Limits, scratch: Path) -> str:
        return f"The microVM runs {snapshot.snapshot_for(limits.memory_mb, scratch).description}."

    def start(self, launch: Launch) -> Start:
        job, saved = launch.job, snapshot.snapshot_for(launch.limits.memory_mb, launch.scratch)
        staged = staging.stage(job, launch.scratch, _SYSTEM, FIXED, CHANGING)
        fields = tuple(_order(launch, staged))
        inner = marshal.dumps((tuple(saved.hardware), saved.memory, saved.state, fields, job.separate_stdout))
        ports = [Address("127.0.0.1", FIRST_PORT + number) for number in range(len(launch.ports))]
        outer = launch.outer_request([*snapshot.program("supervisor", "run"), str(len(inner))], ports)
        args = [*snapshot.around_qemu(saved.hardware), *staged.args, "--remount-ro", "/", "--remount-ro", "/dev"]
        argv = [*args, "--info-fd", str(launch.info), "--chdir", "/", *launch.launcher(outer)]
        return Start(argv, outer + inner, (launch.channel, launch.info, saved.memory, saved.state))

    def outer_limits(self, limits: Limits) -> Limits:
        """The guest holds the job to its own. The guest's memory has a fixed size, and does not count here."""
        return replace(limits, memory_mb=1024, processes=Limits().processes)

    def limit_passed(self, channel: socket.socket, limits: Limits, log: str) -> str | None:
        reasons = {
            order.BY_ITSELF: None,
            order.MEMORY: process.at_memory_limit(limits),
            order.PROCESSES: process.at_process_limit(limits),
        }
        if (ending := channel.recv(16)) not in reasons:  # this must not count against the job
            last = redact(log).strip()[-300:] or "nothing"
            raise Unavailable(f"the microVM ended before its command did, maybe for want of memory. It said: {last}")
        return reasons[ending]


def _order(launch: Launch, staged: staging.Staged) -> Order:
    job, limits = launch.job, launch.limits
    folders, links = bwrap.system_parts()
    mounts = [
        (f"{_SYSTEM}{path}", str(path)) for path in (Path("/etc"), *folders) if path.parent.parts[1:2] != ("etc",)
    ]
    shown = {mount.inside: at for at, mount in staged.mounts.items()}
    shown |= {cover.inside: "" for cover in staged.covers if cover.is_folder and cover.inside not in shown}
    mounts += [(shown[inside], str(inside)) for inside in sorted(shown)]
    home = job.view.home_inside
    return Order(
        argv=list(job.argv),
        env=launch.env,
        folder=str(job.view.tree_inside / job.folder),
        mounts=mounts,
        links=[(target, str(path)) for path, target in links.items()],
        temporary=list(bwrap.TEMPORARY),
        temporary_bytes=bwrap.temporary_bytes(limits),
        ports=[(address.host, address.port) for address in launch.ports],
        sockets=list(_sockets(staged, set(job.placed))),
        listens_in=(shown[home], str(home)) if job.listens else None,
        memory_bytes=limits.memory_mb << 20,
        largest_file=launch.largest_file,
        processes=limits.processes,
    )


def _sockets(staged: staging.Staged, placed: set[Path]) -> Iterator[tuple[str, str]]:
    """The host's sockets that a job is given, alone or in a `placed` folder. A shared folder cannot lead to them."""
    for at, mount in staged.mounts.items():
        if mount.source.is_socket():
            yield at, str(mount.inside)
        elif mount.inside in placed and mount.source.is_dir():
            with os.scandir(mount.source) as entries:
                names = [entry.name for entry in entries if not entry.is_symlink() and Path(entry).is_socket()]
            yield from ((f"{at}/{name}", str(mount.inside / name)) for name in names)
