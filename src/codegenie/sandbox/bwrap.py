"""What a job is shown, and the bubblewrap command line that shows it."""

import os
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from codegenie.errors import Unavailable
from codegenie.sandbox import host
from codegenie.sandbox.job import Job, Limits, View
from codegenie.sandbox.network import Address

USER_ID = 1000
_APART = ("--die-with-parent", "--new-session", "--hostname", "sandbox")
NAMESPACES = ("--unshare-all", "--unshare-user", *_APART)
# bubblewrap maps only one user, so the launcher makes the user namespace, and gives up these capabilities as it does.
_FOR_ROOT = (
    "--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try", *_APART,
    "--cap-add", "ALL", "--dir", "/sys", "--tmpfs", "/run", "--tmpfs", "/var/cache", "--tmpfs", "/var/lib",
)  # fmt: skip
TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")  # each in memory, with room for half of the job's limit
_TOP_LINKS = ("bin", "sbin", "lib", "lib32", "lib64", "libx32")
_SYSTEM_FILES = (
    "alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "os-release", "localtime", "fonts",
    "mime.types", "protocols", "services", "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf",
    "ca-certificates/extracted", "pki/tls/certs", "pki/ca-trust", "crypto-policies",
)  # fmt: skip


class Mount(NamedTuple):
    source: Path
    inside: Path
    writable: bool = False
    layers: Path | None = None  # holds `upper` and `work`, if changes go to an overlay

    def args(self, at: str | Path) -> list[str]:
        if self.layers:
            upper, work = str(self.layers / "upper"), str(self.layers / "work")
            return ["--overlay-src", str(self.source), "--overlay", upper, work, str(at)]
        return ["--bind" if self.writable else "--ro-bind", str(self.source), str(at)]


def toolchain(prefix: Path) -> list[Path]:
    """The parts of an installation that programs need. Its `etc` and `share` may hold credentials."""
    parts = (*_TOP_LINKS, "libexec", "include", *(["share"] if prefix.is_relative_to("/usr") else []))
    return [prefix / part for part in parts if (prefix / part).exists()]


@cache
def python() -> Path:
    return Path(sys.executable).resolve()


def check() -> None:
    """Raises, with the remedy, unless bubblewrap can make a sandbox here."""
    way_round = "To run the repository's code with no isolation instead, pass --sandbox none"
    if sys.platform != "linux":
        raise Unavailable(f"no sandbox: bubblewrap needs Linux; use a Linux machine or VM. {way_round}")
    try:
        answer = host.ask("bwrap", *_isolation(Limits(), low_ports=False), "true")
    except Unavailable as error:
        raise Unavailable(f"no sandbox: {error}. {way_round}") from error
    if not answer.ok:
        switch = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
        if switch.exists() and switch.read_text().strip() == "1":
            remedy = "AppArmor restricts user namespaces here, so an administrator must load a profile for bwrap"
        else:
            remedy = "It needs user namespaces, which containers forbid by default"
        raise Unavailable(f"no sandbox: bubblewrap fails ({answer.error}). {remedy} (docs/sandbox.md). {way_round}")


def can_overlay(view: View) -> bool:
    """Needs bubblewrap 0.11, and a temporary folder whose file system can back an overlay."""
    return host.ask("bwrap", *_isolation(Limits(), low_ports=False), *_tree(view).args(view.tree_inside), "true").ok


def listening_address(job: Job, inside: Address) -> Address:
    """Each host name gets a loopback address of its own, which /etc/hosts gives out."""
    if inside.is_loopback:
        return Address(inside.host if inside.host.startswith("127.") else "127.0.0.1", inside.port)
    number = sorted({route.inside.host for route in job.routes}).index(inside.host)
    return Address(f"127.1.{number // 250}.{number % 250 + 1}", inside.port)


def command(job: Job, limits: Limits, scratch: Path, info_descriptor: int) -> list[str]:
    low_ports = any(route.inside.port < 1024 for route in job.routes)
    etc = etc_for(job, 0 if low_ports or job.as_root else USER_ID, scratch)
    isolation = [*_FOR_ROOT, *_files(limits, etc)] if job.as_root else _isolation(limits, low_ports, etc)
    args = [*host.as_root() * job.as_root, str(host.find("bwrap")), *isolation, "--info-fd", str(info_descriptor)]
    for mount in mounts(job):
        args += mount.args(mount.inside)
    return [*args, "--remount-ro", "/", "--chdir", str(job.view.tree_inside / job.folder)]


