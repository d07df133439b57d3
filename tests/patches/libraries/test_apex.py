"""The stand-in for apex.amp. `test_stand_ins.py` covers importing it."""

import copy
import io
import warnings

import pytest
import torch
from torch import nn

import torchcompat
from tests.processes import passes
from tests.tensors import RELEASE
from torchcompat.patches.apex import amp, casts

LEVELS = ["O0", "O1", "O2", "O3"]
GPU = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]
pytestmark = [
    pytest.mark.releases(ci="1.0 1.6 1.13 2.16"),
    pytest.mark.filterwarnings("ignore:.*keeps the model in float32"),
]
needs_half = pytest.mark.releases(since="2.2", reason="the CPU computes in half from torch 2.2")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=GPU)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def fresh_amp(monkeypatch):
    monkeypatch.setattr(amp, "_amp_state", amp._State())
    yield
    casts.cast_on(None)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.conv = nn.Conv1d(2, 4, 3, bias=False)
        self.norm = nn.BatchNorm1d(4)
        self.lstm = nn.LSTM(4, 4, batch_first=True)
        self.out = nn.Linear(4, 1)

    def forward(self, x):
        return self.infer(x)

    def infer(self, x):
        x = self.conv(x)
        self.inner = x.dtype
        return self.out(self.lstm(self.norm(x).transpose(1, 2))[0])


def batch(device="cpu", seed=1):
    torch.manual_seed(seed)
    return torch.randn(4, 2, 8).to(device)


def start(level, device="cpu", kind=torch.optim.SGD, **options):
    model = Net().to(device)
    return amp.initialize(model, kind(model.parameters(), lr=0.05), opt_level=level, **options)


def loss_of(model, x):
    return (model(x) - 1).pow(2).mean()


def backward(loss, optimizers, **options):
    with amp.scale_loss(loss, optimizers, **options) as scaled:
        scaled.backward()


def flat(tensors):
    return torch.cat([tensor.detach().float().cpu().reshape(-1) for tensor in tensors])


def gradients(optimizer):
    return flat(weight.grad for weight in amp.master_params(optimizer))


def plain_gradients(*batches):
    model = Net()
    sum(loss_of(model, x) for x in batches).backward()
    return flat(weight.grad for weight in model.parameters())


def close(got, want):
    return float((got - want).norm() / want.norm()) < 0.01


def half_on(device, level):
    since = (2, 2) if device == "cpu" else (1, 6) if level == "O1" else (1, 0)
    return level != "O0" and since <= RELEASE


@pytest.mark.parametrize("level", LEVELS)
def test_training_with_clipping_follows_float32(level, device):
    (model, optimizer), plain = start(level, device, max_loss_scale=1024), Net()
    plain_optimizer, first = torch.optim.SGD(plain.parameters(), lr=0.05), flat(plain.parameters())
    for step in range(6):
        (model if step % 2 else optimizer).zero_grad()
        plain.zero_grad()
        backward(loss_of(model, batch(device, step)), optimizer)
        loss_of(plain, batch("cpu", step)).backward()
        norm = nn.utils.clip_grad_norm_(amp.master_params(optimizer), 1.0)
        assert float(norm) == pytest.approx(float(nn.utils.clip_grad_norm_(plain.parameters(), 1.0)), rel=0.02)
        optimizer.step()
        plain_optimizer.step()
    assert (flat(model.parameters()) - flat(plain.parameters())).norm() < 0.03 * (
        first - flat(plain.parameters())
    ).norm()
    assert model.inner == (torch.float16 if half_on(device, level) else torch.float32)
    assert model(batch(device)).dtype == torch.float32
    assert {value.dtype for value in model.state_dict().values()} == {torch.float32, torch.int64}


@pytest.mark.parametrize("level", LEVELS)
def test_a_release_without_half_says_so(level, device):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        start(level, device)
    said = [each.filename for each in seen if "keeps the model in float32" in str(each.message)]
    assert said == ([] if level == "O0" or half_on(device, level) else [__file__])


@pytest.mark.parametrize("level", ["O1", "O3"])
def test_other_methods_take_half_and_compute_in_it(level, device):
    model, optimizers = amp.initialize(Net().to(device), [], opt_level=level)
    assert optimizers == [] and close(flat([model.infer(batch(device).half())]), flat([Net()(batch())]))
    assert model.inner == (torch.float16 if half_on(device, level) else torch.float32)


