"""A machine's first process. It waits for a job, which is where the snapshot is taken, and then runs that one job.

It has only the modules that it imports here, since its root changes to the job's.
"""

import ctypes
import fcntl
import marshal
import os
import resource
import signal
import socket
import stat
import struct
import time
import warnings  # noqa: F401 (os.execvpe imports it late)
from contextlib import suppress

from codegenie.sandbox.microvm import link
from codegenie.sandbox.microvm.link import Link, in_background
from codegenie.sandbox.microvm.order import BY_ITSELF, CHANGING, FIXED, MEMORY, PROCESSES, USER_ID, Order

MODULES = "/modules"
_ROOT, _GROUP = "/job", "/cgroup/job"
_READ_ONLY, _NO_SUID, _NO_DEVICES, _REMOUNT, _BIND, _MOVE = 1, 2, 4, 32, 4096, 8192
_FINIT_MODULE, _IS_COMPRESSED = 313, 4
_SET_INTERFACE_FLAGS, _ADD_ENTROPY, _RESEED = 0x8914, 0x40085203, 0x5207
_NO_NEW_PRIVILEGES = 38
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {
    "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx",
}  # fmt: skip

_libc = ctypes.CDLL(None, use_errno=True)


def _mount(source: str, place: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    if _libc.mount(os.fsencode(source), os.fsencode(place), kind.encode(), ctypes.c_ulong(flags), options.encode()):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), place)


def _mount_new(kind: str, place: str, options: str = "", source: str = "none", flags: int = _NO_SUID) -> None:
    os.makedirs(place, exist_ok=True)
    _mount(source, place, kind, flags, options)


def _bind(source: str, place: str) -> None:
    if not os.path.exists(place):
        is_folder = os.path.isdir(source)
        os.makedirs(place if is_folder else os.path.dirname(place), exist_ok=True)
        if not is_folder:
            os.mknod(place)
    _mount(source, place, flags=_BIND)


def _write(path: str, text: object) -> None:
    with open(path, "wb", buffering=0) as file:
        file.write(str(text).encode())


def _load_modules() -> None:
    """Which module needs which differs between kernels, so one that fails is tried again after the others."""
    waiting = sorted(os.listdir(MODULES))
    while waiting:
        failed = {}
        for name in waiting:
            with open(f"{MODULES}/{name}", "rb") as file:
                if _libc.syscall(_FINIT_MODULE, file.fileno(), b"", 0 if name.endswith(".ko") else _IS_COMPRESSED):
                    failed[name] = os.strerror(ctypes.get_errno())
        if len(failed) == len(waiting):
            raise OSError(f"the kernel refuses its modules: {failed}")
        waiting = list(failed)


def _boot() -> Link:
    """Does all that is the same for every job. QEMU takes no snapshot while a shared folder is mounted."""
    _mount_new("devtmpfs", "/dev")
    _mount_new("proc", "/proc")
    _mount_new("cgroup2", "/cgroup")
    _load_modules()
    _write("/cgroup/cgroup.subtree_control", "+memory")
    os.mkdir(_GROUP)
    _write(f"{_GROUP}/memory.oom.group", 1)
    _write("/proc/sys/net/ipv4/ip_unprivileged_port_start", 0)
    socket.sethostname("sandbox")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", 1))
    resource.setrlimit(resource.RLIMIT_NOFILE, (1 << 16, 1 << 16))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _mount_new("tmpfs", _ROOT, "mode=755")
    _mount_new("proc", f"{_ROOT}/proc")
    _mount_new("devpts", f"{_ROOT}/dev/pts", "ptmxmode=666")
    for name in _DEVICES:
        _bind(f"/dev/{name}", f"{_ROOT}/dev/{name}")
    for name, target in _DEVICE_LINKS.items():
        os.symlink(target, f"{_ROOT}/dev/{name}")
    while not (ports := [name for name in os.listdir("/dev") if name.startswith("vport")]):
        time.sleep(0.01)
    return Link(os.open(f"/dev/{ports[0]}", os.O_RDWR), is_guest=True)


def _wake(now: float, seed: bytes) -> None:
    """Every machine starts from one snapshot, with its clock and the state of its random numbers."""
    time.clock_settime(time.CLOCK_REALTIME, now)
    with open("/dev/urandom", "wb") as device:
        fcntl.ioctl(device, _ADD_ENTROPY, struct.pack("ii", len(seed) * 8, len(seed)) + seed)
        fcntl.ioctl(device, _RESEED)


