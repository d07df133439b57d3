"""Each function is user code that needs a GPU, and checks its results against the same code for the CPU.

python -m tests.patches.torch.on_cpu.spellings OUTPUT     run them with the CPU in CUDA's place, then without
"""

import copy
import io
import json
import pickle
import sys
import threading
import time
import traceback
import warnings
import zipfile
from pathlib import Path

import pytest
import torch
import torch.utils.data
from torch import nn

from tests.tensors import RELEASE

STORIES = {}
CPU = torch.device("cpu")
DEVICES = ["cuda", "cuda:0", "cuda:3", torch.device("cuda"), torch.device("cuda", 1), 0, 2]


def story(since=(1, 0)):
    def mark(function):
        if since <= RELEASE:
            STORIES[function.__name__] = function
        return function

    return mark


def same(got, want):
    assert (got.device, got.dtype, got.tolist()) == (CPU, want.dtype, want.tolist())


def ramp():
    return torch.arange(6.0).view(2, 3)


@story()
def tensor_moves():
    x = ramp()
    for moved in x.cuda(), x.cuda(non_blocking=True), x.cuda(None), x.cuda(x.device), torch.Tensor.cuda(x):
        same(moved, x)
    for device in DEVICES:
        for moved in x.cuda(device), x.cuda(device, True), x.cuda(device=device), x.to(device), x.to(device=device):
            same(moved, x)
        same(x.to(device, torch.float64), x.double())
        same(x.to(dtype=torch.int64, device=device, non_blocking=True), x.long())
    assert x.to("cuda", copy=True).data_ptr() != x.data_ptr()
    same(x.to(x.cuda().get_device()), x)
    x.requires_grad_()
    (x.cuda() * x.to("cuda")).sum().backward()
    same(x.grad, 2 * ramp())


@story(since=(1, 6))
def memory_format():
    image = torch.ones(2, 3, 4, 5).cuda(memory_format=torch.channels_last)
    assert image.is_contiguous(memory_format=torch.channels_last)


@story()
def module_moves():
    layer = nn.LSTM(3, 2)
    want = layer(ramp()[None])[0]
    for device in DEVICES:
        assert layer.cuda(device) is layer.to(device) is layer.to(device=device) is layer.cuda() is layer
    same(layer(ramp()[None].cuda())[0], want)
    assert layer.to(0, torch.float64).weight_ih_l0.dtype == torch.float64
    assert layer.type(torch.cuda.FloatTensor).weight_ih_l0.dtype == torch.float32


@story()
def storages_and_packed_sequences():
    packed = nn.utils.rnn.pack_sequence([torch.ones(3), torch.zeros(2)])
    for moved in packed.cuda(), packed.cuda(0), packed.to("cuda"), packed.to(0):
        same(moved.data, packed.data)
    same(packed.to(0, torch.float64).data, packed.data.double())
    storage = ramp().storage()
    for moved in storage.cuda(), storage.cuda(1), storage.pin_memory():
        assert moved.tolist() == storage.tolist()
    if RELEASE < (1, 11):
        assert type(storage.type("torch.cuda.LongStorage")) is torch.LongStorage
    assert torch.cuda.LongStorage([1, 2]).tolist() == [1, 2]
    if RELEASE >= (2, 4):
        for device in "cuda", torch.device("cuda", 0):
            assert ramp().untyped_storage().to(device=device).tolist() == ramp().untyped_storage().cuda().tolist()
            assert storage.to(device=device).tolist() == storage.tolist()


