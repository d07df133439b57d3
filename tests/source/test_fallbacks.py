import ast
import sys
import warnings

import pytest

from torchcompat.source import blocks, fallbacks, probes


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


@pytest.mark.parametrize(
    "clause, is_a_probe",
    [
        ("except ERRORS", True),
        ("except (OSError, ONE)", True),
        ("except OTHERS", False),
        ("except* AttributeError", True),
    ],
)
def test_the_spellings_of_a_handler(clause, is_a_probe, tmp_path):
    if "*" in clause and sys.version_info < (3, 11):
        pytest.skip("needs Python 3.11")
    constants = "ERRORS = KeyError, AttributeError; ONE = AttributeError; OTHERS = (KeyError,)"
    (tmp_path / "code.py").write_text("{}\ntry:\n    torch.rfft(x)\n{}:\n    pass\n".format(constants, clause))
    assert bool(probes.probe_at(str(tmp_path / "code.py"), {}, 3, "attribute", "rfft")) == is_a_probe
