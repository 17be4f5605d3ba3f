import base64
import hashlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codegenie import config
from codegenie.gather.probes.scans import secrets
from codegenie.secrets import redact, secretscan
from tests.support.world import run


def random(seed, length=24):
    """Letters and digits, with a digit for certain."""
    text = base64.b64encode(hashlib.sha512(seed.encode()).digest()).decode().replace("+", "").replace("/", "")
    return f"q7{text}"[:length]


def pem(body):
    return f"-----BEGIN RSA PRIVATE{' KEY'}-----\n{body}\n-----END RSA PRIVATE{' KEY'}-----\n"


FORMS = {
    "a.js": "const t = 'ghp" + "_{}'",
    "b.js": "const config = {{ apiKey: '{}' }}",
    "c.ts": "const dbPassword: string = `{}`",
    "d.py": "settings['SECRET_KEY'] = '{}'",
    "e.py": "URL = 'postgres://app:{}@db/app'",
    "f.go": 'token := "{}"',
    "g.sh": "curl -H 'Authorization: Bearer {}' host",
    "h.sh": "deploy --auth-token {} --now",
    "i.sh": "curl -u deploy:{} host",
    "j.sh": "echo x | docker login -u me -p {}",
    ".env.local": "A=1\nDB_PASS={}\n",
    ".npmrc": "//registry.invalid/:_authToken={}",
    "Dockerfile": "FROM scratch\nENV DB_PASSWORD {}\n",
    "k.yaml": "db:\n  password: {}\n",
    "l.yaml": "env:\n  - name: API_TOKEN\n    value: {}\n",
    "m.json": '{{"scripts": {{"go": "NPM_TOKEN={} npm publish"}}}}',
    "n.md": "See https://host.invalid/a?access_token={}&b=1",
    "o.md": "Run `GITHUB_TOKEN={} make`",
    "p.min.js": "x;" * 9000 + 'a={{secret:"{}"}};' + "y;" * 9000,
    "q.txt": "https://{}@host.invalid/repo.git",
    "s.py": "app.secret_key = b'{}'",
    "healthcheck.yaml": 'test: ["CMD", "mysqladmin", "ping", "-p{}"]',
    "pinned.sh": "npx codecov@3 -t {}",
    "r.sh": "TOKEN={}\n",
    "t.yaml": "password: |\n  {}\n",
    "u.js": "const s = process.env.JWT_SECRET || '{}'",
    "v.py": "KEY = os.environ.get('SECRET_KEY', '{}')",
    "w.xml": "<password>{}</password>",
    ".netrc": "machine h login me password {}",
    "x.md": "The admin password is `{}`.",
    "y.sh": "aws configure set aws_secret_access_key {}",
    "z.sh": "echo 'root:{}' | chpasswd",
    "default.yml": "DB_PASSWORD: ${{DB_PASSWORD:-{}}}",
    "login.sh": "docker login -u me -p {} && mkdir -p /tmp/output",
    "remote.sh": "sshpass -p {} ssh host mkdir -p /var/www",
    "continued.sh": "docker login -u me \\\n  -p {}",
    "bare.sh": "curl -H 'Authorization: {}' host",
    "nuget.sh": "dotnet nuget push a.nupkg -k {}",
    "here.sh": "gh auth login --with-token <<< {}",
    "upload.sh": "twine upload -u me -p {} dist",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_each_form_is_found_at_its_line_and_kept_as_a_fingerprint(gathered, encoding):
    files = {name: ("\r\n" + form.format(random(name, 36))).encode(encoding) for name, form in FORMS.items()}
    rows = gathered(files, secrets.PROBE).rows("secrets")
    assert sorted(row["file"] for row in rows) == sorted(FORMS)
    for row in rows:
        form, value = FORMS[row["file"]], random(row["file"], 36)
        assert row["line"] == 2 + form[: form.index("{}")].count("\n")
        assert row["fingerprint"] in {
            hashlib.sha256(text.encode()).hexdigest()[:12] for text in (value, f"ghp_{value}")
        }


@pytest.mark.parametrize("value", ["hunter22", "correct horse battery staple", "SummerHolidays2024!"])
def test_a_password_that_could_be_guessed_gets_no_digest(gathered, value):
    assert gathered({".env": f"PASSWORD={value}"}, secrets.PROBE).rows("secrets", "fingerprint") == [("withheld",)]


def test_broken_utf16_is_a_gap_in_source_and_binary_elsewhere(gathered):
    broken = b"\xff\xfea\0\0\xd8a\0"
    assert gathered({"a.js": broken, "a.mp3": broken}, secrets.PROBE).rows("gaps", "file") == [("a.js",)]


def test_each_of_many_keys_is_found_once():
    keys = "".join(pem("\n".join(random(f"{number} {line}", 64) for line in range(25))) for number in range(12))
    assert len(secretscan.find(keys.encode(), "settings")) == 12


def test_secrets_on_one_line_that_start_alike_are_all_found():
    start = "gh" + "p_" + "a1" * 60
    assert len(secretscan.find(f"{start}x {start}y".encode(), "code")) == 2


def test_a_password_that_is_also_a_name_is_masked_only_as_a_password():
    data = b"image: rabbitmq3\npassword: rabbitmq3\n"
    assert secretscan.masked(data, secretscan.find(data, "settings")) == b"image: rabbitmq3\npassword: REDACTED\n"


def test_a_header_that_is_set_by_a_call_is_found():
    assert secretscan.find(f"headers.set('Authorization', 'Bearer {random('call')}')".encode(), "code")


def test_hashes_references_and_names_are_not_secrets(gathered):
    digest = hashlib.sha512(b"x")
    files = {
        "package-lock.json": {
            "packages": {"node_modules/js-token": {"integrity": f"sha512-{random('x', 86)}=="}},
            "dependencies": {
                "@octokit/auth-token": "^3.0.0-beta1",
                "registry-auth-token": "4.2.2",
                "a": "git+ssh://git@h/a",
            },
        },
        "ci.yml": f"uses: a/b@{digest.hexdigest()[:40]}\ntoken: ${{{{ secrets.T1 }}}}\n"
        "id-token: write\npassword: $PASS_1\n"
        "secrets: inherit\npersist-credentials: false\nexistingSecret: my-database\n",
        "a.js": "const token = 'StringLiteral', password = input.password1, apiKey = process.env.KEY_2\n"
        "fetch(`https://${user}:${pass}@host`, {credentials: 'same-origin'})\n"
        f"if (pem.startsWith('-----BEGIN PRIVATE{' KEY'}-----')) {{}}",
        "de.json": {"password": "Passwort", "new-password": "新しいパスワード", "my-xapp-component-library-tools": "1"},
        "c.md": f"![](https://host.invalid/badge.svg?token={random('b', 10)})\nGPG_KEY {digest.hexdigest().upper()}",
        "compose.yml": f"image: acme/user-auth:v1.2.3-alpine\nimage: acme/auth:{digest.hexdigest()[:40]}\n"
        "url: http://user-auth:8080/v1/api\nexistingSecret: postgres14-login\ncache-key: node18x64ubuntu2204v3\n",
        "Dockerfile": "FROM base-auth:node18-alpine",
        "c.sh": "docker run --name mysql -p 3306:3306 mysql\ndocker login host && mkdir -p dist/output\n"
        "pytest tests/login -p no:warnings\ndocker build -f codecov/Dockerfile -t app:build2024 .",
        "package.json": {"dependencies": {"generate-password": "latest", "basic-auth": "github:a/auth2"}},
        "b.py": "login(password=password2, token=tokens[0])\nAPI_KEY = 'your-key-here-123'",
    }
    assert gathered(files, secrets.PROBE).rows("secrets") == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{"password": 123456, "size": 1234567}', '{"password": 0, "size": 1234567}'),
        ("image: my-app\nDB_PASSWORD: my-app", "image: my-app\nDB_PASSWORD: REDACTED"),
        ("url: db://me:p@ss1word@host/a@b", "url: db://me:REDACTED@host/a@b"),
        ("mysql -pSunshine", "mysql -pREDACTED"),
    ],
)
def test_masking_keeps_the_syntax_and_the_other_facts(before, after):
    assert secretscan.masked(before.encode(), secretscan.find(before.encode(), "settings")).decode() == after


