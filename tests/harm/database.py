"""torch's own operator and module databases, with and without us.

    python -m tests.harm.database            every sample
    python -m tests.harm.database 0.05       a seeded part

Each side has a fresh process, and the bare one never imports torchcompat.
"""

import collections
import itertools
import json
import re
import subprocess
import sys
import tempfile
import warnings
import zlib
from pathlib import Path

import torch

from tests.processes import ROOT, environment
from tests.tensors import as_a_new_program

from .outcomes import assert_bare, attempt, count_visits, default_wraps, fingerprint, map_tensors, tensors_in

#: The errors that each patch exists to remove. Any other must stay, word for word.
ACCEPTED = {
    "byte-masks": "only supports boolean masks|expected BoolTensor for mask|Mask tensor can take 0 and 1",
    "istft-pairs": "istft requires a complex-valued input",
    "linalg-half": "Low precision dtypes not supported|not implemented for '(Half|BFloat16)'",
    "loss-dtypes": r"Found dtype \w+ but expected|not implemented for '\w+'|can't be cast to the desired output type"
    "|to type uint8_t without overflow|Integral inputs not supported"
    "|Input dtype must be either a floating point|the `-` operator, (with|on)",
    "mask-arithmetic": "the `-` operator, (with|on) (a|two) bool tensor|does not support bool"
    "|not implemented for 'Bool'|result type Byte can't be cast to the desired output type Bool",
    "mask-fill-half": "value cannot be converted to type .*(Half|BFloat16) without overflow",
    "spectral-half": "Unsupported dtype|FFT doesn't support tensors of type"
    "|not implemented for '(Half|BFloat16|ComplexHalf)'"
    "|Expected both inputs to be|view_as_complex is only supported for|Expected object of scalar type \\w+ but"
    "|expects a (complex|floating point) output tensor",  # The side that refuses a call is offered an `out` in half.
    "stft-pairs": "stft requires the return_complex parameter",
    "where-operands": "expected scalar type",
}
# An error about a mask's shape names its type too, which is bool once we have passed it on.
_MASK_TYPE = re.compile(r"(?<=expand\()(torch\.ByteTensor|CPUBoolType)")
#: Wrapped, and in neither database. test_tools.py calls them, and test_gpu.py the collectives.
NOT_IN_DATABASE = r"torch\.(autograd|distributed|jit|onnx|optim|serialization|utils|nn\.utils)\.|torch\.(load|save)$"
NOT_IN_DATABASE += r"|torch\.(Tensor\.numpy|autocast\.|nn\.Transformer)"


def _outcome(function, args, kwargs, writes):
    """The result, the arguments afterwards, the random state, and then the gradients."""
    args, kwargs = map_tensors(_fresh, (args, kwargs))
    leaves = [each for each in tensors_in((args, kwargs)) if each.requires_grad]
    if writes and isinstance(args[0], torch.Tensor):
        args = (args[0].clone(), *args[1:])
    torch.default_generator.manual_seed(0)
    outcome = attempt(lambda: function(*args, **kwargs))
    if "value" in outcome:
        result = outcome["value"]
        outcome["value"] = fingerprint([result, args, kwargs, bool(args) and result is args[0], torch.rand(1)])
        outputs = [each for each in tensors_in(result) if each.grad_fn is not None]
        leaves += [each for each in tensors_in(result) if isinstance(each, torch.nn.Parameter)]
        if outputs and leaves:
            weights = [(torch.rand(each.shape) + 0.5).to(each.dtype) for each in outputs]
            backward = attempt(lambda: fingerprint(torch.autograd.grad(outputs, leaves, weights, allow_unused=True)))
            outcome["backward"] = backward
    return outcome


def _fresh(tensor):
    """A leaf with the same values and strides, on memory of its own."""
    with torch.no_grad():
        dense = tensor.layout == torch.strided and not (tensor.is_conj() or tensor.is_neg() or 0 in tensor.stride())
        copy = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype) if dense else None
        copy = tensor.clone() if copy is None else copy.copy_(tensor)
    return copy.requires_grad_(tensor.requires_grad)


