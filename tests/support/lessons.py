"""Examples and recipes about made-up packages."""

from textwrap import dedent

from codegenie.learn.induce import induce
from codegenie.recipes import model
from codegenie.recipes.example import Example


def example(before, after, file="lib.js", package="kit"):
    return Example(
        ecosystem="PyPI" if file.endswith(".py") else "npm",
        package=package,
        old="1.0.0",
        new="2.0.0",
        modules=(package,),
        made_by="person",
        origin="a test",
        project="teacher",
        before={file: dedent(before)},
        after={file: dedent(after)},
    )


def taught(*args, **more):
    """By way of its stored form."""
    return model.decode(model.encode(induce(example(*args, **more)).recipe), "the recipe")


def document(**fields):
    header = {"version": 1, "kind": "recipe", "ecosystem": "npm", "package": "kit", "from": "1.0.0", "to": "2.0.0"}
    return header | fields


def written(**fields):
    return model.convert(document(**fields), "the recipe")
