import pytest

from codegenie.gather.probes.runtime import certificates, dockerfiles, entrypoints, shell_syntax, shell_use
from codegenie.gather.probes.runtime.dockerfile_syntax import parse
from codegenie.gather.probes.scans import container_flags

DIGEST = "sha256:" + "ab" * 32
STAGES = f"""\
ARG NODE=22
ARG BASE=mirror.test:5000/node:${{NODE}}-slim
from --platform=$BUILDPLATFORM ${{BASE}}@{DIGEST} as Base
workdir /srv
env PORT=8080 NAME="a b"
user ${{WHO:-node}}
cmd ["node", \\
  # the server

  "server.js"]
FROM alpine:3 AS build
RUN <<-'EOF'
\tapk add --virtual .deps make g++
\tUSER nobody
\tEOF
FROM base
WORKDIR app
COPY --from=build --chown=node /out .
EXPOSE $PORT
RUN apt-get update && apt-get install -y \\
    # for health checks
    curl tini=0.19 > /dev/null
"""


@pytest.mark.parametrize("data", [STAGES, STAGES.replace("\n", "\r\n").encode("utf-16")], ids=["plain", "utf-16"])
def test_a_stage_inherits_from_the_stage_that_it_is_built_on(gathered, data):
    final, build, base = gathered({"Dockerfile": data}, dockerfiles.PROBE).rows("dockerfiles")
    assert (final["image"], final["tag"], final["digest"]) == ("mirror.test:5000/node", "22-slim", DIGEST)
    assert (final["user"], final["workdir"], final["ports"]) == ("node", "/srv/app", ["8080"])
    assert final["command"] == {"form": "exec", "words": ["node", "server.js"], "line": 7}
    assert final["copies"] == [{"line": 18, "sources": ["/out"], "target": "/srv/app/", "stage": 1}]
    assert (final["packages"], build["packages"]) == (["curl", "tini=0.19"], ["make", "g++"])
    assert base["shipped"] and not {"shipped", "user"} & build.keys()


def test_positions_cover_whole_instructions_in_the_text_as_given():
    pieces = ["FROM a", "run a `\r\n # why\r\n b", "WORKDIR c:\\app\\", "COPY <<A <<B /x/\r\n1\r\nA\r\nFROM b\r\nB"]
    text = "# escape=`\r\n  " + "\r\n\r\n".join(pieces)
    steps = parse(text).instructions
    assert [text[step.start : step.end] for step in steps] == pieces
    assert steps[1].arguments == "a  b"
    assert [heredoc.text for heredoc in steps[3].heredocs] == ["1\n", "FROM b\n"]


def test_a_dockerfile_that_docker_would_refuse_is_a_gap_and_not_clean(gathered):
    files = {"a/Dockerfile": "FROM a\n<<<<<<< HEAD\n", "b/Dockerfile": "FROM a\nRUN <<EOF\nx\n", "c/Dockerfile": ""}
    result = gathered(files, container_flags.PROBE)
    assert result.entry("container_flags")["gaps"]["count"] == 3
    assert "No container file was checked" in result.report


def test_commands_are_followed_to_the_program_and_to_pid_1(gathered):
    wrapped = 'COPY docker/go.sh /usr/local/bin/go\nENTRYPOINT ["go"]\nCMD ["node", "a.js"]'
    cases = {
        "exec": ('CMD ["node", "a.js"]', "node a.js", "program"),
        "shell": ("CMD MODE=1 node a.js", "node a.js", "shell"),
        "quotes": ("CMD ['node']", "[node]", "shell"),
        "replaced": ('ENTRYPOINT exec node a.js\nCMD ["ignored"]', "node a.js", "program"),
        "npm": ('WORKDIR /app\nCOPY web/package*.json ./\nCMD ["npm", "start"]', "node web.js", "package manager"),
        "init": ('ENTRYPOINT ["/sbin/tini", "-g", "--"]\nCMD ["yarn", "start"]', "node root.js", "init"),
        "script": (wrapped, "node a.js", "program"),
        "staying": (wrapped.replace("go.sh", "stay.sh"), "node a.js", "shell"),
        "dropped": ('CMD ["old"]\nFROM one\nENTRYPOINT ["new"]', "new", "program"),
        "missing": ('ENTRYPOINT ["/entrypoint.sh"]', "/entrypoint.sh", "unknown"),
        "base": ("", None, "unknown"),
    }
    files = {f"{name}.Dockerfile": f"FROM node:22 AS one\n{case[0]}\n" for name, case in cases.items()} | {
        "package.json": {"scripts": {"start": "node root.js"}, "bin": {"tool": "cli.js"}},
        "web/package.json": {"scripts": {"start": "npm run serve", "serve": "migrate && node web.js"}},
        "loop/package.json": {"scripts": {"start": "npm start"}},
        "docker/go.sh": '#!/bin/sh\nif true; then\n  exec gosu app "$@"\nfi\n# done\n',
        "docker/stay.sh": '#!/bin/sh\ncat <<EOF\nit\'s\nEOF\n"$@"\n',
        "Procfile": "web: npm start\n",
    }
    rows = gathered(files, entrypoints.PROBE).rows("entrypoints", "file", "kind", "runs", "pid1")
    images = {file.partition(".")[0]: (runs, pid1) for file, kind, runs, pid1 in rows if kind == "image"}
    assert images == {name: case[1:] for name, case in cases.items()}
    assert {("Procfile", "procfile", "node root.js", None), ("package.json", "program", None, None)} <= set(rows)


def test_shell_use_at_run_time_is_told_from_use_in_builds(gathered):
    files = {
        "Dockerfile": 'FROM a:1\nRUN make\nFROM b:1\nRUN ["true"]\nRUN id\nHEALTHCHECK --retries=2 CMD a;b\nCMD ["c"]',
        "package.json": {"scripts": {"start": "PORT=1 node 'a|b.js'"}},
        "plain/package.json": {"scripts": {"start": "node a.js"}},
        "compose.yaml": "services:\n  a:\n    command: sh -ec 'a $B'\n  b:\n    command: node a.js\n",
    }
    assert gathered(files, shell_use.PROBE).rows("shell_use", "file", "line", "when", "needs") == [
        ("Dockerfile", 6, "run", ["a list of commands"]),
        ("compose.yaml", 3, "run", ["a variable"]),
        ("package.json", 3, "run", ["an assignment"]),
        ("Dockerfile", 5, "final stage", None),
        ("Dockerfile", 2, "build stage", None),
    ]


def test_certificates_are_found_where_they_lie_and_where_they_are_trusted(gathered):
    files = {
        "trust/corp.pem": "-----BEGIN CERTIFICATE-----\nAA\n-----END CERTIFICATE-----\n",
        "public.pem": "-----BEGIN PUBLIC KEY-----\n",
        "Dockerfile": "FROM a:1\nCOPY trust/ /opt/\nCOPY . .\nRUN update-ca-certificates\nENV SSL_CERT_FILE /opt/c.pem",
        "compose.yaml": "services:\n  a:\n    environment:\n      - NODE_EXTRA_CA_CERTS=/c.pem\n",
        ".npmrc": "cache=x\ncafile = corp.pem\n",
    }
    assert gathered(files, certificates.PROBE).rows("certificates", "file", "line", "kind", "value") == [
        (".npmrc", 2, "setting", "corp.pem"),
        ("Dockerfile", 2, "copy", "/opt/"),
        ("Dockerfile", 4, "command", None),
        ("Dockerfile", 5, "variable", "/opt/c.pem"),
        ("compose.yaml", 4, "variable", "/c.pem"),
        ("trust/corp.pem", 1, "file", None),
    ]


def test_red_flags_are_raised_for_own_dockerfiles_only(gathered):
    risky = (
        "FROM node\nARG NPM_TOKEN\nENV DB_PASSWORD=abc NODE_TLS_REJECT_UNAUTHORIZED=0\nADD https://a.test/x /x\n"
        "RUN curl -fsSL https://a.test | sudo bash -\nRUN curl -sk https://a.test\nUSER 0:0\n"
    )
    safe = (
        "ARG BASE\nFROM $BASE AS one\nARG AUTHOR\nENV TOKEN_URL=x\nADD --checksum=sha256:a https://a.test/x /x\n"
        "RUN curl https://a.test | python -m json.tool; echo 'curl x | sh'\nFROM x/distroless/static:nonroot\n"
    )
    files = {"Dockerfile": risky, "tests/Dockerfile": risky, "safe/Dockerfile": safe, "b/Dockerfile": "FROM a:1"}
    result = gathered(files, container_flags.PROBE)
    assert sorted(result.rows("flags", "file", "line", "kind")) == [
        ("Dockerfile", 1, "unpinned-base"),
        ("Dockerfile", 2, "secret-in-build"),
        ("Dockerfile", 3, "secret-in-image"),
        ("Dockerfile", 3, "tls-checks-off"),
        ("Dockerfile", 4, "add-from-url"),
        ("Dockerfile", 5, "download-piped-to-shell"),
        ("Dockerfile", 6, "tls-checks-off"),
        ("Dockerfile", 7, "root-user"),
        ("b/Dockerfile", 1, "no-user"),
    ]
    assert len(result.rows("container_flags")) == 17


def test_a_short_plain_value_under_a_secret_name_is_written_nowhere(gathered):
    files = {
        "Dockerfile": 'FROM a\nARG TOKEN=zebra\nENV A=$TOKEN DB_PASS=zebra\nCMD ["a", "--password", "zebra"]',
        "package.json": {"scripts": {"build": "true"}},
        "Procfile": "web: AUTH=zebra a --api-key zebra && b",
        "compose.yaml": "services:\n  a:\n    command: sh -c 'redis-cli -a zebra'\n    environment: {SECRET: zebra}",
        "secret.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {a: zebra}\n",
    }
    written = gathered(files, shell_use.PROBE, container_flags.PROBE).files()
    assert [name for name, data in written.items() if b"zebra" in data] == []


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("cu\\\nrl -s\\\n\\\nk a\\\n b \\\n c\\\n", [("curl", "-sk", "a", "b", "c")]),
        ("echo \"a\\\nb\" 'a\\\nb'", [("echo", "ab", "a\\\nb")]),
        ("for i do curl $i; done; node a", [("curl", "$i"), ("node", "a")]),
        ("for i in a do; do curl $i; done", [("curl", "$i")]),
    ],
)
def test_a_script_is_split_into_the_commands_that_a_shell_would_run(script, expected):
    assert [command.words for command in shell_syntax.commands(script)] == expected


def test_a_span_ends_before_a_continuation_and_starts_after_a_loop_header():
    script = "for i do cu\\\nrl a\\\n && b; done"
    assert [script[start:end] for _, start, end in shell_syntax.spans(script)] == ["cu\\\nrl a", "b"]


def test_a_continued_line_adds_no_word():
    assert shell_syntax.split("a \\\n b\\\nc ''") == ["a", "bc", ""]