@story()
def factories():
    x = ramp()
    sized = torch.zeros, torch.ones, torch.rand, torch.randn, torch.eye, torch.arange, torch.randperm, torch.hann_window
    calls = [(function, (4,)) for function in sized]
    calls += [(getattr(torch, name + "_like"), (x,)) for name in ("zeros", "ones", "rand", "randn")]
    calls += [(torch.tensor, ([1, 2],)), (torch.as_tensor, (x,)), (torch.full, ((2,), 3.0)), (torch.empty, (0,))]
    calls += [(torch.linspace, (0, 1, 3)), (torch.randint, (9, (4,))), (x.new_zeros, ((2,),)), (x.new_tensor, ([1],))]
    calls += [(x.new_full, ((2,), 3)), (x.new, ([1, 2],))]
    if RELEASE >= (1, 8):
        calls += [(torch.fft.rfftfreq, (8,)), (torch.normal, (0.0, 1.0, (3,))), (torch.tril_indices, (3, 3))]
    for function, args in calls:
        for device in DEVICES:
            torch.manual_seed(0)
            got = function(*args, device=device)
            torch.manual_seed(0)
            same(got, function(*args))
    assert torch.ones(1, device="cuda", requires_grad=True).is_leaf


@story()
def in_a_thread():
    torch.ones(1).cuda()
    results = []
    thread = threading.Thread(target=lambda: results.append((torch.ones(2, device="cuda"), torch.cuda.device_count())))
    thread.start()
    thread.join()
    assert (results[0][0].tolist(), results[0][1]) == ([1, 1], 1)


@story(since=(1, 9))
def layers_with_a_device():
    for layer in nn.Linear(2, 2, device="cuda"), nn.BatchNorm1d(2, device=0), nn.GRU(2, 2, device="cuda:1"):
        assert {value.device for value in layer.state_dict().values()} == {CPU}
    assert nn.Linear(2, 2, device="meta").to_empty(device="cuda").weight.device == CPU


@story(since=(2, 0))
def default_device():
    with torch.device("cuda"):
        same(torch.ones(2), torch.ones(2, device="cpu"))
    torch.set_default_device("cuda:0")
    try:
        assert nn.Linear(2, 2).weight.device == CPU
    finally:
        torch.set_default_device(None)
    assert torch.nested.nested_tensor([ramp(), ramp()], device="cuda").device == CPU
    with torch.device("meta"):
        assert torch.ones(2).is_meta and torch.ones(2, device="cuda").device == CPU


@story(since=(1, 2))
def generators():
    want = torch.randn(3, generator=torch.Generator().manual_seed(5))
    for generator in torch.Generator("cuda"), torch.Generator(device=torch.device("cuda:0")):
        same(torch.randn(3, device="cuda", generator=generator.manual_seed(5)), want)
        assert isinstance(generator, torch.Generator) and isinstance(torch.default_generator, torch.Generator)
    assert not isinstance(want, torch.Generator)
    if RELEASE >= (2, 5):
        same(pickle.loads(pickle.dumps(generator)).get_state(), generator.get_state())


@story()
def tensor_types():
    same(torch.cuda.FloatTensor([1, 2]), torch.tensor([1.0, 2.0]))
    same(torch.cuda.IntTensor([3], device=0), torch.IntTensor([3]))
    assert torch.cuda.HalfTensor(2, 3).shape == (2, 3) and torch.cuda.HalfTensor.dtype == torch.float16
    same(torch.arange(0, 4, out=torch.cuda.LongTensor(4)), torch.arange(4))
    x = ramp().cuda()
    same(torch.cuda.sparse.FloatTensor(torch.tensor([[1]]), torch.ones(1), (2,)).to_dense(), torch.arange(2.0))
    assert pickle.loads(pickle.dumps(torch.cuda.FloatTensor)) is copy.deepcopy(torch.cuda.FloatTensor)
    for kind in torch.cuda.LongTensor, "torch.cuda.LongTensor":
        same(x.type(kind), x.long())
        same(x.type(dtype=kind), x.long())
    assert isinstance(x, torch.cuda.FloatTensor) and not isinstance(x, (torch.cuda.HalfTensor, torch.cuda.LongTensor))
    assert x.type() == "torch.cuda.FloatTensor" and x.type() == "torch.FloatTensor"
    assert x.type() != "torch.cuda.HalfTensor" and x.half().type() in ["torch.cuda.HalfTensor"]
    same(x.long().type(x.type()), x)
    assert type(pickle.loads(pickle.dumps(x.type()))) is str
    for kind in torch.cuda.DoubleTensor, "torch.cuda.DoubleTensor":
        torch.set_default_tensor_type(kind)
        made = torch.ones(1)
        torch.set_default_tensor_type(torch.FloatTensor)
        same(made, torch.ones(1).double())


