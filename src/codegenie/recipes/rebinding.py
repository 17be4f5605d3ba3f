"""Rewrites a file's references and imports so that each reference reaches its new symbol."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from ast_grep_py import SgNode

from codegenie.recipes import imports, syntax
from codegenie.recipes.imports import ImportedName, Statement
from codegenie.recipes.languages import PYTHON
from codegenie.recipes.moves import Moves
from codegenie.recipes.policy import call_of, use_at
from codegenie.recipes.resolve import Reference, SourceFile
from codegenie.recipes.symbols import DEFAULT, Symbol, starts
from codegenie.recipes.syntax import Edit

Binding = tuple[Statement, ImportedName]

_ANNOTATIONS = ("type", "type_annotation")


class Rebinding:
    def __init__(self, source: SourceFile, moves: Moves, packages: Collection[str], were_used: Collection[str]) -> None:
        """An import from `packages` is removed if its name is among `were_used` and nothing uses it any more."""
        self._source, self._moves, self._language, self._were_used = source, moves, source.language, were_used
        self._statements = source.scopes.statements
        self._names = {statement: list(statement.names) for statement in self._statements}
        self._ours = [
            (statement, name)
            for statement in self._statements
            for name in statement.names
            if name.symbol.package(self._language) in packages and not source.is_own(name)
        ]
        self._needed: set[Binding] = set()
        self._unplaced: list[ImportedName] = []
        self._quote = "'" if source.text.count("'") >= source.text.count('"') else '"'

    def edits(self, placeholders: Mapping[str, Symbol]) -> list[Edit]:
        source = self._source
        groups: dict[Binding | None, list[Reference]] = defaultdict(list)
        for reference in source.references.values():
            groups[reference.via].append(reference)
        pending: list[tuple[SgNode, Symbol, Binding | None]] = []
        made = list(self._key_edits())
        for reference in groups[None]:
            new = self._target(reference)
            if new != reference.symbol and (edit := self._in_place(reference, new)):
                made += edit
            elif new != reference.symbol and new.static:
                pending.append((reference.node, new, None))
        droppable = []
        for binding in self._ours:
            targets = self._targets(binding[1], groups[binding])
            rebound = self._rebound(binding, targets)
            if rebound != binding[1] and self._is_shared(binding):
                self._needed.add((binding[0], rebound))
            pending += [(ref.node, new, (binding[0], rebound)) for ref, new in targets.items()]
            was_used = targets or binding[1].local.partition(".")[0] in self._were_used
            if was_used and not self._is_shared(binding):
                droppable.append((binding[0], rebound))
        pending += [
            (node, placeholders[node.text()], None) for node in source.scopes.uses if node.text() in placeholders
        ]
        for node, symbol, near in pending:
            text, known = self._expression_for(node, symbol, near), source.references.get(node)
            if known and node.text().startswith(f"{known.root.text()}?."):
                text = re.sub(r"^([\w$]+)\.", r"\1?.", text)
            made += _renaming(node, text)
        for statement, name in droppable:
            if (statement, name) not in self._needed and name in self._names[statement]:
                self._names[statement].remove(name)
        return made + list(self._import_edits())

    def _targets(self, name: ImportedName, references: list[Reference]) -> dict[Reference, Symbol]:
        """Each reference's new symbol. A default import gives a value and a type, so the two move together."""
        targets = {reference: self._target(reference) for reference in references}
        if name.symbol.path == DEFAULT:
            whole = [reference for reference in references if not reference.tail]
            as_values = {targets[reference] for reference in whole if not _is_type(reference)}
            if len(as_values) == 1:
                targets |= dict.fromkeys(whole, as_values.pop())
        return targets

    def _target(self, reference: Reference) -> Symbol:
        direct = reference.via or imports.loaded(reference.root)
        settled = 0 if direct else len(reference.base.key(self._language))
        use = use_at(self._source, reference.node, call_of(reference.node))
        return self._moves.target(reference.symbol, use, settled, _is_type(reference))

    def _in_place(self, reference: Reference, new: Symbol) -> list[Edit]:
        """The edit for a reference that does not start from an imported name, if it needs no import."""
        if imports.loaded(reference.root):
            text = ".".join([f"require({self._quote}{new.module}{self._quote})", *new.path])
            above = reference.node.parent()
            constructs = above and above.kind() == "new_expression"
            return [syntax.replacing(reference.node, f"({text})" if constructs else text)]
        base, key = reference.base.key(self._language), new.key(self._language)
        if not starts(key, base):
            return []
        owner = reference.node
        for _ in reference.tail:
            owner = (syntax.member(syntax.bare(owner)) or (owner,))[0]
        start, end = syntax.span(owner)[1], syntax.span(reference.node)[1]
        joint = "?." if self._source.text.startswith("?.", start) else "."
        return [Edit(start, end, "" if key == base else joint + ".".join(key[len(base) :]))]

    def _key_edits(self) -> Iterator[Edit]:
        """Renames the keys of object patterns, as in `const { old } = library`."""
        for key, value in self._source.scopes.keys:
            if (owner := self._source.symbol(value)) and key.text().isidentifier():
                base = owner.key(self._language)
                use = use_at(self._source, key, None)
                new = self._moves.target(owner.then(key.text()), use, len(base)).key(self._language)
                if new[:-1] == base and new[-1] != key.text():
                    shorthand = key.kind() == "shorthand_property_identifier_pattern"
                    yield syntax.replacing(key, f"{new[-1]}: {key.text()}" if shorthand else new[-1])

    def _is_shared(self, binding: Binding) -> bool:
        """Whether the name must stay: other files may import it from this one, or another import also gives it."""
        statement, name = binding
        if statement.form.startswith("export"):
            return True
        scope = self._source.scopes.scope_of
        rivals = (
            each for each in self._statements if each is not statement and scope(each.node) == scope(statement.node)
        )
        if any(other.local == name.local and other.symbol != name.symbol for each in rivals for other in each.names):
            return True
        if self._language is not PYTHON or self._source.scopes.scope_of(statement.node) != self._source.root:
            return False
        folder, file = posixpath.split(self._source.path)
        module = re.escape(posixpath.basename(folder) if file == "__init__.py" else file.removesuffix(".py"))
        local = re.escape(name.local)
        taken = re.compile(rf"\b{module} +import +(?:\([^)]*|.*)\b{local}\b|\b{module}\.{local}\b")
        others = (text for path, text in self._source.project.texts.items() if path != self._source.path)
        listed = "__all__" in self._source.text and re.search(rf"['\"]{local}['\"]", self._source.text)
        return bool(listed) or any(name.local in text and taken.search(text) for text in others)

    def _rebound(self, binding: Binding, targets: Mapping[Reference, Symbol]) -> ImportedName:
        """Points the import itself elsewhere, where that spares the references."""
        statement, name = binding
        if "." in name.local:
            return name
        if not targets and name.local in self._were_used and not self._is_shared(binding):
            return name
        bases = {_owner_of(new, ref.tail) for ref, new in targets.items()}
        use = use_at(self._source, statement.node, None)
        bases = bases or {self._moves.target(name.symbol, use, cautious=not name.symbol.path)}
        base = bases.pop() if len(bases) == 1 else None
        stays = name.symbol in targets.values()
        is_unplaced_default = base is None and name.symbol.path == DEFAULT and not stays
        if is_unplaced_default and self._moves.target(name.symbol, use) != name.symbol:
            base = Symbol(name.symbol.module)  # the default export has gone, and its members are the module's
        if base and not targets and self._may_be_in_submodule(base):
            base = Symbol(".".join([base.module, *base.path[:-1]]), base.path[-1:])
        if base is None or len(base.path) > 1 or base.steps(self._language) == name.symbol.steps(self._language):
            return name
        local, own_name = name.local, name.symbol.steps(self._language)[-1]
        wanted = base.steps(self._language)[-1] if base.path or self._language is PYTHON else local
        if local == own_name and not self._is_shared(binding) and targets and wanted != "default":
            if self._language is PYTHON and not (base.path or name.symbol.path):
                return name  # `import new` is written as the references need it
            local = wanted if self._is_free(wanted, base) and (name.symbol.path or self._language is PYTHON) else local
        rebound = ImportedName(local, base, name.only_type)
        names = self._names[statement]
        if local != name.local and any(rebound in listed for listed in self._names.values()):
            return name
        names[names.index(name)] = rebound
        return rebound

    def _is_free(self, local: str, symbol: Symbol) -> bool:
        imported = [name for names in (*self._names.values(), self._unplaced) for name in names]
        same = [name for name in imported if name.local.partition(".")[0] == local]
        if same:
            return all(
                name.symbol == symbol
                or (self._language is PYTHON and name.local == name.symbol.module and not symbol.path)
                for name in same
            )
        scopes = self._source.scopes
        return not (scopes.declares(local) or any(node.text() == local for node in scopes.uses))

    def _expression_for(self, node: SgNode, symbol: Symbol, near: Binding | None) -> str:
        """An expression for the symbol at this place. It adds an import if none leads there."""
        visible = [statement for statement in self._statements if self._sees(node, statement)]
        known = [(statement, name) for statement in visible for name in self._names[statement]]
        reference = self._source.references.get(node)
        if near and reference and reference.via == near and reference.symbol == symbol:
            self._needed.add(near)
            return node.text()
        for statement, name in ([near] if near else []) + known:
            steps, own = symbol.steps(self._language), name.symbol.steps(self._language)
            is_near = (statement, name) == near
            if is_near and not name.symbol.path and near != (reference and reference.via):
                steps = symbol.key(self._language)
            leads = starts(steps, own) and len(own) >= len(Symbol(symbol.module).steps(self._language))
            if leads and not name.symbol.path and self._may_be_in_submodule(symbol):
                leads = bool(reference and starts(reference.symbol.steps(PYTHON), steps[: len(own) + 1]))
            if leads and (is_near or self._means(node, statement, name)):
                self._needed.add((statement, name))
                return ".".join([name.local, *steps[len(own) :]])
        return self._add_import(
            symbol, near or next((pair for pair in self._ours if pair[0] in visible), None), visible
        )

    def _may_be_in_submodule(self, symbol: Symbol) -> bool:
        """Whether a Python symbol may lie in a submodule, which importing its package may not load."""
        return self._language is PYTHON and len(symbol.path) > 1 and symbol.path[0].islower()

    def _sees(self, node: SgNode, statement: Statement) -> bool:
        usable = statement.form in ("python", "import", "require", "await import")
        return usable and self._source.scopes.scope_of(statement.node) in node.ancestors()

    def _means(self, node: SgNode, statement: Statement, name: ImportedName) -> bool:
        variable = self._source.scopes.find(node, name.local.partition(".")[0])
        return not name.only_type and (variable is None or any(pair[0] is statement for pair in variable.imported))

    def _add_import(self, symbol: Symbol, near: Binding | None, visible: list[Statement]) -> str:
        whole = not symbol.path or bool(
            near and self._language is PYTHON and not near[1].symbol.path and len(symbol.path) == 1
        )
        base = Symbol(symbol.module, () if whole else symbol.path[:1])
        stem = re.sub(r"\W", "_", posixpath.basename(symbol.module))
        module_name = symbol.module if self._language is PYTHON else stem
        wanted = module_name if base.path in ((), DEFAULT) else base.path[0]
        local = wanted
        while not self._is_free(local.partition(".")[0], base):
            local = f"{wanted.replace('.', '_')}_" if local == wanted else f"{local}_"
        name = ImportedName(local, base)
        same = [s for s in visible if any(n.symbol.module == base.module and n.symbol.path for n in self._names[s])]
        preferred = (same if base.path else []) + ([near[0]] if near else [])
        if statement := next(iter(preferred + visible), None):
            self._names[statement].append(name)
            self._needed.add((statement, name))
        else:
            self._unplaced.append(name)
        return ".".join([local, *symbol.path[len(base.path) :]])

    def _import_edits(self) -> Iterator[Edit]:
        text = self._source.text
        for statement, names in self._names.items():
            if names != statement.names:
                yield imports.rewrite(text, statement, names)
        if self._unplaced:
            body = syntax.parts(self._source.root)
            code = next(node for node in body if not _is_preamble(node))
            is_module = self._source.grammar != "javascript" or any(n.kind().endswith("port_statement") for n in body)
            form, template = ("import", "{};") if is_module else ("require", "const {};")
            if self._language is PYTHON:
                form, template = "python", "{}"
            lines = map(template.format, imports.write(form, self._unplaced, self._quote))
            start, newline = syntax.span(code)[0], syntax.newline_of(text)
            yield Edit(start, start, "".join(line + newline for line in lines))


def _is_type(reference: Reference) -> bool:
    return syntax.nearest(reference.node, _ANNOTATIONS) is not None


def _is_preamble(node: SgNode) -> bool:
    says = node.kind() == "expression_statement" and syntax.parts(node)[0].kind() == "string"
    return says or node.kind() in ("hash_bang_line", "future_import_statement")


def _owner_of(symbol: Symbol, tail: tuple[str, ...]) -> Symbol | None:
    """The symbol without the members in `tail`, or None if it does not end in them."""
    if not tail:
        return symbol
    return Symbol(symbol.module, symbol.path[: -len(tail)]) if symbol.path[-len(tail) :] == tail else None


def _renaming(node: SgNode, text: str) -> Iterator[Edit]:
    """The edit that replaces a name. One that is also a key or an export keeps that role."""
    above = node.parent()
    if text == node.text():
        return
    if node.kind() == "shorthand_property_identifier":
        yield syntax.replacing(node, f"{node.text()}: {text}")
    elif above and above.kind() == "export_specifier":
        if "." not in text:
            yield syntax.replacing(node, text if above.field("alias") else f"{text} as {node.text()}")
    else:
        yield syntax.replacing(node, text)
