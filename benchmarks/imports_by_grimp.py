"""Writes grimp's import graph of the packages in a folder. Arguments: the folder, and the output file."""

import json
import sys
from importlib.util import find_spec, module_from_spec
from pathlib import Path

import grimp

root = Path(sys.argv[1])
sys.path.insert(0, str(root))
packages = [path.parent.name for path in root.glob("*/__init__.py")]
# grimp passes over a folder with no __init__.py unless it is named, and to find it would import its parent.
folders = {path.parent for name in packages for path in (root / name).rglob("*.py")}
portions = [".".join(f.relative_to(root).parts) for f in sorted(folders) if not (f / "__init__.py").exists()]
sys.modules |= {name: module_from_spec(find_spec(name)) for name in packages}
graph = grimp.build_graph(*packages, *portions, include_external_packages=True, cache_dir=None)
edges = [(one, other) for one in graph.modules for other in graph.find_modules_directly_imported_by(one)]
Path(sys.argv[2]).write_text(json.dumps(edges))
