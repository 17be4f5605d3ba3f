import subprocess

import pytest

from tests.support.described import WORKFLOW, commands, described, variables, workflow

PIP = "requirements.txt"


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("npm run lint", "lints"),
        ("npx prettier --check .", "lints"),
        ("npm publish --dry-run", "publishes"),
        ("sudo apt-get install -y libvips", "system"),
        ("sudo cp tool /usr/bin", "system"),
        ("docker build -t app .", "container"),
        ("curl -sL https://tools.example/get | bash", "network"),
        ("bash <(curl -s https://coverage.example/bash)", "uploads"),
        ("git checkout -- .", "tree under test"),
        ("rm -rf node_modules package-lock.json", "tree under test"),
        ("npm update", "tree under test"),
        ("npm install -g npm@9", "tool"),
        ("npx playwright install --with-deps", "browser"),
        ("until pg_isready; do sleep 1; done", "waits"),
        ("for i in 1 2 3; do nc -z localhost 80 && break; sleep 1; done", "waits"),
        ("pip install -r requirements.txt", "another project"),
        ("npm run build", "build gate"),
        ("if then fi (", "not a shell script"),
    ],
)
def test_command_is_passed_over_with_its_reason(command, reason):
    found = described(workflow(command, "npm test"))
    assert (found.steps, found.installs, found.test.command) == ((), (), "npm test")
    assert [reason in each.reason for each in found.passed_over] == [True]


@pytest.mark.parametrize(
    ("script", "installs", "test"),
    [
        ("poetry install --with test\npoetry run pytest -x", ["poetry install --with test"], "pytest -x"),
        ("uv run --frozen --extra x --with y pytest", ["uv sync --extra x", "pip install y"], "pytest"),
        ("pip install $(ls dist/*.whl)[test]\njust test", ["pip install .[test]"], "just test"),
        ("pipenv run python -m unittest", [], "python -m unittest"),
        ("python3.9 -m venv v\n. v/bin/activate\n.venv/bin/pytest", [], "pytest"),
        ("if [ -f dev.txt ]; then pip install -r dev.txt; fi\npytest", [], "pytest"),
        ("[ -f requirements.txt ] && pip install six\npytest", ["pip install six"], "pytest"),
        ("V=4.2\npip install -e '.[test]' \"django~=$V\"\npytest", ['pip install -e .[test] "django~=4.2"'], "pytest"),
        ("xvfb-run -a timeout 60 pytest --splits 4 --group 1 || true", [], "pytest"),
        ("poetry run pytest | tee log", [], "bash -eo pipefail -c 'pytest | tee log'"),
        ("run() { pytest \"$@\"; }\nrun -q 'a b'", [], 'pytest -q "a b"'),
    ],
)  # fmt: skip
def test_wrappers_and_installs_are_taken_apart(script, installs, test):
    found = described(workflow(script), PIP)
    assert (commands(found.installs), found.test.command, found.steps) == (installs, test, ())


def test_script_runs_as_it_is_unless_a_part_of_it_must_not():
    texts = {
        "ci/clean.sh": "#!/bin/bash\nset -e\nmkdir a\n",
        "ci/test.sh": """\
            #!/bin/bash
            cd "$(dirname "$0")/.."
            if [ -z "$GITHUB_ACTIONS" ]; then PIP=venv/bin/pip; touch local; else PIP="python -m pip"; fi
            $PIP install -r ci/../requirements.txt
            flake8
            pytest "$@"
            """,
    }
    found = described({**workflow("ci/clean.sh", "cd ci && bash test.sh -q"), **texts}, PIP)
    assert (commands(found.steps), found.test.command, found.test.origin) == (
        ["ci/clean.sh"],
        "pytest -q",
        "ci/test.sh:6",
    )
    assert commands(found.installs) == ["python -m pip install -r requirements.txt"]


def test_package_script_is_opened_only_if_it_would_do_harm():
    manifest = (
        '{"scripts": {"test": "eslint . && mocha", "ci": "docker compose up -d && npm test", "cov": "nyc mocha"}}'
    )
    found = described({**workflow("yarn ci", "npm run cov"), "package.json": manifest})
    assert found.test.command == "npm test"
    assert [each.reason for each in found.passed_over] == [
        "it needs a container engine",
        "it runs the same tests again",
    ]


def test_unknown_command_is_the_test_only_if_its_name_says_so_and_nothing_else_tests():
    text = "on: push\njobs: {a: {steps: [{run: ./prepare}, {name: Run tests, run: node check.js}%s]}}"
    assert described({WORKFLOW: text % ""}).test.command == "node check.js"
    assert described({WORKFLOW: text % ", {run: jest}"}).test.command == "jest"


def test_makefile_gives_variables_installs_and_the_test_command():
    makefile = (
        "PY ?= python3\nexport MODE = unit\nifeq ($(OS),Windows_NT)\nFLAGS = -w\nelse\nFLAGS = -q\nendif\n"
        "deps:\n\t$(PY) -m pip install -r requirements.txt\n"
        "test: export LEVEL=2\ntest: deps\n\t@mkdir -p $@-out\n\t$(PY) -m pytest \\\n\t  $(FLAGS)\n"
    )
    found = described({"Makefile": makefile.encode()}, PIP)
    assert commands(found.installs) == ["python3 -m pip install -r requirements.txt"]
    assert (commands(found.steps), found.test.command) == (["mkdir -p test-out"], "python3 -m pytest -q")
    assert (variables(found), found.test.origin) == ({"MODE": "unit", "LEVEL": "2"}, "Makefile:13")


