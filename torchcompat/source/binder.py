"""One pass over a file, which ties each name to what it was assigned and lists the nodes that patterns may match.

It adds attributes to the nodes: `binding` to a variable that is read, `place` to each node that it lists, and `scope`
to a call, an import, a function or a class. `scopes` describes what they hold.
"""

import ast
from collections import deque
from typing import Any, Callable, Deque, Dict, List, NamedTuple, Optional, Sequence, Tuple

from .kinds import ONLY_OF_TENSORS
from .nodes import CONSTANTS, NAME, Node, attribute_name, binding_of, is_main_test, literal, variable_name
from .scopes import Either, Imported, Index, Module, Parameter, Place, Scope, Unbound, Unpacked

#: Stands for the binding of a name that has none yet. None is taken: it is the binding of an unknown value.
_ABSENT: Any = object()
_JUMPS = ast.Return, ast.Continue, ast.Break
Bindings = Dict[str, Any]


class _Assignment(NamedTuple):
    """What it takes to undo the binding of a name."""

    scope: Scope
    name: str
    earlier_binding: Any


class Binder:
    """Visits statements in the order in which they run.

    A function's body is visited after the scope around it, since it may use names that are assigned further down.
    """

    def __init__(self, module: Module):
        self.module = module
        self.index = Index()
        #: Those of the node that is being visited.
        self.scope = module.scope
        self.place = Place(module, None)
        #: The assignments made so far. Those of one branch are undone before the next branch is visited.
        self._assignments: List[_Assignment] = []
        self._unvisited_functions: Deque[Tuple[Scope, Place]] = deque()
        #: The names in the `global` statements of the current function.
        self._globals: List[str] = []
        self._evaluates_annotations = True

    def read(self, cells: Sequence[Tuple[Optional[int], Node]], bodies: bool = True) -> Index:
        """`cells` are a notebook's numbered trees, or a file's one tree with the number None.

        Without the `bodies` of functions, the index holds only what runs as the file is imported.
        """
        for cell, tree in cells:
            self.place = Place(self.module, cell)
            self._visit_block(tree.body)
        while bodies and self._unvisited_functions:
            self._visit_function_body(*self._unvisited_functions.popleft())
        packages = {imported.path.partition(".")[0] for _, imported in self.index.imports}
        self.module.imports_torch = "torch" in packages
        return self.index

    def visit(self, *nodes: Node) -> None:
        """Literals, and anything that is no node, are skipped."""
        for node in nodes:
            if type(node) in _VISITORS:
                _VISITORS[type(node)](self, node)

    def visit_children(self, node: Node) -> None:
        for field in node._fields:
            value = getattr(node, field, None)
            children = value if type(value) is list else (value,)
            for child in children:
                if type(child) in _VISITORS:
                    _VISITORS[type(child)](self, child)

    def _visit_function_body(self, scope: Scope, place: Place) -> None:
        self.scope = scope
        self.place = place
        self._globals = []
        self._assignments = []
        if type(scope.node) is ast.Lambda:
            self._visit_block([ast.Return(value=scope.node.body)])
        else:
            self._visit_block(scope.node.body)

    def _visit_block(self, statements: List[Node]) -> None:
        outer_place = self.place
        for statement in statements:
            self.visit(statement)
            if type(statement) is ast.If and isinstance(statement.body[-1], _JUMPS):
                # The rest of the block runs only if the test fails, as an `else` would.
                self.place = self.place.under(statement.test)
            elif type(statement) is ast.Try and isinstance(statement.body[-1], ast.Return):
                # The rest of the block runs only after an error, as a handler would.
                self.place = self.place.under(statement)
        self.place = outer_place

    def _visit_branch(self, statements: List[Node], condition: Node) -> Optional[Bindings]:
        """Visit statements that may not run, undo their assignments, and return what they bound.

        The result is None if they end by raising or jumping, since the next statement then never sees their names.
        """
        first_assignment = len(self._assignments)
        outer_place = self.place
        if condition is not None:
            self.place = outer_place.under(condition)
        self._visit_block(statements)
        self.place = outer_place

        assignments = self._assignments[first_assignment:]
        del self._assignments[first_assignment:]
        bindings = {each.name: each.scope.names[each.name] for each in assignments}
        for scope, name, earlier_binding in reversed(assignments):
            if earlier_binding is _ABSENT:
                del scope.names[name]
            else:
                scope.names[name] = earlier_binding

        if statements and isinstance(statements[-1], (ast.Raise, *_JUMPS)):
            return None
        return bindings

    def _merge_branches(self, *branches: Optional[Bindings]) -> None:
        """Bind each name that some branch binds to all that it may hold after one of the branches has run."""
        completed = [branch for branch in branches if branch is not None]
        for name in set().union(*completed):
            earlier_binding = self.scope.names.get(name, _ABSENT)
            options = [branch.get(name, earlier_binding) for branch in completed]
            options = [option for option in options if option is not _ABSENT]
            self._bind(name, options[0] if len(options) == 1 else Either(options))

    def _bind(self, name: str, binding: Any) -> None:
        scope = self.module.scope if name in self._globals else self.scope
        self._assignments.append(_Assignment(scope, name, scope.names.get(name, _ABSENT)))
        scope.names[name] = binding

    def _assign(self, target: Node, value: Node) -> None:
        """`value` is None where it is unknown, as for the variable of a loop."""
        if type(target) is ast.Name:
            self._bind(target.id, value)
        elif type(target) in (ast.Tuple, ast.List):
            self._unpack(target.elts, value)
        else:
            self.visit(target)
            if type(target) is ast.Attribute and self.scope.class_scope and variable_name(target.value) == "self":
                self.scope.class_scope.attributes.setdefault(target.attr, []).append(value)

    def _unpack(self, targets: List[Node], value: Node) -> None:
        has_an_element_for_each = type(value) in (ast.Tuple, ast.List) and len(value.elts) == len(targets)
        for position, target in enumerate(targets):
            if has_an_element_for_each:
                self._assign(target, value.elts[position])
            elif value is None:
                self._assign(target, None)
            else:
                self._assign(target, Unpacked(value, position))

    def _look_up(self, name: str) -> Any:
        scope: Optional[Scope] = self.scope
        while scope is not None:
            if name in scope.names:
                return scope.names[name]
            scope = scope.parent
        return Unbound(self.module, name)

    def _list_operation(self, node: Node, operator: Node) -> None:
        node.place = self.place
        is_in_place = type(node) is ast.AugAssign
        self.index.operations.setdefault((type(operator), is_in_place), []).append(node)

    def _new_scope(self, node: Node) -> Scope:
        """A function or class inside a class does not see the names of that class."""
        parent = self.scope.parent if type(self.scope.node) is ast.ClassDef else self.scope
        return Scope(parent, node)

    def visit_name(self, node: Node) -> None:
        if type(node.ctx) is not ast.Load:
            self._bind(node.id, None)
            return
        node.binding = self._look_up(node.id)
        if type(node.binding) is Unbound and self.module.scope.star_imports:
            node.place = self.place
            self.index.uses.setdefault(node.id, []).append(node)

    def visit_attribute(self, node: Node) -> None:
        node.place = self.place
        table = self.index.uses if type(node.ctx) is ast.Load else self.index.stores
        table.setdefault(node.attr, []).append(node)
        self.visit(node.value)

    def visit_call(self, node: Node) -> None:
        node.place = self.place
        node.scope = self.scope
        self.visit_children(node)
        self.index.calls.append(node)
        if attribute_name(node.func) in ONLY_OF_TENSORS:
            receiver = binding_of(node.func.value)
            if type(receiver) is Parameter:
                receiver.function.tensor_parameters.add(receiver.name)
        # Without a default, `getattr(torch, "rfft")` fails just as `torch.rfft` does.
        if variable_name(node.func) == "getattr" and len(node.args) == 2:
            name = literal(node.args[1])
            if type(name) is str:
                self.index.uses.setdefault(name, []).append(node)

    def visit_subscript(self, node: Node) -> None:
        node.place = self.place
        self.index.subscripts.append(node)
        self.visit_children(node)

    def visit_operation(self, node: Node) -> None:
        self.visit_children(node)
        self._list_operation(node, node.op)

    def visit_comparison(self, node: Node) -> None:
        self.visit_children(node)
        self._list_operation(node, node.ops[0])
        if is_main_test(node):
            self.module.is_script = True

    def visit_and_or(self, node: Node) -> None:
        """Each operand is a condition of those after it."""
        outer_place = self.place
        for operand in node.values:
            self.visit(operand)
            self.place = self.place.under(operand)
        self.place = outer_place

    def visit_conditional_expression(self, node: Node) -> None:
        self.visit(node.test)
        self._merge_branches(self._visit_branch([node.body, node.orelse], node.test))

    def visit_comprehension(self, node: Node) -> None:
        outer_scope, outer_place, outer_assignments = self.scope, self.place, self._assignments
        self.scope = Scope(outer_scope)
        self._assignments = []
        for generator in node.generators:
            self.visit(generator.iter)
            self._assign(generator.target, None)
            for test in generator.ifs:
                self.visit(test)
                self.place = self.place.under(test)
        if type(node) is ast.DictComp:
            self.visit(node.key, node.value)
        else:
            self.visit(node.elt)
        self.scope, self.place, self._assignments = outer_scope, outer_place, outer_assignments

    def visit_assignment(self, node: Node) -> None:
        if node.value is None:  # A bare annotation, such as `x: int`.
            return
        self.visit(node.value)
        if type(literal(node.value)) is bool:
            # A later test of a flag such as `HAS_APEX = True` stands for the condition under which it was set.
            node.value.set_under = self.place.condition
        targets = node.targets if type(node) is ast.Assign else [node.target]
        for target in targets:
            self._assign(target, node.value)

    def visit_augmented_assignment(self, node: Node) -> None:
        self.visit(node.value)
        self._list_operation(node, node.op)
        if type(node.target) is NAME:
            node.target.binding = self._look_up(node.target.id)
            self._bind(node.target.id, node)
        else:
            self.visit(node.target)

    def visit_return(self, node: Node) -> None:
        if node.value is not None:
            self.visit(node.value)
            self.scope.returns.append(node.value)

    def visit_assert(self, node: Node) -> None:
        node.place = self.place
        self.index.assertions.append(node)
        self.visit_children(node)

    def visit_global(self, node: Node) -> None:
        self._globals += node.names

    def visit_if(self, node: Node) -> None:
        self.visit(node.test)
        if_true = self._visit_branch(node.body, node.test)
        if_false = self._visit_branch(node.orelse, node.test)
        self._merge_branches(if_true, if_false)

    def visit_loop(self, node: Node) -> None:
        if type(node) is ast.While:
            self.visit(node.test)
        else:
            self.visit(node.iter)
            self._assign(node.target, None)
        if_never_entered: Bindings = {}
        self._merge_branches(if_never_entered, self._visit_branch(node.body, None))
        self._visit_block(node.orelse)

    def visit_try(self, node: Node) -> None:
        branches = [self._visit_branch(node.body + node.orelse, node)]
        for handler in node.handlers:
            self.visit(handler.type)
            if handler.name:
                self._bind(handler.name, None)
            branches.append(self._visit_branch(handler.body, node))
        self._merge_branches(*branches)
        self._visit_block(node.finalbody)

    def visit_with(self, node: Node) -> None:
        outer_place = self.place
        self.visit(*node.items)
        self.place = outer_place.under(node)
        self._visit_block(node.body)
        self.place = outer_place

    def visit_import(self, node: Node) -> None:
        node.place = self.place
        node.scope = self.scope
        for alias in node.names:
            self.index.imports.append((node, Imported(self.module, alias.name)))
            if alias.asname:
                self._bind(alias.asname, Imported(self.module, alias.name))
            else:  # `import a.b` binds `a`.
                package = alias.name.partition(".")[0]
                self._bind(package, Imported(self.module, package))

    def visit_import_from(self, node: Node) -> None:
        node.place = self.place
        node.scope = self.scope
        for alias in node.names:
            path = ".".join(part for part in (node.module, alias.name) if part and part != "*")
            imported = Imported(self.module, path, node.level)
            self.index.imports.append((node, imported))
            if path == "__future__.annotations":
                self._evaluates_annotations = False
            if alias.name == "*":
                self.module.scope.star_imports.append(imported)
            else:
                self._bind(alias.asname or alias.name, imported)

    def visit_function(self, node: Node) -> None:
        """Only the defaults, decorators and annotations run at the definition. The body is visited later."""
        scope = node.scope = self._new_scope(node)
        if type(self.scope.node) is ast.ClassDef:
            scope.class_scope = self.scope

        signature = node.args
        positional = getattr(signature, "posonlyargs", []) + signature.args
        named = positional + signature.kwonlyargs
        required = len(positional) - len(signature.defaults)
        defaults = [None] * required + signature.defaults + signature.kw_defaults
        for number, (parameter, default) in enumerate(zip(named, defaults)):
            position = number if number < len(positional) else None
            scope.names[parameter.arg] = Parameter(scope, parameter.arg, position, default)
        for starred in (signature.vararg, signature.kwarg):
            if starred is not None:
                scope.names[starred.arg] = None

        self.visit(*defaults, *getattr(node, "decorator_list", []))
        if self._evaluates_annotations:
            self.visit(*[parameter.annotation for parameter in named])
        self._unvisited_functions.append((scope, self.place))
        if type(node) is not ast.Lambda:
            self._bind(node.name, node)

    def visit_class(self, node: Node) -> None:
        self.visit(*node.decorator_list, *node.bases, *node.keywords)
        node.place = self.place
        node.scope = self._new_scope(node)

        outer_scope, outer_assignments = self.scope, self._assignments
        self.scope = node.scope
        self._assignments = []
        self._visit_block(node.body)
        self.scope, self._assignments = outer_scope, outer_assignments

        self.index.classes.append(node)
        self._bind(node.name, node)


