"""Every line that pip takes, and what conda writes."""

import pytest

from tests.processes import write
from torchcompat.cli.install.declared import Declared, entry
from torchcompat.cli.install.errors import InstallError

from .made_up import ONE_RELEASE

pytestmark = ONE_RELEASE
GIT = "git+https://a.example/b/whisper.git"


def read(folder, text):
    found = Declared(write(folder / "requirements.txt", text))
    return [(str(each.requirement or ""), each.url.replace(folder.as_uri(), "~")) for each in found.entries]


@pytest.mark.parametrize("line, name, url", [
    (GIT, "", GIT),
    (GIT + "@feature/long-form", "", GIT + "@feature/long-form"),
    (GIT + " ; python_version >= '3'", "", GIT),
    (GIT + "; python_version >= '3'", "", GIT),
    ("-e " + GIT + "@v1#egg=open-whisper", "open-whisper", GIT + "@v1"),
    ("--editable=" + GIT + "#egg=w==1.0", "w", GIT),
    ("-e " + GIT + "#egg=w ; os_name != 'java'", "w", GIT),
    (GIT + "#egg=w[gpu]&subdirectory=src", "w[gpu]", GIT + "#subdirectory=src"),
    ("w[gpu]@" + GIT + "@a/b ; os_name != 'java'  # why", "w[gpu]", GIT + "@a/b"),
    ("git+git@a.example:b/c.git", "", "git+ssh://git@a.example/b/c.git"),
    ("-e git://github.com/b/c.git#egg=c", "c", "git+https://github.com/b/c.git"),
    ("https://a.example/b/archive/master.zip", "", "https://a.example/b/archive/master.zip"),
    ("https://me:a;b@a.example/k_2-1.0-py3-none-any.whl", "k_2", "https://me:a;b@a.example/k_2-1.0-py3-none-any.whl"),
    ("third_party/aligner-1.0-py3-none-any.whl", "aligner", "~/third_party/aligner-1.0-py3-none-any.whl"),
    (".\\wheels\\aligner-1.0-py3-none-any.whl", "aligner", "~/wheels/aligner-1.0-py3-none-any.whl"),
    ("aligner-1.0.tar.gz", "", "~/aligner-1.0.tar.gz"),
    ("./my voices/aligner", "", "~/my%20voices/aligner"),
    ("-e aligner", "", "~/aligner"),
    ("aligner @ file:libs/aligner", "aligner", "~/libs/aligner"),
    ("numpy;", "numpy", ""),
    ("numpy (>=1.1) --global-option=x --config-settings a=b", "numpy>=1.1", ""),
    ("numpy==1.\\\n19; sys.platform != 'java'", "numpy==1.19", ""),
])  # fmt: skip
def test_a_line_that_pip_takes(tmp_path, line, name, url):
    assert read(tmp_path, line) == [(name, url)]


@pytest.mark.parametrize("line", ["numpy", GIT, "w @ " + GIT, "./aligner", "-e ./aligner"])
def test_a_line_for_another_platform(tmp_path, line):
    assert read(tmp_path, line + " ; sys_platform == 'java'") == []


def test_hashes_and_extras_go_with_their_line(tmp_path):
    text = "a==1 \\\n --hash=sha256:01 \\\n --hash sha256:02\nhttps://a.example/b.zip#sha256=03\n./c[x, y]"
    first, second, third = Declared(write(tmp_path / "requirements.txt", text)).entries
    assert (first.hashes, second.hashes, third.extras) == (("sha256:01", "sha256:02"), ("sha256:03",), ("x", "y"))


def test_a_variable_is_filled_in_and_kept_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    found = entry("a @ https://a.example/a.zip?key=${TOKEN}", "--with", tmp_path)
    assert found.url.endswith("key=secret") and found.written.endswith("key=${TOKEN}")
    with pytest.raises(InstallError, match=r"--with: 'a b \$\{TOKEN\}' is not a requirement"):
        entry("a b ${TOKEN}", "--with", tmp_path)


def test_includes_constraints_and_options(tmp_path):
    write(tmp_path / "more/a b.txt", "-cb.txt\n--requirement=../requirements.txt\nPyYAML>=5.1.*")
    write(tmp_path / "more/b.txt", "numpy<2")
    text = "-r 'more/a b.txt'\n-i https://a.example --pre\n-r https://a.example/r.txt\n-f https://a.example/wheels"
    found = Declared(write(tmp_path / "requirements.txt", text))
    assert [(each.requirement.name, each.source, each.is_constraint) for each in found.entries] == [
        ("numpy", "more/b.txt", True), ("PyYAML", "more/a b.txt", False)
    ]  # fmt: skip
    assert [each.name for each in found.files] == ["requirements.txt", "a b.txt", "b.txt"]
    told = ["which is not followed", "`--pre` is ignored", "r.txt, which is not fetched", "wheels`, which is not foll"]
    assert len(found.notes) == 4 and all(text in note for text, note in zip(told, found.notes))


