"""Finds the packages that the project patches. A patch is made for one version, so they are not upgraded."""

import posixpath
import re
from collections.abc import Mapping

from msgspec import structs

from codegenie.ecosystems.model import Package, Pin
from codegenie.repo.files import Files

PATCHED = "The project patches this version. Upgrade it by hand, and carry the patch over or drop it."

_PATCH_FILE = re.compile(r"((?:@[^+]+\+)?[^+]+)\+([^+]+?)(?:\.dev)?(?:\+.*)?\.patch")


def frozen_by_patches(files: Files, folder: str, packages: Mapping[str, Package]) -> dict[str, Package]:
    """The packages that patch-package has a file for, such as `patches/parent++@scope+name+1.0.0.patch`, frozen."""
    prefix = posixpath.join(folder, "patches/")
    names = (path.removeprefix(prefix).rpartition("++")[2] for path in files.paths if path.startswith(prefix))
    pins = {Pin(match[1].replace("+", "/"), match[2]) for match in map(_PATCH_FILE.fullmatch, names) if match}
    return {at: structs.replace(p, frozen=PATCHED) for at, p in packages.items() if pins and p.pin in pins}
