import pytest

from codegenie.ecosystems.python.pip import lines
from codegenie.text.textfile import TextFile


def line_of(text):
    (line,) = lines.parse(TextFile("requirements.txt", text)).lines
    return line


@pytest.mark.parametrize(
    "text", ["a-1.0.tar.gz", "a-1.0-py3-none-any.whl", "a.ZIP[b] ; os_name=='posix'", "a==1+b.zip"]
)
def test_what_pip_takes_for_an_archive_is_no_package_of_an_index(text):
    assert line_of(text).is_direct


@pytest.mark.parametrize(("text", "name"), [("a.zip==1.0", "a-zip"), ("a.zipper", "a-zipper"), ("a @ file:a.zip", "a")])
def test_a_name_that_only_resembles_an_archive_is_kept(text, name):
    assert line_of(text).name == name
