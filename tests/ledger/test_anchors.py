"""Signed heads and signed exports, with the real ssh-keygen."""

import json
import subprocess
from contextlib import closing

import pytest

from codegenie.ledger.events import Ledger
from codegenie.ledger.transfer import anchor_to, export_to
from tests.support.keys import allow, new_key


@pytest.fixture
def key(tmp_path, monkeypatch):
    for name in ("GITHUB_ACTIONS", "GITLAB_CI", "BUILDKITE", "CIRCLECI", "TF_BUILD", "BUILD_TAG"):
        monkeypatch.delenv(name, raising=False)
    return new_key(tmp_path / "my key")


@pytest.fixture
def signers(tmp_path, key):
    return allow(tmp_path / "signers", ("ada@example.test", key))


@pytest.fixture
def anchor(five, key, tmp_path):
    anchor_to(five, tmp_path / "anchor", key)
    return tmp_path / "anchor"


def test_an_anchor_holds_as_the_ledger_grows_and_names_its_signer(five, key, signers, command, tmp_path):
    assert command("anchor", tmp_path / "anchor", "--key", key)["head"]["seq"] == 5
    five.append("later", "run", "", {})
    result = command("verify", "--anchor", tmp_path / "anchor", "--signers", signers)
    signed = result["anchor"]
    assert (result.code, result["head"]["seq"], signed["head"]["seq"]) == (0, 6, 5)
    assert (signed["principal"], signed["kind"]) == ("ada@example.test", "person")


def test_ssh_keygen_alone_can_check_an_anchor(anchor, signers, tmp_path):
    line, _, signature = anchor.read_text().partition("\n")
    (tmp_path / "sig").write_text(signature)
    check = ["-Y", "verify", "-f", signers, "-I", "ada@example.test", "-n", "codegenie-anchor", "-s", tmp_path / "sig"]
    assert subprocess.run(["ssh-keygen", *check], input=f"{line}\n".encode()).returncode == 0


@pytest.mark.parametrize("says_so", ["the signers", "the job"])
def test_a_key_of_cis_is_never_taken_for_a_persons(five, key, command, tmp_path, monkeypatch, says_so):
    if says_so == "the job":
        monkeypatch.setenv("GITLAB_CI", "true")
    anchor_to(five, tmp_path / "anchor", key)
    names = ['old namespaces="git"', "nightly", *(["ci:nightly"] if says_so == "the signers" else [])]
    signers = allow(tmp_path / "signers", *((name, key) for name in names))
    assert command("verify", "--anchor", tmp_path / "anchor", "--signers", signers)["anchor"]["kind"] == "ci"


def test_a_rebuilt_chain_fails_with_the_old_anchor_an_edited_one_or_the_forgers_own(five, anchor, signers, command):
    def problem():
        result = command("verify", "--anchor", anchor, "--signers", signers)
        assert (result.code, result["intact"]) == (1, False)
        return result["problem"]

    old = five.head()[1]
    with five.transaction() as db:
        db.execute("DELETE FROM events WHERE seq = 5")
    assert "cut short" in problem()
    five.append("forged", "run", "", {})
    assert "rewritten" in problem()
    anchor.write_text(anchor.read_text().replace(old, five.head()[1]))
    assert "does not match" in problem()
    anchor.write_text(anchor.read_text().partition("\n")[0])
    assert "has no signature" in problem()
    anchor_to(five, anchor, new_key(anchor.with_name("forger")))
    assert "does not allow" in problem()


@pytest.mark.parametrize("option", ['namespaces="git"', 'valid-before="20200101"'])
def test_the_limits_on_a_key_hold(anchor, key, command, tmp_path, option):
    signers = allow(tmp_path / "signers", (f"ada {option}", key))
    assert command("verify", "--anchor", anchor, "--signers", signers).code == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_that_windows_saved_are_read(anchor, signers, command, encoding):
    for file in (anchor, signers):
        file.write_text(f"{file.read_text()}\n", encoding=encoding, newline="\r\n")
    assert command("verify", "--anchor", anchor, "--signers", signers)["anchor"]["principal"] == "ada@example.test"


def test_mistakes_are_named_and_cost_nothing(anchor, key, signers, command):
    kept = key.read_bytes(), anchor.read_bytes()
    for arguments, cause in [
        (("verify", "--anchor", anchor), "go together"),
        (("verify", "--anchor", anchor, "--signers", f"{key}.pub"), "my key.pub:1 is not an allowed signer"),
        (("verify", "--anchor", signers, "--signers", signers), "is not an anchor"),
        (("anchor", anchor, "--key", signers), "cannot sign"),
        (("anchor", key, "--key", key), "holds a key"),
        (("export", f"{key}.pub"), "holds a key"),
    ]:
        result = command(*arguments)
        assert (result.code, cause in result["error"]) == (2, True), result.out
    assert (key.read_bytes(), anchor.read_bytes()) == kept


def test_import_can_require_a_signature_and_records_whose_it_was(five, other, key, signers, command, tmp_path):
    export, forged = tmp_path / "export", tmp_path / "forged"

    def refusal(file):
        result = command("import", file, "--signers", signers)
        assert (result.code, five.head()[0]) == (1, 5)
        return result["error"]

    other.append("far", "run", "", {})
    export_to(other, export)
    assert "is not signed" in refusal(export)
    export_to(other, export, new_key(tmp_path / "stranger"))
    assert "does not allow" in refusal(export)
    export_to(other, export, key)
    with closing(Ledger(tmp_path / "forger.db")) as forger:
        forger.append("forged", "run", "", {})
        export_to(forger, forged)
    (header, _), (own_header, event) = (file.read_text().splitlines() for file in (export, forged))
    forged.write_text(f"{header}\n{event}\n")
    assert "is broken" in refusal(forged)
    forged.write_text(f"{json.dumps(json.loads(header) | json.loads(own_header))}\n{event}\n")
    assert "another chain" in refusal(forged)

    assert command("import", export, "--signers", signers)["added"] == 1
    assert five.about("ledger.import", "export")[0].read(dict)["signed"]["principal"] == "ada@example.test"
    assert command("import", export)["signed"] is None
