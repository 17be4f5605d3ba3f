"""Secrets that only their key or their place gives away."""

import json
import time

import pytest

from codegenie.gather.source import SourceText
from codegenie.recipes.example import before_and_after
from codegenie.repo.paths import language_of
from tests.support.lessons import example
from tests.support.world import run


def masked(name, text):
    return SourceText(text.encode(), language_of(name)).text


VALUES = ["Zq5 correct horse", "correct horse battery", "!Zq5-bang", "#Zq5-hash", "/Zq5slash", "swordfish", "$Zq5#a(b"]
QUOTED = [
    ("a.js", 'const password = "@";'),
    ("a.js", "const dbPassword =\n  '@';"),
    ("a.js", "function connect(user = 'admin', password = '@') {}"),
    ("a.js", "module.exports = { auth: { user: 'me', pass: '@' } };"),
    ("a.js", "app.use(session({ secret: '@' }));"),
    ("a.js", "const key = process.env.JWT_SECRET || '@';"),
    ("a.js", "const key = process.env['API_KEY'] ?? '@';"),
    ("a.js", "headers.set('Authorization', 'Bearer @');"),
    ("a.js", "xhr.setRequestHeader(\n  'Authorization',\n  `Basic @`,\n);"),
    ("a.js", "headers.append('X-Api-Key', '@');"),
    ("a.js", "new Headers([['authorization', 'Token @']]);"),
    ("a.js", "axios.defaults.headers.common['Authorization'] = 'Bearer @';"),
    ("a.js", "fetch(url, { headers: { Authorization: 'Bearer @' } });"),
    ("a.ts", "function connect(password: string | undefined = '@') {}"),
    ("a.jsx", '<Login password="@" />'),
    ("a.py", "def connect(user, password='@'): ..."),
    ("a.py", 'def connect(password: Optional[str] = "@"): ...'),
    ("a.py", 'KEY = os.environ.get("SECRET_KEY", "@")'),
    ("a.py", 'KEY = os.getenv("DB_PASSWORD") or "@"'),
    ("a.py", 'KEY = config("DB_PASSWORD", cast=str, default="@")'),
    ("a.py", 'parser.add_argument("--password", help="For the database", default="@")'),
    ("a.py", 'class Settings:\n    password: SecretStr = SecretStr("@")'),
    ("a.py", 'DB_PASSWORD_PROD = """@"""'),
    ("a.py", 'request.add_header("Authorization", "Bearer @")'),
    ("a.py", 'requests.get(url, auth=("me", "@"))'),
    ("a.js", "headers.set(`Authorization`, 'Bearer ' + '@');"),
    ("a.sql", "CREATE USER app WITH PASSWORD '@';"),
    ("a.sql", "CREATE USER app IDENTIFIED BY '@';"),
    ("a.tf", 'variable "db_password" {\n  type = string\n  default = "@"\n}'),
    ("a.yml", "inputs:\n  password:\n    description: For the database\n    default: '@'"),
    ("a.yml", "env:\n  - value: '@'\n    name: DB_PASSWORD"),
    ("a.go", 'password := "@"'),
    ("a.rb", "{ :password => '@' }"),
    ("a.java", 'conn.setRequestProperty("Authorization", "Bearer @");'),
    ("a.tf", 'master_password = "@"'),
    ("a.json", '{"db": {"password": "@", "host": "db"}}'),
    ("a.json", '{"env": [{"name": "DB_PASSWORD", "value": "@"}]}'),
    ("a.json", '{"scripts": {"go": "DB_PASSWORD=\\"@\\" node a.js"}}'),
    ("a.json", '{"db": "Server=db;User Id=me;Password=@;"}'),
    ("a.toml", "[db]\npassword = '@'"),
    ("a.xml", "<db><password>@</password></db>"),
    ("a.xml", '<add key="DbPassword" value="@"/>'),
    ("a.yml", 'environment:\n  POSTGRES_PASSWORD: "@" # for the app'),
    ("a.yml", 'environment:\n  - "POSTGRES_PASSWORD=@"'),
    ("a.yml", "environment:\n  - POSTGRES_PASSWORD=@\n  - A=b"),
    ("a.yml", "DB_PASSWORD: ${DB_PASSWORD:-@}"),
    ("a.yml", "env:\n  - name: DB_PASSWORD\n    value: '@'\n  - name: A"),
    ("a.yml", "env: [{name: API_TOKEN, value: '@'}]"),
    ("a.yml", "password: >-\n  @\nuser: me"),
    ("a.yml", 'command: ["db", "--password", "@"]'),
    ("a.sh", "export DB_PASSWORD='@'"),
    ("a.sh", "deploy --password '@' --now"),
    ("a.sh", "mysql -u root -p'@' app"),
    ("a.sh", "curl -H 'Authorization: Bearer @' host"),
    ("a.md", "```sh\nDB_PASSWORD='@' make\n```"),
    ("Dockerfile", 'FROM a\nENV A=1 DB_PASSWORD="@" B=2'),
    ("Dockerfile", "FROM a\nARG DB_PASSWORD='@'"),
    ("Dockerfile", "FROM a\nENV DB_PASSWORD @\nUSER me"),
    (".env", "DB_PASSWORD=@\nA=b"),
    ("a.ini", "[db]\npassword = @\nuser = me"),
    ("a.properties", "spring.datasource.password=@"),
    ("a.py", 'def connect(password: Union[str, None] = "@"): ...'),
    ("a.py", 'def connect(password: Annotated[Optional[str], Doc(a)] = "@"): ...'),
    ("a.py", 'SECRET_KEY = os.environ.get("DJANGO_KEY", "@")'),
    ("a.py", 'SECRET_KEY = (\n    "@"\n    "@"\n)'),
    ("a.py", 'user, password = "admin", "@"'),
    ("a.py", 'password = "@" if live else "@"'),
    ("a.js", "const password = process.env.PG || '@';"),
    ("a.js", "const password = mode === 'live' ? '@' : '@';"),
    ("a.js", "const password = '@' +\n  '@';"),
    ("a.js", "user.setPassword('@');"),
    ("a.js", 'exec(`curl -H "X-Api-Key: @" host`);'),
    ("a.go", 'var password string = "@"'),
    ("a.rs", 'const PASSWORD: &\'static str = "@";'),
    ("a.php", "define( 'DB_PASSWORD', '@' );"),
    ("a.conf", 'proxy_set_header Authorization "Basic @";'),
    ("a.sh", "export DB_PASSWORD=$'@'"),
    ("a.yml", "args:\n  - --password\n  - '@'\n  - --now"),
    ("a.yml", "environment: [A=b, DB_PASSWORD=@, C=d]"),
    (".env", "FIRST_SUPERUSER_PASSWORD=@\nTLS_KEY_PASSWORD=@\nRESET_PASSWORD_SECRET=@\nRENDER_API_KEY=@"),
    (".env", "DB_PW=@\nDBPASS=@\nDB_PASSWORD_ADMIN=@\nSINGLE_SIGN_ON_SECRET=@"),
]


