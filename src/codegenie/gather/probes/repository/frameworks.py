"""The well-known frameworks and tools that the manifests ask for."""

from codegenie.gather.contract import Inputs, Probe, View
from codegenie.gather.paths import role_of
from codegenie.gather.probes.repository import manifests
from codegenie.gather.probes.repository.manifests import Kind
from codegenie.gather.records import Facts, Record
from codegenie.gather.words import listed

_KNOWN = {
    "npm": {
        "server": "express fastify koa @hapi/hapi @nestjs/core hono restify connect polka @adonisjs/core sails "
        "@apollo/server apollo-server @trpc/server socket.io @grpc/grpc-js",
        "interface": "react vue svelte @angular/core solid-js preact lit ember-source next nuxt @sveltejs/kit astro "
        "gatsby @remix-run/react react-native expo electron @builder.io/qwik tailwindcss",
        "data": "prisma @prisma/client typeorm sequelize mongoose knex drizzle-orm kysely pg mysql2 mongodb "
        "redis ioredis",
        "jobs": "bull bullmq kafkajs amqplib @temporalio/worker",
        "command line": "commander yargs @oclif/core cac",
        "build": "typescript vite webpack rollup rolldown esbuild parcel @babel/core @swc/core tsup tsdown turbo nx "
        "lerna gulp grunt",
        "checks": "eslint prettier @biomejs/biome oxlint oxfmt stylelint standard xo",
    },
    "PyPI": {
        "server": "django flask fastapi starlette aiohttp tornado sanic falcon bottle pyramid quart litestar "
        "djangorestframework werkzeug gunicorn uvicorn grpcio",
        "interface": "streamlit gradio dash pyqt5 pyqt6 pyside6 jinja2",
        "data": "sqlalchemy flask-sqlalchemy alembic peewee pydantic psycopg psycopg2 psycopg2-binary asyncpg pymongo "
        "redis numpy pandas polars pyspark torch tensorflow jax scikit-learn transformers",
        "jobs": "celery rq dramatiq apache-airflow prefect dagster temporalio",
        "command line": "click typer",
        "build": "cython maturin tox nox sphinx mkdocs",
        "checks": "ruff flake8 pylint black mypy pyright pre-commit",
    },
}
_PURPOSES = {
    (ecosystem, name): purpose
    for ecosystem, groups in _KNOWN.items()
    for purpose, names in groups.items()
    for name in names.split()
}
_TOOLING = ("build", "checks")


class Framework(Record, frozen=True):
    name: str
    purpose: str
    spec: str
    kind: Kind
    file: str
    line: int


def _run(view: View) -> Facts[Framework]:
    rows = [
        Framework(each.name, purpose, each.spec, each.kind, manifest.file, each.line)
        for manifest in view.rows(manifests.PROBE)
        for each in manifest.requires
        if (purpose := _PURPOSES.get((manifest.ecosystem, each.name)))
    ]
    own = [row for row in rows if role_of(row.file) == "source"]
    running = [row.name for row in own if row.kind == "prod" and row.purpose not in _TOOLING]
    tooling = [row.name for row in own if row.purpose in _TOOLING]
    others = [row.name for row in own if row.name not in {*running, *tooling}]
    parts = [
        f"Uses {listed(running, 8)}." * bool(running),
        f"Built and checked with {listed(tooling, 8)}." * bool(tooling),
    ]
    sentences = [
        " ".join(filter(None, parts)) or "No well-known framework is a production dependency.",
        f"Optional, or only for development: {listed(others, 8)}." if others else "",
    ]
    return Facts(rows, sentences)


PROBE = Probe("frameworks", "repository", _run, Framework, inputs=Inputs(probes=(manifests.PROBE,)))