Visitor = Callable[[Binder, Node], None]
#: The classes are given by name, since older Pythons lack NamedExpr and TryStar.
_VISITORS_BY_NAME: Dict[str, Visitor] = {
    "Name": Binder.visit_name,
    "Attribute": Binder.visit_attribute,
    "Call": Binder.visit_call,
    "Subscript": Binder.visit_subscript,
    "BinOp UnaryOp": Binder.visit_operation,
    "Compare": Binder.visit_comparison,
    "BoolOp": Binder.visit_and_or,
    "IfExp": Binder.visit_conditional_expression,
    "ListComp SetComp DictComp GeneratorExp": Binder.visit_comprehension,
    "Assign AnnAssign NamedExpr": Binder.visit_assignment,
    "AugAssign": Binder.visit_augmented_assignment,
    "Return": Binder.visit_return,
    "Assert": Binder.visit_assert,
    "Global": Binder.visit_global,
    "If": Binder.visit_if,
    "For AsyncFor While": Binder.visit_loop,
    "Try TryStar": Binder.visit_try,
    "With AsyncWith": Binder.visit_with,
    "Import": Binder.visit_import,
    "ImportFrom": Binder.visit_import_from,
    "FunctionDef AsyncFunctionDef Lambda": Binder.visit_function,
    "ClassDef": Binder.visit_class,
}


def _visitors_by_class() -> Dict[type, Visitor]:
    """Literals and nodes without children get no visitor, which saves a call for each of them."""
    classes = {name: each for name, each in vars(ast).items() if isinstance(each, type) and issubclass(each, ast.AST)}
    visitors: Dict[type, Visitor] = {}
    for node_class in classes.values():
        if node_class._fields and node_class not in CONSTANTS:
            visitors[node_class] = Binder.visit_children
    for names, visitor in _VISITORS_BY_NAME.items():
        for name in names.split():
            if name in classes:
                visitors[classes[name]] = visitor
    return visitors


_VISITORS = _visitors_by_class()
