"""What the host tells a machine's supervisor and its guest. Both run with Python's standard library alone."""

from typing import NamedTuple

# QEMU shares these two folders. A guest may cache all that it reads in the first.
FIXED, CHANGING = "/shared/fixed", "/shared/changing"
FIRST_PORT = 20000  # beside QEMU, the job's ports are this one and those that follow
USER_ID = 1000
# How a job ended.
BY_ITSELF, MEMORY, PROCESSES = b"by itself", b"memory", b"processes"


class Hardware(NamedTuple):
    qemu: str
    memory_mb: int
    has_kvm: bool
    cores: int


class Order(NamedTuple):
    """One job. A path that is `shared` is the same beside QEMU and in the guest, before that changes its root."""

    argv: list[str]
    env: dict[str, str]
    folder: str
    mounts: list[tuple[str, str]]  # a shared path and its place, parents first. No path stands for an empty folder
    links: list[tuple[str, str]]  # a link's target and its place
    temporary: list[str]
    temporary_bytes: int
    ports: list[tuple[str, int]]
    sockets: list[tuple[str, str]]  # the shared path and the place of each of the host's sockets that it is shown
    listens_in: tuple[str, str] | None  # the shared path and the place of a folder in which it makes sockets
    memory_bytes: int
    largest_file: int
    processes: int
