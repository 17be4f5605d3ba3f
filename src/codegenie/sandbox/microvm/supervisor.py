"""Runs beside QEMU, inside bubblewrap, so nothing that a guest says is read outside a sandbox.

To the host it looks like the job itself: it has the job's output and exit code, and connects to the job's ports.
It has Python's standard library alone, and the host's channel as its standard input.
"""

import ctypes
import marshal
import mmap
import os
import resource
import socket
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from codegenie.sandbox.microvm import link
from codegenie.sandbox.microvm.memory import copy_of
from codegenie.sandbox.microvm.order import FIRST_PORT, Hardware, Order
from codegenie.sandbox.microvm.qemu import Qemu

KERNEL = "/kernel"


@contextmanager
def _explaining(qemu: Qemu) -> Iterator[None]:
    """If the machine fails, ends this process with the last that QEMU and the guest's console said."""
    assert qemu.process.stdout
    last = deque[bytes](maxlen=40)
    reader = link.in_background(last.extend, qemu.process.stdout)
    try:
        yield
    except (EOFError, OSError) as error:
        qemu.process.kill()
        reader.join()
        said = b"".join(last).decode(errors="replace").partition("Kernel panic")
        print(f"{said[0]}{said[1]}{said[2].partition(chr(10))[0]}\n{error}".strip(), file=sys.stderr)
        os._exit(125)


def _clock_khz() -> int:
    """How fast this processor's cycle counter runs. Under emulation a kernel cannot measure it, and may hang."""
    code = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC, flags=mmap.MAP_PRIVATE)
    code.write(bytes.fromhex("0f31 48c1e220 4809d0 c3"))  # rdtsc; shl rdx, 32; or rax, rdx; ret
    cycles = ctypes.CFUNCTYPE(ctypes.c_uint64)(ctypes.addressof(ctypes.c_char.from_buffer(code)))

    def measured() -> int:
        before, started = cycles(), time.monotonic_ns()
        time.sleep(0.005)
        return int((cycles() - before) * 1_000_000 // (time.monotonic_ns() - started))

    return sorted(measured() for _ in range(5))[2]


def _request() -> bytes:
    return sys.stdin.buffer.read(int(sys.argv[1]))


def boot() -> None:
    """Boots a machine up to where it waits for its job, and leaves it in two files."""
    fields, memory, state, initramfs, arguments = marshal.loads(_request())
    hardware = Hardware(*fields)
    clock = "" if hardware.has_kvm else f"tsc_early_khz={_clock_khz()} tsc=reliable"
    line = f"console=ttyS0 quiet panic=-1 reboot=t random.trust_cpu=on cryptomgr.notests {clock} {arguments}"
    more = ["-serial", "stdio", "-kernel", KERNEL, "-initrd", f"/proc/self/fd/{initramfs}", "-append", line]
    qemu = Qemu(hardware, memory, more, [initramfs])
    with _explaining(qemu):
        qemu.link.receive()
        qemu.save(state)
    os._exit(0)


def _dial(order: Order, place: bytes) -> socket.socket:
    """The guest may ask for anything, so only the job's own ports and sockets are given."""
    if place in (os.fsencode(source) for source, _ in order.sockets):
        return link.connect(socket.AF_UNIX, place)
    if place in (b"%d" % number for number in range(len(order.ports))):
        return link.connect(socket.AF_INET, ("127.0.0.1", FIRST_PORT + int(place)))
    raise ConnectionRefusedError


def run() -> None:
    """Runs one job in a machine that is restored from the snapshot."""
    fields, memory, state, job, separate_stdout = marshal.loads(_request())
    order = Order(*job)
    qemu = Qemu(Hardware(*fields), copy_of(memory), ["-serial", "stdio", "-incoming", "defer"])
    with _explaining(qemu):
        qemu.restore(os.open(f"/proc/self/fd/{state}", os.O_RDONLY))  # opened again, for a position of its own
        largest = min(order.largest_file, resource.getrlimit(resource.RLIMIT_FSIZE)[1] % (1 << 63))
        resource.prlimit(qemu.process.pid, resource.RLIMIT_FSIZE, (largest, largest))
        qemu.link.send(link.JOB, data=marshal.dumps((job, separate_stdout, time.time(), os.urandom(64))))
        for kind, number, data in qemu.link.messages(partial(_dial, order)):
            if kind == link.STARTED:
                os.write(0, b"!")
            elif kind == link.OUTPUT:
                link.write_all(1 if number == 1 else 2, data)
            elif kind == link.SOCKET and order.listens_in and b"/" not in data:
                listener = link.listen(socket.AF_UNIX, os.fsencode(order.listens_in[0]) + b"/" + data)
                link.in_background(qemu.link.offer, listener, data)
            elif kind == link.ENDED:
                os.write(0, data[:16])
                os._exit(number % 256)