@pytest.mark.parametrize(("name", "form"), QUOTED)
def test_a_value_is_masked_whole_and_nothing_else_is(name, form):
    assert {masked(name, form.replace("@", value)) for value in VALUES} == {form.replace("@", "REDACTED")}


@pytest.mark.parametrize(
    ("name", "form", "value"),
    [
        ("a.yml", "password: @ # mine\nuser: me", "correct horse battery"),
        ("a.yml", "password: @", "/Zq5slash"),
        ("a.yml", "password: @", "!Zq5-bang"),
        ("a.yml", "db: {password: @, user: me}", "correct horse"),
        ("a.yml", "password:\n  @\nuser: me", "correct horse"),
        ("a.yml", "url: postgres://me:@@db/app".replace(":@@", ":@" + "\0"), "/a#b1!"),
        ("a.js", "const token = '@';", "Zq5 correct horse"),
        ("a.js", "const password = '@';", "it\\'s Zq5, or so"),
        ("a.js", "const password = '@';", "pässwörd eins"),
        ("a.sh", "DB_PASSWORD=@ ./deploy now", "!abc"),
        ("a.py", "def connect(token='@'): ...", "correct horse"),
        ("a.js", "db = { password: '@' };", "Swordfish"),
        ("a.yml", '- "DB_PASSWORD=@"', "one;two & three"),
        ("Makefile", "DB_PASSWORD ?= @\nall:", "correct horse"),
        (".env", "DB_PASSWORD=@", "correct - horse"),
        ("a.py", "PASSWORD = '@'", "Zq$(h#{9"),
        ("config.json", '{"auths": {"host": {"auth": "@"}}}', "bWU6cGFzcw=="),
        (".env", "JWT_KEY=@", "correct horse"),
        (".netrc", "machine h login me password @", "swordfish"),
    ],
)
def test_other_values_are_masked_whole(name, form, value):
    before, after = (form.replace("@", each).replace("\0", "@") for each in (value, "REDACTED"))
    assert masked(name, before) == after


