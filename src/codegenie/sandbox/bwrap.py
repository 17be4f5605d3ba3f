"""What a job is shown, and the bubblewrap command line that shows it."""

import os
import sys
import tempfile
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from codegenie.errors import Unavailable
from codegenie.sandbox import disk, host, private
from codegenie.sandbox.job import Job, Limits, View
from codegenie.sandbox.network import Address
from codegenie.sandbox.scratch import MARK

USER_ID = 1000
_APART = ("--die-with-parent", "--new-session", "--hostname", "sandbox", "--unsetenv", MARK)
NAMESPACES = ("--unshare-all", "--unshare-user", *_APART)
# bubblewrap maps only one user, so the launcher makes the user namespace, and gives up these capabilities as it does.
_FOR_ROOT = (
    "--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try", *_APART,
    "--cap-add", "ALL", "--dir", "/sys",
)  # fmt: skip
TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")  # each in memory
_TEMPORARY_FOR_ROOT = ("/run", "/var/cache", "/var/lib")
_TOP_LINKS = ("bin", "sbin", "lib", "lib32", "lib64", "libx32")
_TOOLCHAIN_PARTS = (*_TOP_LINKS, "libexec", "include")
_MOST_COVERS = 1000  # bubblewrap takes 9,000 arguments, and each mount is slower than the last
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


class Cover(NamedTuple):
    """Hides a file or folder that only root may read."""

    inside: Path
    is_folder: bool

    def args(self, at: str | Path) -> list[str]:
        # A device cannot be opened through a read-only bind.
        return ["--tmpfs", str(at)] if self.is_folder else ["--ro-bind", os.devnull, str(at)]


def toolchain(prefix: Path) -> list[Path]:
    """The parts of an installation that programs need. Its `etc` and `share` may hold credentials."""
    parts = (*_TOOLCHAIN_PARTS, *(["share"] if prefix.is_relative_to("/usr") else []))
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
        answer = _try()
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
    """Whether an overlay works here. That takes bubblewrap 0.11, and a temporary folder that can back one."""
    return _try(*_tree(view).args(view.tree_inside)).ok


def _try(*more: str) -> host.ToolOutput:
    """Runs `true` in a sandbox. It ends by itself, and a bubblewrap that died with us could leave its child waiting."""
    args = (arg for arg in _isolation(Limits(), low_ports=False) if arg != "--die-with-parent")
    return host.ask("bwrap", *args, *more, "true")


def listening_address(job: Job, inside: Address) -> Address:
    """The loopback address on which a route listens. Each host name has its own, which /etc/hosts gives out."""
    if inside.is_loopback:
        return Address(inside.host if inside.host.startswith("127.") else "127.0.0.1", inside.port)
    number = sorted({route.inside.host for route in job.routes}).index(inside.host)
    return Address(f"127.1.{number // 250}.{number % 250 + 1}", inside.port)


def command(job: Job, limits: Limits, scratch: Path, info_descriptor: int) -> list[str]:
    low_ports = any(route.inside.port < 1024 for route in job.routes)
    etc = etc_for(job, 0 if low_ports or job.as_root else USER_ID, scratch)
    if job.as_root:
        isolation = [*_FOR_ROOT, *_in_memory(_TEMPORARY_FOR_ROOT, limits), *_files(limits, etc)]
    else:
        isolation = _isolation(limits, low_ports, etc)
    args = host.as_root() if job.as_root else []
    args += [str(host.find("bwrap")), *isolation, "--info-fd", str(info_descriptor)]
    layout = mounts(job, scratch)
    for mount in layout:
        args += mount.args(mount.inside)
    for cover in layout:
        if isinstance(cover, Cover) and cover.is_folder:  # last, since a mount may need a place in it
            args += ["--remount-ro", str(cover.inside)]
    return [*args, "--remount-ro", "/", "--chdir", str(job.view.tree_inside / job.folder)]


def mounts(job: Job, scratch: Path) -> list[Mount | Cover]:
    """What any sandbox shows or hides of this machine, on top of the system. Parents come first, and the tree last."""
    asked = (*interpreter(), *job.readable)
    searched, granted = _searched_and_granted(asked, tuple(job.writable), scratch)
    shown = list(_lasting_mounts(asked, tuple(private.inside(searched)), granted, tuple(job.hidden)))
    shown += [Mount(path, inside) for inside, path in job.placed.items()]
    shown += [Mount(job.view.home, job.view.home_inside, True), *(Mount(path, path, True) for path in job.writable)]
    by_place = {mount.inside: mount for mount in shown}
    return [*(by_place[inside] for inside in sorted(by_place)), _tree(job.view)]


@lru_cache(maxsize=64)  # most jobs have the same, and working them out would be a tenth of a short job's time
def _lasting_mounts(
    asked: tuple[Path, ...], private_paths: tuple[Path, ...], granted: tuple[Path, ...], hidden: tuple[Path, ...]
) -> tuple[Mount | Cover, ...]:
    covered = [path for path in private_paths if not any(map(path.is_relative_to, granted))]
    if len(covered) > _MOST_COVERS:
        raise Unavailable(
            f"{len(covered):,} files that only root may read, such as {covered[0]}, are too many to hide from the "
            "sandbox; run as another user, or let all users read them"
        )
    covers = [Cover(path, path.is_dir()) for path in covered]
    covers += [Cover(place, is_folder=True) for folder in hidden for place in _places_of(folder, asked)]
    # What is asked for by name is shown even if it is private.
    named = (path for path in asked if not always_shown(path) or any(map(path.is_relative_to, covered)))
    return (*covers, *(Mount(path, path) for path in named))


