from tests.support.benches import Bench

SILENCE = '[[known_bad]]\nname = "silence"\ncommand = "true"'


def patch(text):
    return f"--- /dev/null\n+++ b/answer\n@@ -0,0 +1 @@\n+{text}\n"


def test_smallest_bench_is_valid_and_what_was_not_tested_is_said(tmp_path):
    code, found = Bench(tmp_path).check()
    assert (code, found["problems"], len(found["warnings"])) == (0, [], 2)


def test_each_missing_file_too_few_cases_and_duplicates_are_named(tmp_path):
    bench = Bench(tmp_path, 3, min_cases=10)
    bench.add("copied", "train", question="c2\n")
    for name in ("rubric.py", "cases/c0/case.toml"):
        (bench.folder / name).unlink()
    bench.remove("cases/c0/input")
    bench.remove("cases/c1/expected")
    code, found = bench.check()
    named = ["rubric.py", "c0/input", "c0/case.toml", "c1/expected", "c2 (held-out) and copied (train)", "needs 10"]
    assert [text in problem for text, problem in zip(named, found["problems"], strict=True)] == [True] * 6
    assert code == 2


def test_rubric_must_pass_the_reference_and_fail_the_known_bad(tmp_path):
    bench = Bench(tmp_path, 2, SILENCE)
    bench.write({f"cases/{name}/expected/reference.patch": patch(name) for name in ("c0", "c1")})
    code, found = bench.check()
    assert (code, found["answers"], found["problems"], found["warnings"]) == (0, 4, [], [])
    bench.write({"cases/c1/expected/reference.patch": patch("wrong")})
    bench.add("c2")
    more = '[[known_bad]]\nname = "noisy"\ncommand = "touch x"\nafter_reference = true\n'
    bench.configure(more + '[[known_bad]]\nname = "typo"\ncommand = "no-such-program"')
    code, found = bench.check("--cases", "c[01]")
    named = ["c2/expected/reference.patch", "noisy passes", "typo could not", "c1: the reference answer fails", "typo"]
    assert [text in problem for text, problem in zip(named, found["problems"], strict=True)] == [True] * 5
    assert code == 1


def test_refusal_is_a_reference_answer(tmp_path):
    rubric = "def score(case, outcome): return {'passed': outcome['declined'] == 'No fix.', 'score': 1}"
    bench = Bench(tmp_path, 1, SILENCE, rubric)
    bench.write({"cases/c0/expected/refusal.txt": "No fix.\n"})
    code, found = bench.check()
    assert (code, found["answers"]) == (0, 2)


def test_rubric_that_is_not_python_is_a_problem_though_no_answer_is_tried(tmp_path):
    code, found = Bench(tmp_path, rubric="def score(case, outcome) return").check()
    assert (code, ["rubric.py, line 1" in problem for problem in found["problems"]]) == (2, [True])


def test_failing_reference_shows_the_first_check_that_failed(tmp_path):
    checks = {"install": "echo no such release; false", "tests": "yes ERROR: not installed | head -99; false"}
    bench = Bench(tmp_path, 1, "".join(f'[[checks]]\nname = "{n}"\ncommand = "{c}"\n' for n, c in checks.items()))
    bench.write({"cases/c0/expected/reference.patch": patch("wrong")})
    assert "no such release" in bench.check()[1]["problems"][0]
