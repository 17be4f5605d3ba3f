"""Moves the stages that install a service's packages onto the target's build image."""

import posixpath
import re
from collections.abc import Iterator
from functools import partial

from codegenie.gather.probes.runtime.dockerfile_syntax import Instruction
from codegenie.gather.probes.runtime.dockerfiles import Stage, StageCopy, absolute, installed_by
from codegenie.gather.probes.runtime.shell_syntax import SHELLS, inline_script, operands, program
from codegenie.tasks.distroless import system
from codegenie.tasks.distroless.dockerfile import Dockerfile, Edits, Words
from codegenie.tasks.distroless.leftovers import within
from codegenie.tasks.distroless.plan import Plan, version_of
from codegenie.tasks.distroless.targets import unpinned

OUR_VENV = "/opt/venv"
ALL_SCRIPTS = "npm_config_dangerously_allow_all_scripts"

_INSTALLS = {
    "node": r"(?:npm|pnpm) (?:ci|i|install|rebuild)\b|yarn(?: install| workspaces| -|$)",
    "python": r"pip|uv |poetry|venv|pdm",
}
_NO_MODULES = re.compile(r"(?:^|/)(?:dist|build|public|static|out|lib|src|\.next|[^/]+\.\w+)/?$")
_PYTHON_PACKAGES = re.compile(r"env\b|-packages|\.local|wheel|\.whl|^/usr|install|deps|dependencies")
_INSTALL_PLACE = re.compile(r"/usr(?:/local)?(?:/(?:lib|bin)\b.*)?/?|.*/\.local\b.*")
_OF_THE_OLD_SYSTEM = re.compile(r"^(?:locale-gen|update-locale|localedef)\b|/etc/(?:locale\.gen|localtime)\b")
_OF_THE_FULL_IMAGE = ("curl", "git", "make", "unzip", "wget")
_ELSEWHERE = re.compile(r"\s+(?:--user\b|--prefix[= ]\s*\S+)")


def _built(file: Dockerfile) -> Iterator[tuple[Stage, Words]]:
    """The build's commands, with their variables expanded."""
    for stage in file.needed():
        for _, words in file.commands([stage]):
            yield stage, tuple(file.expand(word, stage) for word in words)


def _venvs(file: Dockerfile) -> set[str]:
    return {
        absolute(stage.workdir, word)
        for stage, words in _built(file)
        if {"venv", "virtualenv"} & set(words[:3]) and "install" not in words
        for word in words[1:]
    }


def pip_targets(file: Dockerfile) -> list[str]:
    """The folders that packages are installed in with --target."""
    found = ((stage, re.search(r"pip.* (?:-t|--target)[ =](\S+)", " ".join(words))) for stage, words in _built(file))
    return [absolute(stage.workdir, match[1]) for stage, match in found if match]


def prefixes(file: Dockerfile) -> set[str]:
    """The --prefix and PYTHONUSERBASE folders of the build. The virtual environment takes their place."""
    given = [path for _, words in _built(file) for path in re.findall(r"--prefix[= ](\S+)", " ".join(words))]
    given += [each.value for s in file.stages for each in s.environment if each.name == "PYTHONUSERBASE" and each.value]
    return {path.rstrip("/") for path in given}


def venv_of(plan: Plan) -> str:
    """The virtual environment that the service runs in, if the Dockerfile makes one. Otherwise ours."""
    file, start = plan.file, plan.start
    env = {each.name: each.value or "" for each in file.final.environment} | start.env
    made = _venvs(file)
    folders = [posixpath.dirname(absolute(start.workdir, start.words[0]))] if "/" in start.words[0] else []
    homes = [posixpath.dirname(folder.rstrip("/")) for folder in (*folders, *env.get("PATH", "").split(":"))]
    homes += [env.get("VIRTUAL_ENV", "")]
    if start.runner == "uv" and any("sync" in words for _, words in file.commands(file.needed())):
        homes.append(env.get("UV_PROJECT_ENVIRONMENT") or ".venv")
    places = (absolute(start.workdir, home) for home in homes if home)
    return next((place for place in places if place in made or re.search(r"(?:venv|/\.?env)$", place)), OUR_VENV)


def _is_full(root: Stage) -> bool:
    """Whether a stage is on the full official image, which has compilers and common tools."""
    return posixpath.basename(root.image) in ("python", "node") and not re.search("slim|alpine|dev", root.tag or "")


