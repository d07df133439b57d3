import pytest

import torchcompat
from tests.processes import python, write
from torchcompat.engine.settings import checked_release

pytestmark = pytest.mark.releases(ci="1.0 1.8 2.16")


@pytest.mark.parametrize("given, release", [("v1.4", "1.4"), ("1.10.2+cu113", "1.10"), ("2.40", "2.40")])
def test_releases_as_people_write_them(given, release):
    assert checked_release(given, "--torch") == release


@pytest.mark.parametrize("given, nearest", [("1.20", "1.2 or 1.13"), ("12.0", "2.0 or 2.16"), ("3.0", "2.16")])
def test_a_release_that_never_existed_suggests_the_nearest(given, nearest):
    with pytest.raises(ValueError, match=r"written_for\(\): there was no torch {}. .* mean {}".format(given, nearest)):
        torchcompat.written_for(given)


def test_the_variable_may_name_the_installed_release_whatever_it_is(tmp_path):
    arguments = ["-c", "import torchcompat, sys; assert 'torch' not in sys.modules"]
    assert "there was no torch 1.14" in python(*arguments, cwd=tmp_path, TORCHCOMPAT_WRITTEN_FOR="1.14").stderr
    write(tmp_path / "torch-1.14.0a0+410ce96.dist-info" / "METADATA", "")
    assert python(*arguments, cwd=tmp_path, TORCHCOMPAT_WRITTEN_FOR="1.14").returncode == 0
