"""No file is lost: afterwards the environment is the old one byte for byte, or the whole plan."""

import base64
import hashlib
import os
import random
import signal
import subprocess
import sys
import time

import pytest

from tests.processes import ROOT, write

from .made_up import ONE_RELEASE, Environment, sdist, wheel

pytestmark = ONE_RELEASE


def test_the_files_of_torch_stay_and_a_name_alone_does_not_make_a_package_torchs(env, index):
    env.has(wheel("nvidia-ml-py", "12.0"))
    index.add(2019, wheel("booster", "1.0", ["nvidia-nccl-cu12"]), wheel("nvidia-ml-py", "11.0"))
    index.add(2019, wheel("nvidia-nccl-cu12", "2.18", files={"nvidia/nccl/lib/libnccl.so.2": "for CUDA 12"}))
    index.add(2019, wheel("shadow", "1.0", files={"torch.py": ""}), wheel("nvidia-nccl-cu13", "2.0"))
    env.lists("booster nvidia-ml-py==11.0 shadow nvidia-nccl-cu13==2.0", "import torch, booster")
    torchs = {path: data for path, data in env.contents().items() if "nvidia_ml_py" not in str(path)}
    assert "libnccl.so.2 would replace that of torch's nvidia-nccl-cu13" in env.install("--yes")
    assert torchs.items() <= env.contents().items() and env.packages() == {"booster": "1.0", "nvidia-ml-py": "11.0"}


def test_the_users_variant_stays_and_two_variants_never_both_come(env, index):
    env.has(wheel("runtime-gpu", "2.0", files={"runtime/__init__.py": "KIND = 'gpu'"}))
    index.add(
        2019, wheel("runtime", "1.0", ["only-for-it"]), wheel("only-for-it", "1.0"), wheel("app", "1.0", ["eyes"])
    )
    index.add(
        2019, wheel("eyes", "1.0", code="KIND = 'gui'"), wheel("eyes-lean", "1.0", files={"eyes/__init__.py": ""})
    )
    index.add(2019, wheel("my-cv", "1.0", files={"cv2.py": ""}))
    env.lists("runtime app eyes-lean my-cv")
    write(env.repository / "lib.py", "import cv2")
    env.install("--yes")
    assert env.packages() == {"runtime-gpu": "2.0", "app": "1.0", "eyes-lean": "1.0", "my-cv": "1.0"}
    assert env.prints("import runtime; print(runtime.KIND)") == "gpu" and "opencv-python" not in index.asked


def test_identical_files_and_strays_are_no_conflict_and_stay_with_their_owner(env, index):
    shared = {"common/data.txt": "same", "space/__init__.py": "", "tests/__init__.py": "mine", "README.md": "mine"}
    env.has(
        wheel("mine", "1.0", files=shared), wheel("text", "9.0", files={"text.py": "", "tests/__init__.py": "mine"})
    )
    theirs = {**shared, "tests/__init__.py": "theirs", "README.md": "theirs", "new.py": "def main(): pass"}
    theirs["space/__init__.py"] = "__path__ = __import__('pkgutil').extend_path(__path__, __name__)"
    index.add(2019, wheel("new", "1.0", files=theirs, commands="activate = new:main"), wheel("text", "1.0"))
    env.lists("new text==1.0")
    kept = {path: data for path, data in env.contents().items() if "text" not in path.name + path.parent.name}
    env.install("--yes")
    assert env.packages() == {"mine": "1.0", "new": "1.0", "text": "1.0"}
    subprocess.run(["uv", "pip", "uninstall", "--python", env.python, "new"], env=env.variables, check=True)
    del kept[env.site / "common/data.txt"], kept[env.site / "common"]  # Both list it.
    assert kept.items() <= env.contents().items() and not (env.site / "text.py").exists()


def test_a_file_that_two_packages_share_stays_while_either_does(env, index):
    shared = {"common/data.txt": "same"}
    env.has(wheel("mine", "9.0", files=shared))
    index.add(2019, wheel("new", "1.0", files=shared), wheel("mine", "1.0"))
    for listed in "new", "mine==1.0":
        env.lists(listed)
        env.install("--yes")
    assert env.packages() == {"new": "1.0", "mine": "1.0"} and (env.site / "common/data.txt").read_text() == "same"


