"""tensorboardX."""

from typing import Iterator

from torchcompat.engine import Change, Wrap, find
from torchcompat.engine.supplies import parameters_of
from torchcompat.patches.records import neighbour
from torchcompat.source.patterns import Call


@neighbour(
    "tensorboardx-images",
    "tensorboardX",
    "1.6",
    probed=True,  # Its early releases have no version.
    errors=["Cannot handle this data type", "size of input tensor and input format are different"],
    fix="add_image without `dataformats` takes an image with its channels last, or with none",
    edit="pass dataformats='HWC', or 'HW'",
    patterns=[
        Call(
            "tensorboardX.{,writer.}SummaryWriter.add_image",
            without=(5, "dataformats"),
            when="the image has its channels last, or none",
        )
    ],
)
def images() -> Iterator[Change]:
    from torchcompat.patches.matplotlib.plotting import name_layout

    path = "tensorboardX.writer.SummaryWriter.add_image"
    if "dataformats" in parameters_of(find(path)):
        yield Wrap(path, handler=name_layout)
