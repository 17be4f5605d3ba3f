"""A project whose requirements files pin everything that it installs."""

import json
import os
import re
import sys
import venv
from importlib.metadata import Distribution, distributions
from importlib.util import find_spec
from pathlib import Path
from urllib.request import Request, urlopen

from common import Fault, Lock, Problem, files, refuse_copies, run, text

_INCLUDE = re.compile(r"(?:-[rc]|--requirement|--constraint)[\s=]*([\w./-]+)")
_REQUIREMENT = re.compile(
    r"(?P<name>[A-Za-z0-9][\w.-]*)\s*(\[[\w\s,.-]*\])?\s*(?P<range>[<>=!~][\w\s<>=!~.,*+]*?)?\s*(;(?:(?! -).)*)?"
    r"(\s+--hash[=\s]\w+:\w+)*"
)
_ARCHIVE = re.compile(r"\.(whl|zip|tar|gz|tgz|bz2|tbz|xz|txz|tlz|lz|lzma)$", re.IGNORECASE)


class PipProject:
    ecosystem = "PyPI"

    def __init__(self, original: Path, result: Path, requirements: list[str] | None = None) -> None:
        self.original, self.result = original, result
        usual = (*original.glob("*requirements*.txt"), *original.glob("requirements/*.txt"))
        self.requirements = requirements or sorted(str(path.relative_to(original)) for path in usual)

    def lock(self, root: Path) -> Lock:
        lock = Lock()
        for line in self._lines(root):
            found = _REQUIREMENT.fullmatch(line)
            if not found or _ARCHIVE.search(found["name"]):
                lock.foreign.add(line)
            elif pin := re.fullmatch(r"===?\s*([\w.!+]+)", found["range"] or ""):
                lock.packages.add((_normal(found["name"]), _plain(pin[1])))
        return lock

    def install(self) -> set[tuple[str, str]]:
        if not find_spec("pip"):
            raise Fault(f"{sys.executable} has no pip")
        venv.create(self.result / ".venv", clear=True, symlinks=True)
        pip = [sys.executable, "-I", "-m", "pip", "--python", self.result / ".venv/bin/python"]
        options = ["--quiet", "--only-binary=:all:", "--no-compile", "--no-cache-dir", "--disable-pip-version-check"]
        run(*pip, "install", *options, *(f"--requirement={name}" for name in self.requirements), cwd=self.result)
        from_index = [d for d in self._installed() if not d.read_text("direct_url.json")]
        installed = {(_normal(d.name), _plain(d.version)) for d in from_index}
        pinned = {(name, _short(version)) for name, version in self.lock(self.result).packages}
        if loose := sorted(name for name, version in installed if (name, _short(version)) not in pinned):
            raise Problem("broken-install", f"installed but not pinned: {', '.join(loose)}")
        return installed

    def refuse_substitutes(self) -> None:
        before, after = ({name for name, _ in self.lock(root).packages} for root in (self.original, self.result))
        code = [(_normal(d.name), path) for d in self._installed() for path in d.files or ()]
        modules = {path.parts[0].partition(".")[0]: name for name, path in code if path.suffix in (".py", ".so")}
        own = _modules(self.original)
        if shadows := (_modules(self.result) - own) & {*modules, *sys.stdlib_module_names}:
            raise Problem("local-copy", f"a new file hides the module {min(shadows)}")
        kept = _imports(self.result)
        for module in _imports(self.original) - own - sys.stdlib_module_names:
            provided = modules.get(module) in before
            if (provided and module not in kept) or (not provided and before - after):
                raise Problem("removed-dependency", f"{module} is no longer imported from its package")
        refuse_copies(self.original, self.result, [Path(path.locate()) for _, path in code if path.suffix == ".py"])

    def released(self, name: str) -> dict[str, str]:
        url = f"{_index().rstrip('/')}/{name}/"
        try:
            with urlopen(Request(url, headers={"Accept": "application/vnd.pypi.simple.v1+json"}), timeout=60) as reply:
                listed = json.load(reply)["files"]
        except (OSError, ValueError, KeyError) as error:
            raise Fault(f"{name}: {error}") from error
        times: dict[str, str] = {}
        for file in listed:
            version = re.search(r"-(\d[^-]*?)(-.*\.whl|\.tar\.gz|\.zip)$", file["filename"])
            if version and (time := file.get("upload-time")):
                key = _plain(version[1])
                times[key] = min(time, times.get(key, time))
        return times

    def prepare_tests(self) -> str:
        """Puts back the files that may hold pytest's settings, and returns the test command."""
        for name in ("pyproject.toml", "setup.cfg"):
            (self.result / name).unlink(missing_ok=True)
            if (self.original / name).exists():
                (self.result / name).write_bytes((self.original / name).read_bytes())
        return "python -m pytest" if "pytest" in dict(self.lock(self.original).packages) else "python -m unittest"

    def _installed(self) -> list[Distribution]:
        return list(distributions(path=[str(path) for path in self.result.glob(".venv/lib/*/site-packages")]))

    def _lines(self, root: Path) -> list[str]:
        todo, lines = [(root / name).resolve() for name in self.requirements], []
        for path in todo:
            for raw in re.sub(r"\\\r?\n", "", text(path.read_bytes())).splitlines():
                line = re.sub(r"(^|\s)#.*", "", raw).strip()
                if include := _INCLUDE.fullmatch(line):
                    todo += {(path.parent / include[1]).resolve()} - set(todo)
                elif line:
                    lines.append(line)
        return lines


def _index() -> str:
    if url := os.environ.get("PIP_INDEX_URL"):
        return url
    from pip._internal.models.index import PyPI

    return PyPI.simple_url


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _plain(version: str) -> str:
    return re.sub(r"\b0+(?=\d)", "", version)


def _short(version: str) -> str:
    return re.sub(r"(\.0)+$", "", version)


def _modules(root: Path) -> set[str]:
    """The names that the project's own files can be imported under."""
    paths = [Path(name.removeprefix("src/")) for name in files(root, ".py", ".pyc", ".so")]
    return {path.parts[0].partition(".")[0] for path in paths}


def _imports(root: Path) -> set[str]:
    code = "\n".join(map(text, files(root, ".py").values()))
    listed = re.findall(r"^\s*(?:from\s+(\w+)[\w.]*\s+import\b|import\s+([\w., ]+))", code, re.MULTILINE)
    return {name for one, many in listed for name in re.findall(r"(?:^|,)\s*(\w+)", one or many)}
