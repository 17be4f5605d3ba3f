"""Runs chosen probes in this process, through the real kernel, and reads back what was written."""

import json
from dataclasses import dataclass
from pathlib import Path

import yaml

from codegenie.gather import run
from codegenie.gather.outcome import GatherResult


@dataclass
class Gathered:
    result: GatherResult
    folder: Path

    def rows(self, name, *fields):
        """A probe's rows, or `flags` or `gaps`. With fields, a tuple of those for each."""
        path = self.folder / "context-data" / f"{name}.jsonl"
        rows = [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []
        return [tuple(row.get(field) for field in fields) for row in rows] if fields else rows

    def entry(self, name):
        """What repo-context.yaml has for a probe."""
        document = yaml.safe_load((self.folder / "repo-context.yaml").read_text())
        return next(layer[name] for layer in document.values() if isinstance(layer, dict) and name in layer)

    @property
    def report(self):
        return (self.folder / "CONTEXT_REPORT.md").read_text()

    def files(self):
        paths = sorted(path for path in self.folder.rglob("*") if path.is_file())
        return {path.relative_to(self.folder).as_posix(): path.read_bytes() for path in paths}


def gather(root, *probes, faults=False, **options):
    """All the probes, if none is named. A fault of our own fails the test unless it is expected."""
    result = run.gather(root, run.GatherOptions(**options), run.with_needs(probes) or None)
    assert faults or result.exit_code != 5, result.warnings
    return Gathered(result, options.get("out") or root / ".codegenie/context")
