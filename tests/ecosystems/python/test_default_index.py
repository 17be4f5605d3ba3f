"""Which index options of a requirements file give way to the user's index."""

from pathlib import Path

import pytest

from codegenie.ecosystems.python.pip import indexes, rewrite
from codegenie.ecosystems.python.pip.layout import Included
from codegenie.ecosystems.python.settings import public_index
from tests.support.described import MemoryFiles


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("-i DEFAULT", []),
        ("--extra-index-url DEFAULT", []),
        ("-i https://own.invalid/simple\n--extra-index-url DEFAULT", ["https://own.invalid/simple", "DEFAULT"]),
        ("-i https://own.invalid:${PORT}/simple", ["https://own.invalid:8443/simple"]),
    ],
)
def test_the_default_index_gives_way_unless_it_is_beside_another(text, kept):
    files = MemoryFiles({"requirements.txt": text.replace("DEFAULT", public_index())})
    parsed = Included(files, ["requirements.txt"], {}).parsed
    found = indexes.options(parsed, Path("/"), {"PORT": "8443"})
    assert [option.value.replace(public_index(), "DEFAULT") for option in found] == kept
    assert bool(rewrite.default_index_lines(parsed["requirements.txt"])) == (not kept)