TOX = """
    [tox]
    envlist = lint, py{311,312}-{old,new}
    [base]
    deps = pytest
    [testenv]
    deps =
        {[base]deps}
        -r{toxinidir}/requirements.txt
        old: django<4
        !old: django>=4
    extras = test, fast
    setenv =
        SETTINGS = {env:SETTINGS:tests.settings}
    changedir = tests
    commands =
        python prepare.py
        pytest {posargs:-q}
    [testenv:lint]
    commands = flake8
    """


@pytest.mark.parametrize(
    ("ci", "django", "test"),
    [
        ({}, "django>=4", "pytest -q"),
        (workflow("tox -e lint", "python -m tox -e py311-old -- -x"), "django<4", "pytest -x"),
    ],
)
def test_tox_is_read_and_not_run(ci, django, test):
    found = described({**ci, "tox.ini": TOX, "tests/a.py": ""}, PIP)
    assert commands(found.installs)[-1] == f'pip install pytest -r requirements.txt "{django}" -e .[test,fast]'
    assert (commands(found.steps), found.test.command) == (["cd tests && python prepare.py"], f"cd tests && {test}")
    assert variables(found) == {"SETTINGS": "tests.settings"}


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        ("tox", "tox.toml",
         '[env_run_base]\ndeps = ["a"]\ncommands = [["pytest", {replace = "posargs", default = ["-q"]}]]'),
        ("nox -s tests-3.12", "noxfile.py",
         "@nox.session\ndef tests(s):\n s.install('a')\n s.run('pytest', *(s.posargs or ['-q']))"),
        ("hatch run t:all", "pyproject.toml",
         '[tool.hatch.envs.t]\ndependencies = ["a"]\nscripts.all = "pytest {args:-q}"'),
        ("pip install a; pdm run t -q", "pyproject.toml", '[tool.pdm.scripts]\nt = {cmd = "pytest"}'),
    ],
)  # fmt: skip
def test_task_runner_is_read_and_not_run(command, name, text):
    found = described({**workflow(command), name: text}, PIP)
    assert (commands(found.installs), found.test.command) == (["pip install a"], "pytest -q")


def test_scripts_that_call_or_double_themselves_end():
    texts = {
        "a.sh": "#!/bin/sh\n./a.sh\n./a.sh\n",
        "Makefile": b"A = $(A)$(A)\ntest: test\n\tjest $(A)\n\t$(MAKE) test\n",
    }
    found = described(
        {
            **workflow(
                "npm test", "A=x\n" + "A=$A$A\n" * 60, "./a.sh", "make test", "a && " * 2000 + "a", "npm" + " -F" * 99
            ),
            **texts,
        }
    )
    assert "npm test" in found.test.command


def test_commands_do_in_shells_of_their_own_what_the_job_does(tmp_path):
    ci = workflow(
        """\
        mkdir -p bin "a b"
        cat > bin/jest <<'EOF'
        #!/bin/sh
        echo "$1 $STAMP $PLACE $(cat "$PLACE/made") $(cat served)" >> ran
        [ "$1" != one ]
        EOF
        chmod +x bin/jest
        echo "$PWD/bin" >> $GITHUB_PATH
        echo "STAMP=$(echo computed)" >> $GITHUB_ENV
        echo "PLACE=${{ github.workspace }}/a b" >> $GITHUB_ENV""",
        'cd "a b"\nWORDS="it\'s \\$5"\nif [[ $(echo x) == x ]]; then echo "$WORDS" > made; fi',
        "touch served &\nwhile [ ! -f served ]; do sleep 0.01; done",
        "jest one",
        "jest two",
    )
    found = described(ci)
    env = {"PATH": "/usr/bin:/bin", **found.values(tmp_path, tmp_path)}
    codes = [
        subprocess.run(["sh", "-c", s.command], cwd=tmp_path, env=env).returncode for s in (*found.steps, found.test)
    ]
    assert codes == [0] * len(found.steps) + [1]
    assert (tmp_path / "ran").read_text() == "".join(f"{n} computed {tmp_path}/a b it's $5 \n" for n in ("one", "two"))


def test_only_a_target_that_the_makefile_has_is_the_test_command():
    assert described({"Makefile": "serve:\n\tnode .\n"}).test is None
    assert described({"Makefile": "test:\n\tpytest\n"}).test is None  # the project is JavaScript's
    assert described({"Makefile": "check:\n\tpytest\n"}, PIP).test.command == "make check"


def test_a_conditional_of_make_may_end_in_a_comment():
    text = "ifdef OLD # rare\ntest:\n\tnosetests\nelse # usual\ntest:\n\tflake8\n\tpytest\nendif # OLD\n"
    assert described({"Makefile": text}, PIP).test.command == "pytest"


def test_a_range_in_toxs_names_is_written_out():
    text = "[tox]\nenv_list = py3{9-12}\n[testenv]\ndeps =\n  py311: a\n  py3{9-10}: b\ncommands = pytest\n"
    assert commands(described({"tox.ini": text, ".python-version": "3.11"}, PIP).installs) == ["pip install a"]