def _places_of(folder: Path, asked: tuple[Path, ...]) -> set[Path]:
    """Where a job would see a folder, as a part of the system or of what is `asked` for."""
    real = folder.resolve()
    around = ((path, path.resolve()) for path in (*_system(), *asked))
    return {path / real.relative_to(source) for path, source in around if source in real.parents}


def search_system() -> None:
    """Makes the search for private files that a root user's first job needs. Forks of this process then share it."""
    with suppress(Unavailable):  # a job that needs the search makes it again, and reports why it fails
        private.inside(_system_folders())


@cache
def _system_folders() -> list[Path]:
    return [*(path for path in _system() if path.is_dir()), *_top_folders()]


@lru_cache(maxsize=64)
def _searched_and_granted(
    asked: tuple[Path, ...], writable: tuple[Path, ...], scratch: Path
) -> tuple[list[Path], tuple[Path, ...]]:
    """The folders in which what only root may read is hidden, and the paths that are shown whatever they hold.

    A toolchain that is private as a whole, as one installed with umask 077 is, has to be shown as it is.
    """
    own = [path for path in asked if not always_shown(path)]
    parts = [path for path in own if path.name in _TOOLCHAIN_PARTS and not path.is_relative_to(scratch)]
    parts = [path for path in parts if path.is_dir() and not private.is_private(path)]
    return [*_system_folders(), *parts], (*(path for path in own if path not in parts), *writable)


@cache
def interpreter() -> list[Path]:
    """The files of our Python that the launcher needs, where the system's folders do not hold them."""
    prefix = Path(sys.base_prefix)
    return [path for path in (*toolchain(prefix), python()) if not always_shown(path)]


@cache
def system(root: str = "", etc: Path | None = None) -> tuple[str, ...]:
    """The arguments that show the system's programs and libraries under `root`. `etc` is from `etc_for`."""
    args = ["--ro-bind", str(etc), f"{root}/etc"] if etc else []
    shown, links = system_parts()
    for path in shown:
        if not (etc and _is_copied(path)):
            args += ["--ro-bind", str(path), f"{root}{path}"]
    for path, target in links.items():
        args += ["--symlink", target, f"{root}{path}"]
    return tuple(args)


@cache
def system_parts() -> tuple[list[Path], dict[Path, str]]:
    """The system's files and folders that every job is shown, and the links in its root folder."""
    tops = [Path("/", name) for name in _TOP_LINKS]
    links = {path: str(path.readlink()) for path in tops if path.is_symlink()}
    return [*_system(), *(path for path in tops if path.exists() and path not in links)], links


def _top_folders() -> list[Path]:
    """/bin, /lib and the like, where they are not links into /usr."""
    return [path for path in toolchain(Path("/")) if not path.is_symlink()]


@cache
def always_shown(path: Path) -> bool:
    return any(map(path.is_relative_to, _system()))


@cache
def _system() -> list[Path]:
    files = [Path("/etc", name) for name in _SYSTEM_FILES]
    paths = [*toolchain(Path("/usr")), *toolchain(Path("/usr/local")), *files]
    return [path for path in paths if os.access(path, os.R_OK) and not private.is_out_of_reach(path)]


def _isolation(limits: Limits, low_ports: bool, etc: Path | None = None) -> list[str]:
    # Only user 0 of the namespace can be given a capability over the sandbox's own network.
    user = "0" if low_ports else str(USER_ID)
    args = [*NAMESPACES, "--cap-drop", "ALL", "--uid", user, "--gid", user]
    if low_ports:
        args += ["--cap-add", "CAP_NET_BIND_SERVICE"]
    return [*args, *_files(limits, etc)]


def _files(limits: Limits, etc: Path | None) -> list[str]:
    args = [*system("", etc), "--proc", "/proc", "--dev", "/dev", *kernel_covers()]
    return [*args, *_in_memory(TEMPORARY, limits), "--remount-ro", "/dev", "--setenv", "PATH", os.defpath]


def kernel_covers() -> list[str]:
    """The arguments that keep the real root from what it alone may read or write in /proc."""
    args = [arg for path in _kernel_settings() for arg in ("--ro-bind", path, path)]
    return [*args, *(arg for cover in _kernel_secrets() for arg in cover.args(cover.inside))]


def temporary_bytes(limits: Limits) -> int:
    """The room in each temporary folder. They are in memory, so both limits apply."""
    return min(limits.memory_mb << 19, (limits.disk_mb << 20) + disk.MARGIN_BYTES)


def _in_memory(folders: tuple[str, ...], limits: Limits) -> list[str]:
    return [arg for folder in folders for arg in ("--size", str(temporary_bytes(limits)), "--tmpfs", folder)]


@cache
def _kernel_secrets() -> list[Cover]:
    """Covers for the files in /proc that the kernel lets the real root read with no capability."""
    files = (path for path in Path("/proc").glob("[a-z]*") if path.is_file())
    return [Cover(path, is_folder=False) for path in files if private.is_private(path)]


@cache
def _kernel_settings() -> list[str]:
    """The paths in /proc that the real root can write with no capability, and that bubblewrap leaves open."""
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
        "resolv.conf": "nameserver 127.0.0.1\n",  # nothing answers there, but resolvers refuse to start without it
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
