"""Where packages come from: the user's index as pip and uv reach it, and the places that a list names."""

import json
import os

import pytest

from tests.processes import write

from .made_up import ONE_RELEASE, Environment, Index, digest, git_repository, sdist, wheel

pytestmark = ONE_RELEASE
LOGIN = "Basic bWU6U0VDUkVU"  # me:SECRET


def save(folder, built):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / built[0]).write_bytes(built[1])
    return folder / built[0]


@pytest.mark.parametrize("has_pip", [False, True])
def test_the_users_index_is_used_and_the_repositorys_is_only_shown(env, index, tmp_path, has_pip):
    index.add(2019, wheel("text", "1.0"), sdist("built", "1.0"), sdist("binary", "1.0"), wheel("binary", "0.9"))
    index.login = LOGIN
    save(tmp_path / "wheels", wheel("local", "1.0"))
    if has_pip:
        import ensurepip

        bundled = os.path.join(os.path.dirname(ensurepip.__file__), "_bundled")
        write(env.site / "pip.pth", os.path.join(bundled, min(os.listdir(bundled))))
    settings = "[install]\nindex_url = {}\nfind-links = {}\nonly-binary = binary\n[global]\nindex-url = file:///none"
    write(tmp_path / "pip.conf", settings.format(index.url.replace("//", "//me:SECRET@"), tmp_path / "wheels"))
    write(tmp_path / "config/pip/pip.conf", "[global]\nno-index = yes")  # pip reads it only without PIP_CONFIG_FILE.
    env.variables.update(PIP_INDEX_URL="", PIP_CONFIG_FILE=str(tmp_path / "pip.conf"), TMPDIR=str(env.repository))
    theirs = Index()
    env.lists("--extra-index-url={0} text built binary local far@{0}/far-1.0-py3-none-any.whl".format(theirs.url))
    write(env.repository / "uv.toml", 'extra-index-url = ["{}"]'.format(theirs.url))
    write(env.repository / "pyproject.toml", "[tool.uv.workspace]\nmembers = ['*']")
    text = env.install("--dry-run")
    theirs.shutdown()
    theirs.server_close()
    assert "binary 0.9, built 1.0, local 1.0, text 1.0" in text
    assert "far: from " + theirs.url in text and "which is not followed" in text and theirs.asked == []


def test_uvs_own_login_and_cool_down_hold(env, index, tmp_path):
    index.add(2018, wheel("private", "1.0"))
    index.add(2020, wheel("private", "1.1"))
    index.login = LOGIN
    settings = 'exclude-newer = "2019-01-01"\n[[index]]\nname = "work"\nurl = "{}"\ndefault = true\n'
    write(tmp_path / "config/uv/uv.toml", settings.format(index.url))
    env.variables.update(PIP_INDEX_URL="", UV_INDEX_WORK_USERNAME="me", UV_INDEX_WORK_PASSWORD="SECRET")
    env.lists("private")
    assert env.plan()["private"]["version"] == "1.0"


def test_an_index_without_days_gives_its_newest(env, tmp_path):
    links = [save(tmp_path / "simple/text", wheel("text", version)).name for version in ("1.0", "2.0")]
    write(tmp_path / "simple/text/index.html", "".join('<a href="{0}">{0}</a>'.format(each) for each in links))
    env.variables["PIP_INDEX_URL"] = (tmp_path / "simple").as_uri()
    env.lists("text")
    text = env.install("--dry-run")
    assert "text 2.0" in text and "gives no day" in text


def test_a_mirror_without_days_does_not_hide_the_day_of_a_release(env, index, tmp_path):
    moved = wheel("mel", "2.0", ["fft>=2"])
    index.add(2019, wheel("fft", "1.0"))
    index.add(2024, moved, wheel("fft", "2.0"))
    write(tmp_path / "simple/mel/index.html", '<a href="{0}">{0}</a>'.format(save(tmp_path / "simple/mel", moved).name))
    env.variables["PIP_EXTRA_INDEX_URL"] = (tmp_path / "simple").as_uri()
    env.lists("mel==1.0 fft")
    text = env.install("--dry-run")
    assert "fft 1.0 -> 2.0: mel 2.0 needs fft>=2" in text and "gives no day" not in text


