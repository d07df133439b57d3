import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.tensors import numbers, signal
from torchcompat.ops import flatten_dense_tensors

SCALES = {torch.half: 6e4, torch.float: 1e30, torch.double: 1e35, torch.int16: 3e4, torch.int8: 100}


@given(st.lists(st.sampled_from(list(SCALES)), min_size=1, max_size=4))
def test_no_element_changes(dtypes):
    tensors = [(scale * signal(2, 3).double()).to(dtype).t() for dtype in dtypes for scale in [SCALES[dtype]]]
    flat = flatten_dense_tensors(iter(tensors))
    assert flat.dim() == 1 and numbers(flat) == [value for tensor in tensors for value in numbers(tensor)]
    assert len(set(dtypes)) > 1 or flat.dtype == dtypes[0]


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="at least one tensor"):
        flatten_dense_tensors([])
    with pytest.raises(TypeError, match=r"tensors\[1\] must be a tensor, not NoneType"):
        flatten_dense_tensors([torch.ones(1), None])
