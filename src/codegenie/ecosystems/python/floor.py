"""Raises the range of Pythons that a project's manifests declare."""

import posixpath
import re
from collections.abc import Iterator

from codegenie.ecosystems.model import Edit
from codegenie.ecosystems.python import pep440, pyproject, setuptools
from codegenie.text import nested, tomltext
from codegenie.text.textfile import TextFile

IN_SETUP = ("python_requires",)
"""The path of an edit to setup.py or setup.cfg."""

_IN_PYPROJECT = (("project", "requires-python"), ("tool", "poetry", "dependencies", "python"))
_SETTING = re.compile(r"""(?m)^[^#\n]*?\bpython_requires["']?[ \t]*[=:][ \t]*["']?([^"'#\r\n]*[\d*])""")


def edits(file: TextFile, version: str) -> Iterator[Edit]:
    """Those after which a file's ranges start no lower than `version`."""
    name, ranges = posixpath.basename(file.name), dict[tuple[str, ...], str]()
    if name == pyproject.PYPROJECT:
        project = tomltext.load(file)
        ranges = {path: nested.text(project, *path) for path in _IN_PYPROJECT}
    elif name in setuptools.FILES and (setting := _SETTING.search(file.text)):
        ranges = {IN_SETUP: setting[1]}
    for path, spec in ranges.items():
        if pep440.is_range(spec) and pep440.key("0") < pep440.key(pep440.lowest(spec)) < pep440.key(version):
            yield Edit(file.name, path, _starting_at(spec, version), version)


def in_setup(file: TextFile, spec: str) -> str:
    """The text of setup.py or setup.cfg, with another range."""
    setting = _SETTING.search(file.text)
    assert setting, "the edit was made from this file"
    return file.text[: setting.start(1)] + spec + file.text[setting.end(1) :]


def _starting_at(spec: str, version: str) -> str:
    options = [option.strip() for option in re.split(r"\|\|?", spec)]
    later = [option for option in options if pep440.key(pep440.lowest(option)) >= pep440.key(version)]
    around = [option for option in options if option not in later and pep440.satisfies(version, option)]
    return " || ".join([*(pep440.raised(option, version) for option in around), *later]) or pep440.raised(
        options[-1], version
    )
