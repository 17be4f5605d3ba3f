"""Boots one machine, and keeps it in sealed files in memory, from which every job's machine starts."""

import marshal
import os
import platform
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import codegenie
from codegenie.errors import Unavailable
from codegenie.sandbox import bwrap, host
from codegenie.sandbox.microvm import initramfs, kernel
from codegenie.sandbox.microvm.link import write_all
from codegenie.sandbox.microvm.memory import new_file, seal
from codegenie.sandbox.microvm.order import CHANGING, FIXED, USER_ID, Hardware
from codegenie.sandbox.microvm.supervisor import KERNEL
from codegenie.sandbox.scratch import marked
from codegenie.sandbox.workers import cores
from codegenie.secrets.redact import redact

REMEDY = "docs/sandbox.md says what a microVM needs, or use --sandbox bwrap"
START_SECONDS = 180

_PACKAGE = Path(codegenie.__file__).parent


class Snapshot(NamedTuple):
    hardware: Hardware
    memory: int  # this and `state` are open files
    state: int
    description: str
    boot_seconds: float


_snapshots: dict[int, Snapshot] = {}
_booting = threading.Lock()


def check() -> None:
    """Raises, with all that must be installed, unless this machine has the parts."""
    if sys.platform != "linux" or platform.machine() != "x86_64":
        raise Unavailable("no microVM: it needs Linux on x86-64; use another --sandbox")
    problems = []
    for find in (lambda: host.find("qemu-system-x86_64"), kernel.find):
        try:
            find()
        except Unavailable as error:
            problems.append(str(error))
    if problems:
        raise Unavailable(f"no microVM: {'. Also, '.join(problems)}")


def snapshot_for(memory_mb: int, scratch: Path) -> Snapshot:
    """The snapshot for jobs with this limit on memory. It lasts as long as this process."""
    with _booting:
        if memory_mb not in _snapshots:
            # The guest's kernel and its first process take the rest.
            emulated = Hardware(str(host.find("qemu-system-x86_64").resolve()), memory_mb * 21 // 20 + 192, False, 1)
            if not (why_not := kernel.why_no_kvm()):
                try:
                    accelerated = emulated._replace(has_kvm=True, cores=min(cores(), 4))
                    _snapshots[memory_mb] = _boot(accelerated, "hardware virtualisation (KVM)", scratch)
                except Unavailable as error:
                    why_not = f"with KVM {error}"
            if why_not:
                _snapshots[memory_mb] = _boot(emulated, f"software emulation, which is slow, since {why_not}", scratch)
        return _snapshots[memory_mb]


def program(module: str, function: str) -> list[str]:
    """The command that calls a function of one of this package's modules, with the standard library alone."""
    path = f"import sys; sys.path.append({str(_PACKAGE.parent)!a})"
    return [str(bwrap.python()), "-I", "-S", "-c", f"{path}; from {__package__}.{module} import {function} as f; f()"]


def around_qemu(hardware: Hardware) -> list[str]:
    """The start of the bubblewrap command in which QEMU and its supervisor run."""
    user = str(USER_ID)
    args = [str(host.find("bwrap")), *bwrap.NAMESPACES, "--uid", user, "--gid", user, "--cap-drop", "ALL"]
    # To map a file, a guest opens it again for writing, whatever its mode. The guest's kernel checks the modes.
    args += ["--cap-add", "CAP_DAC_OVERRIDE", *bwrap.system(), "--proc", "/proc", *bwrap.kernel_covers()]
    args += ["--dev", "/dev", "--dir", FIXED, "--dir", CHANGING]
    args += ["--dev-bind", kernel.KVM, kernel.KVM] if hardware.has_kvm else []
    for path in (*bwrap.interpreter(), _PACKAGE):
        args += ["--ro-bind", str(path), str(path)]
    return args


def _boot(hardware: Hardware, acceleration: str, scratch: Path) -> Snapshot:
    started, found = time.monotonic(), kernel.find()
    packed = host.ask_python(bwrap.python(), *program("initramfs", "main")[1:], *map(str, found.modules))
    if not packed.ok:
        raise Unavailable(f"this Python cannot be put in a microVM ({packed.error.rpartition(chr(10))[2]}); {REMEDY}")
    with ExitStack() as on_failure, ExitStack() as stack:
        memory, state, files = new_file(), new_file(), new_file()
        on_failure.callback(os.close, memory)
        on_failure.callback(os.close, state)
        stack.callback(os.close, files)
        os.ftruncate(memory, hardware.memory_mb << 20)
        write_all(files, packed.data)
        request = marshal.dumps((tuple(hardware), memory, state, files, initramfs.KERNEL_ARGUMENTS))
        channel, far_channel = map(stack.enter_context, socket.socketpair())
        channel.sendall(request)
        args = [*around_qemu(hardware), "--ro-bind", str(found.image), KERNEL, "--remount-ro", "/"]
        try:
            booted = subprocess.run(
                [*args, *program("supervisor", "boot"), str(len(request))],
                cwd="/",
                env=marked(scratch),
                stdin=far_channel.fileno(),
                capture_output=True,
                pass_fds=(memory, state, files),
                timeout=START_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise Unavailable(f"the microVM did not boot in {START_SECONDS} s; {REMEDY}") from error
        if booted.returncode:
            said = redact(booted.stderr.decode(errors="replace")).strip()[-600:]
            raise Unavailable(f"the microVM did not boot ({said}); {REMEDY}")
        for descriptor in (memory, state):
            seal(descriptor)
        on_failure.pop_all()
    return Snapshot(hardware, memory, state, f"Linux {found.version} with {acceleration}", time.monotonic() - started)
