from tests.support.described import commands, described, services, variables, workflow


def test_gitlab_job_has_its_templates_includes_and_services():
    texts = {
        ".gitlab-ci.yml": """
            include: [{local: /ci/*.yml}]
            variables: {POSTGRES_USER: app, POSTGRES_DB: shop}
            deploy: {script: [npm publish]}
            unit:
              extends: .base
              variables: {URL: "postgres://$POSTGRES_USER@db/$POSTGRES_DB"}
              script:
                - !reference [.prepare, script]
                - npm test
            """,
        "ci/base.yml": """
            .prepare: {script: [mkdir out]}
            .base:
              services: [{name: "postgres:13", alias: db}]
              variables: {MODE: test}
              before_script: [npm ci, export LEVEL=$MODE-2]
            """,
    }
    found = described(texts)
    assert [(step.command, step.origin) for step in found.steps] == [("mkdir out", "ci/base.yml:2")]
    assert variables(found).items() >= {"URL": "postgres://app@db/shop", "MODE": "test", "LEVEL": "test-2"}.items()
    assert services(found) == [("postgresql", "13", 5432, "app", None, "shop")]
    assert found.services[0].hosts == ("db", "postgres")


def test_travis_job_has_its_variables_services_and_default_script():
    text = """
        language: node_js
        services: [redis-server, mysql, docker]
        addons: {postgresql: "9.6"}
        env:
          global: [A=1 B="two words", {secure: abc}]
          jobs: [DB=postgres, DB=mysql]
        before_script: psql -c 'create database t' -U postgres
        after_success: npm publish
        """
    found = described({".travis.yml": text})
    assert variables(found) == {"A": "1", "B": "two words", "DB": "postgres"}
    assert [each[:2] for each in services(found)] == [("redis", None), ("postgresql", "9.6")]
    assert (commands(found.steps), found.test.command) == (["psql -c 'create database t' -U postgres"], "npm test")


def test_circleci_job_has_its_executor_commands_and_parameters():
    text = """
        version: 2.1
        executors:
          main:
            working_directory: ~/repo
            docker:
              - {image: "cimg/python:3.11", environment: {A: "1"}}
              - {image: "cimg/mysql:8.0", environment: {MYSQL_ROOT_PASSWORD: pw, MYSQL_DATABASE: t}}
        commands:
          check:
            parameters: {suite: {default: all}}
            steps: [{run: {command: pytest << parameters.suite >>, working_directory: ~/repo/tests}}]
        jobs:
          test:
            executor: main
            parameters: {suite: {}, slow: {default: false}}
            steps:
              - checkout
              - run: echo 'export B="$A"2' >> $BASH_ENV
              - when: {condition: << parameters.slow >>, steps: [{run: touch slow}]}
              - check: {suite: << parameters.suite >>}
        workflows: {all: {jobs: [{test: {matrix: {parameters: {suite: [unit]}}}}]}}
        """
    found = described({".circleci/config.yml": text}, "requirements.txt")
    assert (found.steps, found.test.command, variables(found)) == ((), "cd tests && pytest unit", {"A": "1", "B": "12"})
    assert services(found) == [("mysql", "8.0", 3306, None, "pw", "t")]


def test_a_phase_that_travis_skips_is_no_command():
    assert described({".travis.yml": "language: node_js\ninstall: skip\n"}).steps == ()
    assert described({".travis.yml": "language: node_js\nscript: skip\n"}).test is None


def test_a_job_whose_test_script_is_gone_gives_way_to_another():
    found = described({**workflow("npm run test:gone"), ".travis.yml": "language: node_js\nservices: [mongodb]\n"})
    assert (found.job.file, found.test.command) == (".travis.yml", "npm test")
