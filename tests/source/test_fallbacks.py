import ast
import warnings

import pytest

from torchcompat.source import blocks, fallbacks


@pytest.mark.parametrize(
    "block, survives",
    [
        ("try: x\nexcept (OSError, builtins.ImportError): pass", [True]),
        ("try: x\nexcept ImportError: log(); raise", [False]),
        ("try: x\nexcept ImportError: sys.exit(1)\nexcept: pass", [False, True]),
        ("with lock, contextlib.suppress(ImportError): x", [True]),
        ("try: x\nexcept KeyError: pass", []),
        ("with raises(ImportError): x", []),
        ("if x: pass", []),
    ],
)
def test_which_blocks_survive_a_failed_import(block, survives):
    catches = fallbacks.catches(ast.parse(block).body[0])
    assert [each.survives for each in catches if each.errors & {"ImportError", "Exception"}] == survives


def test_a_files_own_warnings_are_not_repeated_and_a_broken_file_is_empty():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(blocks.parse(r"pattern = '\d'").body) == 1
    assert blocks.parse("print 1").body == blocks.parse("\0").body == []