@pytest.mark.parametrize("text", ["token " + "value: " * 29 + "a" * 20 + ".com", "private key\n" * 100_000], ids=len)
def test_repeated_words_do_not_stall_the_search(text):
    assert secretscan.find(text.encode(), "settings") == []


@pytest.mark.parametrize("form", ['PRIVATE_KEY="{}"', "const privateKey = `{}`", "private_key: |\n  {}"])
def test_a_key_that_starts_on_the_line_of_its_name_is_found_whole(form):
    data = form.format(pem(random("key", 64))).encode()
    found = secretscan.find(data, "settings")
    assert [each.rule for each in found] == ["private-key"]
    assert random("key", 64).encode() not in secretscan.masked(data, found)


def test_a_long_table_of_passwords_is_masked():
    data = b"".join(b"password: aB3x%dq\n" % number for number in range(4000))
    assert secretscan.masked(data, secretscan.find(data, "settings")) == b"password: REDACTED\n" * 4000


def test_no_planted_secret_is_in_any_byte_that_is_written(world, tmp_path):
    values = {}

    def new(prefix=""):
        values[len(values)] = random(str(len(values)), 36)
        return prefix + values[len(values) - 1]

    def token():
        return new("gh" + "p_")

    world.commit(
        {name: form.format(new()) for name, form in FORMS.items()}
        | {
            f"src/{token()}.js": f"import '{token()}'\nimport 'https://u:{new()}@h/a.js'\nexport const {token()} = 1\n"
            f"process.env.{token()}\nrequire('child_process').exec('{token()} x')",
            "package.json": {
                "name": token(),
                "scripts": {
                    "short": "TOKEN=abc ./go --password plain",
                    "start": f"API_KEY={new()} node a.js --token {new()}",
                    "test": "x" * 100 + f" {token()}",
                    "build": f'curl -H "Authorization: Bearer {new()}" -u "me:{new()}"',
                },
                "dependencies": {"a": f"git+https://{new()}@host.invalid/a.git"},
            },
            "requirements.txt": f"--index-url https://me:{new()}@index.invalid/\nb @ https://me:{new()}@h/b.zip\n",
            "broken/package-lock.json": f'{{"lockfileVersion": "{token()}"}}',
            "broken/pyproject.toml": f'[project]\ndependencies = ["{"x" * 280} {token()} !"]',
            "api/Dockerfile": f"FROM node:20\nARG NPM_TOKEN={new()}\nENV A=1 SESSION_SECRET='{new()}'\n"
            f"RUN curl https://u:{new()}@h/x | sh\nCMD node a.js --password {new()}\n",
            ".github/workflows/ci.yml": f"on: push\njobs:\n  a:\n    env:\n      TOKEN: {new()}\n    steps:\n"
            f"      - run: |\n          npm config set //h/:_authToken {token()}\n          mysql -p{new()}\n",
            "compose.yaml": f"services:\n  a:\n    image: a\n    environment:\n      URL: redis://:{new()}@b\n",
            "Makefile": f"deploy:\n\tPASSWORD={new()} ./deploy\n",
            "key.pem": pem(new()),
            "AGENTS.md": f"# Use {token()}\n",
            ".codegenie/notes/a.md": f"# Keys\n\nThe password: {new()} is for staging.\n\n{pem(new())}",
            ".codegenie/conventions.yaml": f"{token()}: [",
        }
    )
    said = [run("gather", world.repo, "--advisories", world.advisories, *flags) for flags in (["--format=json"], [])]
    folders = (world.repo / ".codegenie/context", config.home(), tmp_path / "tmp")
    written = {path.name: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}
    written["terminal"] = "".join(each.out + each.err for each in said).encode()
    assert said[0].code == 2 and b"private-key" in written["secrets.jsonl"]
    assert b"./go" in written["manifests.jsonl"] and not any(b"=abc" in d or b"d plain" in d for d in written.values())
    parts = {number: value[4:14].lower().encode() for number, value in values.items()}
    assert [
        (name, number) for name, data in written.items() for number, part in parts.items() if part in data.lower()
    ] == []