def mounts(job: Job) -> list[Mount]:
    """What any sandbox shows of this machine besides the system. Parents come first, and the tree last."""
    shown = [Mount(path, path) for path in (*interpreter(), *job.readable) if not always_shown(path)]
    shown += [Mount(path, inside) for inside, path in job.placed.items()]
    shown += [Mount(job.view.home, job.view.home_inside, True), *(Mount(path, path, True) for path in job.writable)]
    by_place = {mount.inside: mount for mount in shown}
    return [*(by_place[inside] for inside in sorted(by_place)), _tree(job.view)]


@cache
def interpreter() -> list[Path]:
    """What the launcher needs besides the system."""
    prefix = Path(sys.base_prefix)
    return [path for path in (*toolchain(prefix), python()) if not always_shown(path)]


@cache
def system(root: str = "", etc: Path | None = None) -> tuple[str, ...]:
    """The arguments that show the system's programs and libraries under `root`. `etc` is from `etc_for`."""
    args = ["--ro-bind", str(etc), f"{root}/etc"] if etc else []
    for path in _system():
        if not (etc and _is_copied(path)):
            args += ["--ro-bind", str(path), f"{root}{path}"]
    for path in (Path("/", name) for name in _TOP_LINKS):
        if path.is_symlink():
            args += ["--symlink", str(path.readlink()), f"{root}{path}"]
        elif path.exists():
            args += ["--ro-bind", str(path), f"{root}{path}"]
    return tuple(args)


@cache
def always_shown(path: Path) -> bool:
    return any(map(path.is_relative_to, _system()))


@cache
def _system() -> list[Path]:
    files = [Path("/etc", name) for name in _SYSTEM_FILES]
    return [
        *toolchain(Path("/usr")),
        *toolchain(Path("/usr/local")),
        *(path for path in files if os.access(path, os.R_OK)),
    ]


def _isolation(limits: Limits, low_ports: bool, etc: Path | None = None) -> list[str]:
    # Only user 0 of the namespace can be given a capability over the sandbox's own network.
    user = "0" if low_ports else str(USER_ID)
    args = [*NAMESPACES, "--cap-drop", "ALL", "--uid", user, "--gid", user]
    if low_ports:
        args += ["--cap-add", "CAP_NET_BIND_SERVICE"]
    return [*args, *_files(limits, etc)]


def _files(limits: Limits, etc: Path | None) -> list[str]:
    args = [*system("", etc), "--proc", "/proc", "--dev", "/dev"]
    for path in _kernel_settings():
        args += ["--ro-bind", path, path]
    for folder in TEMPORARY:
        args += ["--size", str(limits.memory_mb << 19), "--tmpfs", folder]
    return [*args, "--remount-ro", "/dev", "--setenv", "PATH", os.defpath]


@cache
def _kernel_settings() -> list[str]:
    """The kernel lets the real root write to these with no capability, and bubblewrap leaves them open."""
    if os.geteuid():
        return []
    folders = (Path("/proc", name) for name in ("fs", "acpi", "scsi", "driver"))
    writable = [str(f) for f in folders if any(p.lstat().st_mode & 0o200 and not p.is_symlink() for p in f.rglob("*"))]
    return [*filter(os.path.exists, ("/proc/sys", "/proc/mtrr")), *writable]


def _tree(view: View) -> Mount:
    return Mount(view.tree, view.tree_inside, True, view.state if view.overlay else None)


def etc_for(job: Job, user: int, scratch: Path) -> Path:
    """A folder with the job's small files for /etc, and places for the rest. Each mount makes a start slower."""
    named = {listening_address(job, r.inside).host: r.inside.host for r in job.routes if not r.inside.is_loopback}
    hosts = {"127.0.0.1": "localhost sandbox", "::1": "ip6-localhost", **named}
    files = {
        "passwd": f"sandbox:x:{user}:{user}::{job.view.home_inside}:/bin/sh\n",
        "group": f"sandbox:x:{user}:\n",
        "hosts": "".join(f"{address} {name}\n" for address, name in hosts.items()),
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    }
    granted = (path for path in (*job.readable, *job.writable) if path.parts[1:2] == ("etc",))
    return _etc(scratch, tuple(files.items()), tuple(path for path in granted if not always_shown(path)))


@cache
def _etc(scratch: Path, files: tuple[tuple[str, str], ...], granted: tuple[Path, ...]) -> Path:
    (folder := Path(tempfile.mkdtemp(prefix="etc-", dir=scratch))).chmod(0o755)
    for path in (*(path for path in _system() if path.parts[1] == "etc"), *granted):
        (place := folder / path.relative_to("/etc")).parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            place.mkdir(exist_ok=True)
        else:
            place.write_bytes(b"" if path in granted else path.read_bytes())
    for name, text in files:
        (folder / name).write_text(text)
    return folder


def _is_copied(path: Path) -> bool:
    return path.parts[1] == "etc" and path.is_file()