def _make_root(order: Order) -> list[tuple[socket.socket, bytes]]:
    """Changes to the job's root. Returns the listeners that stand for the host's, each with the place it leads to."""
    for folder, cache in ((FIXED, "loose"), (CHANGING, "mmap")):
        options = f"trans=virtio,version=9p2000.L,msize=512000,access=any,cache={cache}"
        flags = _NO_SUID | _NO_DEVICES | (_READ_ONLY if folder == FIXED else 0)
        _mount_new("9p", folder, options, os.path.basename(folder), flags)
    os.umask(0)  # the job may write beside a mount in a temporary folder
    in_memory = f"mode=1777,size={order.temporary_bytes}"
    for folder in order.temporary:
        _mount_new("tmpfs", _ROOT + folder, in_memory)
    for target, place in order.links:
        os.symlink(target, _ROOT + place)
    for source, place in order.mounts:
        if source:
            _bind(source, _ROOT + place)
        else:
            _mount_new("tmpfs", _ROOT + place, "mode=755")
    if order.listens_in:  # a socket in a shared folder would look like one that the host can connect to
        _mount_new("tmpfs", _ROOT + order.listens_in[1], in_memory)
    listeners = [(link.listen(socket.AF_INET, port), b"%d" % number) for number, port in enumerate(order.ports)]
    for number, (source, place) in enumerate(order.sockets):
        listeners.append((link.listen(socket.AF_UNIX, own := f"/socket-{number}"), os.fsencode(source)))
        os.chmod(own, 0o777)
        _bind(own, _ROOT + place)
    _mount("none", _ROOT, flags=_REMOUNT | _BIND | _READ_ONLY)
    os.chdir(_ROOT)
    _mount(".", "/", flags=_MOVE)
    os.chroot(".")
    os.umask(0o022)
    return listeners


def _become(order: Order, group: int, outputs: list[int]) -> None:
    """Runs in the job's first process, and never returns."""
    try:
        os.dup2(outputs[0], 1)
        os.dup2(outputs[-1], 2)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.write(os.open("cgroup.procs", os.O_WRONLY, dir_fd=group), b"0")
        os.setsid()
        resource.setrlimit(resource.RLIMIT_DATA, (order.memory_bytes, order.memory_bytes))
        resource.setrlimit(resource.RLIMIT_FSIZE, (order.largest_file, order.largest_file))
        os.setgid(USER_ID)
        os.setuid(USER_ID)
        _libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and an ignored signal stays ignored
            signal.signal(ignored, signal.SIG_DFL)
        os.chdir(order.folder)
        os.execvpe(order.argv[0], order.argv, order.env)
    except (OSError, ValueError) as error:
        os.write(2, os.fsencode(f"{order.argv[0]}: not found ({error})\n"))
    finally:
        os._exit(127)


class _Job:
    def __init__(self, host: Link, order: Order, separate_stdout: bool) -> None:
        self._host, self._order, self._stopped = host, order, BY_ITSELF
        _write(f"{_GROUP}/memory.max", order.memory_bytes)
        self._group = os.open(_GROUP, os.O_RDONLY)
        listeners = _make_root(order)
        pipes = [os.pipe() for _ in range(1 + separate_stdout)]
        for _, end in pipes:
            os.fchown(end, USER_ID, USER_ID)  # or the job could not open /dev/stdout
        host.send(link.STARTED)
        self._pid = os.fork()
        if not self._pid:
            _become(order, self._group, [end for _, end in pipes])
        for _, end in pipes:
            os.close(end)
        self._copiers = [in_background(self._copy, pipe, number) for number, (pipe, _) in enumerate(pipes, 1)]
        for listener, place in listeners:
            in_background(host.offer, listener, place)
        if listeners or order.listens_in:
            in_background(list, host.messages(self._dial))
        in_background(self._watch)

    def wait(self) -> None:
        while (ended := os.wait())[0] != self._pid:  # the others are orphans
            pass
        self._kill()
        for copier in self._copiers:
            copier.join()
        os.sync()
        code, counts = os.waitstatus_to_exitcode(ended[1]), self._read("memory.events").split()
        is_out_of_memory = counts[counts.index(b"oom_kill") + 1] != b"0"
        self._host.send(link.ENDED, code if code >= 0 else 128 - code, MEMORY if is_out_of_memory else self._stopped)

    def _kill(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)

    def _copy(self, pipe: int, number: int) -> None:
        while data := os.read(pipe, link.PART):
            self._host.send(link.OUTPUT, number, data)

    def _read(self, name: str) -> bytes:
        with open(os.open(name, os.O_RDONLY, dir_fd=self._group), "rb") as file:
            return file.read()

    def _dial(self, name: bytes) -> socket.socket:
        assert self._order.listens_in
        return link.connect(socket.AF_UNIX, os.fsencode(self._order.listens_in[1]) + b"/" + name)

    def _watch(self) -> None:
        """Counts the job's processes, and tells the host of its sockets."""
        told = set()
        while True:
            time.sleep(0.25)
            if self._read("cgroup.procs").count(b"\n") > self._order.processes:
                self._stopped = PROCESSES
                self._kill()
            for entry in os.scandir(self._order.listens_in[1]) if self._order.listens_in else ():
                with suppress(FileNotFoundError):  # the job has removed it since
                    if entry.name not in told and stat.S_ISSOCK(entry.stat(follow_symlinks=False).st_mode):
                        told.add(entry.name)
                        self._host.send(link.SOCKET, data=os.fsencode(entry.name))


def main() -> None:
    host = _boot()
    host.send(link.BOOTED)
    fields, separate_stdout, now, seed = marshal.loads(host.receive()[2])
    try:
        _wake(now, seed)
        job = _Job(host, Order(*fields), separate_stdout)
    except OSError as error:
        host.send(link.OUTPUT, 2, os.fsencode(f"{error}\n"))
        host.send(link.ENDED, 125)
    else:
        job.wait()
    signal.pause()  # the kernel would panic, maybe before the host has read all
