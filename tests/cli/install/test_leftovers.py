"""What must outlive a commit: shared files, files that may be edited, and the settings."""

import os
import shutil

import pytest

from tests.processes import write
from torchcompat.cli import saving

from .made_up import ONE_RELEASE, wheel

pytestmark = ONE_RELEASE


def test_an_identical_stray_stays_when_its_first_owner_is_replaced(env, index):
    shared = {"examples/voice.cfg": "same"}
    env.has(wheel("mine", "9.0", files=shared))
    index.add(2019, wheel("new", "1.0", files={"new.py": "", **shared}), wheel("mine", "1.0"))
    for listed in "new", "mine==1.0":
        env.lists(listed)
        env.install("--yes")
    assert env.packages() == {"new": "1.0", "mine": "1.0"} and (env.site / "examples/voice.cfg").read_text() == "same"


SIGNALS_AFTER_EACH_RENAME = """import os, signal
rename = os.rename
def rename_and_signal(*paths):
    rename(*paths)
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        os.kill(os.getpid(), number)
os.rename = rename_and_signal
"""


def test_signals_in_the_commit_lose_neither_the_settings_nor_a_file_without_a_hash(env, index):
    write(env.site / "text.py", "MINE = True")
    write(env.site / "text-9.0.egg-info/PKG-INFO", "Metadata-Version: 1.0\nName: text\nVersion: 9.0\n")
    write(env.site / "text-9.0.egg-info/installed-files.txt", "../text.py\nPKG-INFO\n")
    write(env.site / "signals.py", SIGNALS_AFTER_EACH_RENAME)
    write(env.site / "signals.pth", "import signals")
    index.add(2019, wheel("text", "1.0"))
    env.lists("text==1.0", "import text")
    shown = env.install("--yes")
    (copy,) = (env.site / ".torchcompat/unhashed").glob("*/*.py")
    assert copy.read_text().strip() == "MINE = True" and str(copy.parent) in shown and "Run it with" in shown
    assert "2020-06-01" in (env.repository / "torchcompat.ini").read_text()


def test_an_error_after_the_commit_says_that_the_plan_was_installed(env, index):
    index.add(2019, wheel("text", "1.0"))
    env.lists("text", "import text")
    env.install("--yes", "--output", "/dev/full", status=1)
    assert env.errors.endswith("/dev/full: No space left on device. The plan was installed.\n")
    assert env.packages() == {"text": "1.0"} and (env.repository / "torchcompat.ini").exists()


def test_settings_are_saved_through_a_link_but_not_through_one_to_nothing(tmp_path):
    link, target = tmp_path / "torchcompat.ini", tmp_path / "shared.ini"
    link.symlink_to(target.name)
    with pytest.raises(OSError):
        saving.save(link, {"skip": ["text"]})
    assert os.listdir(tmp_path) == [link.name]
    target.write_text("[torchcompat]\n# mine\n")
    saving.save(link, {"skip": ["text"]})
    assert link.is_symlink() and target.read_text() == "[torchcompat]\n# mine\nskip = text\n"


def test_a_file_that_is_saved_at_the_output_meanwhile_stays(env, index):
    pins = env.repository / "pins.txt"
    index.add(2019, wheel("text", "1.0", files={"text.py": "open({!r}, 'w').write('mine')".format(str(pins))}))
    env.lists("text", "import text")
    env.install("--yes", "--output", str(pins), status=1)
    assert pins.read_text() == "mine" and "stays as it is" in env.errors


def test_edited_namesakes_inside_and_outside_site_packages_each_get_a_copy(env, index):
    env.has(wheel("text", "9.0", files={"text.py": "", "conf/a.yaml": ""}))
    with open(env.site / "text-9.0.dist-info/RECORD", "a") as record:
        record.write("\nconf/a.yaml,sha256=old,0\n../../../conf/a.yaml,sha256=old,0\n")
    for folder, edit in (env.site, "inside"), (env.site.parents[2], "outside"):
        (folder / "conf").mkdir(exist_ok=True)
        (folder / "conf/a.yaml").write_text(edit)
    index.add(2019, wheel("text", "1.0"))
    env.lists("text==1.0", "import text")
    env.install("--yes")
    assert {path.read_text() for path in (env.site / ".torchcompat/edited").rglob("a.yaml")} == {"inside", "outside"}


def test_a_stray_file_stays_for_the_package_that_went_without_its_own(env, index):
    env.has(wheel("first", "1.0", files={"first.py": "", "examples/util.py": "A = 1", "NOTICE": "a"}))
    files = {"second.py": "import examples.util", "examples/util.py": "B = 1", "NOTICE": "b"}
    second = wheel("second", "1.0", files=files)
    index.add(2019, second, wheel("first", "2.0"))
    env.lists("second", "import second")
    env.install("--yes")
    env.lists("first==2.0", "import first")
    env.install("--yes")
    assert env.packages() == {"first": "2.0", "second": "1.0"} and (env.site / "examples/util.py").exists()
    assert (env.site / "NOTICE").read_text() == "a"


def test_a_package_that_relies_on_another_through_an_extra_is_not_broken(env, index):
    env.has(wheel("dep", "2.0", code="NEW = 1"), wheel("mine", "1.0", ['dep; extra == "x"'], "from dep import NEW"))
    index.add(2019, wheel("dep", "1.0"))
    env.lists("dep==1.0", "import dep")
    env.install("--yes")
    assert env.packages()["dep"] == "2.0"