@needs_half
def test_o1_casts_neither_the_data_nor_the_criterion():
    model = amp.initialize(nn.ModuleDict({"net": Net()}))["net"]
    assert torch.isfinite((model(batch()).abs() * 60000).sum()) and model.inner == torch.float16
    assert nn.functional.conv1d(batch(), torch.ones(1, 2, 1)).dtype == torch.float32
    with amp.disable_casts():
        assert torch.equal(model(batch()), Net()(batch()))
    model.lstm.forward = amp.float_function(model.lstm.forward)
    assert close(flat([model(batch())]), flat([Net()(batch())]))


@needs_half
def test_options_choose_the_types():
    model, optimizer = start("O2")
    assert (model.conv.weight.dtype, model.norm.weight.dtype) == (torch.float16, torch.float32)
    assert torch.equal(flat(amp.master_params(optimizer)), flat(model.parameters()))
    assert {weight.dtype for weight in amp.master_params(optimizer)} == {torch.float32}
    assert start("O2", keep_batchnorm_fp32="False")[0].norm.weight.dtype == torch.float16
    assert next(amp.master_params(start("O2", master_weights=False)[1])).dtype == torch.float16
    assert next(amp.master_params(start("O3", master_weights=True)[1])).dtype == torch.float32
    for level in LEVELS:
        assert start(level, cast_model_outputs=torch.float16)[0](batch()).dtype == torch.float16


def test_master_weights_add_up_steps_too_small_for_half(device):
    model = nn.Linear(1, 1, bias=False).to(device)
    model.weight.data.fill_(1)
    model, optimizer = amp.initialize(model, torch.optim.SGD(model.parameters(), 1e-4), opt_level="O2", loss_scale="8")
    for _ in range(50):
        optimizer.zero_grad()
        backward(model(torch.ones(1, 1, device=device)).sum(), optimizer)
        optimizer.step()
    assert model.weight.item() == pytest.approx(0.995, abs=3e-4)


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_an_overflow_skips_one_step_and_halves_the_scale(level, device, capsys):
    model, optimizer = start(level, device, torch.optim.Adam, max_loss_scale=1024, min_loss_scale=300)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
    before = flat(model.parameters())
    for scale in (512, 300):
        backward(loss_of(model, batch(device)) * 1e38, optimizer)
        optimizer.step()
        optimizer.zero_grad()
        assert amp.state_dict() == {"loss_scaler0": {"loss_scale": scale, "unskipped": 0}}
    assert torch.equal(flat(model.parameters()), before) and not optimizer.state
    assert "Skipping step, loss scaler 0 reducing loss scale to 512" in capsys.readouterr().out
    amp.load_state_dict({"loss_scaler0": {"loss_scale": 256.0, "unskipped": 1999}})
    backward(loss_of(model, batch(device)), optimizer)
    optimizer.step()
    schedule.step()
    assert 0 < (flat(model.parameters()) - before).abs().max() < 0.06
    assert amp.state_dict() == {"loss_scaler0": {"loss_scale": 512, "unskipped": 0}}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("delays", [(False, False, False), (True, True, False), (False, True, False)])
def test_gradients_accumulate(level, delays, device):
    model, optimizer = start(level, device, loss_scale=128)
    for seed, delay in enumerate(delays):
        backward(loss_of(model, batch(device, seed)), optimizer, delay_unscale=delay)
    assert close(gradients(optimizer), plain_gradients(*[batch(seed=seed) for seed in range(3)]))


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_several_losses_and_optimizers(level, device):
    nets = [Net().to(device), Net().to(device)]
    optimizers = [torch.optim.SGD(net.parameters(), 0.1) for net in nets]
    (a, b), (first, second) = amp.initialize(nets, optimizers, opt_level=level, num_losses=2, max_loss_scale=512)
    amp._amp_state.loss_scalers[1]._loss_scale = 64.0
    x = batch(device)
    backward(loss_of(a, x) + loss_of(b, x), [first, second])
    backward(loss_of(a, x), first, loss_id=1)
    assert close(gradients(first), 2 * plain_gradients(batch())) and close(gradients(second), plain_gradients(batch()))
    backward(loss_of(b, x) * 1e38, second, loss_id=1)
    before = [flat(net.parameters()) for net in nets]
    first.step()
    second.step()
    assert [torch.equal(flat(net.parameters()), old) for net, old in zip(nets, before)] == [False, True]
    assert [state["loss_scale"] for state in amp.state_dict().values()] == [512, 32]


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_a_pass_that_raises_loses_no_earlier_gradient(level):
    model, optimizer = start(level, loss_scale=128)
    backward(loss_of(model, batch()), optimizer)
    with pytest.raises(MemoryError), amp.scale_loss(loss_of(model, batch()), optimizer) as scaled:
        scaled.backward()
        raise MemoryError
    assert close(gradients(optimizer), plain_gradients(batch()))