@story()
def pinned_memory():
    x = ramp()
    pinned = x.pin_memory()
    x.zero_()
    same(pinned, ramp())
    if RELEASE >= (1, 2):
        same(torch.zeros(2, pin_memory=True), torch.zeros(2))
    options = {"pin_memory_device": "cuda"} if RELEASE >= (1, 12) else {}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        same(next(iter(torch.utils.data.DataLoader(ramp(), 2, pin_memory=True, **options))), ramp())


def saved_from_a_gpu(content, **options):
    """A storage's tag is all that tells a GPU's checkpoint from a CPU's."""
    stream = io.BytesIO()
    torch.serialization._package_registry.insert(0, (0, lambda storage: "cuda:1", lambda storage, location: None))
    try:
        torch.save(content, stream, **options)
    finally:
        del torch.serialization._package_registry[0]
    assert b"cuda:1" in stream.getvalue()
    return stream.getvalue()


@story()
def checkpoints():
    x = ramp()
    locations = [None, "cuda", torch.device("cuda:0"), {"cuda:1": "cuda:0"}, lambda storage, tag: storage.cuda(0)]
    for zipped in True, False:
        file = saved_from_a_gpu({"x": x, "row": x[1]}, _use_new_zipfile_serialization=zipped)
        for location in locations:
            loaded = torch.load(io.BytesIO(file), map_location=location)
            same(loaded["x"], x)
            assert loaded["row"].data_ptr() == loaded["x"][1].data_ptr()


@story(since=(1, 6))
def script_archives():
    layer = nn.Linear(3, 2)
    stream, retagged = io.BytesIO(), io.BytesIO()
    layer.register_forward_hook(lambda module, inputs, output: output + torch.ones(2))
    torch.jit.save(torch.jit.trace(nn.Sequential(layer), ramp()), stream)
    with zipfile.ZipFile(stream) as source, zipfile.ZipFile(retagged, "w") as target:
        for name in source.namelist():
            content = source.read(name).replace(b"X\x03\0\0\0cpu", b"X\x06\0\0\0cuda:0")
            target.writestr(name, content.replace(b'"cpu"', b'"cuda:0"') if name.endswith(".py") else content)
    assert b"\0cuda:0" in retagged.getvalue() and b'device("cuda:0")' in retagged.getvalue()
    for location in "cuda", None, torch.device("cuda:0"), "cpu":
        same(torch.jit.load(io.BytesIO(retagged.getvalue()), location).cuda()(ramp()), layer(ramp()))


@story()
def random_state():
    state = torch.cuda.get_rng_state()
    want = torch.rand(3, device="cuda")
    torch.cuda.set_rng_state(torch.stack([state, state])[1], 0)
    same(torch.rand(3, device="cuda"), want)
    torch.manual_seed(7)
    want = torch.rand(3)
    for seed in torch.cuda.manual_seed, torch.cuda.manual_seed_all, torch.cuda.random.manual_seed:
        seed(7)
        states = torch.cuda.get_rng_state_all()
        same(torch.rand(3, device="cuda"), want)
    assert len(states) == 1 and torch.cuda.initial_seed() == 7
    torch.cuda.set_rng_state_all(states)
    for size in 16, 816, 824016:
        torch.cuda.set_rng_state(torch.ones(size, dtype=torch.uint8))
    for devices in None, [0]:
        with torch.random.fork_rng(devices):
            torch.rand(3, device="cuda")
    same(torch.rand(3, device="cuda"), want)
    torch.cuda.seed()
    assert torch.cuda.initial_seed() != 7
    with pytest.raises(RuntimeError):
        torch.cuda.set_rng_state(torch.ones(5, dtype=torch.uint8))


