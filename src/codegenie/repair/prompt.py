"""What a model is told about a breakage."""

from collections.abc import Collection, Iterator, Sequence

from codegenie.context.task_classes import VULN_REMEDIATION
from codegenie.ecosystems.supported import subject_of
from codegenie.proof.trial import Failure
from codegenie.recipes import model, syntax
from codegenie.recipes.apply import files_using
from codegenie.recipes.example import Example
from codegenie.recipes.resolve import ParsedProject
from codegenie.recipes.symbols import Symbol
from codegenie.repair.contract import Breakage
from codegenie.repair.learned import Learned
from codegenie.repair.workspace import Texts, Workspace
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import ask_python
from codegenie.sandbox.scratch import scratch_folder
from codegenie.secrets import secretscan

TASK = """A dependency was upgraded, and the project's checks now fail. Adapt the project's code to the new release, \
with the smallest change that keeps its behaviour.

You may edit only the files in the sections named "file". Do not touch tests, configuration, scripts or versions, \
and do not work around a test.

Answer with one JSON object: {"edits": [{"file": PATH, "old": TEXT, "new": TEXT}]}. Each "old" is copied from its \
file, and occurs there exactly once."""

MOST_CHARACTERS = 60_000
_EXAMPLES, _EXAMPLE_CHARACTERS = 2, 6000
_BUNDLE_TOKENS = 4000


def sections(
    breakage: Breakage, failure: Failure, workspace: Workspace, learned: Learned, repo: Repo
) -> tuple[dict[str, str], list[str]]:
    """The prompt's sections, and warnings. There are none if no editable file has to do with the upgrade."""
    texts = workspace.sources(breakage.earlier)
    modules = {module for upgrade in breakage.upgrades for module in workspace.modules(upgrade.name)}
    paths = _files_to_show(texts, modules, failure, workspace)
    if not paths:
        return {}, []
    subjects = {subject_of(workspace.inventory.ecosystem, upgrade.name): upgrade for upgrade in breakage.upgrades}
    skills = []
    for subject, upgrade in subjects.items():
        for entry in learned.entries(subject):
            skill = model.decode(entry.content, entry.id)
            if isinstance(skill, model.Skill) and skill.spans(upgrade.old, upgrade.new):
                skills.append(skill.text)
    examples = [example for subject in subjects for example in learned.examples(subject)]
    examples.sort(key=lambda example: _distance(example, breakage, texts))
    used = set(_used_symbols(texts, paths, modules, workspace))
    bundle, warnings = _bundle(repo, paths)
    return {
        "upgrade": "\n".join(map(str, breakage.upgrades)),
        "failure": breakage.described(failure),
        "changes in the API": "\n".join(workspace.api.changes(workspace.start, breakage.tree, used)),
        "advice": "\n\n".join(skills),
        "solved examples": "\n\n".join(f"{e.title}\n{e.diff()[:_EXAMPLE_CHARACTERS]}" for e in examples[:_EXAMPLES]),
        "bundle": bundle,
        **{f"file {path}": secretscan.masked_text(texts[path], "code") for path in paths},
    }, warnings


def _files_to_show(texts: Texts, modules: Collection[str], failure: Failure, workspace: Workspace) -> list[str]:
    """As many as fit: those that the failure names, then those that name the package, then those that import these."""
    named = {path for path in texts if path.rpartition("/")[2] in failure.lines}

    def priority(path: str) -> tuple[bool, bool, str]:
        return path not in named, not any(module in texts[path] for module in modules), path

    paths, room = [], MOST_CHARACTERS
    for path in sorted(named.union(files_using(texts, modules, workspace.language)), key=priority):
        if len(texts[path]) <= room:
            paths.append(path)
            room -= len(texts[path])
    return paths


def _used_symbols(
    texts: Texts, paths: Sequence[str], modules: Collection[str], workspace: Workspace
) -> Iterator[Symbol]:
    project = ParsedProject(texts)
    for path in paths:
        for reference in project.source(path).references.values():
            if reference.symbol.static and reference.symbol.package(workspace.language) in modules:
                yield reference.symbol


def _distance(example: Example, breakage: Breakage, texts: Texts) -> tuple[bool, float]:
    """Examples of the same releases come first, and then those that removed words which this project has."""
    key = breakage.tree.inventory.scheme.key
    overlaps = any(key(u.old) < key(example.new) and key(u.new) > key(example.old) for u in breakage.upgrades)
    old, new = (set(syntax.words("\n".join(t[p] for p in example.after))) for t in (example.before, example.after))
    own = set(syntax.words("\n".join(texts.values())))
    return not overlaps, -len((old - new) & own) / (len(old - new) or 1)


def _bundle(repo: Repo, seeds: Sequence[str]) -> tuple[str, list[str]]:
    """The bundle is made by another process, since gathering forks, and from a clone in which no code has run."""
    with scratch_folder() as scratch:
        folder = repo.check_out(scratch) / repo.prefix
        flags = [f"--repo={folder}", f"--max-tokens={_BUNDLE_TOKENS}", *(f"--seed={seed}" for seed in seeds[:20])]
        answer = ask_python(None, "-m", "codegenie", "bundle", VULN_REMEDIATION.name, *flags)
    return (answer.text, []) if answer.ok else ("", [f"The model was given no bundle: {answer.error}"])
