"""Reads what `strace -ff -y -xx` wrote of one process. With -xx, a name cannot pass for a part of the line."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal

Kind = Literal["executed", "listened", "connected", "wrote", "loaded", "read"]
CALLS = "execve,?open,openat,?openat2,?creat,?rename,?renameat,renameat2,bind,connect"

_HEX = r"((?:\\x[0-9a-f]{2})*+)"


def _text(escaped: str) -> str:
    return bytes.fromhex(escaped.replace("\\x", "")).decode(errors="backslashreplace")


def events(log: str) -> Iterator[tuple[Kind, str]]:
    """What the process did, and to what. A connection counts even if it failed, since the sandbox has no network."""
    for line in log.split("\n"):
        call, _, rest = line.partition("(")
        result = rest.rpartition(" = ")[2]
        if call in ("bind", "connect"):
            if (endpoint := _endpoint(rest)) and (call == "connect" or result == "0"):
                yield "listened" if call == "bind" else "connected", endpoint
        elif call == "execve" and result == "0" and (program := re.match(f'"{_HEX}"', rest)):
            yield "executed", posixpath.normpath(_text(program[1]))
        elif call.startswith("rename") and result == "0":
            for folder, name in re.findall(f'(?:<{_HEX}>, )?"{_HEX}"', rest)[1:]:
                yield "wrote", posixpath.normpath(posixpath.join(_text(folder), _text(name)))
        elif (opened := re.match(rf"\d+<{_HEX}>", result)) and not re.search("O_DIRECTORY|O_PATH", rest):
            path = _text(opened[1])
            if call == "creat" or re.search("O_WRONLY|O_RDWR|O_CREAT", rest):
                yield "wrote", path
            else:
                yield "loaded" if re.search(r"\.(?:so[.\d]{0,20}|node)$", path) else "read", path


def _endpoint(arguments: str) -> str | None:
    if path := re.search(f'sun_path=(@?)"{_HEX}"', arguments):
        return f"unix:{path[1]}{_text(path[2])}"
    if not (address := re.search(r'_port=htons\((\d+)\)[^"]*"([^"]*)"', arguments)):
        return None
    host = _text(address[2]) if re.fullmatch(_HEX, address[2]) else address[2]
    return f"[{host}]:{address[1]}" if ":" in host else f"{host}:{address[1]}"
