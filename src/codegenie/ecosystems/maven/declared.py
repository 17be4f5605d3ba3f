"""What a POM or a Gradle build file declares by itself."""

import re
from collections.abc import Iterator

from codegenie.ecosystems.declared import Command, Manifest, Requirement
from codegenie.ecosystems.maven import markup, pom
from codegenie.ecosystems.maven.effective import Values
from codegenie.text.textfile import TextFile

_GRADLE_DEPENDENCY = re.compile(r"""^\s*(\w+)[ (]+["']([\w.-]+:[\w.-]+)(?::([^"':@]*))?[^"']*["']""")
_GRADLE_LEVEL = re.compile(
    r"""(?:JavaLanguageVersion\.of\(|jvmToolchain\("""
    r"""|(?:source|target)Compatibility[ =]+(?:JavaVersion\.VERSION_|["'])?)(?:1[._])?(\d+)"""
)


def read(path: str, file: TextFile) -> Manifest:
    return _pom(path, file) if path.endswith(".xml") else _gradle(path, file)


def _pom(path: str, file: TextFile) -> Manifest:
    found, root = pom.read(file, is_local=True), markup.parse(file)
    values = Values({**found.body.properties, "project.groupId": found.group, "project.version": found.version})
    plugins = root.within("build", "plugins")
    levels = filter(None, [pom.compiler_level(root), *(root.find(pom.PROPERTIES, name) for name in pom.LEVELS)])
    engines = [Command("java", spec, each.line) for each in levels if (spec := pom.java_range(values.fill(each.text)))]

    def requirements() -> Iterator[Requirement]:
        for each in map(values.filled, found.body.dependencies):
            line = each.place.line if each.place else 1
            if each.scope == "test":
                yield Requirement(each.name, each.version, "dev", line)
            else:
                yield Requirement(each.name, each.version, "optional" if each.optional == "true" else "prod", line)

    modules = root.find("modules")
    return Manifest(
        path,
        "Maven",
        values.fill(f"{found.group}:{found.artifact}"),
        values.fill(found.version) or None,
        engines=tuple(engines[:1]),
        requires=tuple(requirements()),
        workspaces=found.body.modules,
        workspaces_line=modules.line if modules else 1,
        tools=tuple(filter(None, (each.value("artifactId") for each in plugins))),
        backend="maven",
    )


def _gradle(path: str, file: TextFile) -> Manifest:
    """A build file is a program, so this has only what is written out on one line."""
    engines, requires = [], []
    for number, line in enumerate(file.readable.split("\n"), 1):
        if level := _GRADLE_LEVEL.search(line[:500]):
            engines.append(Command("java", f">={level[1]}", number))
        if found := _GRADLE_DEPENDENCY.match(line[:500]):
            is_tool = re.search(r"^test|Test|^classpath|Processor", found[1])
            requires.append(Requirement(found[2], found[3] or "", "dev" if is_tool else "prod", number))
    return Manifest(path, "Maven", engines=tuple(engines[:1]), requires=tuple(requires), backend="gradle")
