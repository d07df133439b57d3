"""matplotlib, as training scripts use it to log spectrograms and alignments."""

import sys
from typing import Any, Iterator

from torchcompat.engine.api import Change, Keyword, Library, OnceImported, Wrap, patch, supply_missing
from torchcompat.engine.calls import DECLINED, Args, Function, Kwargs
from torchcompat.source.patterns import Call

LIBRARY = Library(
    "1.0:3.0 1.2:3.1 1.5:3.2 1.6:3.3 1.9:3.4 1.11:3.5 1.13:3.6 2.0:3.7 2.1:3.8 2.4:3.9 2.6:3.10 2.13:3.11"
)
_AGG = "matplotlib.backends.backend_agg"


def tostring_rgb(self: Any) -> bytes:
    """The pixels as RGB bytes. The figure must have been drawn."""
    return sys.modules["numpy"].asarray(self.buffer_rgba())[..., :3].tobytes()


def lower_origin(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """Before 3.3, whatever was not "upper" meant "lower"."""
    is_bottom = isinstance(kwargs.get("origin"), str) and kwargs["origin"] == "bottom"
    return original(*args, **dict(kwargs, origin="lower")) if is_bottom else DECLINED


# https://matplotlib.org/stable/api/prev_api_changes/api_changes_3.10.0.html
@patch(
    "matplotlib-canvas",
    since="3.10",
    errors=["object has no attribute 'tostring_rgb'"],
    fix="a canvas has tostring_rgb",
    edit="write np.asarray(canvas.buffer_rgba())[..., :3]",
    patterns=[Call(".tostring_rgb")],
)
def canvas() -> Iterator[Change]:
    def plan() -> Iterator[Change]:
        for kind in ("FigureCanvasAgg", "RendererAgg"):
            yield from supply_missing(_AGG + "." + kind, tostring_rgb=tostring_rgb)

    yield OnceImported(_AGG, plan)


@patch(
    "matplotlib-arguments",
    since="3.3",
    errors=["unexpected keyword argument 'warn'", "'bottom' is not a valid value for origin"],
    fix="matplotlib.use takes `warn`, and imshow takes origin='bottom' for 'lower'",
    edit="drop warn=, and write origin='lower'",
    rows=[Keyword("matplotlib.use", "warn", "", "'Agg', warn=False")],
    patterns=[Call(".imshow matplotlib.pyplot.imshow", argument=(None, "origin"), equals=["bottom"])],
)
def arguments() -> Iterator[Change]:
    yield OnceImported("matplotlib.axes", lambda: [Wrap("matplotlib.axes.Axes.imshow", handler=lower_origin)])
