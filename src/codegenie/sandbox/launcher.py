"""The first program of every job. It runs as `python -I -S -c`, so it imports nothing of ours.

It opens the job's loopback ports and passes them out over a Unix socket, so that the host accepts
their connections: that is a sandbox's only way out. Then it becomes the job's command. If the host
has died by then, the exchange fails and the command never starts.

With gVisor it runs twice: outside, where it opens the ports and becomes runsc, and then inside. With a microVM it
runs only outside, and becomes the supervisor.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import resource
import sys


def same_ids(outer: bytes) -> bytes:
    """Maps each of the first 65,536 ids to itself. The kernel refuses a line that spans two of the `outer` map's."""
    ranges = [(int(first), int(count)) for first, _, count in map(bytes.split, outer.splitlines())]
    return b"".join(b"%d %d %d\n" % (low, low, min(count, 65536 - low)) for low, count in ranges if low < 65536)


def _enter_namespace() -> None:
    """Leaves the rights that made the sandbox. In the new namespace, its mounts cannot be undone or made writable."""
    import ctypes

    def call(name: str, *arguments: object) -> None:
        if getattr(libc, name)(*arguments):
            raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")

    def write(path: str, text: bytes) -> None:
        os.write(opened := os.open(path, os.O_WRONLY), text)
        os.close(opened)

    libc, process = ctypes.CDLL(None, use_errno=True), os.getpid()
    call("mount", b"proc", b"/var/tmp", b"proc", 0, None)  # /proc/sys is read-only
    write("/var/tmp/sys/net/ipv4/ip_unprivileged_port_start", b"0")  # as Docker has it
    call("umount", b"/var/tmp")
    waits, tells = os.pipe()
    if not (mapper := os.fork()):  # only a process that stays outside can map more than one user
        os.close(tells)
        os.read(waits, 1)
        for name in ("uid_map", "gid_map"):
            with open(f"/proc/self/{name}", "rb") as own:
                write(f"/proc/{process}/{name}", same_ids(own.read()))
        os._exit(0)
    call("unshare", 0x10000000 | 0x20000)  # CLONE_NEWUSER, CLONE_NEWNS
    os.close(tells)
    if os.waitpid(mapper, 0)[1]:
        sys.exit("it could not be given 65,536 users")


def _lower_limit(kind: int, wanted: int) -> None:
    ceiling = resource.getrlimit(kind)[1]
    limit = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
    resource.setrlimit(kind, (limit, limit))


def launch(descriptor: int) -> None:
    channel = _socket.socket(fileno=descriptor)
    request = b""
    size = int(sys.argv[2])
    while len(request) < size:
        request += channel.recv(size - len(request)) or sys.exit(125)
    argv, env, ports, memory, largest_file, niceness, role = marshal.loads(request)
    for address in ports:
        listener = _socket.socket()
        listener.bind(address)
        listener.listen(512)
        number = listener.fileno().to_bytes(4, sys.byteorder)
        channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, number)])
        listener.close()
    os.nice(niceness)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if role == "outer":
        os.dup2(channel.fileno(), 0)  # runsc passes on no descriptors but the standard three
        channel.close()
        os.execve(argv[0], argv, env)
    if role == "root":
        _enter_namespace()
    channel.send(b"!")
    if role == "none" and os.fork() == 0:
        os.closerange(0, 3)
        channel.recv(1)
        os.killpg(0, _signal.SIGKILL)
    channel.close()
    if role == "gvisor":
        os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)  # takes the channel's place as standard input
        # When both are one pipe, runsc leaves one of them non-blocking, and a long write would fail.
        os.set_blocking(1, True)
        os.set_blocking(2, True)
        # The first process must reap orphans, and does not die of the signals that others would.
        if command := os.fork():
            while (ended := os.wait())[0] != command:
                pass
            code = os.waitstatus_to_exitcode(ended[1])
            os._exit(code if code >= 0 else 128 - code)
    # Node reserves far more address space than it uses, so RLIMIT_AS would crash it.
    if sys.platform == "linux":
        _lower_limit(resource.RLIMIT_DATA, memory)
    _lower_limit(resource.RLIMIT_FSIZE, largest_file)
    # Python ignores these, and an ignored signal stays ignored across exec.
    for ignored in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored, _signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        print(f"{argv[0]}: not found ({error.strerror})", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    launch(int(sys.argv[1]))
