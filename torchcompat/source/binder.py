"""One pass over a file that gives each name its `binding`, and lists the nodes that a pattern may be about."""

import ast
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple

from .kinds import ONLY_OF_TENSORS
from .nodes import CONSTANTS, NAME, Node, literal
from .scopes import Either, Imported, Index, Module, Parameter, Part, Place, Scope, Unbound

_ABSENT: Any = object()
_LEAVES = ast.Return, ast.Continue, ast.Break
Bindings = Dict[str, Any]


class Binder:
    """Follows statements in order. A function's body waits until the scope around it is complete."""

    def __init__(self, module: Module):
        self.module, self.index = module, Index()
        self.scope, self.place = module.scope, Place(module, None)
        self._trail: List[Tuple[Scope, str, Any]] = []
        self._waiting: List[Tuple[Scope, Place]] = []
        self._globals: List[str] = []
        self._lazy_annotations = False

    def read(self, cells: Sequence[Tuple[Optional[int], Node]], bodies: bool = True) -> Index:
        """Without the `bodies` of functions, it is what runs as the file loads."""
        for cell, tree in cells:
            self.place = Place(self.module, cell)
            self._block(tree.body)
        for scope, place in self._waiting if bodies else ():  # It grows as inner functions are met.
            self.scope, self.place, self._globals, self._trail = scope, place, [], []
            body = self.scope.node.body
            self._block(body if isinstance(body, list) else [ast.Return(value=body)])
        self.module.imports_torch = any(each.path.partition(".")[0] == "torch" for _, each in self.index.imports)
        return self.index

    def visit(self, *nodes: Node) -> None:
        for node in nodes:
            if type(node) in _VISITORS:
                _VISITORS[type(node)](self, node)

    def _children(self, node: Node) -> None:
        for field in node._fields:
            value = getattr(node, field, None)
            for child in value if type(value) is list else (value,):
                if type(child) in _VISITORS:
                    _VISITORS[type(child)](self, child)

    def _block(self, statements: List[Node]) -> None:
        place = self.place
        for statement in statements:
            self.visit(statement)
            if type(statement) is ast.If and isinstance(statement.body[-1], _LEAVES):
                self.place = self.place.under(statement.test)
            elif type(statement) is ast.Try and isinstance(statement.body[-1], ast.Return):
                self.place = self.place.under(statement)  # What follows is the fallback.
        self.place = place

    def _bind(self, name: str, binding: Any) -> None:
        scope = self.module.scope if name in self._globals else self.scope
        self._trail.append((scope, name, scope.names.get(name, _ABSENT)))
        scope.names[name] = binding

    def _branch(self, statements: List[Node], guard: Node) -> Optional[Bindings]:
        """Read them, and take back what they bind. None if they never reach their end."""
        mark, place = len(self._trail), self.place
        self.place = place if guard is None else place.under(guard)
        self._block(statements)
        self.place = place
        changes = self._trail[mark:]
        del self._trail[mark:]
        bound = {name: scope.names[name] for scope, name, _ in changes}
        for scope, name, before in reversed(changes):
            if before is _ABSENT:
                del scope.names[name]
            else:
                scope.names[name] = before
        return None if statements and isinstance(statements[-1], (ast.Raise, *_LEAVES)) else bound

    def _join(self, *branches: Optional[Bindings]) -> None:
        open_ended = [branch for branch in branches if branch is not None]
        for name in set().union(*open_ended):
            options = [branch.get(name, self.scope.names.get(name, _ABSENT)) for branch in open_ended]
            options = [option for option in options if option is not _ABSENT]
            self._bind(name, options[0] if len(options) == 1 else Either(options))

    def _assign(self, target: Node, value: Node) -> None:
        if type(target) is ast.Name:
            self._bind(target.id, value)
        elif type(target) in (ast.Tuple, ast.List):
            paired = type(value) in (ast.Tuple, ast.List) and len(value.elts) == len(target.elts)
            for position, element in enumerate(target.elts):
                self._assign(element, value.elts[position] if paired else value and Part(value, position))
        else:
            self.visit(target)
            if type(target) is ast.Attribute and self.scope.owner and getattr(target.value, "id", "") == "self":
                self.scope.owner.attributes.setdefault(target.attr, []).append(value)

    def _look_up(self, name: str) -> Any:
        scope: Optional[Scope] = self.scope
        while scope is not None:
            if name in scope.names:
                return scope.names[name]
            scope = scope.parent
        return Unbound(self.module, name)

    def _operation(self, node: Node, operator: Node) -> None:
        node.place = self.place
        self.index.operations.setdefault((type(operator), type(node) is ast.AugAssign), []).append(node)

    def _enclosing(self) -> Any:
        """A class's names are not seen from the scopes inside it."""
        return self.scope.parent if type(self.scope.node) is ast.ClassDef else self.scope

    def on_Name(self, node: Node) -> None:
        if type(node.ctx) is not ast.Load:
            return self._bind(node.id, None)
        node.binding = self._look_up(node.id)
        if type(node.binding) is Unbound and self.module.scope.stars:
            node.place = self.place
            self.index.uses.setdefault(node.id, []).append(node)

    def on_Attribute(self, node: Node) -> None:
        node.place = self.place
        (self.index.uses if type(node.ctx) is ast.Load else self.index.stores).setdefault(node.attr, []).append(node)
        self.visit(node.value)

    def on_Call(self, node: Node) -> None:
        node.place, node.scope = self.place, self.scope
        self._children(node)
        self.index.calls.append(node)
        if getattr(node.func, "attr", "") in ONLY_OF_TENSORS:
            owner = getattr(node.func.value, "binding", None)
            if type(owner) is Parameter:
                owner.function.tensors.add(owner.name)
        if getattr(node.func, "id", "") == "getattr" and len(node.args) == 2 and type(literal(node.args[1])) is str:
            self.index.uses.setdefault(literal(node.args[1]), []).append(node)

    def on_Subscript(self, node: Node) -> None:
        node.place = self.place
        self.index.subscripts.append(node)
        self._children(node)

    def on_BinOp_UnaryOp(self, node: Node) -> None:
        self._children(node)
        self._operation(node, node.op)

    def on_Compare(self, node: Node) -> None:
        self._children(node)
        self._operation(node, node.ops[0])
        if getattr(node.left, "id", "") == "__name__":
            self.module.is_script = True

    def on_BoolOp(self, node: Node) -> None:
        place = self.place
        for value in node.values:
            self.visit(value)
            self.place = self.place.under(value)
        self.place = place

    def on_IfExp(self, node: Node) -> None:
        self.visit(node.test)
        self._join(self._branch([node.body, node.orelse], node.test))

    def on_ListComp_SetComp_DictComp_GeneratorExp(self, node: Node) -> None:
        outside = self.scope, self.place, self._trail
        self.scope, self._trail = Scope(self.scope), []
        for generator in node.generators:
            self.visit(generator.iter)
            self._assign(generator.target, None)
            for test in generator.ifs:
                self.visit(test)
                self.place = self.place.under(test)
        for result in (node.key, node.value) if type(node) is ast.DictComp else (node.elt,):
            self.visit(result)
        self.scope, self.place, self._trail = outside

    def on_Assign_AnnAssign_NamedExpr(self, node: Node) -> None:
        if node.value is not None:
            self.visit(node.value)
            if type(literal(node.value)) is bool:
                node.value.set_under = self.place.guard
            for target in getattr(node, "targets", None) or [node.target]:
                self._assign(target, node.value)

    def on_AugAssign(self, node: Node) -> None:
        self.visit(node.value)
        self._operation(node, node.op)
        if type(node.target) is NAME:
            node.target.binding = self._look_up(node.target.id)
            self._bind(node.target.id, node)
        else:
            self.visit(node.target)

    def on_Return(self, node: Node) -> None:
        if node.value is not None:
            self.visit(node.value)
            self.scope.returns.append(node.value)

    def on_Assert(self, node: Node) -> None:
        node.place = self.place
        self.index.assertions.append(node)
        self._children(node)

    def on_Global(self, node: Node) -> None:
        self._globals += node.names

    def on_If(self, node: Node) -> None:
        self.visit(node.test)
        self._join(self._branch(node.body, node.test), self._branch(node.orelse, node.test))

    def on_For_AsyncFor_While(self, node: Node) -> None:
        self.visit(node.test if type(node) is ast.While else node.iter)
        if type(node) is not ast.While:
            self._assign(node.target, None)
        self._join({}, self._branch(node.body, None))
        self._block(node.orelse)

    def on_Try_TryStar(self, node: Node) -> None:
        branches = [self._branch(node.body + node.orelse, node)]
        for handler in node.handlers:
            self.visit(handler.type)
            if handler.name:
                self._bind(handler.name, None)
            branches.append(self._branch(handler.body, node))
        self._join(*branches)
        self._block(node.finalbody)

    def on_With_AsyncWith(self, node: Node) -> None:
        place = self.place
        self.visit(*node.items)
        self.place = place.under(node)
        self._block(node.body)
        self.place = place

    def on_Import(self, node: Node) -> None:
        node.place, node.scope = self.place, self.scope
        for alias in node.names:
            self.index.imports.append((node, Imported(self.module, alias.name)))
            top = alias.name.partition(".")[0]
            self._bind(alias.asname or top, Imported(self.module, alias.name if alias.asname else top))

    def on_ImportFrom(self, node: Node) -> None:
        node.place, node.scope = self.place, self.scope
        for alias in node.names:
            path = ".".join(part for part in (node.module, alias.name) if part and part != "*")
            imported = Imported(self.module, path, node.level)
            self.index.imports.append((node, imported))
            self._lazy_annotations |= path == "__future__.annotations"
            if alias.name == "*":
                self.module.scope.stars.append(imported)
            else:
                self._bind(alias.asname or alias.name, imported)

    def on_FunctionDef_AsyncFunctionDef_Lambda(self, node: Node) -> None:
        given = node.args
        inner = node.scope = Scope(self._enclosing(), node)
        inner.owner = self.scope if type(self.scope.node) is ast.ClassDef else None
        ordered = getattr(given, "posonlyargs", []) + given.args
        defaults = [None] * (len(ordered) - len(given.defaults)) + given.defaults + given.kw_defaults
        evaluated = defaults + getattr(node, "decorator_list", [])
        for position, (each, default) in enumerate(zip(ordered + given.kwonlyargs, defaults)):
            inner.names[each.arg] = Parameter(inner, each.arg, position if position < len(ordered) else None, default)
            evaluated += [] if self._lazy_annotations else [each.annotation]
        inner.names.update((each.arg, None) for each in (given.vararg, given.kwarg) if each)
        self.visit(*evaluated)
        self._waiting.append((inner, self.place))
        if type(node) is not ast.Lambda:
            self._bind(node.name, node)

    def on_ClassDef(self, node: Node) -> None:
        self.visit(*node.decorator_list, *node.bases, *node.keywords)
        scope, trail = self.scope, self._trail
        node.place, node.scope = self.place, Scope(self._enclosing(), node)
        self.scope, self._trail = node.scope, []
        self._block(node.body)
        self.scope, self._trail = scope, trail
        self.index.classes.append(node)
        self._bind(node.name, node)


def _visitors() -> Dict[type, Callable[[Binder, Node], None]]:
    """A method's name lists the kinds of node that it takes. Constants and nodes without children need none."""
    classes = {name: each for name, each in vars(ast).items() if isinstance(each, type) and issubclass(each, ast.AST)}
    visitors: Any = {each: Binder._children for each in classes.values() if each._fields and each not in CONSTANTS}
    for name, method in vars(Binder).items():
        if name.startswith("on_"):
            visitors.update((classes[kind], method) for kind in name.split("_") if kind in classes)
    return visitors


_VISITORS = _visitors()
