"""What is written and what is declined, with no builder. One run covers a repository of many services."""

import json
import re
import subprocess
import sys

import pytest

from codegenie.gather.probes.runtime.dockerfile_syntax import json_array, parse
from codegenie.tasks.distroless.dockerfile import Dockerfile
from tests.support.world import World, isolate, run

BRANCH = "codegenie/migration-chainguard-distroless"
NODE, PYTHON = (f"FROM {base}\nWORKDIR /app\nCOPY . .\n" for base in ("node:22-slim", "python:3.12-slim"))
SERVE, APP = 'CMD ["node", "server.js"]\n', 'CMD ["python", "app.py"]\n'
STOP = ["--require", "/stop-on-sigterm.cjs"]
VENV = "/opt/venv/bin"


def start(script, **more):
    return {"package.json": {"scripts": {"start": script}, **more}}


# Each has its Dockerfile, its other files, and the new ENTRYPOINT (after the runtime) and CMD.
COMMANDS = {
    "exec": (NODE + SERVE, {}, [], ["server.js"]),
    "shell": (NODE + "CMD exec node --no-warnings 'my server.js'", {}, [], ["--no-warnings", "my server.js"]),
    "split": (NODE + 'ENTRYPOINT ["node", "cli.js"]\nCMD ["--help"]', {}, ["cli.js"], ["--help"]),
    "ignored-cmd": (NODE + 'ENTRYPOINT node a.js\nCMD ["b"]', {}, ["a.js"], None),
    "npm": (NODE + "CMD npm start -- --x", start("cross-env A='b c' node a.js"), STOP, ["a.js", "--x"]),
    "default": (NODE + "CMD npm start", {"package.json": {}}, STOP, ["server.js"]),
    "handler": (NODE + "CMD npm start", start("node a.js") | {"a.js": "process.on('SIGTERM', f)"}, [], ["a.js"]),
    "bin": (
        NODE + "CMD yarn start",
        start("next start", dependencies={"next": "1"}),
        [],
        ["node_modules/.bin/next", "start"],
    ),
    "global": (NODE + "RUN npm i -g serve@14\nCMD serve dist", {}, [], ["/opt/node/bin/serve", "dist"]),
    "wrapper": (
        NODE + 'ENTRYPOINT ["./go.sh"]\n' + SERVE,
        {"go.sh": '#!/bin/sh\nset -e\nexec "$@"\n'},
        [],
        ["server.js"],
    ),
    "unloaded": (NODE + SERVE, {"server.js": "", "seed.js": "require('child_process').exec('ls')"}, [], ["server.js"]),
    "gunicorn": (PYTHON + "CMD poetry run gunicorn a:b", {}, [], [f"{VENV}/gunicorn", "a:b"]),
    "own-python": (
        PYTHON + APP,
        {"app.py": "import subprocess, sys\nsubprocess.run([sys.executable])"},
        [],
        ["app.py"],
    ),
    "npm-option": (NODE + "CMD npm start --silent", start("node a.js"), STOP, ["a.js"]),
    "node-run": (NODE + "CMD node --run start", start("node a.js"), STOP, ["a.js"]),
    "deployed": (
        NODE + "RUN pnpm deploy --filter=api /out\nWORKDIR /out\nCMD pnpm start",
        start("node root.js") | {"api/package.json": {"name": "api", "scripts": {"start": "node api.js"}}},
        STOP,
        ["api.js"],
    ),
    "hoisted": (
        NODE + "WORKDIR web\nCMD npm start",
        {
            "package.json": {"workspaces": ["web"]},
            "web/package.json": {"scripts": {"start": "next start"}, "dependencies": {"next": "1"}},
        },
        [],
        ["/app/node_modules/.bin/next", "start"],
    ),
    "pnpm-bin": (NODE + "RUN pnpm i\nCMD node_modules/.bin/next", {}, [], ["node_modules/next/dist/bin/next"]),
    "uv-file": (PYTHON + "RUN uv sync\nCMD uv run app.py", {}, [], ["app.py"]),
    "uv-module": (PYTHON + "RUN uv sync\nCMD uv run -m app", {}, [], ["-m", "app"]),
    "user-bin": (PYTHON + "RUN pip install --user a\nCMD /home/a/.local/bin/a", {}, [], [f"{VENV}/a"]),
    "pip-target": (PYTHON + "RUN pip install -t /p a\nENV PATH=/p/bin:$PATH\nCMD a", {}, [], ["/p/bin/a"]),
    "prefix-bin": (PYTHON + "RUN pip install --prefix=/i a\nCMD /i/bin/a", {}, [], [f"{VENV}/a"]),
    "binary": (
        PYTHON + "RUN pip install -r requirements.txt\n" + APP,
        {"requirements.txt": "psycopg[binary]"},
        [],
        ["app.py"],
    ),
    "virtual": (PYTHON + "RUN apk add --virtual .b x && apk del .b\n" + APP, {}, [], ["app.py"]),
}
# The same, and the blocker's place and a word of its reason.
BLOCKERS = {
    "pipe": (NODE + "CMD node a.js | pino", {}, "Dockerfile:4", "a pipe"),
    "variable": (NODE + "CMD node a.js $PORT", {}, "Dockerfile:4", "a variable"),
    "two": (NODE + "CMD npm start", start("migrate && node a.js"), "package.json:3", "migrate"),
    "hook": (
        NODE + "CMD npm start",
        {"package.json": {"scripts": {"prestart": "a", "start": "b"}}},
        "package.json:3",
        "first",
    ),
    "circle": (NODE + "CMD npm start", start("npm start"), "package.json:3", "circle"),
    "loop": (NODE + "CMD ./go.sh", {"go.sh": "#!/bin/sh\n\nuntil ping db; do :; done\nnode a"}, "go.sh:3", "loop"),
    "absent": (NODE + 'CMD ["/start.sh"]', {}, "Dockerfile:4", "not in the repository"),
    "workspace": (NODE + "CMD npm run start --workspace=a", start("node a.js"), "Dockerfile:4", "picks a package"),
    "uv-installs": (PYTHON + "RUN pip install uv\nCMD uv run a", {}, "Dockerfile:5", "do that in the build"),
    "lambda": ("FROM a.example/lambda/python:3.12\nCMD app.handler", {}, "Dockerfile:1", "Lambda"),
    "archive": (NODE + "ADD a.tgz /opt/\n" + SERVE, {"a.tgz": ""}, "Dockerfile:4", "unpacks"),
    "nothing": (NODE, {}, "Dockerfile:1", "no CMD"),
    "spawn": (
        NODE + SERVE,
        {"server.js": "require('./a')", "a.js": "\nrequire('child_process').spawn('git')"},
        "a.js:2",
        "git",
    ),
    "system": (PYTHON + APP, {"app.py": "import os\nos.system('x')"}, "app.py:2", "a shell"),
    "package": (NODE + "RUN apt-get install -y curl ffmpeg=7\n" + SERVE, {}, "Dockerfile:4", "ffmpeg"),
    "linked": (
        PYTHON + "RUN pip install -r requirements.txt\n" + APP,
        {"requirements.txt": "a\npsycopg2==2"},
        "requirements.txt:2",
        "libpq",
    ),
    "psycopg": (PYTHON + "RUN pip install psycopg==3\n" + APP, {}, "Dockerfile:4", "psycopg[binary]"),
    "health": (NODE + "HEALTHCHECK CMD pgrep node\n" + SERVE, {}, "Dockerfile:4", "pgrep"),
    "header": (NODE + "HEALTHCHECK CMD curl -H a:b localhost\n" + SERVE, {}, "Dockerfile:4", "health check"),
    "engines": (
        NODE + SERVE,
        {"package.json": {"engines": {"node": "22.x"}}},
        "package.json:3",
        "--target google keeps Node 22",
    ),
    "requires": (
        PYTHON + APP,
        {"pyproject.toml": '[project]\nrequires-python = "<3.14"'},
        "pyproject.toml:2",
        "google has Python 3.13",
    ),
    "spilt": (NODE + "FROM node:22\nCOPY --from=0 /app /\n" + SERVE, {}, "Dockerfile:5", "mixes"),
    "merged": ("FROM node:22\nCOPY . /\nCMD node bin/www", {"bin/www": ""}, "Dockerfile:2", "mixes"),
    "root": (NODE.replace("/app", "/root/app") + SERVE, {}, "Dockerfile:2", "only root"),
    "home-data": (PYTHON + "RUN python -m nltk.downloader punkt\n" + APP, {}, "Dockerfile:4", "nltk"),
    "home-model": (PYTHON + "RUN hf download a/b\n" + APP, {}, "Dockerfile:4", "HF_HOME"),
    "home-file": (NODE + "COPY a /root/.config/app/\n" + SERVE, {"a": ""}, "Dockerfile:4", "/root/.config/app"),
    "site-file": (PYTHON + "COPY a.py /usr/local/lib/python3.12/\n" + APP, {"a.py": ""}, "Dockerfile:4", "PYTHONPATH"),
    "node-path": (NODE + "ENV NODE_PATH=/usr/local/lib/node_modules\n" + SERVE, {}, "Dockerfile:4", "globally"),
    "opened": (
        PYTHON + "RUN apt-get install libzbar-dev\n" + APP,
        {"app.py": "import ctypes\nctypes.CDLL('libc.so.6')\nctypes.CDLL('libzbar.so.0')"},
        "app.py:3",
        "libzbar",
    ),
    "geodjango": (PYTHON + APP, {"app.py": "APPS = ['django.contrib.gis']"}, "app.py:1", "GDAL"),
    "locale-call": (
        PYTHON + "RUN locale-gen de_DE\n" + APP,
        {"app.py": "import locale\nlocale.setlocale(locale.LC_ALL, 'de_DE')"},
        "app.py:2",
        "locale",
    ),
    "locale-variable": (PYTHON + "RUN locale-gen de_DE\nENV LANG=de_DE\n" + APP, {}, "Dockerfile:4", "LANG is de_DE"),
    "npm-variable": (
        NODE + "CMD npm start",
        start("node a.js") | {"a.js": "\nf(process.env.npm_package_version)"},
        "a.js:2",
        "npm_package_version",
    ),
    "too-large": (
        NODE + SERVE,
        {"server.js": "require('child_process').exec('ls')\n" + "f()\n" * 600_000},
        "server.js:1",
        "could not be searched",
    ),
    "health-script": (
        NODE + "HEALTHCHECK CMD node up.js\n" + SERVE,
        {"server.js": "", "up.js": "require('child_process').spawn('curl')"},
        "up.js:1",
        "curl",
    ),
}
FORMS = {
    "stages": """\
# syntax=docker/dockerfile:1
ARG BASE=python:3.12-alpine
FROM   node:20 as assets\t
RUN <<EOF
# CMD in a heredoc
npm run build
EOF

FROM --platform=linux/amd64 ${BASE} AS prod
# Tools.
RUN apk add --no-cache gcc \\
    # For the sources.
    git && adduser -D web && pip install --user a
RUN <<EOF
apk update
mkdir /data && chown web /data
EOF
WORKDIR /app
COPY --from=assets --chown=web /dist static
USER web
# The port.
EXPOSE 80
# Serve.
CMD gunicorn -b :${PORT:-80} $MORE "a:b($X)"

FROM prod AS test
COPY --from=prod /app /again
# The end.
""",
    "windows": "\ufeff# escape=`\r\nfrom node:22\r\nworkdir /app\r\ncopy a `\r\n  b ./\r\ncmd node a\r\n",
    "folders": NODE + "WORKDIR /app/api\nCOPY ca.crt /usr/local/share/ca-certificates/\nRUN update-ca-certificates\n"
    "COPY a.conf gone /etc/\nRUN rm /etc/gone && echo 1 > /opt/version\n" + SERVE,
    "native": "FROM node:22-alpine AS deps\nCOPY . /a\nRUN npm ci\n"
    + NODE
    + "COPY --from=deps /a/node_modules .\n"
    + SERVE,
    "setup-script": "FROM debian:12\nRUN curl example.com/setup_22.x | sh\nWORKDIR /app\nCOPY . .\n" + SERVE,
    "gyp": NODE.replace("slim", "alpine") + "RUN apk add python3 make && npm install\n" + SERVE,
    "unlocked": NODE.replace("slim", "alpine") + "RUN npm install\n" + SERVE,
    "log-link": NODE + "RUN ln -sf /dev/stdout /var/log/app.log\n" + SERVE,
    "own-base": NODE.replace("node:22-slim", "acme/node-base:3") + SERVE,
    "already": "FROM cgr.dev/chainguard/node:latest\nCMD a.js\n",
    "nginx": "FROM node:22 AS a\nFROM nginx\n",
}

