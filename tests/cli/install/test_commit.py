"""A commit is whole or undone, whichever of its steps meets a full disk, a signal or a kill."""

import contextlib
import json
import os
import random
import shutil
import signal
import sys
import sysconfig
import threading
import time

import pytest

from torchcompat.cli.install import commit
from torchcompat.cli.install.commit import renames
from torchcompat.cli.install.errors import InstallError

pytestmark = pytest.mark.skipif(sys.version_info < (3, 13) or os.name != "posix", reason="forks; needs no torch")
STEPS = "rename", "unlink", "rmdir", "mkdir", "fsync"


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = tmp_path / "env/lib/site-packages"
    paths = {"purelib": str(site), "platlib": str(site), "scripts": str(tmp_path / "env/bin"), "data": str(tmp_path)}
    monkeypatch.setattr(sysconfig, "get_paths", lambda *_: paths)
    monkeypatch.setattr(commit, "SITE", site)
    monkeypatch.setattr(commit, "RECORDS", site / ".torchcompat")
    site.mkdir(parents=True)
    (tmp_path / "env/bin").mkdir()
    return site


def package(name, version, modules):
    files = {"{}/{}".format(name, module): name + version for module in modules}
    files["../../bin/" + name] = version
    files["{}-{}.dist-info/METADATA".format(name, version)] = version
    record = "{}-{}.dist-info/RECORD".format(name, version)
    return {**files, record: "".join(path + ",,\n" for path in [*files, record])}


