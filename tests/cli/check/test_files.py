"""No file stops a scan."""

import json
import os
import sys

import pytest

from .conftest import codes, lines

pytestmark = pytest.mark.releases(ci="1.0 1.2 1.8 2.16")
FAULT = "import torch\ntorch.qr(a)\n"


@pytest.mark.parametrize(
    "data",
    [
        FAULT.encode("utf-8-sig"),
        FAULT.encode("utf-16"),
        FAULT.replace("\n", "\r\n").encode(),
        FAULT.replace("\n", "\r").encode(),
        "# coding: shift_jis\nimport torch; torch.qr('表')".encode("shift_jis"),
        "import torch  # café\ntorch.qr('é')".encode("latin-1"),
        b"# coding: unheard-of\nimport torch; torch.qr(a)",
        b"# coding: hex\nimport torch; torch.qr(a)",
        b"import torch  # \x0c\x00\ntorch.qr('\\d')",
    ],
)
def test_encodings(check, data):
    assert lines(check(data)) == [2]


def test_python_2_is_a_finding_and_is_read(check):
    source = "import torch\nprint 'a %s' % (\n  torch.qr(a))\ntry:\n\tx = 0777L\nexcept OSError, e:\n\traise E, `e`\n"
    result = check(source + "torch.eig(a)")
    assert list(zip(lines(result), codes(result))) == [(2, "python-2"), (3, "linalg-removed"), (8, "linalg-removed")]
    assert result["unread"] == []


def test_a_statement_of_unknown_syntax_is_reported_and_the_rest_is_read(check):
    result = check(
        """\
        import torch
        match command:
            case [a, b]:
                torch.qr(a)
        def f(a, $b):
            text = '''
            )'''
            if a ?? b: pass
            else: torch.qr(a)
        broken(1,
        def g():
            torch.qr(a)
        """
    )
    assert lines(result) == [4, 9, 12]
    assert {5, 8, 10} <= {each["line"] for each in result["unread"]}


def test_async_as_a_keyword_breaks_the_file_from_python_37(check):
    source = "try:\n    x.cuda(async=True)\nexcept Exception:\n    pass"
    assert "async-keyword" in codes(check(source, "--torch", "1.6"))
    assert "async-keyword" not in codes(check(source, "--torch", "1.0"))


@pytest.mark.parametrize(
    "source",
    [
        "x = " + "(" * 5000 + ")" * 5000,
        "x = " + "a + " * 100000 + "a",
        "x = a" + ".f()" * 30000,
        "if a: pass\n" + "elif a: pass\n" * 1000,
        "".join(" " * depth + "if a:\n" for depth in range(300)),
        "x = a.byte()\n" + "x = x.contiguous()\n" * 6000 + "y.masked_fill(x, 0)",
        "try: x = 1\nexcept A: pass\nexcept B: pass\n" * 200 + "if x: import imp",
        "class A(A): pass\ndef f(x): return f(x)\nf(A())",
    ],
    ids=["brackets", "sum", "calls", "elif", "blocks", "assignments", "branches", "cycles"],
)
def test_deep_nesting(check, source):
    result = check({"deep.py": source, "last.py": FAULT})
    assert result["findings"][-1]["file"] == "last.py"


def test_environments_hidden_folders_and_excluded_files_are_skipped(check):
    skipped = ["env/lib/a.py", "conda/a.py", ".git/a.py", "lib/site-packages/a.py", "old/a.py", "src/a_pb2.py"]
    files = {"env/pyvenv.cfg": "", "conda/conda-meta/history": "", **dict.fromkeys(skipped + ["src/a.py"], FAULT)}
    result = check(files, "--exclude", "old/", "--exclude", "*_pb2.py")
    assert [each["file"] for each in result["findings"]] == [os.path.join("src", "a.py")]


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and pipes")
def test_loops_dangling_links_and_pipes(check, repository):
    repository({"src/a.py": FAULT})
    for name, to in (("src/up", ".."), ("alias", "src"), ("self.py", "self.py"), ("gone.py", "nowhere")):
        os.symlink(to, name)
    os.mkfifo("pipe.py")
    result = check({})
    assert [each["file"] for each in result["findings"]] == ["src/a.py"]
    assert sorted(each["file"] for each in result["unread"]) == ["gone.py", "pipe.py", "self.py"]


def notebook(*cells):
    content = [{"cell_type": "markdown", "source": "torch.qr(a)"}]
    content += [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]
    return json.dumps({"cells": content, "metadata": {}, "nbformat": 4})


def test_notebooks(check):
    cells = [
        "%matplotlib inline\n!echo don't ( \\\n  stop\nimport torch as th\nfiles = !ls\nth.qr?\npip install torch",
        "%%bash\nth.qr(a)",
        "%%time\nfor a in b:\n    !ls\n    %time q = th.qr(a)\nc = (a\n% th.eig(a))",
        "  th.qr(a)",
    ]
    result = check({"a.ipynb": notebook(*cells)})
    assert [(each["cell"], each["line"]) for each in result["findings"]] == [(4, 4), (4, 6), (5, 1)]
    assert result["unread"] == []


@pytest.mark.parametrize("text", ["", "<<<<<<< HEAD", "[]", '{"cells": [1]}', '{"cells": 3}', "[" * 100000], ids=len)
def test_a_damaged_notebook_is_reported_and_fails_the_check(check, text):
    result = check({"a.ipynb": text, "b.py": "x = 1"})
    assert ([each["file"] for each in result["unread"]], result["files"], result["status"]) == (["a.ipynb"], 1, 1)