def test_a_login_outside_a_url_is_not_repeated(tmp_path):
    found = Declared(write(tmp_path / "requirements.txt", "--proxy me:SECRET@a.example"))
    assert found.notes == ["requirements.txt: `--proxy` is ignored."]
    with pytest.raises(InstallError, match=r"it is not YAML \(line 2\)$"):
        Declared(write(tmp_path / "environment.yml", "dependencies:\n- a: b: https://me:SECRET@a.example"))


def test_the_repository_itself_gives_only_its_requirements(tmp_path):
    write(tmp_path / "setup.py", "setup(install_requires=['a'], extras_require={'train': ['b'], 'docs': ['c']})")
    assert read(tmp_path, "-e .[train]") == [("a", ""), ("b", "")]


def test_the_repositorys_own_wheel_beats_the_index(tmp_path):
    for name in "aligner-1.0-py3-none-any.whl", "aligner-3.0-py3-none-any.whl", "aligner-1.5-cp27-none-win32.whl":
        write(tmp_path / "wheels" / name, "")
    found = read(tmp_path, "aligner<2\nnumpy\n--no-index -f wheels")
    assert found == [("aligner<2", "~/wheels/aligner-1.0-py3-none-any.whl"), ("numpy", "")]


@pytest.mark.parametrize("folder", [
    "/home/conda/feedstock_root/build_artifacts/six_1620240208055/work",
    "/home/conda/feedstock_root/build_artifacts/bld/rattler-build_six_1753199211/work",
    "/tmp/build/80754af9/six_1644875935023/work/dist/six-1.16.0-py2.py3-none-any.whl",
    "/opt/concourse/worker/volumes/live/5b31/volume/six_1605205306277/work",
    "/croot/six_1/work",
    "/C:/ci/six_1605187374963/work",
])  # fmt: skip
def test_condas_leftover_comes_from_the_index_if_we_know_the_name(tmp_path, folder):
    found = read(tmp_path, "six @ file://{0}\ninhouse @ file://{0}".format(folder))
    assert found[0] == ("six", "") and found[1][1].startswith("file:///")
    assert Declared(tmp_path).notes[0].endswith("in which conda built them: six.")


@pytest.mark.parametrize("path", ["/home/me/work/six", "/workspace/six.zip", "/srv/ci/six/work", "/opt/conda/six"])
def test_no_other_path_gives_way_to_the_index(tmp_path, path):
    assert read(tmp_path, "six @ file://" + path) == [("six", "file://" + path)]


def test_a_build_folder_that_is_there_is_used(tmp_path):
    folder = write(tmp_path / "conda-bld/six_1620240208055/work/setup.py", "").parent
    assert read(tmp_path, "six @ " + folder.as_uri()) == [("six", "~/conda-bld/six_1620240208055/work")]


@pytest.mark.parametrize("text", [
    "# $ conda create --name <env> --file <this file>\n_libgcc_mutex=0.1=main\npython=3.7.9=h7579374_0\n"
    "sox=14.4.2=h1\npytorch=1.4.0=py3.7_cuda10.1.243_cudnn7.6.3_0\ntqdm=4.5=py_0\nmelkit=0.3=pypi_0",
    "# packages in environment at /opt/conda:\n_libgcc_mutex  0.1  main\nsox 14.4.2 h1 conda-forge\n"
    "pytorch  1.4.0  py3.7_0  pytorch\ntqdm  4.5  py_0\nmelkit  0.3  pypi_0  pypi",
])  # fmt: skip
def test_what_conda_list_prints(tmp_path, text):
    assert [name for name, _ in read(tmp_path, text)] == ["torch==1.4.0", "tqdm==4.5", "melkit==0.3"]
    assert Declared(tmp_path).notes == ["requirements.txt: left to conda: _libgcc_mutex, sox."]


def test_other_listings(tmp_path):
    assert read(tmp_path, "@EXPLICIT\nhttps://a.example/noarch/tqdm-4.5-py_0.tar.bz2#00") == [("tqdm==4.5", "")]
    assert read(tmp_path, "Package  Version\n-------  -------\nmelkit   0.3") == [("melkit==0.3", "")]
