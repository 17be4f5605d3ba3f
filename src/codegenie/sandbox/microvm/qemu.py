"""Starts QEMU, and takes and restores snapshots. It runs with Python's standard library alone."""

import json
import os
import socket
import subprocess
from collections.abc import Sequence

from codegenie.sandbox.microvm.link import Link
from codegenie.sandbox.microvm.order import CHANGING, FIXED, Hardware

# The guest's memory is a file of ours, so a snapshot need hold only the state of the devices.
_CAPABILITIES = [{"capability": name, "state": True} for name in ("x-ignore-shared", "events")]


class Qemu:
    """A running QEMU. It ends with the namespace that it is in. Its methods raise EOFError if it has ended."""

    def __init__(self, hardware: Hardware, memory: int, more: Sequence[str], passed: Sequence[int] = ()) -> None:
        (self._control, far_control), (port, far_port) = socket.socketpair(), socket.socketpair()
        size = f"{hardware.memory_mb}M"
        options = [
            ("-machine", "microvm,pit=on,pic=on,rtc=on,x-option-roms=off,memory-backend=memory"),
            ("-accel", "kvm" if hardware.has_kvm else "tcg,tb-size=256"),
            ("-cpu", "host" if hardware.has_kvm else "max"),
            ("-smp", str(hardware.cores)),
            ("-m", size),
            ("-object", f"memory-backend-file,id=memory,size={size},mem-path=/proc/self/fd/{memory},share=on"),
            ("-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"),
            ("-display", "none"),
            ("-chardev", f"socket,id=control,fd={far_control.fileno()}"),
            ("-mon", "control,mode=control"),
            ("-chardev", f"socket,id=link,fd={far_port.fileno()}"),
            ("-device", "virtio-serial-device,max_ports=2"),
            ("-device", "virtserialport,chardev=link"),
        ]
        for folder in (FIXED, CHANGING):
            tag, fixed = os.path.basename(folder), "on" if folder == FIXED else "off"
            options += [
                ("-fsdev", f"local,id={tag},path={folder},security_model=none,multidevs=remap,readonly={fixed}"),
                ("-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}"),
            ]
        argv = [hardware.qemu, "-nodefaults", "-no-user-config", "-no-reboot", *(a for pair in options for a in pair)]
        with far_control, far_port:
            self.process = subprocess.Popen(
                [*argv, *more],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=(memory, far_control.fileno(), far_port.fileno(), *passed),
            )
        self.link = Link(port.detach(), is_guest=False)
        self._answers = self._control.makefile("rb")
        self._migration = ""

    def save(self, state: int) -> None:
        self._prepare(state)
        self._ask("stop")
        self._migrate("migrate")

    def restore(self, state: int) -> None:
        self._prepare(state)
        self._migrate("migrate-incoming")
        self._ask("cont")

    def _prepare(self, state: int) -> None:
        self._ask("qmp_capabilities")
        self._ask("migrate-set-capabilities", capabilities=_CAPABILITIES)
        self._ask("getfd", [state], fdname="state")

    def _migrate(self, command: str) -> None:
        self._ask(command, uri="fd:state")
        while self._migration not in ("completed", "failed"):
            self._hear()
        if self._migration == "failed":
            raise OSError(f"QEMU fails to {command}: {self._ask('query-migrate')}")

    def _ask(self, command: str, descriptors: Sequence[int] = (), **arguments: object) -> object:
        line = json.dumps({"execute": command, "arguments": arguments}).encode()
        if descriptors:
            socket.send_fds(self._control, [line], descriptors)
        else:
            self._control.sendall(line)
        while "return" not in (answer := self._hear()):
            if "error" in answer:
                raise OSError(f"QEMU refuses {command}: {answer['error']}")
        return answer["return"]

    def _hear(self) -> dict[str, object]:
        if not (line := self._answers.readline()):
            raise EOFError
        answer = json.loads(line)
        if answer.get("event") == "MIGRATION":
            self._migration = answer["data"]["status"]
        return dict(answer)
