"""One module for each question. Each has `ask(context, target, ...)`."""
