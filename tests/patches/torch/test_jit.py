import pytest
import torch

from tests.processes import passes
from tests.tensors import close, signal

from .cases.jit_dtypes import waveglow_gate

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.releases(but="1.1", reason="1.1 saves modules only")
def test_promoting_function_can_be_saved(tmp_path):
    gate, path = torch.jit.script(waveglow_gate), str(tmp_path / "gate.pt")
    inputs = signal(1, 4, 2), signal(1, 4, 2), torch.IntTensor([2])
    gate(inputs[0].half(), *inputs[1:])
    gate.save(path)
    assert close(torch.jit.load(path)(*inputs), waveglow_gate(*inputs))


@pytest.mark.releases(since="2.16", reason="script is public here")
def test_eager_fallback_once_the_compiler_is_gone(tmp_path):
    passes(
        tmp_path,
        """
        import sys, torch

        for name in ("_script", "_trace", "_freeze", "_async"):
            sys.modules["torch.jit." + name] = None
            delattr(torch.jit, name)
        del torch.jit.ScriptModule
        import torchcompat

        @torch.jit.script
        def gate(x):
            return torch.tanh(x) * torch.sigmoid(x)

        class Cell(torch.jit.ScriptModule):
            @torch.jit.script_method
            def forward(self, x):
                return torch.jit.wait(torch.jit.fork(gate, x))

        x = torch.tensor([[0.5, -1.0]])
        traced = torch.jit.trace(torch.jit.script(Cell()), x)
        assert torch.equal(traced(x), torch.tanh(x) * torch.sigmoid(x))
        ours = torchcompat.ops.fused_add_tanh_sigmoid_multiply(x, 0 * x, 1)
        assert torch.allclose(ours, x[:, :1].tanh() * x[:, 1:].sigmoid())
        """,
    )