MANIFESTS = [
    ("a.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\ndata:\n  URL: @\n  user: @\ntype: Opaque\n"),
    ("a.yaml", "data:\n  # the database\n  'a.b': \"@\" # old\n\n  c: @\nkind: 'Secret'\nmetadata:\n  name: db\n"),
    ("a.yaml", "kind: ConfigMap\ndata:\n  a: plain\n---\n"
               "kind: Secret\nstringData:\n  a: @\n---\nkind: Pod\ndata:\n  a: b\n"),
    ("a.yaml", "kind: Secret\nstringData:\n  app.conf: |\n    @\n\n      @\n  other: >-\n    @\ntype: Opaque\n"),
    ("a.yaml", "kind: Secret\ndata: {a: @, 'b': \"@\",\n  c: @}\nmetadata: {name: db}\n"),
    ("a.yaml", "{apiVersion: v1, data: {a: @}, metadata: {name: db}, kind: Secret}\n"),
    ("a.yaml", "kind: List\nitems:\n- data:\n    a: @\n  kind: Secret\n- kind: ConfigMap\n  data:\n    a: plain\n"),
    ("a.yaml", "shared: &shared\n  a: @\none: &one @\n"
               "secrets:\n- kind: Secret\n  data: *shared\n  stringData:\n    b: *one\n"),
    ("a.yaml", '{{- if .Values.on }}\nkind: Secret\ndata:\n{{- if .Values.a }}\n  a: @\n{{- end }}\n'
               '  b: {{ .Values.b }}\n  c: {{ "@" | b64enc }}\n'),
    ("a.json", '{\n\t"data": {"a": "@", "b": "@"},\n\t"metadata": {"name": "db"},\n\t"kind": "Secret"\n}'),
    ("a.json", '{"items":[{"kind":"Secret","stringData":{"a":"@"}},{"kind":"ConfigMap","data":{"a":"plain"}}]}'),
    ("a.json", '{"kind":"Secret","metadata":{"last":"{\\"kind\\":\\"Secret\\",\\"data\\":{\\"a\\":\\"@\\"}}"}}'),
    ("a.tf", 'resource "kubernetes_secret" "db" {\n  data = {\n    a = "@"\n    b = var.b\n  }\n  type = "Opaque"\n}'),
    ("a.md", "Apply this:\n\n```yaml\nkind: Secret\ndata:\n  a: @\n```\n\nThen: wait.\n"),
    ("a.sh", "kubectl apply -f - <<EOF\nkind: Secret\nstringData:\n  a: @\n  b: $FROM_OUTSIDE\nEOF\n"),
    ("a.sh", "kubectl create secret generic db \\\n  --from-literal=a='@' --from-literal 'b=@'\n"),
    ("a.ts", "apply({ kind: 'Secret', stringData: { a: '@', b: fromOutside } });"),
    ("kustomization.yaml", "secretGenerator:\n- name: db\n  literals:\n  - a=@\n"
                           "configMapGenerator:\n- literals:\n  - a=b\n"),
]  # fmt: skip