def test_a_package_names_us_as_its_installer(env, index):
    """So its RECORD differs from that of the same release from another installer."""
    index.add(2019, wheel("text", "1.0"))
    env.lists("text", "import text")
    env.install("--yes")
    assert (env.site / "text-1.0.dist-info/INSTALLER").read_text() == "torchcompat\n"
    assert "text-1.0.dist-info/INSTALLER,,\n" in (env.site / "text-1.0.dist-info/RECORD").read_text()


def test_a_note_of_the_users_in_a_dist_info_gets_a_copy(env, index):
    env.has(wheel("text", "9.0"))
    (env.site / "text-9.0.dist-info/NOTE").write_text("mine")
    index.add(2019, wheel("text", "1.0"))
    env.lists("text==1.0", "import text")
    env.install("--yes")
    assert [path.read_text() for path in env.site.glob(".torchcompat/unhashed/*/*.dist-info/NOTE")] == ["mine"]


def test_a_link_to_nothing_and_bytecode_without_source_get_a_copy(env, index):
    env.has(wheel("text", "9.0", files={"text.py": "", "weights/a.bin": "", "compiled.pyc": "code"}))
    (env.site / "weights/a.bin").unlink()
    (env.site / "weights/a.bin").symlink_to("/not/mounted")
    index.add(2019, wheel("text", "1.0"))
    env.lists("text==1.0", "import text")
    env.install("--yes")
    assert [os.readlink(each / "a.bin") for each in env.site.glob(".torchcompat/edited/*/weights")] == ["/not/mounted"]
    assert [each.read_text() for each in env.site.glob(".torchcompat/unhashed/*/compiled.pyc")] == ["code"]


def test_an_edit_of_a_published_packages_settings_during_the_proof_stays(env, index):
    file = env.site / ".torchcompat/packages/voice.ini"
    write(file, "[torchcompat]\n")
    index.add(2019, wheel("voice", "1.0", code="open({!r}, 'a').write('# mine\\n')".format(str(file))))
    env.run("install", "voice", "--yes")
    assert "# mine" in file.read_text() and "own = voice" in file.read_text()


def test_a_shared_file_that_is_listed_through_lib64_stays(env, index):
    env.has(wheel("text", "9.0", files={"text.py": "", "shared/x.py": ""}), wheel("other", "1.0"))
    prefix = env.site.parents[2]
    if not (prefix / "lib64").exists():
        (prefix / "lib64").symlink_to("lib")
    with open(env.site / "other-1.0.dist-info/RECORD", "a") as record:
        record.write("\n../../../lib64/{}/site-packages/shared/x.py,,\n".format(env.site.parent.name))
    index.add(2019, wheel("text", "1.0"))
    env.lists("text==1.0", "import text")
    env.install("--yes")
    assert env.packages()["text"] == "1.0" and (env.site / "shared/x.py").exists()


def test_a_file_to_which_a_staying_package_has_a_link_stays(env, index):
    data = {"a.so.2": "library", "data/b.bin": "table"}
    for name in "boost", "keep":
        env.has(
            wheel(name, "1.0", files={name + "/" + file: text for file, text in {**data, "__init__.py": ""}.items()})
        )
    (env.site / "keep/a.so.2").unlink()
    shutil.rmtree(env.site / "keep/data")
    for name in "a.so.2", "data":
        (env.site / "keep" / name).symlink_to("../boost/" + name)
    index.add(2019, wheel("boost", "2.0"))
    env.lists("boost==2.0", "import boost")
    env.install("--yes")
    assert env.packages()["boost"] == "2.0" and {file: (env.site / "keep" / file).read_text() for file in data} == data


def test_so_does_one_with_a_link_that_nobody_lists_unless_it_is_replaced(env, index):
    env.has(wheel("boost", "1.0", files={"boost/__init__.py": "", "boost/gone.bin": "old", "boost/a.so.2": "old"}))
    (env.site / "boost/mine.bin").symlink_to("gone.bin")
    (env.site / "boost/a.so").symlink_to("a.so.2")
    index.add(2019, wheel("boost", "2.0", files={"boost/__init__.py": "", "boost/a.so.2": "new"}))
    env.lists("boost==2.0", "import boost")
    env.install("--yes")
    assert [(env.site / "boost" / name).read_text() for name in ("mine.bin", "a.so")] == ["old", "new"]


def test_an_old_egg_keeps_the_folder_to_which_it_has_a_link(env, index):
    env.has(wheel("boost", "1.0", files={"boost/__init__.py": "", "boost/data/a.bin": "old"}))
    write(env.site / "egg-1.0.egg-info/PKG-INFO", "Metadata-Version: 1.0\nName: egg\nVersion: 1.0\n")
    write(env.site / "egg-1.0.egg-info/top_level.txt", "egg\n")
    write(env.site / "egg/__init__.py", "")
    (env.site / "egg/data").symlink_to("../boost/data")
    index.add(2019, wheel("boost", "2.0"))
    env.lists("boost==2.0", "import boost")
    env.install("--yes")
    assert (env.site / "egg/data/a.bin").read_text() == "old" and (env.site / "boost-2.0.dist-info").exists()


def test_a_listed_link_outside_site_packages_keeps_its_file(env, index):
    env.has(wheel("boost", "1.0", files={"boost/__init__.py": "", "boost/a.bin": "old"}), wheel("keep", "1.0"))
    link = env.site.parents[2] / "a.bin"
    link.symlink_to(env.site / "boost/a.bin")
    with open(env.site / "keep-1.0.dist-info/RECORD", "a") as record:
        record.write("\n../../../a.bin,,\n")
    index.add(2019, wheel("boost", "2.0"))
    env.lists("boost==2.0", "import boost")
    env.install("--yes")
    assert link.read_text() == "old" and env.packages()["boost"] == "2.0"