def write(folder, files):
    for name, text in files.items():
        path = folder.joinpath(name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            path.unlink()
        path.write_text(text)


def contents(site):
    paths = site.parent.parent.rglob("*")
    return {os.path.relpath(path, site): path.read_text() if path.is_file() else None for path in paths}


def holding(site, *packages):
    """Make the environment hold just these."""
    for folder in (site, site.parent.parent / "bin"):
        shutil.rmtree(folder)
        folder.mkdir()
    for files in packages:
        write(site, files)
    return contents(site)


def install(site, new, old=(), before_the_commit=lambda: None):
    with commit.workspace() as folder:
        write(folder / "lib/site", new)
        with commit.locked():
            removed = {site / name: renames.stamp_of(site / name) for name in old}
            before_the_commit()
            added = {site / name: (folder / "lib/site" / name).resolve() for name in new}
            copies = [site / name for name in new if name.startswith(".torchcompat/edited")]
            commit.commit(folder, added, removed, copies)


def fault_at(step, fault):
    calls = iter(range(10**6))

    def counted(function):
        def call(*args, **kwargs):
            if next(calls) == step:
                fault()
            return function(*args, **kwargs)

        return call

    for name in STEPS:
        setattr(os, name, counted(getattr(os, name)))


def in_a_child(job):
    child = os.fork()
    if not child:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            job()
            os._exit(0)
        except BaseException as error:
            os._exit({InstallError: 1, KeyboardInterrupt: 130}.get(type(error), 2))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def full_disk():
    raise OSError(28, "No space left on device")


def send(number):
    return lambda: os.kill(os.getpid(), number)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("fault", ["full disk", "SIGINT", "SIGTERM", "SIGKILL"])
def test_the_environment_is_the_old_one_or_the_whole_plan(site, fault):
    draw = random.Random(fault)
    modules = ["a.py", "b.py", "sub/c.py", "sub/deep/d.py"]
    # One path is a folder in one release and a file in the other.
    swapped = draw.sample([["data/x.txt"], ["data"]], 2)
    old, new = (package("toy", version, draw.sample(modules, 2) + swapped.pop()) for version in "21")
    compiled = {"toy/__pycache__/{}.cpython-313.pyc".format(name[4]): "" for name in old if name[4:] in modules[:2]}
    other = package("other", "1", ["a.py"])
    whole, outcomes = holding(site, new, other), set()
    action = full_disk if fault == "full disk" else send(getattr(signal, fault))
    for step in range(0, 45, 1 if fault == "SIGKILL" else 2):
        before = holding(site, old, compiled, other)
        status = in_a_child(lambda step=step: install(site, new, old, lambda: fault_at(step, action)))
        if fault == "SIGKILL":  # The environment is copied, and the recovery is killed too.
            env = site.parent.parent
            shutil.copytree(env.rename(env.with_name("moved")), env, copy_function=shutil.copyfile)
            shutil.rmtree(env.with_name("moved"))
            in_a_child(lambda: (fault_at(draw.randrange(12), action), commit.recover()))
        if fault != "SIGINT":
            commit.recover()
        after = {name: text for name, text in contents(site).items() if fault == "SIGINT" or "-lock" not in name}
        assert after in (before, whole), step
        assert status != 2 and (after == whole or status != 0) and (after == before or status != 1), step
        outcomes.add(after == whole)
    assert outcomes == ({True} if fault in ("SIGINT", "SIGTERM") else {True, False})


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("step", range(6, 34))
def test_after_a_kill_and_the_users_own_install_every_package_is_whole(site, step):
    shared = {"common/__init__.py": "shared"}

    def with_shared(files):
        record = next(name for name in files if name.endswith("RECORD"))
        return {**files, **shared, record: files[record] + "common/__init__.py,,\n"}

    first, second = with_shared(package("first", "1", ["a.py"])), with_shared(package("second", "1", ["util/b.py"]))
    new_first, new_second = package("first", "2", ["a.py"]), package("second", "2", ["util.py"])
    holding(site, first, second)
    kill = lambda: fault_at(step, send(signal.SIGKILL))  # noqa: E731
    status = in_a_child(lambda: install(site, {**new_first, **new_second}, {**first, **second}, kill))
    if status == 0 or not any(site.glob(".torchcompat-work-*/journal.json")):
        assert contents(site)["second/util.py" if step > 20 else "second/util/b.py"]
        return
    if (site / "second-1.dist-info/RECORD").exists():  # As an installer would, which knows the old release.
        for name in set(second) - set(shared):
            (site / name).unlink(missing_ok=True)
    new_second["second-2.dist-info/RECORD"] += "\n"  # Ours names us as the installer.
    write(site, new_second)
    commit.recover()
    after = {name: text for name, text in contents(site).items() if text and not name.startswith(".torchcompat")}
    assert {name: text for name, text in after.items() if "second-1" not in name} == {**first, **new_second}


@pytest.mark.filterwarnings("ignore:.*fork")
def test_recovery_changes_nothing_behind_a_link_that_the_user_has_made(site, tmp_path):
    old, new = package("toy", "2", ["a.py", "old.py"]), package("toy", "1", ["a.py", "new.py"])
    checkout = tmp_path / "checkout"
    write(checkout, {"a.py": "toy1", "new.py": "toy1"})
    for step in range(10, 22):
        holding(site, old)
        kill = lambda step=step: fault_at(step, send(signal.SIGKILL))  # noqa: E731
        assert in_a_child(lambda kill=kill: install(site, new, old, kill)) == -signal.SIGKILL
        shutil.rmtree(site / "toy", ignore_errors=True)
        (site / "toy").symlink_to(checkout)
        commit.recover()
        assert {path.name: path.read_text() for path in checkout.iterdir()} == {"a.py": "toy1", "new.py": "toy1"}, step


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "users", [package("toy", "3", ["a.py"]), {"toy.egg-link": "/checkout"}], ids=["wheel", "develop"]
)
def test_an_old_egg_does_not_return_over_the_users_install(site, users):
    old = {
        "toy/old.py": "toy2",
        "toy-2.egg-info/PKG-INFO": "2",
        "toy-2.egg-info/installed-files.txt": "../toy/old.py\n",
    }
    holding(site, old)
    kill = lambda: fault_at(9, send(signal.SIGKILL))  # noqa: E731
    assert in_a_child(lambda: install(site, package("toy", "1", ["a.py"]), old, kill)) == -signal.SIGKILL
    write(site, users)
    commit.recover()
    assert {name for name, text in contents(site).items() if text and not name.startswith(".torchcompat")} == set(users)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("record", ["toy_gpu-1-py3.13.egg-info/PKG-INFO", "toy.egg-link", "toy/BY_HAND"])
