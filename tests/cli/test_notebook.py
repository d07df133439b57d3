"""`torchcompat run demo.ipynb`."""

from importlib.util import find_spec

import pytest

from tests.cli.check.test_files import notebook
from tests.processes import python, write

needs_ipython = pytest.mark.skipif(find_spec("IPython") is None, reason="needs IPython")


def run(folder, *cells):
    (folder / "demos").mkdir(exist_ok=True)
    write(folder / "demos" / "demo.ipynb", notebook(*cells))
    return python("-m", "torchcompat", "run", "demos/demo.ipynb", "first", cwd=folder)


@needs_ipython
def test_cells_magics_and_shell_lines_run_in_the_notebooks_folder(tmp_path):
    done = run(
        tmp_path,
        "%matplotlib qt\nimport os, sys",
        "%%writefile voice.py\nRATE = 21",
        "import voice\n!echo shell {voice.RATE * 2}",
        "print(os.environ['MPLBACKEND'], sys.argv[1:], os.path.basename(os.getcwd()))",
        "import torch\ntorch.rfft(torch.ones(4), 1).dim() * 50",
    )
    assert done.returncode == 0, done.stderr
    lines = [line.strip() for line in done.stdout.split("\n")]
    assert lines[-4:-1] == [
        "shell 42",
        "agg ['first'] demos",
        "100",
    ]


@needs_ipython
@pytest.mark.parametrize(
    "cell, shown",
    [
        ("x = 1\nx / 0", 'File "<demo.ipynb, cell 3>", line 2'),
        ("def broken(:", "SyntaxError"),
        ("%%capture\n{}['key']", "KeyError"),
        ("%no_such_magic", "no_such_magic"),
    ],
)
def test_a_failure_names_its_cell_and_stops(tmp_path, cell, shown):
    done = run(tmp_path, "print('began')", cell, "print('went on')")
    assert (done.returncode, done.stdout) == (1, "began\n")
    assert "demos/demo.ipynb: cell 3 failed" in done.stderr and shown in done.stderr


@needs_ipython
def test_a_failure_ends_with_the_hint_that_a_script_gets(tmp_path):
    done = run(tmp_path, "import torch", "torch.ones(1).cuda(99)")
    write(tmp_path / "demo.py", "import torch\ntorch.ones(1).cuda(99)")
    script = python("-m", "torchcompat", "run", "demo.py", cwd=tmp_path)
    assert done.stderr.splitlines()[-1] == script.stderr.splitlines()[-1]
    assert done.stderr.count("--device") == script.stderr.count("--device")


@needs_ipython
def test_a_failing_exit_names_its_cell(tmp_path):
    done = run(tmp_path, "exit(3)", "print('went on')")
    assert (done.returncode, done.stdout) == (1, "") and "cell 2 failed: it exited with 3" in done.stderr


@pytest.mark.skipif(find_spec("IPython") is not None, reason="IPython is installed")
def test_without_ipython_it_says_how_to_get_it(tmp_path):
    done = run(tmp_path, "print(1)")
    assert done.returncode == 2 and "pip install ipython" in done.stderr.lower()


@pytest.mark.parametrize("text, message", [('{"cells": [', "not JSON"), ("[]", "no list of cells"), (None, "No such")])
def test_a_damaged_notebook_is_a_clear_error(tmp_path, text, message):
    if text is not None:
        write(tmp_path / "demo.ipynb", text)
    done = python("-m", "torchcompat.cli.notebook", "demo.ipynb", cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr
