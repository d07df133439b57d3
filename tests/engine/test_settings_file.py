"""torchcompat.ini: which one counts, how it may be written, and what beats it."""

import codecs
import json
import os

import pytest

from tests.processes import python, write
from torchcompat.cli import saving
from torchcompat.engine import settings_file

pytestmark = pytest.mark.releases(ci="1.0 2.13")
RUN = ["-m", "torchcompat", "run"]
SHOW = """
import json, sys, torchcompat
from torchcompat.engine import settings
def state():
    releases = {name: release for name, (release, _) in settings.releases.items()}
    return dict(releases=releases, trust=sorted(settings.trusted), device=settings.device,
                path=any(entry.endswith("third party") for entry in sys.path),
                fuse=torchcompat.patches.registry.choices.get("fuse", [None])[0])
"""
INI = "[torchcompat]\nwritten-for = 1.8, librosa=0.8.1\ntrust = glow\nenable = fuse\npath = third party\n"
WHOLE = {
    "releases": {"torch": "1.8", "librosa": "0.8.1"},
    "trust": ["glow"],
    "device": None,
    "path": True,
    "fuse": True,
}
GUESSED = dict(WHOLE, trust=[], path=False)
NOTHING = dict(GUESSED, releases={}, fuse=None)
PRINT = SHOW + "print(json.dumps(state()))"


@pytest.fixture
def top(tmp_path):
    write(tmp_path / "repo/torchcompat.ini", INI)
    write(tmp_path / "repo/third party/glow.py", "")
    write(tmp_path / "repo/tools/train.py", PRINT)
    write(tmp_path / "repo/uses_us.py", "import torchcompat")
    write(tmp_path / "repo/recipe.sh", "cd ..; python -c 'exec(open(\"outside.py\").read())'")
    write(tmp_path / "outside.py", PRINT)
    write(tmp_path / "imports_repo.py", "import repo.uses_us\n" + PRINT)
    write(tmp_path / "bin/launcher", "import subprocess, sys; subprocess.run([sys.executable] + sys.argv[1:])")
    return tmp_path


def state(folder, *words, **variables):
    done = python(*words, cwd=folder, **variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    "folder, words, expected",
    [
        (".", ["repo/tools/train.py"], WHOLE),
        (".", ["imports_repo.py"], WHOLE),
        (".", RUN + ["imports_repo.py"], WHOLE),
        (".", RUN + ["-m", "cProfile", "-o", os.devnull, "repo/tools/train.py"], WHOLE),
        ("repo", RUN + ["nohup", "bash", "-euo", "pipefail", "recipe.sh"], WHOLE),
        (".", RUN + ["-W", "ignore", "repo/tools/train.py"], WHOLE),
        (".", RUN + ["-m", "repo.tools.train"], WHOLE),
        (".", RUN + ["bin/launcher", "-u", "repo/tools/train.py"], WHOLE),
        ("repo", RUN + ["bash", "recipe.sh"], WHOLE),
        ("repo", ["-c", PRINT], GUESSED),
        ("repo/tools", RUN + ["-c", PRINT], GUESSED),
        ("repo", ["../outside.py"], NOTHING),
        ("repo", RUN + ["../outside.py"], NOTHING),
    ],
)
def test_it_is_found_from_the_code_that_runs(top, folder, words, expected):
    assert state(top / folder, *words) == expected


def test_another_repositorys_file_is_not_read(top):
    (top / "repo/tools/.git").mkdir()
    assert settings_file.nearest(top / "repo/tools") is None


@pytest.mark.skipif(getattr(os, "geteuid", lambda: 1)() != 0, reason="needs root, to give a file away")
def test_another_users_file_counts_only_for_their_code(top):
    script, file = top / "repo/tools/train.py", top / "repo/torchcompat.ini"
    os.chown(str(file), 12345, -1)
    assert settings_file.nearest(script) is None
    os.chown(str(script), 12345, -1)
    assert settings_file.nearest(script) == str(file)
    saving.save(file, {"skip": ["a"]})
    assert file.stat().st_uid == 12345


def test_variables_beat_it_flags_beat_them_and_calls_beat_all(top):
    script = "repo/tools/train.py"
    variables = {
        "TORCHCOMPAT_WRITTEN_FOR": "1.4,Parselmouth=0.3",
        "TORCHCOMPAT_DISABLE": "all",
        "TORCHCOMPAT_DEVICE": "cpu",
    }
    releases = {"torch": "1.4", "librosa": "0.8.1", "praat-parselmouth": "0.3"}
    assert state(top, script, **variables) == dict(WHOLE, releases=releases, fuse=False, device="cpu")
    flags = ["--written-for", "1.2", "--enable", "fuse", "--device", "none"]
    assert state(top, *RUN, *flags, script, **variables) == dict(WHOLE, releases=dict(releases, torch="1.2"))
    assert state(top, *RUN, "--written-for=none", script, **variables)["releases"] == {}
    write(top / script, "import torchcompat; torchcompat.written_for('1.0, librosa==0.7')\n" + PRINT)
    assert state(top, *RUN, *flags, script, **variables)["releases"] == dict(releases, torch="1.0", librosa="0.7")


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_calls_reach_spawned_workers(top, method):
    write(top / "worker.py", "def ask():\n    import sys\n    assert 'torchcompat' in sys.modules\n    return _ask()")
    write(
        top / "worker.py", (top / "worker.py").read_text() + "\ndef _ask():\n    import show\n    return show.state()"
    )
    write(top / "show.py", SHOW)
    cell = """if True:
        import json, multiprocessing, torchcompat, worker
        torchcompat.written_for("1.8, librosa=0.8.1"), torchcompat.trust("glow"), torchcompat.enable("fuse")
        with multiprocessing.get_context({!r}).Pool(1) as pool:
            print(json.dumps(pool.apply(worker.ask)))"""
    assert state(top, "-c", cell.format(method)) == dict(WHOLE, path=False)


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + INI.replace("\n", "\r\n").encode(),
        INI.encode("utf-16"),
        "# r\xe9glages\n".encode("cp1252") + INI.replace("\n", "  ; why\n\n").encode(),
        b"[TorchCompat]\nas-of = 2021-01-01\n"
        b"  Written_For: torch = 1.8,\n     LIBROSA==0.8.1,\n  TRUST='glow'\n  enable = FUSE\n"
        b'  path = ".\\third party"\n  own =\n',
    ],
)
def test_a_file_as_people_save_it(top, data):
    (top / "repo/torchcompat.ini").write_bytes(data)
    assert state(top, "repo/tools/train.py") == WHOLE


