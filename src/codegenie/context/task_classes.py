"""The list of task classes. It stands below `tasks`, since exceptions, skills and bundles name them too."""

from typing import NamedTuple


class TaskClass(NamedTuple):
    name: str
    folder: str  # under `tasks`
    noun: str  # what its runs count as fixed or left
    short_name: str | None = None


VULN_REMEDIATION = TaskClass("vuln-remediation", "vuln", "finding")
TASK_CLASSES = (VULN_REMEDIATION, TaskClass("migration-chainguard-distroless", "distroless", "image", "distroless"))

TASK_NAMES = [task.name for task in TASK_CLASSES]
SHORT_NAMES = {task.short_name: task.name for task in TASK_CLASSES if task.short_name}
NOUNS = {task.name: task.noun for task in TASK_CLASSES}


def task_name(name: str) -> str:
    """The full name of a task class, from either of its names."""
    return SHORT_NAMES.get(name, name)
