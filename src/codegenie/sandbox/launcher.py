"""The first program of every job. It runs as `python -I -S -c`, so it imports nothing of ours.

It opens the job's loopback ports and passes them out over a Unix socket, so that the host accepts
their connections: that is a sandbox's only way out. Then it becomes the job's command. If the host
has died by then, the exchange fails and the command never starts.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import resource
import sys


def launch(descriptor: int) -> None:
    channel = _socket.socket(fileno=descriptor)
    request = b""
    size = int(sys.argv[2])
    while len(request) < size:
        request += channel.recv(size - len(request)) or sys.exit(125)
    argv, env, ports, memory, niceness, watch_host = marshal.loads(request)
    for address in ports:
        listener = _socket.socket()
        listener.bind(address)
        listener.listen(512)
        number = listener.fileno().to_bytes(4, sys.byteorder)
        channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, number)])
        listener.close()
    channel.send(b"!")
    if watch_host and os.fork() == 0:
        os.closerange(0, 3)
        channel.recv(1)
        os.killpg(0, _signal.SIGKILL)
    channel.close()
    # Node reserves far more address space than it uses, so RLIMIT_AS would crash it.
    if sys.platform == "linux":
        ceiling = resource.getrlimit(resource.RLIMIT_DATA)[1]
        limit = memory if ceiling == resource.RLIM_INFINITY else min(memory, ceiling)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.nice(niceness)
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
