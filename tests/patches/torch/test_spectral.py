"""`torch.fft` is both a function and a module, whether or not the program imports it."""

import pytest

from tests.processes import passes
from tests.tensors import RELEASE

pytestmark = pytest.mark.releases(ci="1.0 1.2 1.6 1.8 2.16")


@pytest.mark.releases(since="1.6", reason="needs complex tensors")
@pytest.mark.parametrize("imports", ["torchcompat, torch", "torch.fft, torchcompat"][: 1 if RELEASE < (1, 7) else 2])
def test_fft_is_a_function_and_a_module_before_and_after_its_import(tmp_path, imports):
    program = """
        import {}

        def both_work():
            x = torch.tensor([[1.0, 2.0], [3.0, 5.0]])
            assert torch.fft(x, 1).tolist() == [[4, 7], [-2, -3]]
            assert torch.view_as_real(torch.fft.rfft(x))[..., 0].tolist() == [[3, -1], [8, -2]]
            assert torch.view_as_real(torch.fft.fft2(x))[..., 0].tolist() == [[11, -3], [-5, 1]]
            assert not hasattr(torch.fft, "rftf")

        def scripted(x):
            return torch.view_as_real(torch.fft.rfft(x))

        both_work()
        import torch.fft
        both_work()
        torchcompat.disable()
        assert callable(torch.fft) != hasattr(torch.fft, "rfft")
        torchcompat.enable()
        both_work()
        if {}:
            assert torch.jit.script(scripted)(torch.ones(2)).tolist() == [[2, 0], [0, 0]]
        """
    passes(tmp_path, program.format(imports, RELEASE >= (1, 7)))