@pytest.mark.parametrize("value", ["cG9zdGdyZXM6Ly9hcHA=", "YWI=", "two words"])
@pytest.mark.parametrize(("name", "form"), MANIFESTS)
def test_every_value_of_a_kubernetes_secret_is_masked(name, form, value):
    assert masked(name, form.replace("@", value)) == form.replace("@", "REDACTED")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.js", "const errors = { password: 'Password is required', token: 'unexpected end of input' };"),
        ("a.js", "const INVALID_PASSWORD = 'That did not work', RESET_PASSWORD = 'user/reset';"),
        ("a.js", "const fields = ['password', 'email'], type = shown ? 'password' : 'search';"),
        ("a.js", "const routes = { password: '/account/password' }, fields = { password: '#password' };"),
        ("a.js", "headers.set('Authorization', 'Bearer ' + token); headers.set('Authorization', `Bearer ${token}`);"),
        ("a.js", "const url = base + '?password=' + value + '&user=admin'; log('password: ' + value + ' was given');"),
        ("a.js", "program.option('--password', 'for the database'); const API_KEY = 'x-api-key';"),
        ("a.py", "def login(password: str, token: str = ''):\n    return check(password=password, mode='strict')"),
        ("a.py", "password = getpass('Password: ')\nif password == 'other':\n    pass"),
        ("a.md", "The password: it is kept in the vault, and the token is rotated each week."),
        ("a.py", 'allow_headers = ["Authorization", "X-Amz-Content-Sha256"]'),
        ("a.js", "const SET_ACCESS_TOKEN = 'auth/set'; setPassword(''); getSecret('database'); setToken('none');"),
        ("a.yml", "args:\n  - --ask-password\n  - host\n  - --password\n  - --verbose\ntlsSecret: site\n"),
        ("a.json", '{"auth": "required", "firstPass": "parse"}'),
        ("a.py", "keyring.set_password('service', user, given)"),
        ("fr.json", '{"password": "Mot de passe", "secret": "Geheimnis"}'),
        ("package.json", '{"scripts": {"db:password": "node a.js"}, "dependencies": {"a-secret": ">=1.0 <2"}}'),
        ("a.yml", "DB_PASSWORD_FILE: /run/secrets/db\nsecret: /run/secrets/db\npassword: !Ref DbPassword\n"),
        ("a.yml", "password: # set by the chart\nuser: admin\nsecret:\n  secretName: tls\npass: *shared\n"),
        ("a.yml", "password: ${DB_PASSWORD:?must be set}\nsecret: '{{ vault_secret }}'\nimagePullSecret: registry"),
        ("a.yml", "kind: RoleBinding\nsubjects:\n- kind: Secret\n  name: db\ndata:\n  a: plain\n"),
        ("a.sh", 'PWD=/srv/app\nDB_PASSWORD="$1"\nread -p "Password: " password\nmkdir -p "some folder"'),
    ],
)
def test_ordinary_code_and_prose_are_kept(name, text):
    assert masked(name, text) == text


@pytest.mark.parametrize(
    "piece",
    ["password: ", "password=a ", "kind: Secret\ndata:\n", "kind: Secret, {", "token: a\n ", "pass = '", "://a:"],
)
def test_repeated_keys_do_not_stall_the_search(piece):
    started = time.process_time()
    masked("a.yml", piece * 20_000)
    assert time.process_time() - started < 20


def test_no_secret_reaches_the_facts_or_a_bundle(world):
    world.commit(
        {
            "k8s/app.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\ndata:\n  URL: Zq1cG9zdGdy\n",
            "compose.yml": 'services:\n  a:\n    image: a\n    environment:\n      DB_PASSWORD: "Zq2 correct horse"\n',
            "Dockerfile": 'FROM node:20\nENV DB_PASSWORD="Zq3 correct horse"\n',
            "src/db.js": "export function connect(password = 'Zq4 correct horse') {}\n",
            "src/latin.py": b"# caf\xe9\npassword = 'Zq5 caf\xe9 horse'\n",
            "secrets/db_password.txt": "Zq6 correct horse\n",
            ".pgpass": "db:5432:app:me:Zq7\n",
            ".codegenie/manifests/all.yaml": "may_read:\n  - {glob: '*'}\n",
        }
    )
    run("gather", world.repo, "--advisories", world.advisories)
    said = {task: run("bundle", task, "--repo", world.repo).out for task in ("all", "repo-map", "distroless")}
    written = (path for path in (world.repo / ".codegenie/context").rglob("*") if path.is_file())
    said |= {path.name: path.read_bytes().decode(errors="replace") for path in written}
    assert [name for name, text in said.items() if "Zq" in text or "horse" in text] == []
    assert "connect(password = 'REDACTED')" in said["repo-map"] and "name: db" in said["all"]
    assert len(said["secrets.jsonl"].splitlines()) == 5


def test_an_example_is_stored_and_shown_without_its_secrets():
    before, after = (f"const password = 'Zq5 correct horse';\nkit.{name}();\n" for name in ("a", "b"))
    assert "horse" not in json.dumps(before_and_after({"a.js": before}, {"a.js": after}, []))
    assert "horse" not in example(before, after).diff()
