"""A loopback Maven repository, and POMs written from short descriptions."""

import io
import os
import shutil
import struct
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from codegenie.config import SandboxSettings
from codegenie.ecosystems.contract import Lookups
from codegenie.ecosystems.discover import discover
from tests.support.samples import Memory
from tests.support.servers import Server
from tests.support.world import INSTALLED


def coordinates(spec):
    """`leaf@1.0` is in the group org.leaf, and `group:leaf@1.0` in the one that it names."""
    name, _, version = spec.partition("@")
    group, _, artifact = name.rpartition(":")
    return group or f"org.{artifact}", artifact, version


def fields(spec):
    tags = zip(("groupId", "artifactId", "version"), coordinates(spec), strict=True)
    return [f"<{tag}>{text}</{tag}>" for tag, text in tags if text]


def block(tag, lines):
    return [f"<{tag}>", *(f"  {line}" for line in lines), f"</{tag}>"] if lines else []


def dependency(text):
    """After the coordinates come a scope, `optional`, `-excluded` or `tag=value`."""
    spec, *words = text.split()
    lines = fields(spec)
    for word in (word for word in words if not word.startswith("-")):
        usual = {"optional": "optional=true"}.get(word, word if "=" in word else f"scope={word}")
        lines += ["<type>pom</type>"] if word == "import" else []
        lines.append("<{0}>{1}</{0}>".format(*usual.split("=")))
    excluded = [line for word in words if word.startswith("-") for line in block("exclusion", fields(word[1:]))]
    return block("dependency", lines + block("exclusions", excluded))


def body(needs=(), managed=(), properties=None, modules=()):
    return [
        *block("modules", [f"<module>{module}</module>" for module in modules]),
        *block("properties", [f"<{name}>{value}</{name}>" for name, value in (properties or {}).items()]),
        *block("dependencyManagement", block("dependencies", [line for d in managed for line in dependency(d)])),
        *block("dependencies", [line for each in needs for line in dependency(each)]),
    ]


def profile(id, activation="", **parts):
    return f"<profile><id>{id}</id><activation>{activation}</activation>{''.join(body(**parts))}</profile>"


def pom(spec, needs=(), *, parent=None, packaging=None, more="", profiles=(), **parts):
    lines = ["<modelVersion>4.0.0</modelVersion>", *block("parent", fields(parent) if parent else []), *fields(spec)]
    lines += [f"<packaging>{packaging}</packaging>"] if packaging else []
    lines += [*body(needs, **parts), *([more] if more else []), *block("profiles", profiles)]
    return "\n".join(block("project", lines)) + "\n"


def _jar(name, java):
    """Holds one empty class of that name, or none."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\n")
        if name:
            texts = (struct.pack(">BH", 1, len(text)) + text.encode() for text in (name, "java/lang/Object"))
            pool = b"".join(texts) + struct.pack(">BHBH", 7, 1, 7, 2)
            head, tail = struct.pack(">IHHH", 0xCAFEBABE, 0, 44 + java, 5), struct.pack(">7H", 0x21, 3, 4, 0, 0, 0, 0)
            archive.writestr(f"{name}.class", head + pool + tail)
    return buffer.getvalue()


class MavenRepository(Server):
    def __init__(self, root, monkeypatch):
        """It becomes the mirror of everything in the user's settings."""
        super().__init__()
        self.settings, self._listed = root / "settings.xml", {}
        self.configure()
        monkeypatch.setenv("MAVEN_ARGS", f"-s '{self.settings}'")

    def configure(self, more="", mirror_of="*", local=None):
        mirror = f"<mirror><id>own</id><mirrorOf>{mirror_of}</mirrorOf><url>{self.url}</url></mirror>"
        local = local or self.settings.with_name("local")
        self.settings.write_text(
            f"<settings><localRepository>{local}</localRepository><mirrors>{mirror}</mirrors>{more}</settings>"
        )

    def publish(self, spec, needs=(), *, broken=False, java=8, changed="20200101000000", **parts):
        """Its jar has a class that is named like the artifact, unless it is `broken`."""
        group, artifact, version = coordinates(spec)
        folder = f"/{group.replace('.', '/')}/{artifact}"
        self.files[f"{folder}/{version}/{artifact}-{version}.pom"] = pom(spec, needs, **parts).encode()
        self.files[f"{folder}/{version}/{artifact}-{version}.jar"] = _jar("" if broken else artifact, java)
        self._listed.setdefault(folder, []).append(f"<version>{version}</version>")
        listed = f"<versions>{''.join(self._listed[folder])}</versions><lastUpdated>{changed}</lastUpdated>"
        self.files[f"{folder}/maven-metadata.xml"] = f"<metadata><versioning>{listed}</versioning></metadata>".encode()

    def read(self, files, offline=False, hosts=(), exclude=()):
        """The inventories and what is not checked."""
        lookups = Lookups.for_scan(self.settings.parent, SandboxSettings(), datetime.now(UTC), offline, hosts=hosts)
        return discover(Memory(files), exclude, lookups)


def real_plugins():
    """A local repository with the plugins, and the part of a POM that names their versions."""
    if not (shutil.which("mvn") and (INSTALLED / "maven-plugins/stamp").exists()):
        stop = pytest.fail if os.environ.get("EVERY_TOOL_REQUIRED") else pytest.skip
        stop("Maven or its plugins are not installed; run `make setup-tools`")
    text = Path(__file__).with_name("maven-plugins.xml").read_text()
    return (INSTALLED / "maven-plugins").resolve(), text[text.index("<build>") : text.index("</project>")].strip()
