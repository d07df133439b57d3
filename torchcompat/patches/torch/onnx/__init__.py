"""ONNX export."""

from typing import Any, Iterator

from torchcompat.engine.api import DECLINED, Args, Call, Change, Function, Kwargs, OnceImported, Wrap, argument, patch

#: Tracing would silently ignore these, so a call that gives one has chosen its exporter.
_CHOICES = {"dynamo", "dynamic_shapes", "custom_translation_table", "optimize", "verify", "report", "fallback"}


def _or_trace(export: Function, args: Args, kwargs: Kwargs) -> Any:
    """The one place that tries and then retries: nothing else tells which exporter a model needs."""
    if argument(args, kwargs, 2, "f") is None or not kwargs.keys().isdisjoint(_CHOICES):
        return DECLINED
    try:
        return export(*args, **kwargs)
    except Exception as error:
        try:
            export(*args, dynamo=False, **kwargs)
        except Exception as second:
            if hasattr(error, "add_note"):  # The cause that torch gives its error hides any context.
                error.add_note("torchcompat: tracing, with dynamo=False, failed too: {!r}".format(second))
            raise error  # noqa: B904
    onnx_tracing.fire()
    return None


# https://github.com/pytorch/pytorch/releases/tag/v2.9.0, under "ONNX"
@patch(
    "onnx-tracing",
    since="2.9",
    errors=["Failed to export the model with torch.export", "No module named 'onnxscript'"],
    fix="where the new exporter fails and the call names none, torch.onnx.export traces, as it did up to 2.8",
    edit="pass dynamo=False",
    patterns=[Call("torch.onnx.export", without=(None, "dynamo"), when="torch.export cannot capture the model")],
)
def onnx_tracing() -> Iterator[Change]:
    yield OnceImported("torch.onnx", lambda: [Wrap("torch.onnx.export", handler=_or_trace, counted=False)])
