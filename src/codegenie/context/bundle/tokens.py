"""An estimate of a text's tokens that needs no tokenizer and errs high."""

import re

# Tokenizers join a space to the word or mark after it. Some give each digit, and each byte beyond ASCII, a token.
_PIECE = re.compile(rb"(?s) ?(?:[A-Z]?[a-z]{1,4}|[A-Z]{1,2}|[!-/:-@\[-`{-~])| {1,4}|.")
# Hashes and base64 match few of a tokenizer's words.
_RANDOM = re.compile(rb"(?<![A-Za-z0-9])(?=[A-Za-z]*+[0-9])[A-Za-z0-9]{16,}|[a-z]{24,}")


def estimate(text: str) -> int:
    data = text.encode(errors="replace")
    words = _RANDOM.sub(b"", data)
    return max(_PIECE.subn(b"", words)[1] + len(data) - len(words), -(-len(text) // 4))
