"""Runs Maven in the sandbox: offline, or with the relay as its only mirror."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from xml.sax.saxutils import escape

from codegenie.ecosystems.maven import toolchain
from codegenie.ecosystems.maven.installed_jdks import Jdk
from codegenie.ecosystems.maven.relay import Relay
from codegenie.ecosystems.project import WorkArea
from codegenie.sandbox.job import Job, Route, Run, View
from codegenie.sandbox.scratch import remove

_WRAPPER = re.compile(r"(?<![\w./-])(?:sh )?(?:\.\.?/)+mvnw(?![\w.])")
_SETTINGS = """<settings>
  <mirrors><mirror><id>codegenie</id><mirrorOf>external:*</mirrorOf><url>{url}</url></mirror></mirrors>
  <profiles><profile><id>codegenie</id><properties>{properties}</properties></profile></profiles>
  <activeProfiles><activeProfile>codegenie</activeProfile></activeProfiles>
</settings>
"""
# Of two settings files Maven takes the first, and of two values for a property the last.
_PROGRAM = """#!/bin/sh
set -f
export MAVEN_OPTS="-XX:TieredStopAtLevel=1 $MAVEN_OPTS"
exec {start} "$@" {end} $CODEGENIE_MAVEN_ARGS
"""


class MavenClient:
    def __init__(
        self,
        area: WorkArea,
        folder: str,
        jdk: Jdk,
        maven: Path,
        relay: Relay,
        args: Sequence[str],
        properties: Mapping[str, str],
    ) -> None:
        """`args` and the `properties` of the settings are the user's own, which decide the graph."""
        self.area, self.jdk, self.relay, self.folder = area, jdk, relay, area.place(folder)
        self.local = area.cache("maven-repository", runs_code=True).resolve()
        self.output = area.box.folder("output")
        self._tools = area.box.folder("tools")
        self._readable = [self._tools, *toolchain.jdk_files(jdk), *toolchain.maven_files(maven)]
        defined = "".join(f"<{name}>{escape(value)}</{name}>" for name, value in properties.items())
        settings = self._tools / "settings.xml"
        settings.write_text(_SETTINGS.format(url=escape(relay.url), properties=defined), encoding="utf-8")
        start = [str(maven / "bin/mvn"), "-B", "-s", str(settings), "-gs", str(settings)]
        end = [*args, f"-Dmaven.repo.local={self.local}", "-Dstyle.color=never"]
        (program := self._tools / "mvn").write_text(_PROGRAM.format(start=shlex.join(start), end=shlex.join(end)))
        program.chmod(0o755)

    def clear_output(self) -> None:
        remove(self.output)
        self.output.mkdir()

    def run(self, view: View, command: str, args: Sequence[str] = (), downloads: bool = False, java: str = "") -> Run:
        """`args` go to each `mvn` that the command starts, and the options in `java` to each JVM."""
        mode = ["-U", "-Dorg.slf4j.simpleLogger.log.org.apache.maven.cli.transfer=warn"] if downloads else ["-o"]
        job = Job(
            ["sh", "-c", _WRAPPER.sub("mvn", command)],
            view,
            self.folder,
            {"JAVA_HOME": str(self.jdk.home), "CODEGENIE_MAVEN_ARGS": " ".join([*mode, *args])},
            [self._tools, self.jdk.home / "bin"],
            self._readable,
            [self.local, self.output],
        )
        job = self.area.grants.extend(job)
        if java:
            given = {**(view.access.env if view.access else {}), **job.env}.get("JAVA_TOOL_OPTIONS", "")
            job = replace(job, env={**job.env, "JAVA_TOOL_OPTIONS": f"{given} {java}".strip()})
        if downloads:
            self.relay.problems.clear()
            job = replace(job, routes=[Route(self.relay.address, self.relay.address)])
        return self.area.box.run(job)