def test_what_the_user_put_there_by_hand_stays(env, index, tmp_path):
    names = "developed", "editable", "linked", "loose", "unrecorded"
    index.add(2019, *(wheel(name, "1.0") for name in names), wheel("escaping", "1.0"))
    index.add(2019, wheel("intruder", "1.0", files={"intruder.py": "", "linked/more.py": ""}))
    for name in names[:3]:
        write(tmp_path / name / name / "__init__.py", "MINE = True")
    fields = "Metadata-Version: 1.0\nName: {}\nVersion: 9.0\n"
    write(tmp_path / "developed/developed.egg-info/PKG-INFO", fields.format("developed"))
    write(env.site / "easy-install.pth", str(tmp_path / "developed"))
    env.has(wheel("editable", "9.0", files={"editable.pth": str(tmp_path / "editable")}))
    write(env.site / "editable-9.0.dist-info/direct_url.json", '{"url": "file:///x", "dir_info": {"editable": true}}')
    (env.site / "linked").symlink_to(tmp_path / "linked/linked")
    env.has(wheel("linked", "9.0", code="MINE = True"))
    write(env.site / "loose.py", "MINE = True")
    write(env.site / "unrecorded.py", "MINE = True")
    write(env.site / "unrecorded-9.0.egg-info", fields.format("unrecorded"))
    env.has(wheel("escaping", "9.0"))
    write(tmp_path / "thesis.txt", "")
    with open(env.site / "escaping-9.0.dist-info/RECORD", "a") as record:
        record.write("{},,\n".format(tmp_path / "thesis.txt"))
    env.lists(" ".join(name + "==1.0" for name in [*names, "escaping", "intruder"]), "import " + ", ".join(names))
    env.install("--yes")
    assert env.prints("import {0}; print(all(each.MINE for each in [{0}]))".format(", ".join(names))) == "True"
    assert env.packages() == {"editable": "9.0", "linked": "9.0", "escaping": "1.0"}
    assert (tmp_path / "thesis.txt").exists() and not (tmp_path / "linked/linked/more.py").exists()


def test_an_edited_file_of_a_replaced_package_is_kept_each_time(env, index):
    index.add(2019, wheel("text", "1.0"), wheel("text", "2.0"))
    released = base64.urlsafe_b64encode(hashlib.sha256(b"released").digest()).decode().rstrip("=")
    files = "text/conf.yaml", "text/same.yaml", "text/deleted.yaml", "../../../bin/text"
    env.has(wheel("text", "9.0"))
    for old, new in ("9.0", "1.0"), ("1.0", "2.0"):
        with open(env.site / "text-{}.dist-info/RECORD".format(old), "a") as record:
            record.writelines("{},sha256={},8\n".format(file, released) for file in files)
        (env.site / "text/same.yaml").write_text("released")
        (env.site / "text/conf.yaml").write_text("my edit of " + old)
        (env.site / "../../../bin/text").write_text("my script of " + old)
        env.lists("text==" + new)
        shown = env.install("--yes")
        assert env.packages() == {"text": new} and not (env.site / "text/conf.yaml").exists()
    kept = {path.read_text(): path for path in (env.site / ".torchcompat/edited").rglob("*") if path.is_file()}
    assert sorted(kept) == ["my edit of 1.0", "my edit of 9.0", "my script of 1.0", "my script of 9.0"]
    assert str(kept["my edit of 1.0"]) in shown and str(kept["my edit of 9.0"]) not in shown


def without_a_list(env, name, code="", top_level=None):
    write(env.site / (name + ".py"), code)
    write(env.site / (name + "-9.0.egg-info/PKG-INFO"), "Metadata-Version: 1.0\nName: {}\nVersion: 9.0\n".format(name))
    if top_level:
        write(env.site / (name + "-9.0.egg-info/top_level.txt"), top_level)


@pytest.mark.parametrize("top_level, more", [("voice", []), (None, ["code"])])
def test_a_file_that_a_package_without_a_list_may_share_is_kept(env, index, top_level, more):
    without_a_list(env, "voice", top_level=top_level)
    env.has(wheel("text", "9.0", files={"text/__init__.py": "code", "common/data.txt": "data"}))
    index.add(2019, wheel("text", "1.0"))
    env.lists("text==1.0")
    shown = env.install("--yes")
    (folder,) = (env.site / ".torchcompat/shared").iterdir()
    assert env.packages() == {"text": "1.0"} and str(folder) in shown and "(voice)" in shown
    assert sorted(path.read_text() for path in folder.rglob("*") if path.is_file()) == more + ["data"]