PIECES = [
    *(keyword for rule in redact.FORMATS + redact.CONTEXTS for keyword in rule.keywords),
    *("AKIA", "eyJ", ".eyJ", "SG.", "Password", "api_key", "Bearer ", "--x", "A" * 16, "a1" * 20, "12345678", "/"),
    *"=:@.\"' \\\n\t\r\x1b\x85\u202e_x",
    pem("x"),
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), max_size=6))
def test_bulk_redaction_equals_redacting_each_string(texts):
    rows = [{"text": text} for text in texts]
    assert list(map(json.loads, secretscan.json_lines(rows).splitlines())) == redact.redact_values(rows)


@pytest.mark.parametrize("rule", redact.FORMATS[1:-3], ids=lambda rule: rule.keywords[0])
def test_every_known_format_is_found_in_a_file_and_masked_in_bulk(rule):
    prefixes = rule.pattern.partition("(?:")[2].partition(")")[0].replace("\\", "").split("|")
    bodies = (
        "A1" * 8,
        "a1" * 16,
        "a1" * 32,
        "A1" * 32,
        "a1" * 11 + "." + "a1" * 22,
        "a1" * 4 + ".eyJ" + "a1" * 4 + ".a1",
    )
    for prefix in prefixes:
        secret = next(prefix + body for body in bodies if redact.redact(prefix + body) == redact.MASK)
        assert [each.value for each in secretscan.find(f"x\n({secret})".encode(), "code")] == [secret]
        assert secretscan.json_lines([f"a\n{secret}"]) == b'"a\\n[redacted]"\n'
