"""What one POM says by itself, before any parent, profile or property has its effect."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from codegenie.ecosystems.maven import markup
from codegenie.ecosystems.maven.markup import Element
from codegenie.errors import BadInput
from codegenie.text.textfile import TextFile

DEPENDENCIES, MANAGEMENT, PROPERTIES = "dependencies", "dependencyManagement", "properties"
LEVELS = ("maven.compiler.release", "maven.compiler.target", "maven.compiler.source", "java.version")


class Place(NamedTuple):
    """Where a value is written in one of the repository's POMs."""

    file: str
    path: tuple[str, ...]  # as `edits.set_value` takes it
    line: int


class Dependency(msgspec.Struct, frozen=True, omit_defaults=True):
    group: str
    artifact: str
    version: str = ""
    type: str = "jar"
    classifier: str = ""
    scope: str = ""
    optional: str = ""
    exclusions: tuple[tuple[str, str], ...] = ()
    place: Place | None = None

    @property
    def name(self) -> str:
        return f"{self.group}:{self.artifact}"

    @property
    def key(self) -> str:
        return f"{self.group}:{self.artifact}:{self.type}:{self.classifier}"


class Profile(msgspec.Struct, frozen=True, omit_defaults=True):
    """One of a POM's profiles, or what it says outside them."""

    id: str = ""
    activation: dict[str, str] = {}  # such as `jdk` and `os.family`
    properties: dict[str, str] = {}
    places: dict[str, Place] = {}  # of the properties
    dependencies: tuple[Dependency, ...] = ()
    managed: tuple[Dependency, ...] = ()
    modules: tuple[str, ...] = ()
    repositories: tuple[tuple[str, str], ...] = ()  # each id and URL, also of those for plugins


class Pom(msgspec.Struct, frozen=True, omit_defaults=True):
    group: str
    artifact: str
    version: str
    packaging: str
    parent: Dependency | None
    parent_path: str
    body: Profile
    profiles: tuple[Profile, ...] = ()
    relocation: Dependency | None = None
    sources: str = ""  # the address of its repository or its site
    is_deployed: bool = False  # it names a repository to deploy to, or has what Maven Central asks of a release
    level: str = ""  # the Java that its settings of the compiler plugin compile for
    rules: tuple[str, ...] = ()  # the names of those that it gives the Enforcer plugin
    file: str = ""  # if it is one of the repository's


def read(file: TextFile, is_local: bool) -> Pom:
    """Raises BadInput."""
    root, path = markup.parse(file), file.name if is_local else ""
    if root.tag != "project" or not root.value("artifactId"):
        raise BadInput(f"{file.name} has no <project> with an <artifactId>; repair or restore it, or exclude it")
    above, moved = root.find("parent"), root.find("distributionManagement", "relocation")
    parent = dependency(above, Place(path, ("parent",), above.line) if path else None) if above else None
    relative = above and above.find("relativePath")
    for_central = bool(
        root.value("scm", "url") and root.value("licenses", "license", "name") and root.find("developers")
    )
    return Pom(
        root.value("groupId") or (parent.group if parent else ""),
        root.value("artifactId"),
        root.value("version") or (parent.version if parent else ""),
        root.value("packaging") or "jar",
        parent,
        relative.text if relative else "../pom.xml",
        profile(root, path, ()),
        tuple(profile(each, path, ("profiles", str(at))) for at, each in enumerate(root.within("profiles"))),
        dependency(moved) if moved else None,
        root.value("scm", "url") or root.value("url"),
        for_central or bool(root.find("distributionManagement", "repository")),
        level.text if (level := compiler_level(root)) else "",
        tuple(_enforcer_rules(root)),
        path,
    )


def compiler_level(root: Element) -> Element | None:
    plugins = [*root.within("build", "plugins"), *root.within("build", "pluginManagement", "plugins")]
    compilers = (each for each in plugins if each.value("artifactId") == "maven-compiler-plugin")
    levels = (each.find("configuration", tag) for each in compilers for tag in ("release", "target"))
    return next(filter(None, levels), None)


def _enforcer_rules(root: Element) -> Iterator[str]:
    for owner in (root, *root.within("profiles")):
        for plugin in (*owner.within("build", "plugins"), *owner.within("build", "pluginManagement", "plugins")):
            for part in (plugin, *plugin.within("executions")) if "enforcer" in plugin.value("artifactId") else ():
                yield from (rule.tag for rule in part.within("configuration", "rules"))


def java_range(level: str) -> str | None:
    found = re.fullmatch(r"(?:1\.)?(\d{1,3})", level, re.ASCII)
    return f">={found[1]}" if found else None


def dependency(element: Element, place: Place | None = None) -> Dependency:
    said = {child.tag: child.text for child in element.children}
    return Dependency(
        said.get("groupId", ""),
        said.get("artifactId", ""),
        said.get("version", ""),
        said.get("type") or "jar",
        said.get("classifier", ""),
        said.get("scope", ""),
        said.get("optional", ""),
        tuple((each.value("groupId"), each.value("artifactId")) for each in element.within("exclusions")),
        place,
    )


def profile(element: Element, file: str, path: tuple[str, ...]) -> Profile:
    def listed(*tags: str) -> tuple[Dependency, ...]:
        found = ((dependency(each), each.line) for each in element.within(*tags) if each.tag == "dependency")
        return tuple(
            msgspec.structs.replace(each, place=Place(file, (*path, tags[0], each.key), line)) if file else each
            for each, line in found
        )

    activation: dict[str, str] = {}
    for condition in element.within("activation"):
        activation |= {f"{condition.tag}.{each.tag}": each.text for each in condition.children if each.text}
        activation |= {condition.tag: condition.text} if condition.text else {}
    properties = element.within(PROPERTIES)
    repositories = [*element.within("repositories"), *element.within("pluginRepositories")]
    # Maven 4 calls its modules subprojects.
    modules = [*element.within("modules"), *element.within("subprojects")]
    return Profile(
        element.value("id") or "default",
        activation,
        {each.tag: each.text for each in properties},
        {each.tag: Place(file, (*path, PROPERTIES, each.tag), each.line) for each in properties if file},
        listed(DEPENDENCIES),
        listed(MANAGEMENT, DEPENDENCIES),
        tuple(each.text for each in modules if each.text),
        tuple((each.value("id"), each.value("url")) for each in repositories),
    )
