from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.python.pip.runner import drift_hints


def test_an_unpinned_package_is_named_only_if_the_error_names_it():
    output = "in 'other'\nE   ImportError: cannot import name 'url_quote' from 'leaf_pkg.urls'\n"
    [hint] = drift_hints([Pin("leaf-pkg", "3.1"), Pin("other", "1")], output)
    assert hint.startswith("Nothing pins leaf-pkg, so pip chose 3.1")
