"""From a matplotlib figure to tensorboardX."""

import io
from pathlib import Path

import numpy as np

from tests.patches.libraries.oracle import case


@case("matplotlib-canvas", "matplotlib 3.3")
def figure_to_array():
    import matplotlib.pyplot as plt

    figure = plt.figure(figsize=(1, 0.5), dpi=8, facecolor=(1, 0.2, 0))
    figure.figimage(np.array([[[0, 0, 255], [0, 255, 0]]], np.uint8))
    figure.canvas.draw()
    data = np.fromstring(figure.canvas.tostring_rgb(), dtype=np.uint8, sep="")
    plt.close(figure)
    return data.reshape(figure.canvas.get_width_height()[::-1] + (3,))


def _shown(origin):
    from matplotlib.figure import Figure

    return [float(edge) for edge in Figure().subplots().imshow(np.eye(2), origin=origin).get_extent()]


@case("matplotlib-arguments", "matplotlib 3.3", reference=lambda: ("agg", _shown("lower")))
def old_arguments():
    import matplotlib

    matplotlib.use("agg", warn=False)
    return matplotlib.get_backend(), _shown("bottom")


@case("tensorboardx-images", "tensorboardX 1.1")
def channels_last():
    from PIL import Image
    from tensorboardX import SummaryWriter

    writer = SummaryWriter("log")
    writer.add_image("alignment", np.linspace(0, 1, 6 * 7 * 3, dtype=np.float32).reshape(6, 7, 3), 1)
    writer.close()
    (log,) = (path.read_bytes() for path in Path("log").iterdir())
    return np.asarray(Image.open(io.BytesIO(log[log.index(b"\x89PNG") :])))
