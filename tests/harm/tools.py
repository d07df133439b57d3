"""Every sample call under each of torch's tools, in a process with or without us."""

import copy
import importlib
import json
import pickle
import re
import sys
import warnings
from pathlib import Path

import torch

from tests.tensors import RELEASE, signal

from .outcomes import assert_bare, attempt, count_visits, fingerprint, map_tensors, tensors_in
from .sample_calls import PREAMBLE


def inputs():
    x, y = (0.2 * signal(3, 3, phase=phase) + 0.25 + 0.5 * torch.eye(3) for phase in (0.0, 1.0))
    return x, y, signal(3, 3, phase=2.0) > 0


def as_module(function):
    class Model(torch.nn.Module):
        def forward(self, x, y, m):
            return function(x, y, m)

    return Model()


def fx_graph(function):
    return importlib.import_module("torch.fx").symbolic_trace(as_module(function))


def script(function):
    # The name is gone from bare 2.16, where the compiler is not.
    return (getattr(torch.jit, "script", None) or torch.jit._script.script)(function)(*inputs())


def trace(function):
    tracer = getattr(torch.jit, "trace", None) or torch.jit._trace.trace
    x, y, m = inputs()
    return tracer(lambda *args: tuple(tensors_in(function(*args))), (y, x, m), check_trace=False)(x, y, m)


def subclass(function):
    """The result's class, and the functions that the subclass was asked for. We add only reads of attributes."""
    asked = []

    class Watching(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            asked.append(func.__name__)
            return super().__torch_function__(func, types, args, kwargs or {})

    result = function(*(each.as_subclass(Watching) for each in inputs()))
    return [name for name in asked if name != "__get__"], result


def strict_subclass(function):
    """One that answers for the functions in its table, and has no attributes there."""

    class Strict(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            if func.__name__ == "__get__":
                return NotImplemented
            return args[0] if func.__name__ in ("clone", "view", "__getitem__") else func.__name__

    return function(*(each.as_subclass(Strict) for each in inputs()))


def duck(function):
    """An object that is no tensor, and finds its answer by the function."""
    table = {each: each.__name__ for home in torch.overrides.get_overridable_functions().values() for each in home}

    class Duck:
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return table[func]

    return function(Duck(), *inputs()[1:])


def meta_default(function):
    with torch.device("meta"):
        return function(torch.ones(3, 3), torch.ones(3, 3), torch.ones(3, 3, dtype=torch.bool))


def vmap(function):
    batched = getattr(torch, "vmap", None) if RELEASE >= (2, 0) else importlib.import_module("functorch").vmap
    return batched(function)(*(torch.stack([each, each.t()]) for each in inputs()))


def compiled(function, fullgraph=True):
    """The result, and how many graphs it took."""
    graphs = []

    def backend(graph, examples):
        graphs.append(graph)
        return graph.forward

    torch._dynamo.reset()
    return torch.compile(function, fullgraph=fullgraph, backend=backend)(*inputs()), len(graphs)


def exported(function, **options):
    return torch.export.export(as_module(function), inputs(), **options).module()(*inputs())


#: The first release with each tool, and how it runs a function.
TOOLS = {
    "eager": ((1, 0), lambda function: function(*inputs())),
    "script": ((1, 0), script),
    "trace": ((1, 0), trace),
    "subclass": ((1, 7), subclass),
    "strict subclass": ((1, 7), strict_subclass),
    "duck": ((1, 7), duck),
    "fx": ((1, 8), lambda function: fx_graph(function)(*inputs())),
    "fx pickled": ((1, 8), lambda function: pickle.loads(pickle.dumps(fx_graph(function)))(*inputs())),
    "fx copied": ((1, 8), lambda function: copy.deepcopy(fx_graph(function))(*inputs())),
    "meta": ((1, 9), lambda function: function(*map_tensors(lambda each: each.to("meta"), inputs()))),
    "vmap": ((1, 13), vmap),
    "meta by default": ((2, 0), meta_default),
    "compile": ((2, 1), compiled),
    "compile with breaks": ((2, 1), lambda function: compiled(function, fullgraph=False)),
    "export": ((2, 1), exported),
    "strict export": ((2, 2), lambda function: exported(function, strict=True)),
}
# These take long to start on a function, so they get many calls in one.
IN_GROUPS = "compile", "export", "strict export"
# Calls that are no operator, or whose result has a size that depends on data. A group would fail for them.
_LONERS = re.compile(r"optim|utils|LAYER|reloaded|Function|Twice|masked_select|gaussian|script|\.save")


def _outcome(tool, function):
    outcome = attempt(lambda: fingerprint(TOOLS[tool][1](function)))
    # Python 3.13.0 gets this for any frame that dynamo looks at, even one that gives no graph.
    outcome["warnings"] = [text for text in outcome["warnings"] if "Guards may run slower" not in text]
    # An error under a tool has a traceback in its text.
    return {**outcome, "error": outcome["error"][:600]} if "error" in outcome else outcome


def _together(tool, functions):
    """The outcome of all in one graph, for each. If that fails, the culprits are found and left out."""
    members = list(functions.values())
    outcome = _outcome(tool, lambda x, y, m: [member(x, y, m) for member in members])
    if "value" in outcome:
        return dict.fromkeys(functions, outcome)
    alone = {body: _outcome(tool, function) for body, function in functions.items()}
    working = {body: function for body, function in functions.items() if "value" in alone[body]}
    return {**alone, **(_together(tool, working) if 0 < len(working) < len(functions) else {})}


def available(bodies):
    """The bodies to try under each tool that this release has."""
    loners = [body for body in bodies if _LONERS.search(body)]
    tools = [tool for tool, (since, _) in TOOLS.items() if since <= RELEASE]
    return {tool: loners if tool == "compile with breaks" else bodies for tool in tools}


def survey(folder, side, bodies, wanted):
    """By tool and body, the outcome; and by body, the wrapped paths that it goes through."""
    visits = count_visits() if side != "bare" else {}
    definitions = ["def call{}(x, y, m):\n    {}\n".format(index, body) for index, body in enumerate(bodies)]
    (folder / "samples.py").write_text("\n".join([PREAMBLE] + definitions))
    sys.path.insert(0, str(folder))
    samples = importlib.import_module("samples")
    functions = {body: getattr(samples, "call{}".format(index)) for index, body in enumerate(bodies)}
    reached = {}
    for body, function in functions.items():
        given = inputs()
        visits.clear()
        attempt(lambda: function(*given))  # noqa: B023
        reached[body] = sorted(visits)
    outcomes = {}
    for tool, chosen in wanted.items():
        # What fails with no tool is of no interest under one.
        chosen = [body for body in chosen if side != "bare" or tool == "eager" or "value" in outcomes["eager"][body]]
        grouped = [body for body in chosen if tool in IN_GROUPS and not _LONERS.search(body)]
        outcomes[tool] = _together(tool, {body: functions[body] for body in grouped}) if grouped else {}
        outcomes[tool].update({body: _outcome(tool, functions[body]) for body in chosen if body not in grouped})
    if side == "bare":
        assert_bare()
    return {"outcomes": outcomes, "reached": reached}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    request = Path(sys.argv[1])
    side, bodies, wanted = json.loads(request.read_text())
    if side == "late":
        importlib.import_module("torch._dynamo")
    request.write_text(json.dumps(survey(request.parent, side, bodies, wanted)))
