"""An export that tracing can do and torch.export cannot."""

import sys

import pytest
import torch

import torchcompat

onnxruntime = pytest.importorskip("onnxruntime")


class Root(torch.nn.Module):
    def forward(self, x):
        assert (x >= 0).all()
        return x.sqrt()


def test_export_falls_back_to_tracing_unless_the_call_names_its_exporter(tmp_path):
    arguments = Root().eval(), (torch.ones(3),), str(tmp_path / "root.onnx")
    with pytest.raises(Exception, match="onnxscript|torch.export"):
        torchcompat.original(torch.onnx.export)(*arguments)
    with pytest.raises(Exception, match="onnxscript|torch.export"):
        torch.onnx.export(*arguments, dynamo=True)
    torch.onnx.export(*arguments, input_names=["x"], dynamic_axes={"x": {0: "n"}})
    (roots,) = onnxruntime.InferenceSession(arguments[2]).run(None, {"x": torch.tensor([4.0, 9.0]).numpy()})
    assert roots.tolist() == [2, 3]


@pytest.mark.skipif(sys.version_info < (3, 11), reason="errors take no notes")
def test_where_both_exporters_fail_the_error_names_both_faults(tmp_path):
    with pytest.raises(Exception, match="onnxscript|torch.export") as caught:
        torch.onnx.export(Root().eval(), (-torch.ones(3),), str(tmp_path / "root.onnx"))
    assert "failed too: AssertionError" in caught.value.__notes__[-1]
