"""matplotlib, as training scripts use it to log spectrograms and alignments."""

from typing import Iterator

from torchcompat.engine import Change, Supply, Wrap, find
from torchcompat.engine.effects import OnceImported
from torchcompat.patches.records import neighbour
from torchcompat.source.patterns import Call

_AGG = "matplotlib.backends.backend_agg"


@neighbour(
    "matplotlib-canvas",
    "matplotlib",
    "3.10",
    errors=["object has no attribute 'tostring_rgb'"],
    fix="a canvas has tostring_rgb",
    edit="write np.asarray(canvas.buffer_rgba())[..., :3]",
    patterns=[Call(".tostring_rgb")],
)
def canvas() -> Iterator[Change]:
    def plan() -> Iterator[Change]:
        from .plotting import tostring_rgb

        for kind in ("FigureCanvasAgg", "RendererAgg"):
            path = "{}.{}.tostring_rgb".format(_AGG, kind)
            if find(path) is None:
                yield Supply(path, value=tostring_rgb)

    yield OnceImported(_AGG, plan)


@neighbour(
    "matplotlib-arguments",
    "matplotlib",
    "3.3",
    errors=["unexpected keyword argument 'warn'", "'bottom' is not a valid value for origin"],
    fix="matplotlib.use takes `warn`, and imshow takes origin='bottom' for 'lower'",
    edit="drop warn=, and write origin='lower'",
    patterns=[
        Call("matplotlib.use", keywords="warn"),
        Call(".imshow matplotlib.pyplot.imshow", argument=(None, "origin"), equals=["bottom"]),
    ],
)
def arguments() -> Iterator[Change]:
    from .plotting import drop_warn, lower_origin

    yield Wrap("matplotlib.use", handler=drop_warn)
    yield OnceImported("matplotlib.axes", lambda: [Wrap("matplotlib.axes.Axes.imshow", handler=lower_origin)])