# The same, and text that the result has.
WRITTEN = {
    "prisma": (
        NODE.replace("slim", "alpine") + "RUN npm ci\n" + SERVE,
        {"package.json": {"dependencies": {"@prisma/client": "5"}}},
        "node:latest-dev AS build",
    ),
    "assigned": (PYTHON + "CMD ./go.sh", {"go.sh": "#!/bin/sh\nPORT=80\nexec flask -p $PORT"}, "ENV PORT=80\n"),
    "target-stage": (
        "FROM python:3.12 AS a\nRUN pip install --target=/p a\n" + PYTHON + "COPY --from=a /p /p\n" + APP,
        {},
        "python:latest-dev AS a\n",
    ),
    "target-kept": (PYTHON + "RUN pip install -t /p a\n" + APP, {}, " /p /p\n"),
    "fetched": (NODE + "RUN curl -fLo /opt/model https://a.example\n" + SERVE, {}, " /opt/model /opt/model\n"),
    "home": (NODE + "RUN useradd -m a\nENV HOME=/home/a\n" + SERVE, {}, " /home/a /home/a\n"),
    "venv-name": (PYTHON + "ENV V=/py\nRUN python -m venv $V\nENV PATH=$V/bin:$PATH\n" + APP, {}, '["/py/bin/python"]'),
    "path": (PYTHON + "ENV PATH=/usr/local/bin:$PATH\nRUN pip install a\n" + APP, {}, f"{VENV}:$PATH\nRUN pip"),
    "zone": (PYTHON + "RUN cp /usr/share/zoneinfo/Asia/Tokyo /etc/localtime\n" + APP, {}, "ENV TZ=Asia/Tokyo\n"),
    "removed": (NODE + "COPY a /opt/\nRUN cd /opt && rm a\n" + SERVE, {"a": ""}, "/app /app\nWORKDIR"),
    "argument": (NODE + "ARG S\nCOPY a /srv/$S\n" + SERVE, {}, "node:latest\nARG S\n"),
    "full": (PYTHON.replace("-slim", "") + "RUN curl a\n" + APP, {}, "RUN apk add --no-cache curl\n"),
    "assets": (PYTHON + "RUN apt-get install npm && npm ci\n" + APP, {}, "RUN apk add --no-cache npm && npm ci"),
    "account": (PYTHON + "RUN install -d -o a /d && su a -c b\n" + APP, {}, "RUN install -d /d && sh -c b\n"),
    "like-run": ("FROM python:3.12\nCOPY run.py /\nCMD python /run.py", {"run.py": ""}, " /run.py /run.py\n"),
    "like-lib": (NODE + "RUN mkdir /library\n" + SERVE, {}, " /library /library\n"),
    "unpacked": (NODE + "RUN curl -o /opt/m.gz a && gunzip /opt/m.gz\n" + SERVE, {}, " /opt/m /opt/m\nWORKDIR"),
    "zone-argument": (PYTHON + "ARG Z=UTC\nRUN ln -s /usr/share/zoneinfo/$Z /etc/localtime\n" + APP, {}, "ENV TZ=UTC"),
    "quoted": (NODE + "CMD ./go.sh", {"go.sh": "#!/bin/sh\nA='b;c'\nexec node a"}, "ENV A='b;c'\n"),
    "side-alpine": (
        "FROM alpine AS a\n" + NODE + "RUN npm install\nCOPY --from=a /a .\n" + SERVE,
        {"package.json": {"dependencies": {"a": "1"}}},
        "FROM node:22-slim AS build\n",
    ),
    "scripts": (NODE + "RUN apk add g++ && npm ci\n" + SERVE, {}, "allow_all_scripts=true\nWORKDIR"),
    "approved": (
        NODE + "RUN apk add g++ && npm ci\n" + SERVE,
        {"package.json": {"allowScripts": {}}},
        "USER root\nWORKDIR",
    ),
    "moved-up": (
        NODE.replace("/app", "/usr/src/app") + "RUN npm install && mv node_modules ../\n" + SERVE,
        {},
        " /usr/src/node_modules /usr/src/node_modules\n",
    ),
    "moved-to-top": (NODE + "RUN npm ci && mv node_modules /\n" + SERVE, {}, " /node_modules /node_modules\n"),
    "installed-above": (
        "FROM node:22\nWORKDIR /opt\nCOPY package*.json ./\nRUN npm ci\nWORKDIR app\nCOPY . .\n" + SERVE,
        {"package.json": {}},
        " /opt/node_modules /opt/node_modules\n",
    ),
    "linked-modules": (
        NODE + "COPY package.json /tmp/\nRUN cd /tmp && yarn\nRUN ln -s /tmp/node_modules\n" + SERVE,
        {"package.json": {}},
        " /tmp/node_modules /tmp/node_modules\n",
    ),
    "pid-folder": (PYTHON + "RUN mkdir /run/web\n" + APP, {}, " /run/web /run/web\n"),
    "scratch": (NODE + "COPY a /tmp/\nRUN mkdir /tmp/b && rmdir /tmp/b\n" + SERVE, {"a": ""}, "/app /app\nWORKDIR"),
    "in-tmp": (PYTHON.replace("/app", "/tmp") + APP, {"app.py": ""}, " /tmp/app.py /tmp/app.py\n"),
    "models": (PYTHON + "ENV HF_HOME=/models\nRUN python fetch.py\n" + APP, {}, " /models /models\n"),
    "installer": (PYTHON + "RUN apt-get install curl\nRUN sh /uv.sh\n" + APP, {}, "RUN apk add --no-cache curl\n"),
    "full-installer": ("FROM python:3.12\nWORKDIR /app\nRUN sh /uv.sh\n" + APP, {}, "apk add --no-cache curl wget\n"),
    "full-script": (PYTHON.replace("-slim", "") + "RUN ./a.sh\n" + APP, {"a.sh": "unzip a"}, "--no-cache unzip\n"),
    "zone-data": (PYTHON + APP, {}, "COPY --from=python:3.12-slim /usr/share/zoneinfo /usr/share/zoneinfo\n"),
    "zone-package": ("FROM ubuntu\nWORKDIR /app\n" + APP, {}, "RUN apk add --no-cache tzdata\n"),
    "zone-file": (
        PYTHON + "RUN echo Asia/Tokyo > /etc/timezone && dpkg-reconfigure tzdata\n" + APP,
        {},
        "ENV TZ=Asia/Tokyo\n",
    ),
    "scratch-in-use": (NODE + "COPY a /tmp/\n" + SERVE, {"a": "", "server.js": "f('/tmp/a')"}, " /tmp/a /tmp/a\n"),
    "wheels-in-root": (PYTHON + "COPY w /root/w\nRUN pip install -f /root/w a\n" + APP, {"w/a": ""}, "/app /app\nWORK"),
    "home-given": (PYTHON + "ENV HOME=/home/a\nRUN python -m nltk.downloader a\n" + APP, {}, " /home/a /home/a\n"),
    "fly": (NODE + "RUN apt-get install g++ python-is-python3 && npm ci\n" + SERVE, {}, "--no-cache python3 && npm"),
    "locale": (PYTHON + "RUN locale-gen de_DE && a | b\n" + APP, {}, "RUN a | b\n"),
}


