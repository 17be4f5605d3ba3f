"""The task classes."""

from codegenie.tasks.distroless import command as distroless
from codegenie.tasks.vuln import command as vuln

TASKS = {task.name: task for task in (vuln.TASK, distroless.TASK)}
DEFAULT_TASK = vuln.TASK.name
