"""tensorboardX."""

from typing import Any, Iterator

from torchcompat.engine.api import Change, Library, Wrap, find, patch
from torchcompat.engine.calls import DECLINED, Args, Function, Kwargs, argument, parameters_of
from torchcompat.source.patterns import Call

LIBRARY = Library("1.0:1.5 1.1:1.7 1.4:2.0")
_ADD_IMAGE = "tensorboardX.{,writer.}SummaryWriter.add_image"


def name_layout(original: Function, args: Args, kwargs: Kwargs) -> Any:
    shape = tuple(getattr(argument(args, kwargs, 2, "img_tensor"), "shape", ()))
    if len(args) > 5 or "dataformats" in kwargs:
        return DECLINED
    if len(shape) == 2:
        return original(*args, dataformats="HW", **kwargs)
    # Up to four rows could be channels, and are logged as such without an error.
    if len(shape) == 3 and shape[0] > 4 and shape[2] in (1, 3, 4):
        return original(*args, dataformats="HWC", **kwargs)
    return DECLINED


@patch(
    "tensorboardx-images",
    since="1.6",
    probed=True,  # Its early releases have no version.
    errors=["Cannot handle this data type", "size of input tensor and input format are different"],
    fix="add_image without `dataformats` takes an image with its channels last, or with none",
    edit="pass dataformats='HWC', or 'HW'",
    patterns=[Call(_ADD_IMAGE, without=(5, "dataformats"), when="the image has its channels last, or none")],
)
def images() -> Iterator[Change]:
    path = "tensorboardX.writer.SummaryWriter.add_image"
    if "dataformats" in parameters_of(find(path)):
        yield Wrap(path, handler=name_layout)
