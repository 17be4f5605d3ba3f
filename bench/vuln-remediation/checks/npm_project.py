"""A project with package-lock.json or npm-shrinkwrap.json."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import Fault, Lock, Problem, files, refuse_copies, run, text

LOCKS = ("npm-shrinkwrap.json", "package-lock.json")
SOURCES = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")
_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies")


class NpmProject:
    ecosystem = "npm"

    def __init__(self, original: Path, result: Path) -> None:
        self.original, self.result = original, result
        self.lockfile = next(name for name in LOCKS if (original / name).exists())

    def lock(self, root: Path) -> Lock:
        lock = Lock()
        for path, entry in self._entries(root).items():
            source = entry.get("resolved") or ""
            if source.startswith("http") or (not source and entry["version"][:1].isdigit()):
                lock.packages.add((entry["name"], entry["version"]))
            else:
                lock.foreign.add(f"{_folder_name(path)} from {source or entry['version']}")
        return lock

    def install(self) -> set[tuple[str, str]]:
        run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", cwd=self.result)
        entries, foreign = self._entries(self.result), self.lock(self.result).foreign
        installed = set()
        for folder in self._installed():
            manifest = _read(folder / "package.json")
            found = manifest["name"], manifest["version"].lstrip("v=")
            entry = entries.get(str(folder.relative_to(self.result)), {})
            if any(source.startswith(f"{found[0]} from ") for source in foreign):
                continue
            if found != (entry.get("name"), entry.get("version")):
                raise Problem("faked-lock", f"{'@'.join(found)} is installed, which {self.lockfile} does not say")
            installed.add(found)
        # With its hidden lockfile, `npm ls` repeats the lock's word on what each package needs.
        (self.result / "node_modules/.package-lock.json").unlink(missing_ok=True)
        run("npm", "ls", "--all", "--parseable", "--no-update-notifier", cwd=self.result)
        return installed

    def refuse_substitutes(self) -> None:
        before, after = (
            {(_folder_name(path), entry["name"]) for path, entry in self._entries(root).items()}
            for root in (self.original, self.result)
        )
        for name, real in after - before:
            if name in dict(before):
                raise Problem("removed-dependency", f"{real} stands in for {name}")
        for wanted, kept in zip(_direct(self.original), _direct(self.result), strict=True):
            if wanted - kept:
                raise Problem("removed-dependency", f"no longer declared or imported: {sorted(wanted - kept)}")
        code = [folder / name for folder in self._installed() for name in files(folder, ".js", ".cjs", ".mjs")]
        refuse_copies(self.original, self.result, code)

    def released(self, name: str) -> dict[str, str]:
        try:
            times = json.loads(run("npm", "view", name, "time", "--json", "--no-update-notifier", cwd=self.original))
        except (Problem, ValueError) as error:
            raise Fault(f"{name}: {error}") from error
        return times[0] if isinstance(times, list) else times

    def prepare_tests(self) -> str:
        """Puts the original scripts back, and returns the test command."""
        for name, content in files(self.original, "package.json").items():
            path = self.result / name
            if path.name == "package.json" and path.is_file() and path.read_bytes() != content:
                manifest, original = _read(path), json.loads(text(content))
                for key in ("scripts", "config", "jest", "mocha", "ava", "tap", "nyc", "c8"):
                    manifest.pop(key, None)
                    manifest |= {key: original[key]} if key in original else {}
                path.write_text(json.dumps(manifest))
        scripted = any(entry.get("hasInstallScript") for entry in self._entries(self.result).values())
        return "npm rebuild && npm test" if scripted else "npm test"

    def _entries(self, root: Path) -> dict[str, dict[str, Any]]:
        lock = _read(root / self.lockfile)
        entries = lock["packages"] if "packages" in lock else dict(_version_1(lock, ""))
        return {path: {"name": _folder_name(path), **e} for path, e in entries.items() if "node_modules/" in path}

    def _installed(self) -> Iterator[Path]:
        todo = [(self.result / name).parent for name in files(self.result, "package.json")]
        while todo:
            modules = todo.pop() / "node_modules"
            for folder in (*modules.glob("[!.@]*"), *modules.glob("@*/*")):
                if not folder.is_symlink():
                    todo.append(folder)
                    yield folder


def _version_1(parent: dict[str, Any], prefix: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, entry in parent.get("dependencies", {}).items():
        path = f"{prefix}node_modules/{name}"
        alias = re.fullmatch(r"npm:(?P<name>.+)@(?P<version>.+)", entry["version"])
        yield path, entry | (alias.groupdict() if alias else {})
        yield from _version_1(entry, f"{path}/")


def _direct(root: Path) -> tuple[set[str], set[str]]:
    """The real names of the packages that the project declares, and of those among them that its code names."""
    code = "\n".join(map(text, files(root, *SOURCES).values()))
    declared, imported = set(), set()
    for path in files(root, "package.json"):
        manifest = _read(root / path)
        for name, wanted in (pair for section in _SECTIONS for pair in manifest.get(section, {}).items()):
            alias = re.match(r"npm:(@?[^@]+)", wanted)
            declared.add(real := alias[1] if alias else name)
            if re.search(rf"""\b(require|import|from)[\s(]*['"`]{re.escape(name)}['"`/]""", code):
                imported.add(real)
    return declared, imported


def _folder_name(path: str) -> str:
    return path.rpartition("node_modules/")[2]


def _read(path: Path) -> Any:
    return json.loads(text(path.read_bytes()))