def migrate(world, *flags, format="json"):
    return run("fix", world.repo, "--task", "distroless", "--builder", "none", "--format", format, *flags)


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    world = World(root := tmp_path_factory.mktemp("many"))
    services = {name: row[:2] for name, row in (COMMANDS | BLOCKERS | WRITTEN).items()}
    services |= {name: (text, {}) for name, text in FORMS.items()}
    with pytest.MonkeyPatch.context() as patch:
        isolate(root, patch)
        for name, (text, files) in services.items():
            world.write({f"{name}/{path}": content for path, content in {"Dockerfile": text, **files}.items()})
        world.commit({"native/package.json": {"dependencies": {"bcrypt": "5"}}})
        world.commit({"unlocked/package.json": {"dependencies": {"unheard-of": "1"}}})
        world.result = migrate(world)
    world.images = {image["file"].partition("/")[0]: image for image in world.result["images"]}
    return world


def written(world, name="."):
    return subprocess.check_output(["git", "show", f"{BRANCH}:./{name}/Dockerfile"], cwd=world.repo).decode()


def last(text, keyword):
    steps = Dockerfile("", text)
    return next((json_array(step.arguments) for step in steps.steps([steps.final], keyword)), None)


@pytest.mark.parametrize("name", COMMANDS)
def test_entrypoint_and_command_are_rewritten_together(many, name):
    text = written(many, name)
    python = "/app/.venv/bin/python" if "uv sync" in COMMANDS[name][0] else f"{VENV}/python"
    runtime = python if "python" in COMMANDS[name][0] else "/usr/bin/node"
    assert (last(text, "ENTRYPOINT"), last(text, "CMD")) == ([runtime, *COMMANDS[name][2]], COMMANDS[name][3])


