"""The implementation of each task class that `context/task_classes.py` lists, by name."""

from importlib import import_module

from codegenie.context.task_classes import TASK_CLASSES, VULN_REMEDIATION
from codegenie.tasks.contract import Task

TASKS: dict[str, Task] = {
    task.name: import_module(f"codegenie.tasks.{task.folder}.command").TASK for task in TASK_CLASSES
}
DEFAULT_TASK = VULN_REMEDIATION.name
