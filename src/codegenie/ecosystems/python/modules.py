"""Resolves Python imports from the repository's own files, with nothing installed."""

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterator

from codegenie.ecosystems.profile import BUILTIN, UNRESOLVED, Resolved, SourceTree
from codegenie.repo.paths import folder_of, inside, join, role_of, upwards

# This Python's standard library, and the modules that other releases have added or removed.
_STANDARD = sys.stdlib_module_names | {
    "aifc", "annotationlib", "asynchat", "asyncore", "audioop", "cgi", "cgitb", "chunk", "compression", "crypt",
    "distutils", "imghdr", "imp", "lib2to3", "mailcap", "msilib", "nis", "nntplib", "ossaudiodev", "pipes", "smtpd",
    "sndhdr", "spwd", "sunau", "telnetlib", "uu", "xdrlib", "_typeshed", "__main__",
}  # fmt: skip
_DISTRIBUTIONS = {
    "attr": "attrs", "bs4": "beautifulsoup4", "Crypto": "pycryptodome", "cv2": "opencv-python",
    "dateutil": "python-dateutil", "dns": "dnspython", "dotenv": "python-dotenv", "git": "gitpython", "grpc": "grpcio",
    "jose": "python-jose", "jwt": "pyjwt", "MySQLdb": "mysqlclient", "OpenSSL": "pyopenssl", "PIL": "pillow",
    "pkg_resources": "setuptools", "rest_framework": "djangorestframework", "serial": "pyserial",
    "skimage": "scikit-image", "sklearn": "scikit-learn", "yaml": "pyyaml", "zmq": "pyzmq", "_pytest": "pytest",
    "bson": "pymongo", "googleapiclient": "google-api-python-client", "nacl": "pynacl", "fitz": "pymupdf",
    "django_filters": "django-filter", "rest_framework_simplejwt": "djangorestframework-simplejwt",
    "airflow": "apache-airflow", "opentelemetry": "opentelemetry-api",
}  # fmt: skip
_ENDINGS = ("/__init__.py", ".py", "/__init__.pyi", ".pyi", ".pyx")


class PythonResolver:
    def __init__(self, tree: SourceTree) -> None:
        self._files = frozenset(path for path in tree.paths if path.endswith((".py", ".pyi", ".pyx")))
        self._declared = {r.name.replace("-", ""): r.name for each in tree.manifests for r in each.requires}
        self._projects = {folder_of(each.file): each.name for each in reversed(tree.manifests) if each.name}
        self._folders = {folder_of(each.file) for each in tree.manifests} | {""}
        self._top_packages = defaultdict(list)
        for package in sorted(folder_of(path) for path in self._files if path.endswith("/__init__.py")):
            if not self._is_package(folder_of(package)) and role_of(f"{package}/") != "test":
                self._top_packages[package.rpartition("/")[2]].append(folder_of(package))

    def scope(self, path: str) -> Hashable:
        return folder_of(path)

    def resolve(self, path: str, specifier: str, required: bool, names: tuple[str, ...]) -> list[Resolved]:
        """`from a import b, c` can lead to several files."""
        folder, module = folder_of(path), specifier
        dotted = module.lstrip(".")
        path, top = dotted.replace(".", "/"), dotted.partition(".")[0]
        if level := len(module) - len(dotted):
            root = join(folder, "../" * (level - 1))
            return ([] if root is None else self._within(folder, root, path, names)) or [UNRESOLVED]
        script_folder = [] if self._is_package(folder) else [folder]  # only that comes before the standard library
        roots = script_folder if top in _STANDARD else self._roots(folder, top)
        for root in roots:
            if found := self._within(folder, root, path, names):
                return found
        if top in _STANDARD:
            return [BUILTIN]
        if any(self._module(inside(root, top)) for root in roots):
            return [UNRESOLVED]
        return list(dict.fromkeys(self._distribution(f"{dotted}.{name}".strip(".")) for name in names or [""]))

    def _is_package(self, folder: str) -> bool:
        return bool(folder) and f"{folder}/__init__.py" in self._files

    def _roots(self, folder: str, top: str) -> list[str]:
        """The folders that may be on the import path, the likeliest first."""
        places = upwards(folder)
        packages = [place for place in places if self._is_package(place)]
        roots = [folder_of(p) for p in packages if not self._is_package(folder_of(p))] if packages else [folder]
        roots += [root for place in places if place in self._folders for root in (place, inside(place, "src"))]
        if len(elsewhere := self._top_packages.get(top, [])) == 1:
            roots += elsewhere
        return roots + [inside(place, "src") for place in self._projects]

    def _module(self, path: str) -> str | None:
        return next((name for ending in _ENDINGS if (name := (path + ending).lstrip("/")) in self._files), None)

    def _within(self, folder: str, root: str, path: str, names: tuple[str, ...]) -> list[Resolved]:
        place = inside(root, path) if path else root
        own = self._module(place)
        targets = [self._module(inside(place, name)) or own for name in names] or [own]
        return [self._file(folder, target) for target in dict.fromkeys(targets) if target]

    def _file(self, folder: str, target: str) -> Resolved:
        here, there = (next((p for p in upwards(each) if p in self._projects), None) for each in (folder, target))
        if there is None or here == there:
            return Resolved("file", target)
        return Resolved("file", target, _normalised(self._projects[there] or ""), there or ".")

    def _distribution(self, module: str) -> Resolved:
        """The distribution that provides a module, guessed from the names that the manifests declare."""
        top = module.partition(".")[0]
        if name := next(filter(None, (self._declared.get(n.replace("-", "")) for n in distributions_of(module))), None):
            return Resolved("package", package=name)
        return Resolved("package", package=_DISTRIBUTIONS.get(top) or _normalised(top), undeclared=True)


def _normalised(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")


def distributions_of(module: str) -> Iterator[str]:
    """The names that a module's distribution may have, the likeliest first."""
    parts = module.split(".")
    if module.startswith("google.protobuf"):
        yield "protobuf"
    yield from (_normalised("-".join(parts[:count])) for count in (3, 2))
    name = _DISTRIBUTIONS.get(parts[0]) or _normalised(parts[0])
    forms = ("{}", "{}-binary", "{}-headless", "python-{}", "py{}", "{}-python", "{}-py", "django-{}", "google-{}")
    yield from (form.format(name) for form in forms)
    yield _normalised(parts[0])
