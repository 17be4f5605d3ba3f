"""The benches that come with codegenie."""

import shutil
from collections.abc import Callable
from pathlib import Path

import codegenie
from codegenie.agents import trees
from codegenie.errors import BadInput

USUAL_ROOT = Path("bench")

_PACKAGE = Path(codegenie.__file__).parent
# A wheel has them in the package. An editable install has them where the checkout does.
ROOT = _PACKAGE / "benches" if (_PACKAGE / "benches").is_dir() else _PACKAGE.parents[1] / "bench"


def names() -> list[str]:
    return sorted(path.parent.name for path in ROOT.glob("*/bench.toml"))


def root_for(name: str, named: Path | None, say: Callable[[str], None], writes: bool = False) -> Path:
    """The folder that holds a bench: the `named` one, else ./bench, else ours. One to write to is copied to ./bench."""
    own = USUAL_ROOT / name
    if named or own.is_dir() or name not in names():
        return named or USUAL_ROOT
    if not writes:
        say(f"There is no {own}, so the bench that comes with codegenie is used.")
        return ROOT
    draft = own.with_name(f".{name}")
    try:
        shutil.rmtree(draft, ignore_errors=True)  # from a run that was killed
        draft.mkdir(parents=True)
        trees.copy(ROOT / name, draft)
        draft.rename(own)
    except OSError as error:
        raise BadInput(
            f"{own} cannot be made ({error.strerror}); run in another folder, or use --bench-root"
        ) from error
    say(f"The bench that comes with codegenie has been copied to {own}, to be added to.")
    return USUAL_ROOT
