"""What to read for a task, within a budget. `build.build` makes a bundle, and `manifest.tasks` lists the tasks."""
