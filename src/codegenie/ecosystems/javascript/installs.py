"""Reads the commands with which a project's own test job installs packages. None of them is run."""

import re
from collections.abc import Sequence

# The flags that decide whether a manager accepts the project, or how it lays the packages out.
_HONOURED = {
    "npm": {"--legacy-peer-deps", "--force", "--install-links", "--legacy-bundling", "--no-strict-peer-deps"},
    "yarn": {"--ignore-engines", "--ignore-platform"},
    "pnpm": {"--shamefully-hoist", "--no-strict-peer-dependencies"},
}
_INSTALLS = {"install", "i", "ci", "clean-install", "add"}
_PROVIDED = {"node", "npm", "yarn", "pnpm", "bun", "corepack", "@microsoft/rush"}
_PACKAGE = re.compile(r"((?:@\w[\w.-]*/)?\w[\w.-]*)(?:@[\w.^~<>=*-]+)?")


def _commands(installs: Sequence[str]) -> list[list[str]]:
    """The words of each command, from the manager's name on."""
    found = re.findall(r"(?<![\w/.-])(?:npm|yarn|pnpm|bun)\b[^\n;&|#]*", "\n".join(installs).replace("\\\n", " "))
    return [[word.strip("\"'") for word in command.split()] for command in found]


def _is_global(words: Sequence[str]) -> bool:
    return not {"-g", "--global", "global", "--location=global"}.isdisjoint(words)


def install_flags(installs: Sequence[str], manager: str) -> list[str]:
    own = (words for words in _commands(installs) if words[0] == manager and not _is_global(words))
    given = {"--force" if word == "-f" else word.removesuffix("=true") for words in own for word in words}
    return sorted(given & _HONOURED.get(manager, set()))


def global_tools(installs: Sequence[str]) -> dict[str, str]:
    """The registry's packages that the job installs globally, each with its name and range as written."""
    commands = (words for words in _commands(installs) if _is_global(words) and _INSTALLS.intersection(words))
    matches = (_PACKAGE.fullmatch(word) for words in commands for word in words[1:])
    return {
        m[1]: m[0] for m in matches if m and m[1] not in {*_PROVIDED, *_INSTALLS, "global"} and not m[0].endswith("gz")
    }
