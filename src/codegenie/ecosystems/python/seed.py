"""Runs on a project's Python, and fills the folder that it is given with what `ensurepip` would install.

`ensurepip` spends seconds on compiling. Its wheels only need unpacking, and the interpreter's own copy of pip is
compiled already. It must run on any Python 3, and imports nothing of ours.
"""

import ensurepip
import importlib
import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path


def fill(target: Path) -> None:
    # Linux distributions keep the wheels in a folder that all their Pythons share.
    folders = [sysconfig.get_config_var("WHEEL_PKG_DIR"), Path(ensurepip.__file__).with_name("_bundled")]
    wheels = [wheel for folder in folders if folder for wheel in sorted(Path(folder).glob("*.whl"), reverse=True)]
    version = ensurepip.version()
    starts = ["pip-" + version + "-", *(["setuptools-"] if sys.version_info[1] < 12 else [])]
    for start in starts:
        with zipfile.ZipFile(str(next(wheel for wheel in wheels if wheel.name.startswith(start)))) as archive:
            archive.extractall(str(target))
    own = Path(sysconfig.get_path("purelib"))
    if (own / ("pip-" + version + ".dist-info")).is_dir():
        shutil.rmtree(str(target / "pip"))
        shutil.copytree(str(own / "pip"), str(target / "pip"))
    else:  # this compiles the part that an install needs
        sys.path.insert(0, str(target))
        importlib.import_module("pip._internal.commands.install")


if __name__ == "__main__":
    fill(Path(sys.argv[1]))
