"""The docs follow the records, their links lead somewhere, and their examples run."""

import re
import shlex
import shutil
import subprocess

import pytest

import torchcompat
from docs.patch_table import PAGE, updated

from .matrix import ENVIRONMENTS
from .processes import ROOT, python, write

pytestmark = pytest.mark.releases(ci="1.0 1.8")
PAGES = [ROOT / "README.md"] + sorted((ROOT / "docs").rglob("*.md"))
TUTORIAL = ROOT / "docs" / "dev" / "adding-a-patch.md"
# These install, test or time the project, and each has tests of its own.
RUN_ELSEWHERE = r"python3 -m (venv|docs\.)|\S*python3? (tests/|-m tests\.|-m benchmarks)|bash \.ci"
RUN_ELSEWHERE += r"|torchcompat (bench|install)"
# It needs a patch on every release.
TRAIN = "import torchcompat, torch\nprint('trained', torch.inverse(torch.eye(2).half()).dtype)"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(r"(?ms)^```{}\n(.*?)^```".format(language), page.read_text(encoding="utf-8"))


def commands():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    lines += [block[2:].splitlines()[0] for page in PAGES for block in blocks(page, "console")]
    lines = {line.partition(" #")[0].strip() for line in lines}
    return sorted(line for line in lines if "[" not in line and not re.match(RUN_ELSEWHERE, line))


def test_patch_table_follows_the_records():
    page = PAGE.read_text(encoding="utf-8")
    assert page == updated(page), "run: python -m docs.patch_table"
    assert all("| `{}` |".format(status.name) in page for status in torchcompat.report())


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_page_and_a_heading(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / file if file else page).read_text(encoding="utf-8"))
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    assert page == PAGES[0] or "({})".format(name_of(page)) in PAGES[0].read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_files_and_modules_that_a_page_names_exist(page):
    text = page.read_text(encoding="utf-8")
    paths = re.findall(r"`((?:torchcompat|tests|benchmarks)/[\w./]+)`", text)
    modules = [name.replace(".", "/") for name in re.findall(r"-m ((?:tests|benchmarks|docs)[\w.]*)", text)]
    assert [path for path in paths + modules if not ((ROOT / path).exists() or (ROOT / (path + ".py")).exists())] == []


@pytest.mark.releases("1.13", reason="one release that has torchrun is enough")
@pytest.mark.parametrize("line", commands())
def test_command_runs(line, tmp_path):
    for folder in (tmp_path, tmp_path / "waveglow"):
        write(folder / "train.py", TRAIN.replace(".half()", "") if "DISABLE=all" in line else TRAIN)
    words = shlex.split(line)
    variables = dict(word.split("=") for word in words if word.startswith("TORCHCOMPAT_"))
    program, *arguments = words[len(variables) :]
    assert program in ("python", "torchcompat")
    done = python(*(["-m", program] if program == "torchcompat" else []), *arguments, cwd=tmp_path, **variables)
    assert done.returncode == (1 if arguments[0] == "check" else 0), done.stdout + done.stderr
    assert {"check": "Target: torch", "doctor": "torchcompat"}.get(arguments[0], "trained") in done.stdout


@pytest.mark.parametrize("code", [code for page in PAGES if page != TUTORIAL for code in blocks(page, "python")])
def test_python_example_runs(code, tmp_path):
    done = python("-m", "torchcompat", "run", write(tmp_path / "example.py", code), cwd=tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.releases("1.6", reason="the last release that lacks the tutorial's function")
def test_tutorial_adds_a_patch_in_one_edit_and_one_test(tmp_path):
    native = ENVIRONMENTS / "torch-1.8.1" / "bin" / "python"
    if not native.exists():
        pytest.skip("needs the environment of torch 1.8.1")
    for folder in ("torchcompat", "tests"):
        shutil.copytree(str(ROOT / folder), str(tmp_path / folder))
    record, case, _ = blocks(TUTORIAL, "python")

    def append(file, code):
        (tmp_path / file).write_text((tmp_path / file).read_text(encoding="utf-8") + "\n\n" + code, encoding="utf-8")

    append("tests/patches/torch/cases/tensors.py", case)
    subprocess.run(
        [str(native), "-m", "tests.patches.torch.oracle", "--record", "tensors"], cwd=str(tmp_path), check=True
    )
    append("torchcompat/patches/torch/tensors/__init__.py", record)
    done = python("-m", "pytest", "tests/patches/torch/test_cases.py", "-k", "hypot", cwd=tmp_path, PYTHONPATH="")
    assert done.returncode == 0 and "2 passed" in done.stdout, done.stdout


def test_tutorial_adds_a_library_in_one_file(tmp_path):
    shutil.copytree(str(ROOT / "torchcompat"), str(tmp_path / "torchcompat"))
    write(tmp_path / "torchcompat/patches/melkit/__init__.py", blocks(TUTORIAL, "python")[2])
    write(tmp_path / "melkit.py", "__version__ = '2.0'\ndef log_mel(x, n_mels): return n_mels")
    script = write(tmp_path / "old.py", "import melkit\nprint(melkit.logmel(0, bins=80))")
    done = python("-m", "torchcompat", "run", script, cwd=tmp_path, PYTHONPATH="")
    assert done.stdout.split() == ["80"], done.stderr
    done = python("-m", "torchcompat", "check", script, "--torch", "2.1", cwd=tmp_path, PYTHONPATH="")
    assert "melkit.logmel [melkit-names]" in done.stdout, done.stdout + done.stderr
