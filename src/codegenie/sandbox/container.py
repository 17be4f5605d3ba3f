"""Runs an image, and prints what it did as JSON. It runs as `python -I -S -c`, so it imports nothing of ours.

It is root of a user namespace. The image gets its own root, user and process namespace, so its entrypoint is PID 1.
"""

import http.client
import json
import mmap
import os
import re
import signal
import stat
import struct
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_DATABASES = {"var/lib/dpkg/status": "Package:", "lib/apk/db/installed": "P:", "usr/lib/apk/db/installed": "P:"}
_LOADABLE = re.compile(r"/(?!(?:usr/)?lib(?:64)?/).*\.(?:py|node|so(?:\.\d+)*)")
_OPENED = re.compile(rb"""(?:find_library|CDLL|LoadLibrary|dlopen)\(\s*["'](?:lib)?([\w+-]+)["'.]""")
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"  # Docker's, for an image that sets none
_SETTLE_SECONDS = 1.0
_NEXT_PORT_SECONDS = 5.0


def _read(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""


def _libraries(path: Path) -> list[str]:
    """The shared libraries that a Python file opens by name, or that a 64-bit little-endian ELF file is linked to."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if path.suffix == ".py":
                return [f"lib{name.decode()}.so" for name in _OPENED.findall(data)]
            if data[:6] != b"\x7fELF\x02\x01":
                return []
            table, size, count = struct.unpack_from("<Q10xHH", data, 0x28)
            sections = [struct.unpack_from("<4xI16xQQI", data, table + size * index) for index in range(count)]
            starts = [
                sections[names][1] + value
                for kind, offset, length, names in sections
                if kind == 6  # SHT_DYNAMIC
                for tag, value in struct.iter_unpack("<qQ", data[offset : offset + length])
                if tag == 1  # DT_NEEDED
            ]
            return [data[start : start + 255].partition(b"\0")[0].decode(errors="replace") for start in starts]
    except (ValueError, IndexError, OverflowError, struct.error):  # empty or cut short, so nothing can load it
        return []


def _printable(path: object) -> str:
    return str(path).encode(errors="replace").decode()


def _measure(root: Path) -> dict[str, Any]:
    sizes, files, libraries = {}, dict[str, list[object]](), {}
    for folder, folders, names in os.walk(root):
        for path in (Path(folder, name) for name in (*folders, *names)):
            status, inside = path.lstat(), _printable(str(path).removeprefix(str(root)))
            if stat.S_ISLNK(status.st_mode):
                files[inside] = ["link", 0, 0, _printable(path.readlink())]
            elif stat.S_ISDIR(status.st_mode):
                files[inside] = ["folder"]
            elif stat.S_ISREG(status.st_mode):
                sizes[status.st_ino] = status.st_size
                files[inside] = ["file", status.st_size, int(status.st_mtime)]
                if _LOADABLE.fullmatch(inside) and (names := _libraries(path)):
                    libraries[inside] = names
    databases = _DATABASES | {str(path): "Package:" for path in root.glob("var/lib/dpkg/status.d/*")}
    lines = ((line, start) for name, start in databases.items() for line in _read(root / name).splitlines())
    packages = {line for line, start in lines if line.startswith(start)}
    return {"bytes": sum(sizes.values()), "packages": len(packages) or None, "files": files, "libraries": libraries}


def _account(root: Path, user: str) -> tuple[str, str, str]:
    """The user's id, group id and home folder, as Docker finds them."""

    def entry(file: str, name: str) -> list[str]:
        rows = (line.split(":") for line in _read(root / "etc" / file).splitlines())
        found = next((row for row in rows if len(row) > 3 and name in (row[0], row[2])), None)
        if not (found or name.isdecimal()):
            sys.exit(f"the image's /etc/{file} has no {name}")
        return [*(found or [name, "x", name, "0"]), "", "", ""]

    name, _, group = user.partition(":")
    own = entry("passwd", name or "0")
    return own[2], entry("group", group)[2] if group else own[3], own[5] or "/"


def _prepare(root: Path) -> None:
    for name in ("dev", "proc", "etc"):
        if (root / name).is_symlink():
            (root / name).unlink()
        (root / name).mkdir(exist_ok=True)
    for name in ("dev", "proc"):
        subprocess.run(["mount", "--rbind", f"/{name}", root / name], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "shm", root / "dev/shm"], check=True)
    (root / "etc/hosts").unlink(missing_ok=True)
    (root / "etc/hosts").write_text(_read(Path("/etc/hosts")))


@contextmanager
def _log(user: int) -> Iterator[int]:
    """A pipe whose last lines we print. It is the user's, as under Docker, or /dev/stdout could not be opened."""
    reads, writes = os.pipe()
    os.fchown(writes, user, -1)
    source, last = os.fdopen(reads, "rb"), deque[bytes](maxlen=500)
    lines = iter(lambda: source.readline(1 << 16), b"")
    (reader := threading.Thread(target=last.extend, args=[lines], daemon=True)).start()
    try:
        yield writes
    finally:
        os.close(writes)
        reader.join(2)
        sys.stderr.buffer.writelines(last.copy())


def _descendants(pid: int) -> Iterator[int]:
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # it has ended
            parents[int(status.parent.name)] = int(status.read_bytes().rpartition(b")")[2].split()[1])
    found = [pid]
    for parent in found:
        found += [child for child in parents if parents[child] == parent]
    return iter(found[1:])


def _listening(pid: int) -> dict[int, bool]:
    """Each port that the image's processes listen on, and whether that is on more than the loopback."""
    owned = set()
    for member in _descendants(pid):
        with suppress(OSError):  # it has ended
            for link in Path(f"/proc/{member}/fd").iterdir():
                with suppress(OSError):  # closed since
                    owned.add(str(link.readlink()))
    found: dict[int, bool] = {}
    for table in ("tcp6", "tcp"):
        for row in map(str.split, _read(Path("/proc/net", table)).splitlines()[1:]):
            address, _, port = row[1].partition(":")
            if row[3] == "0A" and f"socket:[{row[9]}]" in owned:
                found[int(port, 16)] = found.get(int(port, 16)) or not address.strip("0")
    return found


def _wait(process: subprocess.Popen[bytes], wanted: list[int], needed: bool, seconds: float) -> dict[int, bool]:
    """Waits until the image listens, and returns its ports. Unless the `wanted` ones are `needed`, any will do."""
    deadline, ports = time.monotonic() + seconds, dict[int, bool]()
    while process.poll() is None and time.monotonic() < deadline:
        ports = _listening(process.pid)
        if wanted and ports.keys() >= set(wanted):
            break
        if ports and not needed:
            deadline = min(deadline, time.monotonic() + (_NEXT_PORT_SECONDS if wanted else _SETTLE_SECONDS))
        time.sleep(0.05)
    return ports


def _ask(port: int, path: str, seconds: float) -> int | None:
    for host in ("localhost", "::1"):
        connection = http.client.HTTPConnection(host, port, timeout=seconds)
        try:
            connection.request("GET", path)
            (response := connection.getresponse()).read(1)
        except ConnectionRefusedError:
            continue
        except (OSError, http.client.HTTPException):
            break
        finally:
            connection.close()
        return response.status
    return None


def _answers(ports: list[int], paths: list[str], seconds: float) -> list[tuple[int, str, int | None]]:
    """The status of each path on each port. The first round is dropped: a service may be warming up, or die of it."""

    def ask() -> list[tuple[int, str, int | None]]:
        return [(port, path, _ask(port, path, seconds)) for port in ports for path in paths]

    answers, deadline = ask(), time.monotonic() + seconds
    while answers:
        time.sleep(_SETTLE_SECONDS)
        answers = ask()
        if time.monotonic() > deadline or all(status != 503 for _, _, status in answers):
            break
    return answers