@story()
def streams_and_events():
    side, main = torch.cuda.Stream(), torch.cuda.current_stream()
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    assert isinstance(side, torch.cuda.Stream) and isinstance(start, torch.cuda.Event)
    with pytest.raises(RuntimeError, match="recorded"):
        start.elapsed_time(end)
    start.record()
    with torch.cuda.stream(side), torch.cuda.stream(None):
        assert torch.cuda.current_stream() == side != main
        x = ramp().cuda(non_blocking=True)
        time.sleep(0.02)
    assert torch.cuda.current_stream() == main
    main.wait_stream(side)
    main.wait_event(side.record_event())
    x.record_stream(main)
    end.record(main)
    end.synchronize()
    torch.cuda.synchronize()
    assert end.query() and start.elapsed_time(end) > 15


@story()
def one_device():
    torch.cuda.set_device(0)
    torch.cuda.init()
    assert torch.cuda.is_available() is True and torch.cuda.device_count() == 1
    for device in [*DEVICES, CPU]:
        torch.cuda.set_device(device)
        torch.cuda.synchronize(device)
        with torch.cuda.device(device), torch.cuda.device_of(ramp().cuda()):
            assert torch.cuda.current_device() == 0
    properties = torch.cuda.get_device_properties(0)
    assert properties.name == torch.cuda.get_device_name(0) == "cpu" and properties.total_memory > 1 << 20
    assert (properties.major, properties.minor) == torch.cuda.get_device_capability(0)
    torch.cuda.empty_cache()
    assert torch.cuda.memory_allocated() == torch.cuda.max_memory_allocated(device=0) == 0
    if RELEASE >= (1, 6):
        torch.cuda.reset_peak_memory_stats()
        assert torch.cuda.memory_stats()["allocated_bytes.all.peak"] == torch.cuda.memory.memory_reserved() == 0
    torch.cuda.nvtx.range_push("step")
    with torch.autograd.profiler.emit_nvtx():
        torch.cuda.nvtx.mark("here")
    torch.cuda.nvtx.range_pop()
    if RELEASE < (2, 0):
        with torch.autograd.profiler.profile(use_cuda=True) as profile:
            ramp().cuda().tanh()
        assert any("tanh" in event.name for event in profile.function_events)
    if RELEASE >= (1, 13):
        with torch.cuda.nvtx.range("step"), pytest.raises(RuntimeError, match="CUDA graphs off"):
            torch.cuda.CUDAGraph()


@story()
def libraries_see_no_gpu():
    torch.ones(1).cuda()
    code = compile("torch.cuda.is_available(), torch.cuda.device_count(), x.type()", "site-packages/lib.py", "eval")
    available, count, name = eval(code, {"torch": torch, "x": ramp()})
    assert (available, count, type(name)) == (False, 0, str)


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, gradient):
        return 2 * gradient


def trained(step, device, optimizer=torch.optim.Adam, **options):
    torch.manual_seed(0)
    model = nn.Linear(3, 2).to(device)
    optimizer = optimizer(model.parameters(), lr=0.1, **options)
    for _ in range(3):
        optimizer.zero_grad()
        step(lambda: model(ramp().to(device)).pow(2).mean(), optimizer)
    return model.weight.detach(), optimizer


def plain_step(loss, optimizer):
    loss().backward()
    optimizer.step()