def test_sparse_gradients_and_groups_added_later():
    model = nn.Sequential(nn.Embedding(3, 1, sparse=True), nn.Linear(1, 1))
    model[1].weight.data.fill_(2)
    model, optimizer = amp.initialize(model, torch.optim.SGD(model[0].parameters(), 1), opt_level="O2", loss_scale=8)
    optimizer.add_param_group({"params": [model[1].bias]})
    for _ in range(2):
        backward(model(torch.tensor([0, 2, 2])).sum(), optimizer)
    table, bias = amp.master_params(optimizer)
    assert table.grad.to_dense().tolist() == [[4], [0], [8]] and bias.grad.item() == 6


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_a_checkpoint_loaded_after_initialize_resumes_the_run(level, device):
    def train(model, optimizer):
        for seed in range(3):
            optimizer.zero_grad()
            backward(loss_of(model, batch(device, seed)), optimizer)
            optimizer.step()
        return flat(model.parameters())

    model, optimizer = start(level, device, torch.optim.Adam, max_loss_scale=512)
    train(model, optimizer)
    saved = copy.deepcopy([model.state_dict(), optimizer.state_dict(), amp.state_dict()])
    want = train(model, optimizer)
    for resumed in ((model, optimizer), start(level, device, torch.optim.Adam)):
        for owner, state in zip((*resumed, amp), copy.deepcopy(saved)):
            owner.load_state_dict(state)
        assert {state["exp_avg_sq"].dtype for state in resumed[1].state.values()} == {torch.float32}
        assert close(train(*resumed), want)


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_copies_are_independent_and_files_name_the_users_class(level):
    model = start(level)[0]
    twin = copy.deepcopy(model)
    for weight in twin.out.parameters():
        weight.data.fill_(0)
    assert twin(batch()).abs().sum() == 0 < model(batch()).abs().sum() and twin.inner == model.inner
    file = io.BytesIO()
    del model.inner  # Old releases cannot pickle a dtype.
    torch.save(model, file)
    assert b"torchcompat" not in file.getvalue()
    torchcompat.trust(__name__)
    loaded = torch.load(io.BytesIO(file.getvalue()))
    assert type(loaded) is Net and torch.equal(flat(loaded.parameters()), flat(model.parameters()))


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_scripted_models_and_packed_sequences(level):
    layer = nn.Linear(8, 3)
    want = layer(batch())
    got = amp.initialize(torch.jit.trace(layer, batch()), opt_level=level)(batch())
    assert got.dtype == torch.float32 and close(flat([got]), flat([want]))
    assert torch.equal(got, want) != half_on("cpu", level)
    lstm, packed = nn.LSTM(8, 3), nn.utils.rnn.pack_padded_sequence(batch(), [4, 2])
    want = lstm(packed)[0].data
    assert close(flat([amp.initialize(lstm, opt_level=level)(packed)[0].data]), flat([want]))


@needs_half
def test_decorated_and_registered_functions_cast_under_o1_alone():
    class Functions:
        half = float = promote = staticmethod(lambda x, y: (x.dtype, y.dtype))

    decorated = [each(Functions.half) for each in (amp.half_function, amp.float_function, amp.promote_function)]
    amp.register_half_function(Functions, "half")
    amp.register_float_function(Functions, "float")
    amp.register_promote_function(Functions, "promote")
    x, h, f = torch.ones(1), torch.float16, torch.float32
    assert [function(x, y=x.half()) for function in decorated] == [(f, h)] * 3
    start("O1")
    for functions in (decorated, [Functions.half, Functions.float, Functions.promote]):
        assert [function(x, y=x.half()) for function in functions] == [(h, h), (f, f), (f, f)]
        assert functions[2](x.half(), x.half()) == (h, h)
        with amp.disable_casts():
            assert functions[0](x, x) == (f, f)