def test_a_package_without_a_list_still_imports_afterwards(env, index):
    without_a_list(env, "voice", "import common")
    env.has(wheel("text", "9.0", files={"text/__init__.py": "", "common.py": "KIND = 'shared'"}))
    index.add(2019, wheel("text", "1.0"))
    env.lists("text==1.0")
    assert "your voice would no longer import" in env.install("--yes")
    assert env.packages() == {"text": "9.0"} and env.prints("import voice; print(voice.common.KIND)") == "shared"


def test_no_newcomer_hides_an_editable_install(env, index, tmp_path):
    write(tmp_path / "checkout/voice/__init__.py", "")
    hook = {"__editable___hooked_finder.py": "", "hooked-9.0.dist-info/top_level.txt": "text\n"}
    env.has(wheel("hooked", "9.0", files=hook), wheel("plain", "9.0", files={"plain.pth": str(tmp_path / "checkout")}))
    for name in "hooked", "plain":
        write(env.site / (name + "-9.0.dist-info/direct_url.json"), '{"dir_info": {"editable": true}}')
    index.add(2019, wheel("voice", "1.0"), wheel("text", "1.0"))
    env.lists("voice text", "import torch, voice")
    shown = env.install("--yes")
    assert "that of your hooked" in shown and "that of your plain" in shown
    assert env.packages() == {"hooked": "9.0", "plain": "9.0"}


def test_a_cached_wheel_takes_no_second_look_at_the_index(env, index):
    index.add(2019, wheel("text", "1.0"))
    env.lists("text==1.0")
    env.plan()
    index.asked.clear()
    assert env.plan()["text"]["version"] == "1.0" and index.asked == ["text"]


def test_a_file_and_a_folder_of_one_name(env, index):
    env.has(wheel("mine", "1.0", files={"docs": "mine"}))
    index.add(2019, wheel("first", "1.0", files={"first.py": "", "docs/a": "", "examples/a": "", "scripts": ""}))
    index.add(2019, wheel("second", "1.0", files={"second.py": "", "examples": "", "scripts/a": ""}))
    env.lists("first second")
    env.install("--yes")
    assert set(env.packages()) == {"mine", "first", "second"} and (env.site / "docs").read_text() == "mine"


def test_an_externally_managed_python_is_refused_before_any_work(env, index, tmp_path):
    write(tmp_path / "lib/EXTERNALLY-MANAGED", "[externally-managed]\n")
    as_the_systems = """import sys, sysconfig
sys.base_prefix, real = sys.prefix, sysconfig.get_path
sysconfig.get_path = lambda name, *rest, **more: {!r} if name == "stdlib" else real(name, *rest, **more)"""
    write(env.site / "as_the_systems.py", as_the_systems.format(str(tmp_path / "lib")))
    write(env.site / "system.pth", "import as_the_systems")
    env.lists("text")
    assert "externally managed" in env.refuses() and index.asked == []


def test_nothing_imports_packaging_before_a_killed_commit_is_undone():
    code = """import sys
from torchcompat.cli import main
from torchcompat.cli.install import commit
commit.recover = lambda: sys.exit("packaging" in sys.modules)
main(["install", "."])"""
    assert subprocess.run([sys.executable, "-c", code], cwd=str(ROOT)).returncode == 0


def test_what_another_install_brings_during_the_proof_is_compared_too(env, index, tmp_path):
    variant = wheel("text-gpu", "1.0", files={"text/__init__.py": "KIND = 'gpu'"})
    (tmp_path / variant[0]).write_bytes(variant[1])
    meanwhile = "import zipfile; zipfile.ZipFile({!r}).extractall({!r})".format(
        str(tmp_path / variant[0]), str(env.site)
    )
    once = "import os\nif not os.path.exists({!r}): {}".format(str(env.site / "text"), meanwhile)
    index.add(2019, wheel("text", "1.0"), wheel("slow", "1.0", code=once))
    env.lists("text slow", "import text, slow")
    env.install("--yes")
    assert env.packages() == {"text-gpu": "1.0", "slow": "1.0"} and env.prints("import text; print(text.KIND)") == "gpu"


