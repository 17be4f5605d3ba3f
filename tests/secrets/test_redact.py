import pytest

from codegenie.secrets.redact import redact, remember_secret

SECRET = "Zx9" * 12


@pytest.mark.parametrize(
    "text",
    [
        f"npm_{SECRET}",
        f"np\x1b[0mm_{SECRET}",
        f"ghp_{SECRET}",
        f"https://user:{SECRET}@host.example/a",
        f"//host.example/:_authToken={SECRET}",
        f"Authorization: Bearer {SECRET}",
        f'{{"password": "{SECRET}"}}',
        f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_secrets_are_masked(text):
    assert SECRET not in redact(f"before {text} after")
    assert redact(f"before {text} after").endswith(" after")


def test_a_known_value_is_masked_whatever_it_looks_like():
    remember_secret("correct horse")
    assert redact("it was correct horse!") == "it was [redacted]!"


@pytest.mark.parametrize(
    "text",
    [
        "jsonwebtoken: 9.0.0",
        "HEADER = '-----BEGIN PRIVATE" + " KEY-----'\nrun(HEADER)",
        "git+ssh://git@host.example/a.git#" + "a" * 40,
        "https://host.example/@scope/name",
        "sha512-" + SECRET,
    ],
)
def test_ordinary_text_is_kept(text):
    assert redact(text) == text