def test_recovery_leaves_the_same_files_from_an_install_that_lists_none(site, record):
    new = package("toy", "1", ["a.py", "b.py"])
    users = {"toy/a.py": "toy1", "toy/b.py": "toy1", "../../bin/toy": "1", record: "1"}
    for step in range(4, 11):
        holding(site)
        kill = lambda step=step: fault_at(step, send(signal.SIGKILL))  # noqa: E731
        assert in_a_child(lambda kill=kill: install(site, new, (), kill)) == -signal.SIGKILL
        write(site, users)
        for name in users:
            os.utime(site / name, (0, 0))  # setup.py keeps the times of its sources.
        commit.recover()
        assert users.items() <= contents(site).items(), step


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_copy_of_the_environment_undoes_its_own_files(site):
    old, new = package("toy", "2", ["a.py", "old.py"]), package("toy", "1", ["a.py", "new.py"])
    before = holding(site, old)
    assert in_a_child(lambda: install(site, new, old, lambda: fault_at(14, send(signal.SIGKILL)))) == -signal.SIGKILL
    half_done, env = contents(site), site.parent.parent
    copy = shutil.copytree(env, env.with_name("copy")) / site.relative_to(env)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(commit, "SITE", copy)
        patch.setattr(sysconfig, "get_path", lambda kind: str(copy))
        commit.recover()
    assert contents(site) == half_done
    assert {name: text for name, text in contents(copy).items() if text} == {k: v for k, v in before.items() if v}


@pytest.mark.filterwarnings("ignore:.*fork")
def test_recovery_leaves_what_the_user_has_installed_since(site, capsys):
    old, new = package("toy", "2", ["a.py", "old.py"]), package("toy", "1", ["a.py", "new.py"])
    users = {**package("toy", "3", ["a.py", "theirs.py"]), **package("other", "1", ["a.py"])}
    wanted = holding(site, users)
    for step in range(9, 20):  # From where the old metadata has left, until the new has come.
        holding(site, old)
        kill = lambda step=step: fault_at(step, send(signal.SIGKILL))  # noqa: E731
        assert in_a_child(lambda kill=kill: install(site, new, old, kill)) == -signal.SIGKILL
        assert json.loads(next(site.glob(".torchcompat-work-*/journal.json")).read_text())
        contents_before = contents(site)
        write(site, users)
        has_left = {name for name in ("old.py", "a.py") if "toy2" not in contents_before.get("toy/" + name, "")}
        commit.recover()
        set_aside = {path.name: path.read_text() for path in site.glob(".torchcompat/set-aside/**/toy/*.py")}
        assert set_aside == dict.fromkeys(has_left, "toy2"), step  # The user may have edited them.
        assert not has_left or "are kept in" in capsys.readouterr().err
        shutil.rmtree(site / ".torchcompat", ignore_errors=True)
        assert {k: v for k, v in contents(site).items() if v} == {k: v for k, v in wanted.items() if v}, step


def test_a_running_install_keeps_its_staged_files(site):
    with commit.workspace() as folder:
        write(folder, {"a.py": "staged"})
        install(site, package("other", "1", ["a.py"]))
        assert (folder / "a.py").read_text() == "staged"
    assert not list(site.glob(".*"))