#: Each toy runs this when it is built and when it is imported. It fails there, or waits for a signal.
STEP = """import os, time
if os.environ.get("STEP") == {step!r}:
    open(os.environ["BUILDS"] + ".reached", "w").close()
    time.sleep(60) if os.environ["FAULT"].startswith("SIG") else 1 / 0
"""
SHARED = "tests/__init__.py", "common.py", "space/__init__.py", "space/part.py", "nvidia/nccl/lib/libnccl.so.2"


def generate(chance, env, index):
    """Toys that the user has, and toys on the index that replace them or share their files."""

    def files(name, version):
        own = ["{}/{}".format(name, each) for each in chance.sample(["a.py", "b/c.py", "b/d.txt", "e"], 2)]
        return dict.fromkeys(own + chance.sample(SHARED, chance.randrange(2)), "# " + name + version)

    for name in "replaced", "bystander":
        mine = files(name, "9.0")
        mine.pop(SHARED[-1], None)
        env.has(wheel(name, "9.0", files={name + "/__init__.py": "", **mine}))
    for name in "replaced", "new", "spare":
        index.add(2019, wheel(name, "1.0", files={name + "/__init__.py": "", **files(name, "1.0")}))
    build = "exec({!r})".format(STEP.format(step="build"))
    index.add(2019, sdist("built", "1.0", ["late"], build), wheel("late", "1.0", code=STEP.format(step="import")))
    env.lists("replaced==1.0 new spare built", "import built, late")


def owners_in(env):
    owners = {}
    for record in env.site.glob("*.dist-info/RECORD"):
        for line in record.read_text().split():
            owners.setdefault(env.site / line.partition(",")[0], []).append(record.parent.name)
    return owners


def as_in_a_terminal():
    os.setsid()
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@pytest.mark.parametrize("step", ["page", "download", "build", "import"])
def test_a_fault_or_a_signal_at_any_step_changes_nothing_and_the_next_run_installs_the_whole_plan(
    tmp_path, index, step
):
    chance = random.Random(step)
    env = Environment(tmp_path, index.url)
    generate(chance, env, index)
    others_files = {path for path, owners in owners_in(env).items() if owners != ["replaced-9.0.dist-info"]}
    before, reached = env.contents(), tmp_path / "builds.reached"
    request = {"page": "late", "download": "late-1.0-py3-none-any.whl"}.get(step)

    def answer(name):
        if name != request or "STEP" not in env.variables:
            return None
        reached.touch()
        while env.variables.get("FAULT", "").startswith("SIG") and child.poll() is None:
            time.sleep(0.01)
        return 500, b""

    index.fault = answer
    for fault in "error", chance.choice(["SIGINT", "SIGTERM", "SIGHUP"]), "SIGKILL":
        env.variables.update(STEP=step, FAULT=fault)
        child = env.start("install", ".", "--as-of", "2020-06-01", "--yes", preexec_fn=as_in_a_terminal)
        while not reached.exists() and child.poll() is None:
            time.sleep(0.01)
        if fault != "error":
            (os.killpg if fault in ("SIGINT", "SIGKILL") else os.kill)(child.pid, getattr(signal, fault))
        errors = child.communicate(timeout=50)[1]
        reached.unlink()
        assert child.returncode == {"error": 1, "SIGKILL": -9}.get(fault, 128 + getattr(signal, fault, 0)), errors
        left = {
            path: data
            for path, data in env.contents().items()
            if fault != "SIGKILL" or ".torchcompat-" not in str(path)
        }
        assert left == before and not (env.repository / "torchcompat.ini").exists()

    del env.variables["STEP"]
    env.install("--yes")
    after, versions = env.contents(), env.packages()
    assert {"built", "late"} < set(versions) and not list(env.site.glob(".torchcompat-*"))
    listed = owners_in(env)
    files = {path for path, data in after.items() if data is not False and env.site in path.parents}
    assert {path for path in files - set(listed) if ".torchcompat" not in path.parts} == {env.site / "outer.pth"}
    assert set(listed) <= files
    assert all(after.get(path) == before[path] for path in others_files)
