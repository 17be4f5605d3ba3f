"""What `eval run` makes of a model that cannot be used."""

from tests.support.benches import RIGHT, column
from tests.support.upstream import MODEL, Answer

CARRIES_ON = """node -e 'const env = process.env, headers = {"x-api-key": env.ANTHROPIC_API_KEY};
fetch(env.OPENAI_BASE_URL + "/messages", {method: "POST", headers, body: `{"model": "small"}`})'"""


def test_a_case_that_fails_in_an_outage_is_an_error(bench, upstream):
    upstream.script.append(Answer(status=429))
    result = bench.run(CARRIES_ON, "--model", MODEL, "--live")
    assert (len(upstream.requests), column(result, "status")) == (1, ["error"])


def test_a_run_that_is_refused_is_not_the_last_run(bench):
    bench.run()
    assert bench.run(RIGHT, "--model", "scripted/unpriced", "--live").code == 2
    assert bench.verdict()["sufficient"]