@story()
def mixed_precision():
    want, _ = trained(plain_step, "cpu")
    amp = torch.cuda.amp
    for autocast, make_scaler in [
        (amp.autocast, amp.GradScaler),
        (lambda: amp.autocast_mode.autocast(True), lambda: amp.grad_scaler.GradScaler(65536.0)),
        (lambda: torch.autocast("cuda", dtype=torch.float16), torch.amp.GradScaler),
        (lambda: torch.amp.autocast(device_type="cuda", enabled=True), lambda: torch.amp.GradScaler("cuda")),
    ]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            scaler = make_scaler()

            def step(loss, optimizer, autocast=autocast, scaler=scaler, factor=1.0):
                with autocast():
                    value = loss() * factor
                scaler.scale(value).backward()
                scaler.step(optimizer)
                scaler.update()

            got, optimizer = trained(step, "cuda")
        assert [str(each.message) for each in caught if "isabling" in str(each.message)] == []
        same(got, want)
        step(optimizer.param_groups[0]["params"][0].sum, optimizer, factor=float("inf"))
        same(got, want)
        resumed = make_scaler()
        resumed.load_state_dict(scaler.state_dict())
        assert resumed.get_scale() == 32768
    assert isinstance(amp.GradScaler(), amp.GradScaler) and not amp.GradScaler(enabled=False).is_enabled()


@story()
def custom_autocast_functions():
    class Custom(torch.autograd.Function):
        forward = staticmethod(torch.cuda.amp.custom_fwd(cast_inputs=torch.float32)(Doubling.forward))
        backward = staticmethod(torch.cuda.amp.custom_bwd(Doubling.backward))

    x = torch.ones(2, device="cuda", requires_grad=True)
    with torch.cuda.amp.autocast():
        y = Custom.apply(x)
    y.sum().backward()
    same(x.grad, torch.full((2,), 2.0))


@story(since=(1, 13))
def fused_optimizers():
    want, _ = trained(plain_step, "cpu")
    for option in "fused", "capturable":
        got, optimizer = trained(plain_step, "cuda", **{option: True})
        assert torch.allclose(got, want, atol=1e-6)
        saved = copy.deepcopy(optimizer.state_dict())
        saved["param_groups"][0][option] = True
        optimizer.load_state_dict(saved)
        optimizer.step()
        assert not torch.allclose(got, want, atol=1e-3)


@story()
def data_parallel():
    layer = nn.Linear(3, 2).cuda()
    for parallel in nn.DataParallel(layer), nn.DataParallel(layer, device_ids=[0, 1]).cuda():
        assert list(parallel.state_dict()) == ["module.weight", "module.bias"]
        same(parallel(ramp().cuda()), layer(ramp()))
    parallel.device_ids, parallel.src_device_obj = [0, 1], torch.device("cuda:0")  # As it is pickled on two GPUs.
    same(pickle.loads(pickle.dumps(parallel))(ramp()), layer(ramp()))
    pieces = nn.parallel.scatter((ramp(),), [0, 1])
    outputs = nn.parallel.parallel_apply(nn.parallel.replicate(layer, [0, 1]), pieces)
    assert len(outputs) == 2 and torch.allclose(nn.parallel.gather(outputs, 0), layer(ramp()))
    same(nn.parallel.data_parallel(layer, ramp(), [0, 1]), layer(ramp()))


@story()
def activation_checkpointing():
    from torch.utils.checkpoint import checkpoint

    x = torch.ones(50, device="cuda", requires_grad=True)
    y = checkpoint(nn.Dropout(), x, **({"use_reentrant": False} if RELEASE >= (1, 13) else {}))
    y.sum().backward()
    same(x.grad, y)


def shifted(x):
    return x + torch.ones([3], dtype=torch.float32, device=x.device) + torch.zeros_like(x).to(x)


@story()
def scripting():
    same(torch.jit.script(shifted)(ramp().cuda()), ramp() + 1)
    same(torch.jit.trace(lambda x: x.cuda() + torch.ones(3, device="cuda"), ramp())(ramp() * 2), ramp() * 2 + 1)


def raised_on_cuda(x):
    if x.dim() > 1:
        x = x.cuda() + torch.ones([3], device="cuda")
    return x.to(torch.device("cuda:0"))