@pytest.mark.parametrize("name, status, body", [
    ("spare", 500, b""), ("spare", 401, b""), ("spare-1.0-py3-none-any.whl", 404, b""),
    ("spare-1.0-py3-none-any.whl", 200, wheel("spare", "1.0", code="forged")[1]), ("built-1.0.tar.gz", 500, b""),
], ids=["page", "login", "wheel", "forged", "source"])  # fmt: skip
def test_a_failing_index_changes_nothing_even_for_a_package_that_is_not_needed(env, index, name, status, body):
    index.add(2019, wheel("text", "1.0"), wheel("spare", "1.0"), sdist("built", "1.0"))
    index.fault = lambda asked: (status, body) if asked == name else None
    env.lists("text spare built", "import text")
    assert "uv says" in env.refuses()


def test_hashes_are_checked_for_each_release_that_stays(env, index):
    text, moved = wheel("text", "1.0"), wheel("moved", "2.0")
    index.add(2019, text, moved)
    lines = "text==1.0 --hash=sha256:{}\nmoved==1.0 --hash=sha256:" + "0" * 64
    env.lists(lines.format("0" * 64), "import moved")
    assert "Hash mismatch" in env.refuses()
    env.lists(lines.format(digest(text[1])))
    env.install("--yes")
    assert env.packages() == {"text": "1.0", "moved": "2.0"}


def test_what_is_named_by_its_place_never_comes_from_the_index(env, index, tmp_path):
    env.has(wheel("phones", "3.0"))
    names = "inhouse", "openai-whisper", "phones", "gone"
    index.add(2019, wheel("text", "1.0"), *(wheel(name, "99") for name in names))
    whisper = git_repository(tmp_path / "whisper", wheel("openai-whisper", "1.0", ["text"], files={"whisper.py": ""}))
    fork = git_repository(tmp_path / "fork", wheel("phones", "2.0"), "fix/it")
    inhouse = save(tmp_path / "work", wheel("inhouse", "1.0"))
    lines = [whisper, "phones @ {}@fix/it".format(fork), "inhouse @ " + inhouse.as_uri(), "gone @ file:///work/g.zip"]
    env.lists("\n".join(lines), "import whisper, phones, inhouse")
    assert "gone: " in env.install("--yes", "--output", "pins.txt")
    expected = {"openai-whisper": "1.0", "text": "1.0", "phones": "2.0", "inhouse": "1.0"}
    assert env.packages() == expected and not set(names) & set(index.asked)
    before = env.contents()
    assert "Nothing had to change" in env.install("--yes") and env.contents() == before
    other = Environment(tmp_path / "other", index.url)
    other.run("install", str(env.repository / "pins.txt"), "--yes")
    assert other.packages() == expected and "fix/it" not in (env.repository / "pins.txt").read_text()

    save(tmp_path / "work", wheel("inhouse", "1.0", code="rebuilt = True"))
    env.install("--yes")
    assert env.prints("import inhouse; print(inhouse.rebuilt)") == "True"


def test_a_named_fork_that_cannot_be_had_is_not_replaced_by_another_release(env, index, tmp_path):
    env.has(wheel("phones", "3.0"))
    index.add(2019, wheel("openai-whisper", "99", files={"whisper.py": ""}))
    env.lists("phones @ git+{}\n".format((tmp_path / "gone").as_uri()), "import phones")
    assert "--skip phones" in env.refuses()
    env.lists("git+{}\n".format((tmp_path / "whisper").as_uri()), "import whisper")
    assert "--skip whisper" in env.refuses()


def test_no_output_and_no_file_shows_a_password(env, index, tmp_path):
    private = Index()
    private.login = LOGIN
    wheels = [wheel(name, "1.0") for name in ("listed", "filled", "added")]
    private.add(2019, *wheels)
    listed, filled, added = (private.url[: -len("simple")] + "files/" + name for name, _ in wheels)
    lines = [listed.replace("//", "//me:SECRET@"), filled.replace("//", "//me:${PASSWORD}@")]
    env.lists("\n".join([*lines, lines[0].replace("listed", "gone")]), "import listed, filled")
    env.variables["PASSWORD"] = "SECRET"
    shown = ""
    for words in ["--dry-run", "--json"], ["--yes", "--output", "pins.txt"]:
        shown += env.install(*words, "--with", added.replace("//", "//me:SECRET@")) + env.errors
    private.shutdown()
    private.server_close()
    written = [*filter(None, env.contents().values()), *map(env.repository.joinpath, ["pins.txt", "torchcompat.ini"])]
    assert "SECRET" not in shown + repr([each.read_text() if hasattr(each, "parent") else each for each in written])
    assert set(env.packages()) == {"listed", "filled", "added"} and "${PASSWORD}" in written[-2].read_text()
    assert json.loads(env.install("--yes", "--json"))["status"] == "unchanged"
