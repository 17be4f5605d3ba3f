from codegenie.recipes.apply import apply
from codegenie.recipes.model import Recipe, SymbolMove


def test_an_import_that_is_one_of_several_for_a_name_is_moved_and_not_dropped():
    text = "try:\n    from fork import Client\nexcept ImportError:\n    from kit.old import Client\nClient()\n"
    recipe = Recipe("PyPI", "kit", "1.0", "2.0").having([SymbolMove("kit.old#Client", "kit#Client")])
    assert apply(recipe, {"a.py": text}, whole=True) == {"a.py": text.replace("kit.old", "kit")}