def survey(side, share, paths):
    """Every chosen call's outcome in this process. Our side then does `neg` again, with faults planted in it."""
    fired, visits = set(), {}
    if side != "bare":
        from torchcompat.engine.record import observers

        visits = count_visits()
        observers.append(lambda patch, note: fired.add(patch.name))
    warnings.simplefilter("ignore")
    from .database_calls import module_calls, operator_calls

    def chosen(label):
        return zlib.crc32(label.encode()) < share * 2**32

    def outcomes_of(calls):
        for label, *call in calls:
            as_a_new_program()
            fired.clear()
            visits.clear()  # Making the samples calls wrapped functions too, and that proves nothing.
            yield label, dict(_outcome(*call), fired=sorted(fired), wrapped=bool(visits))
            reached.update(visits)

    reached = collections.Counter()
    torch.set_warn_always(True)
    outcomes = dict(outcomes_of(itertools.chain(operator_calls(paths, chosen), module_calls(chosen))))
    result = {"outcomes": outcomes, "reached": dict(reached)}
    if side == "bare":
        assert_bare()
    else:
        _plant_faults()
        result["planted"] = dict(outcomes_of(operator_calls(["torch.neg"], chosen)))
    return result


def _plant_faults():
    from .database_calls import op_db

    neg = torch.neg

    def one_bit_off(*args, **kwargs):
        result = neg(*args, **kwargs)
        return result.mul_(1 + 2**-23) if result.dtype == torch.float32 else result

    def lenient_and_no_gradient(tensor):
        result = tensor if tensor.dtype == torch.bool else neg(tensor)
        if result.requires_grad:
            result.register_hook(lambda gradient: gradient * 0)
        return result

    entry = next(each for each in op_db if each.name == "neg")
    entry.op = one_bit_off
    entry.method_variant = torch.Tensor.__neg__ = lenient_and_no_gradient


def wrapped_operators():
    return sorted({path for wrap in default_wraps() for path in wrap.paths if not re.match(NOT_IN_DATABASE, path)})


def run(side, share, paths=None, **variables):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "survey.json")
        path.write_text(json.dumps([side, share, [*(paths or wrapped_operators()), "torch.neg"]]))
        command = [sys.executable, "-m", "tests.harm.database", "--survey", str(path)]
        subprocess.run(command, cwd=str(ROOT), env=environment(OMP_NUM_THREADS="1", **variables), check=True)
        return json.loads(path.read_text())


def verdict(bare, ours):
    """Whether the call did the same, was accepted by a patch that exists for its error, or shows a fault."""
    if all(bare.get(part) == ours.get(part) for part in ("value", "error", "warnings", "backward")):
        return "same error" if "error" in bare else "same value"
    if "expand(" in bare.get("error", "") and len({_MASK_TYPE.sub("", e.get("error", "")) for e in (bare, ours)}) == 1:
        return "same error"
    error = bare.get("error") or bare.get("backward", {}).get("error")
    if error is None:
        return "FAULT: a working call changed"
    # A handler that lifts an error may meet the call's next one, and then has not fired.
    for patch in ours["fired"] or (sorted(ACCEPTED) if "error" in ours else ()):
        if re.search(ACCEPTED.get(patch, "$^"), error):
            return "accepted by " + patch if ours["fired"] else "another error behind a listed one"
    return "FAULT: an error changed"


def compare(bare, ours):
    """The labels under each verdict."""
    assert list(bare["outcomes"]) == list(ours["outcomes"]), "the two sides made different samples"
    verdicts = collections.defaultdict(list)
    for label, outcome in bare["outcomes"].items():
        verdicts[verdict(outcome, ours["outcomes"][label])].append(label)
    return verdicts


def faults(bare, ours):
    labels = [label for name, labels in compare(bare, ours).items() if "FAULT" in name for label in labels]
    return ["{}\n  bare {}\n  ours {}".format(each, bare["outcomes"][each], ours["outcomes"][each]) for each in labels]


def main(share):
    bare, ours = run("bare", share), run("patched", share)
    found, missed = faults(bare, ours), set(wrapped_operators()) - set(ours["reached"])
    print(*found, sep="\n")
    outcomes = ours["outcomes"].values()
    print("torch {}: {} calls".format(torch.__version__, len(outcomes)))
    print("{:8} through a wrapper".format(sum(each["wrapped"] for each in outcomes)))
    print("{:8} with gradients".format(sum("value" in each.get("backward", ()) for each in outcomes)))
    for name, labels in sorted(compare(bare, ours).items()):
        print("{:8} {} ({} of error samples)".format(len(labels), name, sum("error sample" in e for e in labels)))
    print("Wrapped and never reached:", ", ".join(sorted(missed)) or "none")
    return int(bool(found or missed))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--survey"]:
        Path(sys.argv[2]).write_text(json.dumps(survey(*json.loads(Path(sys.argv[2]).read_text()))))
    else:
        sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 1.0))