def test_a_second_install_waits_for_the_lock(site, capsys):
    order = []

    def second():
        with commit.locked():
            order.append("second")

    with commit.locked():
        thread = threading.Thread(target=second)
        thread.start()
        while "Waiting for another install" not in capsys.readouterr().err and thread.is_alive():
            time.sleep(0.01)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_recovery_keeps_the_copy_of_an_edit_that_the_user_has_overwritten_since(site):
    old, copy = package("toy", "2", ["a.py"]), {".torchcompat/edited/today/toy/a.py": "my edit"}
    holding(site, old)
    kill = lambda: fault_at(4, send(signal.SIGKILL))  # noqa: E731
    assert in_a_child(lambda: install(site, {**package("toy", "1", ["a.py"]), **copy}, old, kill)) == -signal.SIGKILL
    write(site, package("toy", "3", ["a.py"]))
    commit.recover()
    assert "my edit" in contents(site).values()


def test_an_edit_just_before_the_renames_stops_the_commit(site):
    old = package("toy", "2", ["a.py"])
    before = holding(site, old)
    with pytest.raises(InstallError, match="a.py was changed just now"):
        install(site, package("toy", "1", ["a.py"]), old, lambda: write(site, {"toy/a.py": "my edit"}))
    assert contents(site) == {**before, "toy/a.py": "my edit"}


@pytest.mark.parametrize("name", ["toy/a.py", "toy/new.py"])
def test_a_file_that_is_saved_during_the_renames_is_never_replaced(site, name, monkeypatch):
    old, new = package("toy", "2", ["a.py"]), package("toy", "1", ["a.py", "new.py"])
    rename = os.rename
    for step in range(1, 11):
        holding(site, old)
        calls = iter(range(100))

        def rename_then_save(source, target, step=step, calls=calls):
            rename(source, target)
            if next(calls) == step - 1:
                write(site, {name: "mine"})

        monkeypatch.setattr(os, "rename", rename_then_save)
        with contextlib.suppress(InstallError):
            install(site, new, old)
        assert contents(site)[name] == "mine", step


@pytest.mark.filterwarnings("ignore:.*fork")
def test_edited_metadata_that_cannot_go_back_keeps_its_copy(site):
    old, metadata = package("toy", "1", ["a.py"]), "toy-1.dist-info/METADATA"
    new = {**old, ".torchcompat/edited/today/" + metadata: "first edit"}
    holding(site, {**old, metadata: "first edit"})
    kill = lambda: fault_at(12, send(signal.SIGKILL))  # noqa: E731
    assert in_a_child(lambda: install(site, new, old, kill)) == -signal.SIGKILL
    assert "first edit" not in contents(site).get(metadata, "")
    write(site, {metadata: "second edit"})
    commit.recover()
    assert {"first edit", "second edit"} <= set(contents(site).values())


def test_no_file_is_set_aside_over_another(tmp_path):
    for text in "first", "second":
        (tmp_path / "a.py").write_text(text)
        renames._move(tmp_path / "a.py", renames._place_in(tmp_path / "aside", "/toy/a.py"))
    assert sorted(path.read_text() for path in (tmp_path / "aside/toy").iterdir()) == ["first", "second"]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("how", ["egg", "link"])
def test_recovery_leaves_a_new_file_that_the_user_has_come_to_rely_on(site, how):
    holding(site, package("other", "1", ["a.py"]))
    kill = lambda: fault_at(8, send(signal.SIGKILL))  # noqa: E731
    assert in_a_child(lambda: install(site, package("toy", "1", ["a.py", "b.py"]), (), kill)) == -signal.SIGKILL
    assert (site / "toy/a.py").exists()
    if how == "egg":  # setuptools finds the file up to date.
        write(site, {"toy-1.egg-info/PKG-INFO": "1", "toy-1.egg-info/top_level.txt": "toy\n"})
    else:
        (site / "other/a.py").unlink()
        (site / "other/a.py").symlink_to("../toy/a.py")
    commit.recover()
    assert (site / "toy/a.py").read_text() == "toy1"
