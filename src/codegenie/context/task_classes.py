"""The list of task classes. It stands below `tasks`, since exceptions, skills and bundles name them too."""

from typing import NamedTuple


class TaskClass(NamedTuple):
    name: str
    folder: str  # under `tasks`
    short_name: str | None = None


VULN_REMEDIATION = TaskClass("vuln-remediation", "vuln")
TASK_CLASSES = (VULN_REMEDIATION, TaskClass("migration-chainguard-distroless", "distroless", "distroless"))

TASK_NAMES = [task.name for task in TASK_CLASSES]
SHORT_NAMES = {task.short_name: task.name for task in TASK_CLASSES if task.short_name}


def task_name(name: str) -> str:
    """The full name of a task class, from either of its names."""
    return SHORT_NAMES.get(name, name)