@pytest.mark.parametrize("name", WRITTEN)
def test_what_the_old_image_had_is_kept(many, name):
    assert WRITTEN[name][2] in written(many, name)


@pytest.mark.parametrize("name", BLOCKERS)
def test_a_blocker_is_named_and_nothing_changes(many, name):
    text, _, place, word = BLOCKERS[name]
    [blocker] = many.images[name]["blockers"]
    assert (f"{blocker['file']}:{blocker['line']}", written(many, name)) == (f"{name}/{place}", text)
    assert word in blocker["reason"]
    assert blocker in many.result["blockers"]


def test_with_no_builder_it_is_untested_and_says_what_was_checked(many):
    image = many.images["exec"]
    assert (many.result.code, many.result["proof"], many.result["branch"]) == (1, "untested", BRANCH)
    assert "the result parses" in image["static_checks"]
    assert image["notes"][0] == "The runtime changes from Node 22 to Node 26. --target google keeps Node 22."
    assert "seed.js:1 starts a shell" in many.images["unloaded"]["notes"][1]
    assert [many.images[name]["status"] for name in ("already", "nginx")] == ["already", "skipped"]
    assert many.git("status", "--porcelain") == ""


def test_comments_and_untouched_stages_stay_byte_for_byte(many):
    old, new = FORMS["stages"], written(many, "stages")
    assert new.startswith(old[: old.index("FROM --platform")])
    assert set(re.findall(r"(?m)^ *#.*", old)) <= set(new.split("\n"))
    assert [step.arguments for step in parse(new).instructions if step.keyword == "FROM"][1:] == [
        "cgr.dev/chainguard/python:latest-dev AS prod-build",
        "cgr.dev/chainguard/python:latest AS prod",
        "prod-build AS test",
    ]
    assert "RUN apk add --no-cache git && pip install a\nRUN <<EOF\nmkdir /data\nEOF\n" in new
    assert (new.count("--platform=linux/amd64"), "web" in new, "--from=prod-build /app /again" in new) == (
        2,
        False,
        True,
    )