def _call(argv: list[str], env: dict[str, str], seconds: float, log: int) -> int:
    with subprocess.Popen(argv, env=env, stdout=log, stderr=log, start_new_session=True) as process:
        try:
            return process.wait(seconds)
        except subprocess.TimeoutExpired:
            print(f"{argv[-1]} did not end in {seconds:g} s", file=sys.stderr)
            os.killpg(process.pid, signal.SIGKILL)
            return 124


def _stop(process: subprocess.Popen[bytes], name: str, seconds: float, patient: bool) -> int | None:
    """Sends the stop signal, and returns the exit code, or None if the image had to be killed.

    PID 1 gets no signal that it has no handler for, so unless `patient` there is no need to wait long for one.
    """
    number = int(name) if name.isdecimal() else signal.Signals[f"SIG{name.upper().removeprefix('SIG')}"]
    if (first := next(_descendants(process.pid), None)) is None:
        return process.wait()
    with suppress(ProcessLookupError):  # it has just ended
        os.kill(first, number)
    started = time.monotonic()
    while process.poll() is None and (waited := time.monotonic() - started) < seconds:
        caught = re.search(r"SigCgt:\s*(\w+)", _read(Path(f"/proc/{first}/status")))
        if waited > 2 and not patient and caught and not int(caught[1], 16) >> (number - 1) & 1:
            break
        time.sleep(0.02)
    if (code := process.poll()) is None:
        with suppress(ProcessLookupError):  # it has just ended
            os.kill(first, signal.SIGKILL)
    return code


def observe(request: dict[str, Any]) -> dict[str, Any]:
    root = Path(subprocess.check_output(request["mount"], text=True).strip())
    seen, config, seconds = _measure(root), request["config"], request["seconds"]
    user, group, home = _account(root, config.get("User") or "")
    os.umask(0o022)
    _prepare(root)
    env = {"HOME": home, "PATH": _PATH} | dict(entry.partition("=")[::2] for entry in config.get("Env") or ())
    env |= request["env"]
    enter = ["/usr/bin/unshare", "--pid", "--fork", f"--root={root}", f"--wd={config.get('WorkingDir') or '/'}"]
    enter += [f"--setuid={user}", f"--setgid={group}", "--"]
    argv = [*(config.get("Entrypoint") or ()), *(config.get("Cmd") or ())]
    kind, *check = (config.get("Healthcheck") or {}).get("Test") or ["NONE"]
    with _log(int(user)) as log:
        process = subprocess.Popen([*enter, *argv], env=env, stdout=log, stderr=log)
        ports = _wait(process, request["ports"], request["compared"], seconds)
        seen["local"] = [port for port, public in ports.items() if not public]
        seen["answers"] = _answers(list(ports), request["paths"], min(seconds, 10))
        if kind != "NONE" and process.poll() is None:
            shell = ["/bin/sh", "-c"] if kind == "CMD-SHELL" else []
            seen["health"] = _call([*enter, *shell, *check], env, 30, log)
        if request["smoke"]:
            port = next((port for port in request["ports"] if port in ports), min(ports, default=""))
            seen["smoke"] = _call(["/bin/sh", "-c", request["smoke"]], {**os.environ, "PORT": str(port)}, 300, 2)
        if request["smoke"] or kind != "NONE":
            with suppress(subprocess.TimeoutExpired):  # their requests did not end it
                process.wait(_SETTLE_SECONDS / 2)
        seen["ended"] = process.poll()
        if seen["ended"] is None:
            seen["stop_code"] = _stop(process, config.get("StopSignal") or "TERM", 10, request["patient"])
            seen["stopped"] = seen["stop_code"] is not None
    return seen | {"user": int(user)}


if __name__ == "__main__":
    found = observe(json.loads(sys.argv[1]))
    Path(sys.argv[2]).write_text(json.dumps(found))