class Rebase:
    def __init__(self, plan: Plan, edits: Edits, venv: str | None) -> None:
        self._plan, self._file, self._edits, self._venv = plan, plan.file, edits, venv
        self._run = {program(words) for _, words in plan.file.commands(plan.file.stages)}
        # Other stages, such as one for development, may be run too, and keep the tools that their commands start.
        self._deployed = [each for each in plan.service.deployments if each.stage is not plan.file.final and each.uses]
        self._run |= set(re.findall(r"[\w.-]+", self._started_by_others(plan.file.stages)))
        self._makes_venv = venv == OUR_VENV and venv not in _venvs(plan.file)
        moving = filter(self._must_move, self._suppliers())
        self.roots = list(dict.fromkeys(self._file.lineage(stage)[0] for stage in moving))
        self.stages = [stage for stage in self._file.stages if self._file.lineage(stage)[0] in self.roots]
        # npm 12 compiles nothing that `allowScripts` does not list. A project that has the list keeps to it.
        packages = (plan.service.text(path) for path in plan.service.copied if path.endswith("package.json"))
        self.allows_scripts = (
            bool(plan.native and plan.target.floats and "npm" in self._run)
            and any(unpinned(root.base) != unpinned(plan.target.build) for root in self.roots)
            and not any('"allowScripts"' in text for text in packages)
        )

    def _suppliers(self) -> list[Stage]:
        """The shipped stage, and each stage whose installed packages end up in it."""
        file = self._file
        used = {copy.stage for stage in file.stages for copy in stage.copies} | {stage.parent for stage in file.stages}
        found = [file.final, *(s for s in file.needed() if s.index not in used and s not in file.shipped)]
        for stage in found:
            copies = (copy for each in file.lineage(stage) for copy in each.copies if self._carries_packages(copy))
            sources = [file.stages[copy.stage] for copy in copies if copy.stage is not None]
            found += [each for each in sources if each not in found]
        return found

    def _carries_packages(self, copy: StageCopy) -> bool:
        if self._plan.runtime == "node":
            return any("node_modules" in source or not _NO_MODULES.search(source) for source in copy.sources)
        return (
            any(map(_PYTHON_PACKAGES.search, copy.sources))
            or within(self._venv or "", copy.target)
            or bool(prefixes(self._file) & {s.rstrip("/") for s in copy.sources})
            or any(within(folder, absolute("/", s)) for folder in pip_targets(self._file) for s in copy.sources)
        )

    def _must_move(self, stage: Stage) -> bool:
        plan, target = self._plan, self._plan.target
        commands = self._file.commands(self._file.lineage(stage))
        installs = any(re.search(_INSTALLS[plan.runtime], " ".join(words)) for _, words in commands)
        if plan.runtime == "python":
            return stage is self._file.final or installs
        is_same_version = version_of(stage, "node") == target.version and not target.floats
        return bool(plan.native) and installs and (not is_same_version or "alpine" in f"{stage.image}{stage.tag}")

    def apply(self) -> None:
        for root in self.roots:
            head = self._file.head(root)
            image, text = head.arguments.split()[0], self._edits.current(head)
            build = self._full_build(root) or self._plan.target.build
            self._edits.replace(head, re.sub(rf"(?<=\s){re.escape(image)}(?!\S)", build, text, count=1))
            self._edits.add(head, self._preamble(root))
        for stage in self.stages:
            self._copies(stage)
            is_deployed = any(stage in self._file.lineage(each.stage) for each in self._deployed)
            only_builds = stage in self._file.needed() and not is_deployed
            for step in self._file.steps([stage]):
                if step.keyword == "USER":
                    self._edits.rewrite(step, None)
                elif step.keyword == "RUN":
                    self._edits.change_commands(step, partial(self._command, only_builds))
                elif self._makes_venv and step.keyword == "ENV" and re.search(r"\bPATH[= ]\S*/usr/", step.arguments):
                    self._edits.add(step, [self._file.line("ENV", f"PATH={OUR_VENV}/bin:$PATH")])
                if self._venv and step.keyword in ("RUN", "ENV", "COPY") and (text := self._edits.current(step)):
                    self._rename_python(step, text)

    def _preamble(self, root: Stage) -> Iterator[str]:
        """The instructions that follow the FROM of a stage that has moved."""
        file, line = self._file, self._file.line
        own = [stage for stage in self.stages if file.lineage(stage)[0] is root]
        yield line("USER", "root")
        others = [stage for stage in own if stage is not file.final and not stage.entrypoint]
        if any(stage.command for stage in others) or any(each.stage in others for each in self._deployed):
            yield line("ENTRYPOINT", [])
        if self.allows_scripts:
            yield line("ENV", f"{ALL_SCRIPTS}=true")
        first = next(iter(file.steps([root], "WORKDIR", "COPY", "ADD")), None)
        if not self._venv and not (first and first.keyword == "WORKDIR" and first.arguments[:1] in '/$"'):
            yield line("WORKDIR", "/")
        if tools := self._tools_of_the_base(root, own):
            yield line("RUN", self._plan.target.install(tools))
        if self._makes_venv:
            yield line("RUN", f"python -m venv {OUR_VENV}")
            yield line("ENV", f"VIRTUAL_ENV={OUR_VENV} PATH={OUR_VENV}/bin:$PATH")
        if self._venv and "uv" in self._run:  # or it would download a Python, or pass over the environment
            python = f"{OUR_VENV}/bin/python" if self._makes_venv else "python3"
            yield line("ENV", f"UV_PYTHON={python} UV_PYTHON_DOWNLOADS=never")
            if root.image.endswith("/uv"):
                yield line("RUN", "pip install --no-cache-dir uv")

    def _full_build(self, root: Stage) -> str | None:
        return self._plan.target.full_build if _is_full(root) else None

    def _started_by_others(self, stages: list[Stage]) -> str:
        """The commands of those stages that are not the shipped one's own, as text."""
        others = [stage for stage in stages if stage not in self._file.shipped]
        texts = [step.arguments for step in self._file.steps(others, "CMD", "ENTRYPOINT", "HEALTHCHECK")]
        texts += [" ".join(use.words) for each in self._deployed if each.stage in stages for use in each.uses]
        return " ".join(texts)

    def _scripts(self, stages: list[Stage]) -> Iterator[str]:
        """What the stages run. A script that is not in the repository is taken to download something."""
        for stage in stages:
            for step, words in self._file.commands([stage]):
                yield step.script
                if (program(words) in SHELLS and inline_script(words) is None) or words[0].endswith(".sh"):
                    script = operands(words)[:1] if program(words) in SHELLS else words[:1]
                    path = self._plan.service.origin(stage.workdir or "/", script[0]) if script else None
                    yield self._plan.service.text(path) if path else "curl wget"

    def _tools_of_the_base(self, root: Stage, own: list[Stage]) -> list[str]:
        """The tools that the old base came with, and that its stages use."""
        target = self._plan.target
        if self._full_build(root) or (not self._venv and target.installer != "apk"):  # a full image too
            return []
        had = _OF_THE_FULL_IMAGE if _is_full(root) else ("wget",) if "alpine" in root.base else ()
        used = " ".join([self._started_by_others(own), *(self._scripts(own) if self._venv else ()), ""])
        asked = {name for stage in own for name in stage.packages}
        tools = [name for name in had if re.search(rf"(?<![\w./-]){name}[\s+]", used) and name not in asked]
        if _is_full(root) and not target.compilers:
            tools.append(target.compiler_package)
        return tools

    def _copies(self, stage: Stage) -> None:
        moved, copied, replaced = {each.index for each in self.stages}, set(), prefixes(self._file)
        for copy in stage.copies:
            step = self._file.step_at(copy.line)
            places = (_INSTALL_PLACE.fullmatch(s) or any(within(s, each) for each in replaced) for s in copy.sources)
            if self._makes_venv and copy.stage in moved and all(places):
                whole = self._file.line("COPY", f"--from={step.flag('from')} {OUR_VENV} {OUR_VENV}")
                self._edits.rewrite(step, None if copy.stage in copied else whole)
                copied.add(copy.stage)
            elif step.flag("chown") is not None:
                self._edits.replace(step, re.sub(r"--chown=\S+[ \t]*", "", self._edits.current(step), count=1))

    def _command(self, only_builds: bool, words: Words, text: str) -> str | None:
        """A command's text for the new build image, or None if it is no longer needed."""
        words = operands(words) if program(words) in ("sudo", "env") else words
        name, target = program(words), self._plan.target
        cleans_up = name == "rm" and all(re.match(r"-|/var/(?:lib/apt|cache/ap[kt])", word) for word in words[1:])
        if cleans_up or name in system.ACCOUNTS or _OF_THE_OLD_SYSTEM.search(" ".join(words)):
            return None
        if name == "install":  # the accounts are gone
            return re.sub(r"\s+(?:-[og]\s*|--(?:owner|group)[= ])\S+", "", text)
        if name in ("su", "gosu", "su-exec"):
            text = re.sub(r"^su\s.*?(?=-c\s)", "sh ", re.sub(r"^(?:gosu|su-exec)\s+\S+\s+", "", text))
        if name not in system.INSTALLERS:
            is_pip = self._makes_venv and "install" in words and "pip" in " ".join(words[:3])
            return _ELSEWHERE.sub("", text) if is_pip else text
        asked = list(map(system.name_of, installed_by(words)))
        lacks_compilers = not target.compilers and any(map(system.COMPILERS.fullmatch, asked))
        names = [target.compiler_package] if lacks_compilers else []
        names += [each for each in asked if system.is_for_building(each, self._run if only_builds else set(asked))]
        if self._venv and self._run & {"node", "npm", "npx", "yarn"}:  # for a Python service's assets
            names += [each for each in asked if each in ("nodejs", "npm", "yarn")]
        if not self._venv and target.installer == "apk" and {"python", "python3", "python-is-python3"} & set(asked):
            names.append("python3")  # node-gyp needs it, and Chainguard's build image lacks it
        return self._plan.target.install(names) if names else None

    def _rename_python(self, step: Instruction, text: str) -> None:
        edited = re.sub(r"/python3\.\d+/", f"/python{self._plan.target.version}/", text)
        if step.keyword == "RUN":
            program_name = r"(?<![^\s\"'])(?:/usr(?:/local)?/bin/)?(python|pip)(?:(3)(?:\.\d+)?)?(?=[\s\"'])"
            edited = re.sub(program_name, r"\1\2", edited)
        if self._makes_venv:
            edited = re.sub(r"(UV_PROJECT_ENVIRONMENT[= ]\"?)/usr(?:/local)?/?", rf"\1{OUR_VENV}", edited)
        if edited != text:
            self._edits.replace(step, edited)