def test_python_expands_the_variables_as_the_shell_did(many):
    code = last(written(many, "stages"), "CMD")[1].replace(
        f"'{VENV}/gunicorn'", "'-c', 'import sys; print(sys.argv[1:])'"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], env={"MORE": "-w 2", "X": "1 2"}, text=True)
    assert printed == "['-b', ':80', '-w', '2', 'a:b(1 2)']\n"


def test_line_ends_case_and_the_mark_are_kept(many):
    new = written(many, "windows")
    assert new.startswith("\ufeff# escape=`\r\nfrom node:22 as build\r\nworkdir /app\r\ncopy a `\r\n  b ./\r\n")
    assert new.endswith('cmd ["a"]\r\n')
    assert new.count("\n") == new.count("\r\n")


def test_a_windows_1252_byte_is_kept_where_it_stays_and_where_it_moves(world):
    text = "# Caf\xe9\n" + NODE + "ENV CITY=K\xf6ln\n# Le d\xe9but\n" + SERVE
    (world.repo / "Dockerfile").write_bytes(text.encode("cp1252"))
    world.commit({"other/Dockerfile": ""})
    (world.repo / "other/Dockerfile").write_bytes((NODE + "CMD node caf\xe9.js | cat\n").encode("cp1252"))
    world.commit()
    moved, declined = migrate(world)["images"]
    new = subprocess.check_output(["git", "show", f"{BRANCH}:Dockerfile"], cwd=world.repo)
    assert moved["status"] == "migrated"
    assert [new.count(line) for line in (b"# Caf\xe9\n", b"ENV CITY=K\xf6ln\n", b"# Le d\xe9but\n")] == [1, 2, 1]
    assert "node caf\ufffd.js" in declined["blockers"][0]["reason"]


