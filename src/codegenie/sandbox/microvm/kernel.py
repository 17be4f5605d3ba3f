"""Finds the distribution's kernel, and says whether this machine can virtualise in hardware."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from codegenie.errors import Unavailable

VARIABLE = "CODEGENIE_KERNEL"
KVM = "/dev/kvm"

_NEEDED = {"virtio_mmio", "virtio_console", "9pnet_virtio", "9p"}
_BENEATH_THEM = {"virtio", "virtio_ring", "9pnet", "netfs", "fscache"}  # which of these a kernel has differs
_HOW_TO_GET = (
    "install one with `sudo apt-get install linux-image-amd64` (on Ubuntu, linux-image-generic), or unpack that "
    f"kernel's package in a folder and name the folder in {VARIABLE}"
)


class Kernel(NamedTuple):
    version: str
    image: Path
    modules: list[Path]


def find() -> Kernel:
    """The newest kernel that has the drivers. Raises Unavailable."""
    root = Path(os.environ.get(VARIABLE) or "/").absolute()
    folders = {folder.name: folder for at in ("lib", "usr/lib") for folder in root.glob(f"{at}/modules/*")}
    problem = f"{root / 'boot'} has no kernel"
    for version in sorted(folders, key=lambda name: [int(part) for part in re.findall(r"\d+", name)], reverse=True):
        folder = folders[version]
        if not (image := next(filter(os.path.exists, (root / f"boot/vmlinuz-{version}", folder / "vmlinuz")), None)):
            continue
        listed = _listed(folder / "modules.order")
        modules = {
            name: file
            for name in sorted((_NEEDED | _BENEATH_THEM) & listed.keys())
            for file in folder.glob(f"{listed[name]}*")  # it may be compressed
        }
        if lacking := _NEEDED - modules.keys() - _listed(folder / "modules.builtin").keys():
            problem = f"the kernel {version} lacks {', '.join(sorted(lacking))}"
        elif not os.access(image, os.R_OK):
            raise Unavailable(f"only root may read {image}; run `sudo chmod a+r {image}`")
        else:
            return Kernel(version, image, list(modules.values()))
    raise Unavailable(f"{problem}; {_HOW_TO_GET}")


def _listed(file: Path) -> dict[str, str]:
    paths = file.read_text().split() if file.exists() else []
    return {path.rpartition("/")[2].removesuffix(".ko"): path for path in paths}


def why_no_kvm() -> str | None:
    if os.environ.get("CODEGENIE_NO_KVM"):
        return "CODEGENIE_NO_KVM is set"
    if not re.search(r"(?m)^flags\b.*\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()):
        return "this processor offers no virtualisation"
    if not Path(KVM).exists():
        return f"there is no {KVM}"
    return None if os.access(KVM, os.R_OK | os.W_OK) else f"you may not use {KVM} (join the group kvm)"
