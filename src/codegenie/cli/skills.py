from pathlib import Path

import click
import msgspec

from codegenie.cli import options, output
from codegenie.context import skills as library
from codegenie.context.facts import Context
from codegenie.errors import Exit
from codegenie.secrets.redact import short


@click.group()
def skills() -> None:
    """List and read the skills of the repository, your own and your organisation's."""


@skills.command("list")
@options.repo
@click.option("--task", metavar="NAME", help="Only those that apply to this task class.")
@click.option("--language", "languages", multiple=True, metavar="NAME", help="Only those that apply to this language.")
@options.formats()
def list_skills(repo: Path, task: str | None, languages: tuple[str, ...], output_format: str) -> Exit:
    """List them, with those that are shadowed or did not load."""
    found = library.index(Context(repo)).only(task, languages)
    output.warn(f"{each.place} is shadowed by {each.shadowed_by}" for each in found.shadowed)
    output.warn(f"{each.origin}: {each.file} did not load: {each.reason}" for each in found.problems)
    if output_format == "json":
        output.show_json(found)
    else:
        lines = (f"{each.name} ({each.origin})  {short(each.description, 300)}" for each in found.skills)
        output.show("\n".join(lines) or "No skills.")
    return Exit.BAD_INPUT if found.problems else Exit.DONE


@skills.command()
@click.argument("name")
@options.repo
@options.formats()
def show(name: str, repo: Path, output_format: str) -> Exit:
    """Print a skill's instructions."""
    context = Context(repo)
    skill = library.find(context, name)
    body = library.body(context, skill)
    if output_format == "json":
        output.show_json(msgspec.structs.asdict(skill) | {"body": body})
    else:
        output.show(body)
    return Exit.DONE
