"""Imports that the program can do without.

After `try: from apex import amp`, a program works bare in float32, and with a stand-in would silently train in half. So
such an import fails, as the probe rule has it. If the user has asked for the stand-in by name, it succeeds, provided
that the stand-in has all that the file goes on to use.
"""

import ast
from types import FrameType
from typing import Any, Dict, Iterator, List, Optional, Set

from torchcompat.engine import probes
from torchcompat.engine.callers import instruction_of, is_users
from torchcompat.source.blocks import parse, source_of
from torchcompat.source.fallbacks import MISSING_MODULE, blocks_around, fallback_for
from torchcompat.source.probes import probe_in

from .catalogue import Catalogue


def keeps_its_fallback(frame: FrameType, catalogue: Catalogue, patch: Any) -> bool:
    """Whether the line at `frame` is an optional import that should fail."""
    tree = parse(source_of(frame.f_code.co_filename, frame.f_globals))
    block = _optional_block_of_import(tree, frame.f_lineno, catalogue.package)
    if block is not None:
        if not _stand_in_would_serve(tree, block, catalogue):
            return True
        if not patch.named:  # The report then tells the user that they could ask for it.
            probes.answered[frame.f_code.co_filename, catalogue.package] = probe_in(block, catalogue.package), patch
        return not patch.named
    if catalogue.changes_results and not patch.named and _is_survived_further_out(frame, catalogue.package, patch):
        return True
    return probes.caller_has_fallback(patch, catalogue.package, frame)  # As `importlib.import_module` in a `try` is.


def _optional_block_of_import(tree: ast.AST, line: int, package: str) -> Optional[ast.AST]:
    """If this line imports the package, the outermost statement around it that survives an ImportError."""
    for block in reversed(blocks_around(tree, line)):
        is_the_import = any(_paths(node, package) and _spans(node, line) for node in _nodes_in_body(block))
        if is_the_import and fallback_for(MISSING_MODULE, [block]):
            return block  # type: ignore[no-any-return]
    return None


def _stand_in_would_serve(tree: ast.AST, block: ast.AST, catalogue: Catalogue) -> bool:
    """Whether it has all that the file uses, leaving aside its other optional blocks, and is better than none."""
    optional_blocks = [node for node in ast.walk(tree) if fallback_for(MISSING_MODULE, [node])]
    in_other_blocks = {node for other in optional_blocks for node in _nodes_in_body(other)} - _nodes_in_body(block)
    used = list(_uses([node for node in ast.walk(tree) if node not in in_other_blocks], catalogue.package))
    parts = filter(None, map(catalogue.part_of, used))
    return all(map(catalogue.has, used)) and any(part.preferred for part in parts)


def _is_survived_further_out(frame: Any, package: str, patch: Any) -> bool:
    """As in `try: from mixed import amp`, where that module imports apex. A catch-all around a call does not count."""
    while frame is not None:
        file = frame.f_code.co_filename
        tree = parse(source_of(file, frame.f_globals) if is_users(file) else "")
        fallback = fallback_for(MISSING_MODULE, blocks_around(tree, frame.f_lineno))
        if fallback and (fallback.catch.errors & MISSING_MODULE or instruction_of(frame) == "IMPORT_NAME"):
            probes.answered[file, package] = probe_in(fallback.block, package), patch
            return True
        frame = frame.f_back
    return False


def _spans(node: ast.AST, line: int) -> bool:
    first = getattr(node, "lineno")
    return bool(first <= line <= getattr(node, "end_lineno", first))


def _nodes_in_body(block: Any) -> Set[ast.AST]:
    return {node for statement in block.body for node in ast.walk(statement)}


def _paths(node: ast.AST, package: str) -> List[str]:
    """What an import statement takes from the package, one path for each of its names."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names if alias.name.partition(".")[0] == package]
    if isinstance(node, ast.ImportFrom) and not node.level and str(node.module).partition(".")[0] == package:
        return ["{}.{}".format(node.module, alias.name).replace(".*", "") for alias in node.names]
    return []


def _uses(nodes: List[ast.AST], package: str) -> Iterator[str]:
    """The dotted names in the package that these nodes import or read."""
    bound: Dict[str, str] = {}
    for node in nodes:
        paths = _paths(node, package)
        yield from paths
        if isinstance(node, ast.ImportFrom):
            bound.update((alias.asname or alias.name, path) for alias, path in zip(node.names, paths))
        elif isinstance(node, ast.Import):
            ours = (alias for alias in node.names if alias.name in paths)
            bound.update((alias.asname, alias.name) if alias.asname else (package, package) for alias in ours)
    for node in nodes:
        suffix = ""
        while isinstance(node, ast.Attribute):
            suffix = "." + node.attr + suffix
            node = node.value
        if isinstance(node, ast.Name) and node.id in bound:
            yield bound[node.id] + suffix
