"""Usage: python -m tests.support.seeded FOLDER. Makes a copy of this Python that is quick to make environments with.

ensurepip takes seconds to unpack and compile pip, and `fix` makes a new environment for each pip project. The copy's
ensurepip copies what the real one installed here, once. The rest of its library is this Python's own.
"""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ENSUREPIP = """import os, shutil, sysconfig
shutil.copytree(os.path.join(os.path.dirname(__file__), "seed"), sysconfig.get_path("purelib"), dirs_exist_ok=True)
"""


def link_entries(source, folder, but):
    folder.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        if entry.name not in but:
            (folder / entry.name).symlink_to(entry)


def make(folder):
    stdlib = Path(sysconfig.get_path("stdlib"))
    library = folder / stdlib.parent.name / stdlib.name
    link_entries(stdlib.parent, library.parent, but=[stdlib.name])
    link_entries(stdlib, library, but=["ensurepip"])
    (folder / "bin").mkdir()
    shutil.copy(Path(sys.executable).resolve(), folder / "bin/python3")
    subprocess.run([sys.executable, "-m", "venv", folder / "real"], check=True)
    (library / "ensurepip").mkdir()
    (folder / "real/lib" / stdlib.name / "site-packages").rename(library / "ensurepip/seed")
    shutil.rmtree(folder / "real")
    (library / "ensurepip/__main__.py").write_text(ENSUREPIP)


if __name__ == "__main__":
    make(Path(sys.argv[1]))
