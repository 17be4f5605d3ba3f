"""What JavaScript's commands are for, and what a script of package.json would run."""

import fnmatch
import posixpath
import re
import shlex

from codegenie.ecosystems.commands import (
    Call,
    CommandRules,
    Opened,
    Purpose,
    Script,
    purpose_of_name,
    read_text,
)
from codegenie.ecosystems.javascript.installs import global_tools
from codegenie.ecosystems.javascript.manifests import MANIFEST, parse_manifest, table
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.suites import does_nothing
from codegenie.repo.files import Files

_MANAGERS = ("npm", "yarn", "pnpm", "bun")
_FOLDER_FLAGS = ("--prefix", "--cwd", "--dir", "-C")
_FLAGS = r"(?: (?:--filter|-F|-w|--workspace|--scope) [^\s-]\S*| -\S+)*"
_MANAGER = rf"(?:npm|yarn|pnpm|bun){_FLAGS}"
# The commands that run a script in other packages, up to the script's name.
_EACH = (
    rf"(?:{_MANAGER}(?: workspace \S+| workspaces(?: foreach)?| recursive)?{_FLAGS}(?: run| run-script)?"
    rf"|(?:turbo|lerna)(?: run)?|nx(?: run-many| affected)?(?: -\S+)*?|rush|grunt|gulp){_FLAGS} (?:--targets?=)?"
)

_PURPOSES = (
    (r"\S+ (-v|version|ls|list|why|outdated|info|view|whoami|bin|root)|node -p", Purpose.NOTHING),
    (rf"{_MANAGER} (i|install|add|update)( .*)? (-g|--global|--location=global)|npm -g|yarn global|corepack|nvm|n|fnm"
     rf"|volta|{_MANAGER} (config|set|cache|store|policies|link|login|rebuild|env|setup)|husky", Purpose.TOOL),
    (rf"{_MANAGER} (ci|clean-install|i|install|add)|yarn( -\S+( \d+)?)*$|yarn workspaces focus|lerna bootstrap"
     r"|rush (install|update)", Purpose.INSTALL),
    (rf"{_MANAGER} (update|up|upgrade|uninstall|remove|rm|prune|dedupe|audit fix|pkg (set|delete))|ncu"
     r"|npm-check-updates|(rm|rimraf)( \S+)* (\./)?(node_modules/?|package-lock\.json|yarn\.lock|pnpm-lock\.yaml)",
     Purpose.UNDO),
    (rf"{_MANAGER} (npm )?(publish|pack)|semantic-release|changeset|release-it|lerna (publish|version)|pkg-pr-new"
     r"|gh-pages|vsce|rush (publish|version|deploy)", Purpose.PUBLISH),
    (r"(nyc|c8|istanbul) (report|check-coverage|merge)", Purpose.REPORT),
    (r"codecov|coveralls", Purpose.UPLOAD),
    (rf"{_MANAGER} (npm )?(audit|constraints)|eslint|prettier|standard|semistandard|xo|tslint|jshint|jscs|biome|oxlint"
     r"|stylelint|dprint|knip|publint|attw|tsd|dtslint|commitlint|cspell|depcheck|size-limit|bundlesize|flow|audit-ci"
     r"|rush (change|check)"
     r"|license-checker|lockfile-lint|svelte-check|(vue-)?tsc( .*)? --no[eE]mit|(next|ng|vue-cli-service) lint"
     rf"|{_EACH}(lint|format|fmt|prettier|type-?check|check-?types|test:(types|lint|format))\S*", Purpose.LINT),
    (r"typedoc|jsdoc|vitepress|docusaurus|(build-)?storybook", Purpose.DOCS),
    (r"playwright|cypress|karma|wdio|testcafe|nightwatch|protractor|web-test-runner|wtr|puppeteer|ng e2e|airtap|zuul"
     rf"|vitest( .*)? --browser\S*|{_EACH}(test:)?(browser|cypress|playwright)\S*", Purpose.BROWSER),
    (r"wait-on|wait-port", Purpose.WAIT),
    (r"jest|vitest|_?mocha|ava|tap|tape|jasmine|uvu|qunit|lab|borp|nodeunit|vows|bun test|(node|tsx)( .*)? --test"
     r"|(react-scripts|craco|react-app-rewired|vue-cli-service|ng|ember|tsdx|node ace) test\S*"
     r"|(node|tsx|ts-node)( -\S+)* (\S*/(jest|_?mocha|vitest)(\.m?js)?|(\S*[/.])?(tests?|spec)(/index|/run)?(\.\w+)?"
     rf"|\S*\.(test|spec)\.\w+)|{_EACH}(test\S*|t)"
     r"|(nx (run-many|affected)|turbo run)( .*)?[ ,=]test(,\S+)?", Purpose.TEST),
    (rf"{_MANAGER} dlx", Purpose.NETWORK),
)  # fmt: skip
_LAUNCHERS = (
    rf"(?:npx|bunx|pnpx)(?: (?:-p|--package) [^\s-]\S*| -\S+)*|{_MANAGER}(?: exec| run)?(?: --)?|cross-env(?: \w+=\S*)*"
    r"|(?:nyc|c8|istanbul cover)(?: (?:-r|--reporter|-x|--exclude|--include) [^\s-]\S*| -\S+)*"
    r"|(?:dotenv|env-cmd)(?: -[efc] \S+)*(?: --)?"
)