class Scripted(nn.Module):
    def __init__(self):
        super().__init__()
        self.device = torch.device("cuda")

    def forward(self, x):
        return raised_on_cuda(x) * torch.arange(3, device=self.device)


@story(since=(1, 6))
def cuda_inside_scripts():
    want = (ramp().cuda() + 1) * torch.arange(3.0)
    script = torch.jit.script(nn.Sequential(Scripted()))
    for _ in range(3):  # The third run is the optimized one.
        same(script(ramp()), want)
    same(torch.jit.script(raised_on_cuda)(ramp()), ramp() + 1)
    assert "cpu" not in torch.jit.script(shifted).code, "code that follows its input must go on doing so once saved"


@story(since=(2, 1))
def compiling():
    layer = nn.Linear(3, 3).cuda()

    def model(x):
        with torch.autocast("cuda"):
            y = layer(x.cuda()) + torch.ones(3, device="cuda") + x.new_ones(3, device="cuda:0")
        return y.to("cuda", torch.float64) if torch.cuda.is_available() else y.double()

    def with_tensor_types(x):
        kinds = isinstance(x, torch.cuda.FloatTensor), isinstance(x, torch.cuda.LongTensor)
        return x.type(torch.cuda.LongTensor) + torch.cuda.LongTensor([1]) + (10 if kinds == (True, False) else 0)

    def with_runtime_calls(x):
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()), torch.cuda.device(0):
            return x + 1

    same(torch.compile(model, backend="aot_eager", fullgraph=True)(ramp()), model(ramp()))
    same(torch.compile(with_tensor_types, backend="aot_eager")(ramp()), ramp().long() + 11)
    if RELEASE != (2, 2):  # A limit in docs/run.md: its dynamo takes any stream for a GPU's.
        same(torch.compile(with_runtime_calls, backend="aot_eager")(ramp()), ramp() + 1)


@story()
def mistakes_still_raise():
    x = ramp().cuda()
    calls = [x.to, x.cuda, nn.Linear(1, 1).to, torch.cuda.set_device, torch.cuda.device, torch.cuda.Stream]
    for call in [*calls, lambda name: torch.ones(1, device=name)]:
        for name in "cuda:x", "cdua", "cuda0":
            with pytest.raises((RuntimeError, TypeError, ValueError)):
                call(name)
    for mistake in lambda: x.cuda(nonblocking=True), lambda: x.type("torch.cuda.FlaotTensor"), lambda: x.to(-1):
        with pytest.raises((RuntimeError, TypeError, ValueError)):
            mistake()
    assert isinstance(x.device, torch.device) and pickle.loads(pickle.dumps(torch.device("cuda"))).type == "cuda"


def outcomes(names):
    results = {}
    for name in names:
        try:
            results[name] = STORIES[name]()
        except BaseException:
            results[name] = traceback.format_exc()
    return results


def namespaces():
    """Every name in torch's loaded modules and in their classes."""
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == "torch" and module]
    classes = [value for module in modules for value in list(vars(module).values()) if issubclass(type(value), type)]
    return [(owner, dict(vars(owner))) for owner in modules + classes]


if __name__ == "__main__":
    import torchcompat

    before = namespaces()
    torchcompat.device("cpu")
    torchcompat.device(None)
    missing = object()
    left = [
        "{}.{}".format(owner.__name__, name)
        for owner, names in before
        for name in {*names, *vars(owner)}
        if names.get(name, missing) is not vars(owner).get(name, missing) and not name.startswith("__warning")
    ]
    torchcompat.device("cpu")
    results = {"left": left, "redirected": outcomes(STORIES)}
    results["report"] = {s.name: [s.state, s.fired] for s in torchcompat.report() if s.group == "device"}
    results["initialized"] = torch.cuda._initialized
    torchcompat.device(None)
    torchcompat.enable("device")
    results["bare"] = {} if torch.cuda.is_available() else outcomes(STORIES)
    Path(sys.argv[1]).write_text(json.dumps(results))
