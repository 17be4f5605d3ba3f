"""What a path alone tells: a file's language, and its part in the repository."""

import re
from collections import defaultdict
from functools import cache, cached_property
from typing import Literal

Role = Literal["source", "example", "test", "vendored"]
ROLES: tuple[Role, ...] = ("source", "example", "test", "vendored")

JAVASCRIPT = ("JavaScript", "TypeScript", "TSX")
COMPONENTS = ("Vue", "Svelte", "Astro")
"""Languages of which only the script blocks are parsed."""
PARSED = (*JAVASCRIPT, *COMPONENTS, "Python")

PROGRAMMING = {
    "JavaScript": "js mjs cjs jsx", "TypeScript": "ts mts cts", "TSX": "tsx", "Python": "py pyi pyw",
    "Go": "go", "Rust": "rs", "Java": "java", "Kotlin": "kt kts", "Scala": "scala", "Groovy": "groovy gradle",
    "C": "c h", "C++": "cc cpp cxx hpp hh hxx", "C#": "cs", "F#": "fs", "Objective-C": "m mm", "Swift": "swift",
    "Ruby": "rb rake", "PHP": "php", "Perl": "pl pm", "Lua": "lua", "R": "r", "Dart": "dart", "Elixir": "ex exs",
    "Erlang": "erl", "Haskell": "hs", "Clojure": "clj cljs", "OCaml": "ml mli", "Zig": "zig", "Julia": "jl",
    "Cython": "pyx pxd", "CoffeeScript": "coffee", "Vue": "vue", "Svelte": "svelte", "Astro": "astro",
    "Shell": "sh bash zsh", "PowerShell": "ps1", "Batch": "bat cmd", "SQL": "sql", "WebAssembly": "wat wast",
    "Terraform": "tf tfvars hcl", "Rego": "rego", "Solidity": "sol",
}  # fmt: skip
_OTHER = {
    "HTML": "html htm", "CSS": "css", "Sass": "scss sass", "Less": "less", "Stylus": "styl",
    "Markdown": "md mdx markdown mdc", "reStructuredText": "rst", "AsciiDoc": "adoc", "Text": "txt",
    "JSON": "json jsonc json5", "YAML": "yml yaml", "TOML": "toml", "XML": "xml", "INI": "ini cfg conf properties",
    "Protocol Buffers": "proto", "GraphQL": "graphql graphqls gql", "Jupyter": "ipynb",
    "Dockerfile": "dockerfile containerfile", "Dotenv": "env", "Make": "mk",
}  # fmt: skip
_BY_SUFFIX = {suffix: name for name, suffixes in (PROGRAMMING | _OTHER).items() for suffix in suffixes.split()}
_BY_START = {
    "dockerfile": "Dockerfile", "containerfile": "Dockerfile", "makefile": "Make", "gnumakefile": "Make",
    "jenkinsfile": "Groovy", "gemfile": "Ruby", "rakefile": "Ruby", "pipfile": "TOML",
}  # fmt: skip

_FOLDERS: tuple[tuple[Role, re.Pattern[str]], ...] = (
    ("test", re.compile(r"tests?|specs?|e2e|cypress|testdata|fixtures?|__(?:tests?|mocks|fixtures|snapshots)\w*__")),
    ("vendored", re.compile(r"node_modules|bower_components|_?vendor(?:ed)?|third[_-]party|site-packages|\.yarn")),
    ("example", re.compile(r"examples?|samples?|demos?|playgrounds?|docs?|benchmarks?|template-.+")),
)
_TEST_NAME = re.compile(
    r"[._-](?:test|spec|unittest|cy|test-d)\.(?!ya?ml|json|md)\w+$|[a-z]Tests?\.(?:java|kt|cs|php)$"
    r"|^test_.*\.py$|^(?:conftest|tests?)\.(?:py|[cm]?js)$"
)
_SECRET_FILE = re.compile(
    r"(?i)(?:^|/)(?:\.?(?:pgpass|htpasswd)|(?:master|credentials)\.key|\.?secrets/[\w-]+(?:\.txt|\.key)?"
    r"|(?:[\w.-]*[._-])?(?:passw(?:or)?d|pass|secret|token|api[_-]?key|secret[_-]?key)(?:\.txt|\.key)?)$"
)


@cache
def language_of_name(name: str) -> str:
    """The language of a file of this name. Empty if it is not known."""
    name = name.lower()
    stem, dot, suffix = name.rpartition(".")
    if stem.startswith(".env") and suffix not in ("js", "ts", "py"):
        return "Dotenv"
    if dot and suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    return "" if suffix in ("dockerignore", "lock") else _BY_START.get(re.split("[._-]", name)[0], "")


def language_of(path: str) -> str:
    return language_of_name(path.rpartition("/")[2])


@cache
def _folder_role(folder: str) -> Role:
    parent, _, name = folder.rpartition("/")
    if (above := _folder_role(parent) if parent else "source") in ("test", "vendored"):
        return above
    return next((role for role, names in _FOLDERS if names.fullmatch(name)), above)


@cache
def role_of(path: str) -> Role:
    folder, _, name = path.rpartition("/")
    role = _folder_role(folder)
    if role == "source" and name.endswith((".min.js", ".min.css")):
        return "vendored"
    return "test" if role in ("source", "example") and is_test_name(name) else role


def holds_only_a_secret(path: str) -> bool:
    """Whether the file's name says that all its text is a secret, as with the files of Compose's secrets."""
    return bool(_SECRET_FILE.search(path))


def is_test_name(path: str) -> bool:
    return bool(_TEST_NAME.search(path.rpartition("/")[2]))


@cache
def prominence(path: str) -> tuple[int, int, str]:
    """A sort key: the repository's own files before examples and tests, and those near the root first."""
    return ROLES.index(role_of(path)), path.count("/"), path


def join(folder: str, relative: str) -> str | None:
    """A normalised path in the repository, empty for its root. None if it would lie outside."""
    if relative.startswith("./") and relative.count("/") == 1 and relative[2:].strip("."):
        return inside(folder, relative[2:])
    parts = folder.split("/") if folder else []
    for part in relative.split("/"):
        if part == "..":
            if not parts:
                return None
            parts.pop()
        elif part and part != ".":
            parts.append(part)
    return "/".join(parts)


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def upwards(folder: str) -> list[str]:
    """A folder and each one above it. The last is the root, which is empty."""
    found = [folder]
    while folder:
        found.append(folder := folder_of(folder))
    return found


def inside(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


class PathIndex:
    """A repository's paths, for looking up by their endings."""

    def __init__(self, paths: list[str]) -> None:
        self.paths, self.files = paths, frozenset(paths)

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.paths:
            found[path.rpartition("/")[2]].append(path)
        return found

    def ending_in(self, ending: str) -> list[str]:
        """The paths whose last parts are `ending`, the shortest first."""
        named = self.by_name.get(ending.rpartition("/")[2], ())
        return sorted((path for path in named if f"/{path}".endswith(f"/{ending}")), key=len)