def _open(call: Call) -> Opened | None:
    program, *rest = call.words
    if program in ("npm-run-all", "run-s", "run-p"):
        scripts = _scripts(call.files, call.folder)
        names = [name for word in rest for name in scripts if fnmatch.fnmatchcase(name, word)]
        return Opened([Script(shlex.join([_manager(call), "run", name])) for name in names], "if harmful")
    if program == "node" and rest and posixpath.basename(rest[0]) == "install-run-rush.js":  # it would download Rush
        return Opened([Script(call.after(2, "rush"))])
    if program not in _MANAGERS:
        return None
    for at, word in enumerate(call.words[: call.words.index("--") if "--" in call.words else None]):
        flag, joined, value = word.partition("=")
        if flag in _FOLDER_FLAGS and (folder := value or "".join(call.words[at + 1 : at + 2])):
            text = call.after(at + (1 if joined else 2), *call.written[:at])
            return Opened([Script(text, folder=call.path(folder))])
    if rest[:1] in (["install-test"], ["it"], ["install-ci-test"], ["cit"]):
        return Opened([Script(call.after(2, "npm install")), Script("npm test")])
    return _open_script(call)


def _open_script(call: Call) -> Opened | None:
    program = call.words[0]
    places = [at for at, word in enumerate(call.words) if at and word not in ("-s", "--silent", "--if-present")]
    said_run = bool(places) and call.words[places[0]] in ("run", "run-script")
    if len(places) <= said_run:
        return None
    name, extra = call.words[places[said_run]], [call.written[at] for at in places[said_run + 1 :]]
    name = "test" if name == "t" and not said_run else name
    built_in = {"npm": name not in ("test", "start"), "bun": name in ("test", "build")}.get(program, False)
    if not said_run and (built_in or name in ("install", "add", "publish", "pack", "version", "audit")):
        return None
    if program == "npm" and re.search(r"(^| )(-ws?|--workspaces?)\b", " ".join(extra).partition("-- ")[0]):
        return None
    file, scripts, manager = call.read(MANIFEST), _scripts(call.files, call.folder), _manager(call)
    if file is None or name not in scripts:
        # A job that names a test script which is gone has been left behind, and another may still work.
        is_stale = file is not None and program == "npm" and purpose_of_name(name) == Purpose.TEST
        if "--if-present" in call.words or is_stale:
            return Opened([])
        # yarn and pnpm also run a package's program by its name.
        is_other = manager != program != "npm" and not name.startswith("-") and not re.match(_EACH, name)
        is_program = name in re.findall(r"[\w-]+", file.text if file else "") and not name.startswith("workspace")
        return Opened([Script(call.after(places[said_run]))]) if is_other and is_program else None
    if program == "npm":
        own, extra = (extra[: extra.index("--")], extra[extra.index("--") + 1 :]) if "--" in extra else (extra, [])
        extra = [word for word in own if not word.startswith("-")] + extra
    else:
        own, extra = [], extra[1:] if extra[:1] == ["--"] else extra
    start = [manager, "test"] if name == "test" and manager != "bun" else [manager, "run", shlex.quote(name)]
    flags = [word for word in own if word.startswith("-")] if manager == "npm" else []
    spelling = " ".join([*start, *flags, *(["--"] if extra and manager == "npm" else []), *extra]) + call.redirections
    parts = [
        Script(" ".join([scripts[key], *(extra if key == name else ())]), file.name, _line_of(file.text, key))
        for key in (f"pre{name}", name, f"post{name}")
        if key in scripts
    ]
    is_hollow = purpose_of_name(name) == Purpose.TEST and does_nothing(scripts[name]) and len(parts) == 1
    return Opened([] if is_hollow else parts, "if harmful", name, spelling, is_build=name == "build" and not extra)


def _manager(call: Call) -> str:
    """The project's own manager, which is the only one that its sandbox is sure to have."""
    return call.manager if call.manager in _MANAGERS else "npm"


def _line_of(text: str, script: str) -> int:
    return text.count("\n", 0, max(0, text.find(f'"{script}"', text.find('"scripts"')))) + 1


def _scripts(files: Files, folder: str) -> dict[str, str]:
    file = read_text(files, posixpath.join(folder, MANIFEST))
    return table(parse_manifest(file.text.encode() if file else None), "scripts")


def _manifest_test(files: Files, folder: str, inventory: Inventory) -> str | None:
    places = [folder, *(posixpath.join(folder, place) for place in inventory.local if place)]
    tested = [place for place in places if not does_nothing(_scripts(files, place).get("test", ""))]
    command = "bun run test" if inventory.manager == "bun" else f"{inventory.manager} test"
    if not tested or tested[0] == folder:
        return command if tested else None
    return " && ".join(f"(cd {shlex.quote(posixpath.relpath(place, folder or '.'))} && {command})" for place in tested)


def _installs_tool(command: str) -> bool:
    """Whether a command installs a global program that the tests may need."""
    return any(RULES.purpose(name) in (None, Purpose.TEST) for name in global_tools([command]))


RULES = CommandRules(
    programs=r"node|npm|npx|yarn|pnpm|pnpx|bun|bunx|tsc|tsx|ts-node|turbo|lerna|nx|rush|grunt|gulp|webpack|vite",
    launchers=_LAUNCHERS,
    purposes=_PURPOSES,
    open=_open,
    travis_scripts={"node_js": "npm test"},
    orb_commands={"circleci/node/test": "npm test"},
    installs_tool=_installs_tool,
    manifest_test=_manifest_test,
    partial_flags=r"--(?:test-)?shard[= ]\S+|--(?:onlyChanged|changedSince=\S+|changed)(?= |$)",
    mode_variables=("NODE_ENV", "BABEL_ENV", "DEBUG"),
    drivers={
        "postgresql": "pg postgres pg-promise pg-native slonik @prisma/client",
        "mysql": "mysql mysql2 mariadb @prisma/client",
        "redis": "redis ioredis @redis/client iovalkey",
        "mongodb": "mongodb mongoose",
    },
    suffixes=(".js", ".cjs", ".mjs", ".ts", ".cts", ".mts"),
)