def test_the_services_files_and_certificates_are_carried(many):
    assert {copy.target for copy in Dockerfile("", written(many, "folders")).final.copies} == {
        "/app", "/etc/a.conf", "/opt/version", "/etc/ssl/certs/ca-certificates.crt", "/usr/local/share/ca-certificates",
    }  # fmt: skip
    assert "ENV A='b c'" in written(many, "npm")


def test_compiled_modules_are_installed_on_the_targets_c_library(many):
    assert written(many, "native").startswith("FROM cgr.dev/chainguard/node:latest-dev AS deps\nUSER root\n")
    assert "\nWORKDIR /\nCOPY . /a\n" in written(many, "native")


def test_a_mirror_of_googles_images_keeps_the_version_and_a_second_run_changes_nothing(world, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/targets.toml").write_text('default = "google"\n[mirrors]\n"gcr.io/distroless" = "r.example/d"')
    world.commit({"Dockerfile": NODE + SERVE})
    shown = migrate(world, format="markdown").out
    assert "UNTESTED" in shown
    assert "FROM r.example/d/nodejs22-debian13:nonroot\nENV PATH=/nodejs/bin:$PATH\n" in written(world)
    world.git("merge", "--quiet", BRANCH)
    again = migrate(world)
    assert (again.code, again["branch"], again["images"][0]["status"]) == (0, None, "already")
    assert [event["data"]["outcome"] for event in run("ledger", "show", "--format=json")["events"]] == [
        "changed",
        "unchanged",
    ]


def test_exceptions_and_the_trace_are_obeyed(world):
    scenario = '[[gather.scenarios]]\nname = "serve"\ncommand = "node a/server.js"'
    files = {
        f"{name}/{path}": text for name in "ab" for path, text in (("Dockerfile", NODE + SERVE), ("server.js", ""))
    }
    ban = "exceptions:\n  - {id: keep, tasks: [distroless], paths: [b/], reason: Audited.}\n"
    world.commit(files | {".codegenie/config.toml": scenario, ".codegenie/exceptions.yaml": ban})
    rows = [{"scenario": "serve", "did": d, "target": t} for d, t in (("read", "a/server.js"), ("executed", "/bin/gs"))]
    world.write({".codegenie/context/context-data/trace.jsonl": "\n".join(map(json.dumps, rows))})
    result = migrate(world)
    assert result["branch"] is None
    assert [(b["file"].rpartition("/")[2], b["line"]) for b in result["blockers"]] == [
        ("trace.jsonl", 2),
        ("exceptions.yaml", 2),
    ]


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        ("FROM node\nRUM x\n", [], "line 2 is not a Dockerfile instruction"),
        (NODE + SERVE, ["--target", "wolfi"], "choose from chainguard, google"),
        (NODE + SERVE, ["--package", "a"], "--package belongs to --task vuln-remediation"),
    ],
)
def test_bad_input_is_named(world, text, flags, said):
    world.commit({"Dockerfile": text})
    result = migrate(world, *flags, format="text")
    assert (result.code, said in result.out + result.err) == (2, True)