@pytest.mark.parametrize(
    "text, message",
    [
        ("[torchcompat]\nwriten-for = 1.8", "no setting 'writen-for'. Did you mean 'written-for'?"),
        ("[torchcompat]\nyes = true", "no setting 'yes'"),
        ("[torchcompt]\nown = x", "Did you mean [torchcompat]?"),
        ("own = x", "must follow a line that says [torchcompat]"),
        ("[torchcompat]\nown = x\nOwn = y", "already exists"),
        ("[torchcompat]\nwritten-for = librsa=0.8", "Did you mean 'librosa'?"),
        ("[torchcompat]\nwritten-for = 1.8 librosa=0.8", "1.8 librosa"),
        ("[torchcompat]\nenable = fuze", "Did you mean 'fuse'?"),
        ("[torchcompat]\npath = nowhere", "nowhere is not a folder"),
        pytest.param("#" * 2**21, "at most 1 MB", id="huge"),
    ],
)
def test_a_bad_file_stops_the_program_and_is_named(top, text, message):
    write(top / "repo/torchcompat.ini", text)
    starts = [[], RUN, RUN + ["bin/launcher"]] if "writen" in text else [[]]
    for done in (python(*start, "repo/tools/train.py", cwd=top) for start in starts):
        assert not done.stdout and "torchcompat.ini: " in done.stderr and message in done.stderr


def test_doctor_shows_the_file_and_outlives_a_bad_one(top):
    write(top / "repo/torchcompat.ini", "[torchcompat]\ndevice = tpu")
    done = python("-m", "torchcompat", "doctor", "--json", cwd=top / "repo")
    facts = json.loads(done.stdout)
    assert facts["variables"]["in_file"] == {"device": ["tpu"]} and "'tpu'" in json.dumps(facts["problems"])


def test_saving_keeps_what_the_user_wrote(tmp_path):
    file = tmp_path / "torchcompat.ini"
    before = "# ours\r\n[torchcompat]\r\nWritten_For = 1.4  # measured\r\ntrust = glow\r\nwith = a<2\r\n  b\r\n"
    file.write_bytes(before.encode())
    values = {"written-for": ["1.8", "librosa=0.8.1"], "with": ["A>=1,<3"], "skip": ["c[d,e]"], "own": []}
    saving.save(file, values)
    after = before.replace("1.4", "1.4, librosa=0.8.1").replace("a<2\r\n  b", "b, A>=1,<3") + "skip = c[d,e]\r\n"
    assert file.read_bytes() == after.encode() and saving.merged(file, values) == after
    expected = {
        "written-for": ["1.4", "librosa=0.8.1"],
        "trust": ["glow"],
        "with": ["b", "A>=1,<3"],
        "skip": ["c[d,e]"],
    }
    assert settings_file.read(file) == expected and os.listdir(str(tmp_path)) == [file.name]


def test_a_release_that_the_user_names_replaces_the_files(tmp_path):
    file = write(tmp_path / "torchcompat.ini", "[torchcompat]\nwritten-for = 1.2, librosa=0.7")
    saving.save(file, {"written-for": ["1.8", "librosa=0.8"]}, chosen=["1.8"])
    assert settings_file.read(file) == {"written-for": ["librosa=0.7", "1.8"]}


def test_a_flag_beats_a_narrower_name_in_a_variable(top):
    assert state(top, *RUN, "--disable", "all", "outside.py", TORCHCOMPAT_ENABLE="fuse")["fuse"] is False


def test_asking_for_a_package_takes_back_skipping_it(tmp_path):
    file = write(tmp_path / "torchcompat.ini", "[torchcompat]\nskip = pyworld\n")
    saving.save(file, {"with": ["PyWorld<0.4"]})
    assert settings_file.read(file) == {"with": ["PyWorld<0.4"]}


@pytest.mark.parametrize("values", [{"trust": ["os"]}, {"device": ["cpu"]}, {"skip": ["a\ntrust = os"]}])
def test_saving_never_gives_trust_or_a_device(tmp_path, values):
    with pytest.raises(ValueError, match="cannot be written"):
        saving.save(tmp_path / "torchcompat.ini", values)
