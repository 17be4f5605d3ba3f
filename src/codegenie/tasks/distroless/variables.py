"""Has the runtime read the variables that a shell would have expanded."""

import re

from codegenie.tasks.distroless.targets import Runtime

VARIABLE = r"\$(?:([A-Za-z_]\w*)|\{(\w+)(?::-([^${}\"'`\s\\]*))?\})"


def expression(text: str, runtime: Runtime) -> str:
    """An expression in the runtime's language for the text with its variables filled in."""
    terms, at = [], 0
    for use in re.finditer(VARIABLE, text):
        name, default = use[1] or use[2], use[3] or ""
        value = f"(process.env.{name} || {default!r})" if runtime == "node" else f"(os.getenv({name!r}) or {default!r})"
        terms += [repr(text[at : use.start()]), value]
        at = use.end()
    return " + ".join(term for term in (*terms, repr(text[at:])) if term != "''")