def test_the_version_that_a_setup_script_installs_is_known(many):
    assert many.images["setup-script"]["runtime_from"] == "22"


def test_with_no_lockfile_whatever_alpine_installed_may_be_compiled(many):
    assert written(many, "unlocked").startswith("FROM cgr.dev/chainguard/node:latest-dev AS build\n")


def test_node_gyp_keeps_its_python(many):
    assert "RUN apk add --no-cache python3 && npm install\n" in written(many, "gyp")


def test_the_system_packages_that_are_left_out_are_listed(many):
    assert any(note.endswith("are left out: gcc, git.") for note in many.images["stages"]["notes"])


def test_a_link_to_standard_output_is_not_copied_by_its_own_path(many):
    assert "/var/log/app.log /var/log/app.log" not in written(many, "log-link")
    assert "COPY --from=build /links/1/ /var/log/\n" in written(many, "log-link")


def test_a_version_that_no_image_confirmed_is_said_to_be_assumed(many):
    image = many.images["gunicorn"]
    assert (image["runtime_to"], image["runtime_to_assumed"], image["pinned"]) == ("3.14", True, None)
    assert "Python 3.14 is assumed and no digest is pinned" in image["notes"][-1]
    assert "is assumed to have Python 3.14" in many.images["requires"]["blockers"][0]["reason"]