def test_disabled_amp_changes_nothing():
    model, optimizer = start("O2", enabled=False)
    backward(loss_of(model, batch()), optimizer)
    assert type(model) is Net and torch.equal(gradients(optimizer), plain_gradients(batch())) and not amp.state_dict()


def test_mistakes_are_named():
    with pytest.raises(RuntimeError, match="Call amp.initialize"):
        backward(torch.ones(1), [])
    model, optimizer = start("O2")
    for mistake, words in [
        (lambda: start("01"), "letter O"),
        (lambda: start("O1", master_weights=True), "leave master_weights as None"),
        (lambda: start("O2", loss_scale="big"), "positive number"),
        (lambda: start("O2", keep_batchnorm_fp32="yes"), "takes a bool"),
        (lambda: amp.initialize(Net().half()), "drop .half"),
        (lambda: amp.initialize(nn.DataParallel(Net())), "initialize first"),
        (lambda: amp.initialize(optimizer, model), "takes a model"),
        (lambda: amp.initialize(Net(), optimizer), "Once is enough"),
        (lambda: backward(torch.ones(1), optimizer, loss_id=1), "num_losses=2"),
        (lambda: backward(torch.ones(1), torch.optim.SGD(Net().parameters(), 1)), "has not seen"),
        (lambda: optimizer.step(lambda: 0), "closure"),
        (lambda: amp.load_state_dict({"scale": 1}), "Unexpected key"),
        (lambda: amp.register_half_function(torch, "absent"), "No function named"),
    ]:
        with pytest.raises((RuntimeError, ValueError, TypeError, IndexError), match=words):
            mistake()


@pytest.mark.skipif(not torch.distributed.is_available(), reason="needs torch.distributed")
def test_two_processes_average_their_gradients(tmp_path):
    source = """
        import multiprocessing, pathlib, torch
        from apex import amp
        from apex.parallel import DistributedDataParallel

        def train(rank):
            store = pathlib.Path("store").absolute().as_uri()
            torch.distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
            model = torch.nn.Linear(1, 1, bias=False)
            model.weight.data.fill_(1 + rank)
            model, optimizer = amp.initialize(model, torch.optim.SGD(model.parameters(), 0.125), opt_level="O2",
                                              loss_scale=4)
            model = DistributedDataParallel(model, delay_allreduce=True)
            for _ in range(2):
                optimizer.zero_grad()
                with amp.scale_loss(model(torch.ones(1, 1) + 2 * rank).sum(), optimizer) as scaled:
                    scaled.backward()
                optimizer.step()
            assert model.module.weight.item() == 0.5, model.module.weight
            torch.distributed.barrier()
            torch.distributed.destroy_process_group()  # Else gloo's threads race with the exit.

        if __name__ == "__main__":
            other = multiprocessing.get_context("spawn").Process(target=train, args=(1,), daemon=True)
            other.start()
            train(0)
            other.join()
            assert other.exitcode == 0
    """
    passes(tmp_path, source, "-m", "torchcompat", "run")


@needs_half
def test_an_op_that_is_moved_between_the_lists_runs_in_its_new_dtype(tmp_path):
    source = """
        import torch, torch.nn.functional as F
        from apex import amp
        from apex.amp.lists import torch_overrides

        amp.lists.functional_overrides.FP32_FUNCS.remove("softmax")
        amp.lists.functional_overrides.FP16_FUNCS.append("softmax")
        torch_overrides.FP16_FUNCS.remove("mm")
        torch_overrides.FP32_FUNCS.append("mm")

        class Attention(torch.nn.Linear):
            def forward(self, x):
                got.extend([F.softmax(x, 1), torch.mm(x.half(), x), torch.bmm(x[None], x[None])])

        x, got = torch.eye(2), []
        amp.initialize(Attention(1, 1), opt_level="O1")(x)
        assert [each.dtype for each in got] == [torch.half, torch.float, torch.half]
        assert torch.allclose(got[0].float(), x.softmax(1), atol=1e-3)
    """
    passes(tmp_path, source, "-m", "torchcompat", "run")