def test_with_no_proof_an_unknown_base_is_not_vouched_for(many):
    assert "acme/node-base may have files and variables" in many.images["own-base"]["notes"][-1]


def test_the_virtual_environment_is_pointed_at_googles_python(world, tmp_path):
    world.commit({"Dockerfile": PYTHON + "RUN pip install a\n" + APP})
    migrate(world, "--target=google")
    [relink] = [step.script for step in parse(written(world))[0] if "pyvenv.cfg" in step.arguments]
    (programs := tmp_path / "venv/bin").mkdir(parents=True)
    for name in ("python", "python3"):
        (programs / name).symlink_to("/usr/local/bin/python3.13")
    (settings := tmp_path / "venv/pyvenv.cfg").write_text("home = /usr/local/bin\n")

    subprocess.run(["sh", "-c", relink.replace("/opt/venv", str(programs.parent))], check=True, cwd=tmp_path)
    assert [str(link.readlink()) for link in programs.iterdir()] == ["/usr/bin/python3.13"] * 2
    assert settings.read_text() == "home = /usr/bin\n"


def test_googles_python_has_its_zones_and_a_full_image_keeps_its_compilers(world):
    world.commit({"Dockerfile": PYTHON.replace("-slim", "") + "RUN pip install a\n" + APP})
    [image] = migrate(world, "--target=google")["images"]
    assert written(world).startswith("FROM python:3.13-trixie AS build\n")
    assert ("zoneinfo" in written(world), image["runtime_to_assumed"]) == (False, False)
