import random

import torch
from torch import nn

from tests.patches.torch.oracle import case
from tests.tensors import leaf, signal, with_fixed_weights, with_gradients

schedulers = torch.optim.lr_scheduler


def sgd():
    return torch.optim.SGD([nn.Parameter(signal(2))], lr=1.0, momentum=0.9)


def rates(scheduler, *losses):
    seen = []
    for step in range(4):
        scheduler.optimizer.step()
        scheduler.step(*losses[step : step + 1])
        seen.append(scheduler.optimizer.param_groups[0]["lr"])
    return seen


def verbose_schedulers():
    """Releases before 1.1 count epochs from one step later, so only the start is common to all."""

    class Halved(schedulers._LRScheduler):
        def __init__(self, optimizer):
            super().__init__(optimizer, -1, True)

        def get_lr(self):
            self.print_lr(False, 0, 0.5)
            return [rate / 2 for rate in self.base_lrs]

    built = [
        schedulers.StepLR(sgd(), 2, verbose=True),
        schedulers.StepLR(sgd(), 2, 0.5, -1, False),
        schedulers.MultiStepLR(sgd(), [1, 3], verbose=False),
        schedulers.ExponentialLR(sgd(), 0.9, -1, True),
        schedulers.CosineAnnealingLR(sgd(), 5, verbose=True),
        schedulers.LambdaLR(sgd(), lambda epoch: 0.25, verbose=True),
        Halved(sgd()),
    ]
    return [(each.verbose, each.optimizer.param_groups[0]["lr"]) for each in built]


@case("scheduler-verbose", native=(1, 13))
def plateau_verbose():
    return rates(schedulers.ReduceLROnPlateau(sgd(), factor=0.5, patience=0, verbose=True), 3.0, 2.0, 2.5, 2.5)


@case("scheduler-verbose", native=(1, 13), since=(1, 7))
def verbose_after_its_removal():
    return verbose_schedulers()


@case("scheduler-verbose", native=(1, 13), since=(1, 13))
def verbose_of_later_schedulers():
    optimizer = sgd()
    parts = [schedulers.ConstantLR(optimizer, verbose=True), schedulers.LinearLR(optimizer, verbose=False)]
    built = [
        schedulers.SequentialLR(optimizer, parts, [2], verbose=False),
        schedulers.PolynomialLR(sgd(), 5, 2.0, -1, True),
        schedulers.MultiplicativeLR(sgd(), lambda epoch: 0.5, verbose=True),
        schedulers.CyclicLR(sgd(), 0.1, 1.0, 2, verbose=True),
        schedulers.OneCycleLR(sgd(), 1.0, 10, verbose=True),
        schedulers.CosineAnnealingWarmRestarts(sgd(), 3, 1, 0, -1, True),
    ]
    return [rates(each) for each in built]


@case("scheduler-verbose-early", native=(1, 13))
def verbose_before_its_arrival():
    return verbose_schedulers()


@case("old-arguments", native=(1, 6))
def plateau_verbose_in_fifth_place():
    built = [
        schedulers.ReduceLROnPlateau(sgd(), "min", 0.5, 0, True, threshold=0.4),
        schedulers.ReduceLROnPlateau(sgd(), "min", 0.5, 0, False, 0.01, "abs", 1),
    ]
    return [rates(each, 3.0, 2.0, 2.5, 2.5) for each in built]


@case("scheduler-base", native=(2, 13))
def public_scheduler_base():
    from torch.optim.lr_scheduler import LRScheduler

    class Halved(LRScheduler):
        def get_lr(self):
            return [rate / 2 for rate in self.base_lrs]

    step = schedulers.StepLR(sgd(), 2)
    kinds = isinstance(step, LRScheduler), isinstance(step, Halved), isinstance(3, LRScheduler)
    return kinds, rates(Halved(sgd())), Halved(sgd()).get_last_lr()


@case("adamw", native=(2, 13))
def generated_adamw():
    draw, results = random.Random(1).random, []
    for _ in range(12):
        weight = nn.Parameter(
            signal(1 + int(3 * draw()), phase=draw()).to(torch.double if draw() < 0.5 else torch.float)
        )
        options = {"betas": (draw(), draw()), "eps": 1e-7 * draw(), "weight_decay": draw(), "amsgrad": draw() < 0.5}
        optimizer = torch.optim.AdamW([weight, nn.Parameter(signal(1))], 0.3 * draw(), **options)
        for _ in range(5):
            optimizer.zero_grad()
            (weight - 1).pow(2).sum().backward()
            optimizer.step()
        results.append((weight, sorted(optimizer.state[weight])))
    return results


@case("zero-grad-none", native=(2, 13))
def zero_grad_both_ways():
    layer, seen = with_fixed_weights(nn.Linear(2, 1)), []
    for owner in (layer, torch.optim.SGD(layer.parameters(), lr=1.0)):
        for args, kwargs in (((), {"set_to_none": True}), ((), {"set_to_none": False}), ((True,), {})):
            layer(signal(1, 2)).sum().backward()
            owner.zero_grad(*args, **kwargs)
            seen.append(None if layer.weight.grad is None else layer.weight.grad.clone())
    return seen


def countdown(*args, **kwargs):
    from torch.utils.data import Sampler

    class Countdown(Sampler):
        def __init__(self):
            super().__init__(*args, **kwargs)

        def __iter__(self):
            return iter([2, 1, 0])

    return list(iter(Countdown()))


@case("sampler-data-source", native=(1, 13))
def sampler_given_a_source():
    return countdown([4, 5, 6]), countdown(data_source=None)


@case("sampler-without-source", native=(2, 13))
def sampler_given_nothing():
    return countdown()


@case("loader-keywords", native=(2, 13))
def loader_with_speed_hints():
    from torch.utils.data import DataLoader

    items = list(signal(4, 2))
    loader = DataLoader(items, 2, num_workers=1, persistent_workers=True, prefetch_factor=4, in_order=True)
    plain = DataLoader(items, 3, prefetch_factor=None, generator=None, pin_memory_device="")
    return list(loader), list(loader), list(plain)


@case("loader-prefetch", native=(1, 13))
def loader_with_the_former_default():
    from torch.utils.data import DataLoader

    return list(DataLoader(list(signal(3)), 2, prefetch_factor=2))


@case("legacy-function", native=(1, 2))
def legacy_function_with_saved_tensors():
    class Product(torch.autograd.Function):
        def __init__(self, gain):
            super().__init__()
            self.gain = gain

        def forward(self, a, b):
            self.save_for_backward(a, b)
            self.needed = self.needs_input_grad
            order = a.sort()[1]
            self.mark_non_differentiable(order)
            return a * b * self.gain, order

        def backward(self, gradient, unused):
            a, b = self.saved_tensors
            return gradient * b * 7, gradient * a if self.needs_input_grad[1] else None

    a, function = leaf(3), Product(2.0)
    product, order = function(a, signal(3, phase=1))
    return with_gradients(product, a), order, function.needed


@case("legacy-function", native=(1, 2))
def legacy_function_in_place():
    class Double(torch.autograd.Function):
        def forward(self, wave):
            self.mark_dirty(wave)
            return wave.mul_(2)

        def backward(self, gradient):
            return gradient * 2

    wave = leaf(3)
    inner = wave + 1
    Double()(inner)
    return with_gradients(inner, wave)


@case("inference-mode", native=(2, 13))
def inference_mode_in_every_spelling():
    weight = leaf(2)

    def state():
        return (weight * 2).requires_grad, torch.is_inference_mode_enabled()

    @torch.inference_mode()
    def stream():
        given = yield state()
        yield given, state()

    with torch.inference_mode():
        seen = [state()]
        with torch.inference_mode(False):
            seen.append(state())
    chunks = stream()
    return seen, torch.inference_mode(mode=True)(state)(), next(chunks), state(), chunks.send(5)


def scaled_training(scaler, region, overflows=()):
    weight, seen = nn.Parameter(signal(3)), []
    optimizer = torch.optim.SGD([weight], lr=0.1)
    for step in range(6):
        optimizer.zero_grad()
        with region:
            loss = (weight - 1).pow(2).sum() * (1e38 if step in overflows else 1)
        scaler.scale(loss).backward()
        if step % 2:
            scaler.unscale_(optimizer)
        scaler.step(optimizer)
        scaler.update()
        seen.append(scaler.get_scale())
    return weight, seen, scaler.state_dict()


def squared(forward_decorator, backward_decorator):
    class Square(torch.autograd.Function):
        @staticmethod
        @forward_decorator
        def forward(ctx, wave):
            ctx.save_for_backward(wave)
            return wave * wave

        @staticmethod
        @backward_decorator
        def backward(ctx, gradient):
            return 2 * gradient * ctx.saved_tensors[0]

    return Square.apply


@case("cuda-amp", native=(1, 13))
def cuda_amp_switched_off():
    from torch.cuda.amp import autocast, custom_bwd, custom_fwd
    from torch.cuda.amp.grad_scaler import GradScaler

    wave = leaf(3)
    square = autocast(enabled=False)(squared(custom_fwd(cast_inputs=torch.float32), custom_bwd))
    return scaled_training(GradScaler(enabled=False), autocast(False)), with_gradients(square(wave), wave)


@case("amp", native=(2, 13))
def generated_loss_scaling():
    from torch.amp import GradScaler, autocast

    draw, results = random.Random(2).random, []
    for _ in range(8):
        scaler = GradScaler("cpu", 64 + 1000 * draw(), 1.1 + draw(), 0.4 + 0.5 * draw(), 1 + int(3 * draw()))
        overflows = [step for step in range(6) if draw() < 0.3]
        results.append(scaled_training(scaler, autocast("cpu", enabled=False), overflows))
    resumed = GradScaler("cpu")
    resumed.load_state_dict(scaler.state_dict())
    return results, resumed.state_dict(), resumed.scale([signal(1), signal(2)])


@case("amp", native=(2, 13))
def custom_function_for_a_device():
    from torch.amp import custom_bwd, custom_fwd
    from torch.amp.autocast_mode import autocast

    wave = leaf(3)
    with autocast(device_type="cuda", dtype=torch.float16, enabled=False):
        output = squared(custom_fwd(device_type="cuda"), custom_bwd(device_type="cuda"))(wave)
    return with_gradients(output, wave)


@case("amp", native=(2, 13), since=(1, 10))
def custom_function_casts_its_inputs():
    from torch.amp import custom_bwd, custom_fwd

    wave = signal(3).bfloat16().requires_grad_()
    with torch.autocast("cpu"):
        output = squared(custom_fwd(device_type="cpu", cast_inputs=torch.float32), custom_bwd(device_type="cpu"))(wave)
    return with_gradients(output, wave)


@case("autocast-options", native=(1, 13))
def cuda_autocast_with_a_dtype():
    with torch.cuda.amp.autocast(dtype=torch.float16, enabled=False, cache_enabled=False):
        return torch.is_autocast_enabled()


@case("scheduler-isinstance", native=(1, 13))
def schedulers_count_as_the_private_base():
    schedulers = torch.optim.lr_scheduler
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1.0)

    class Own(getattr(schedulers, "LRScheduler", schedulers._LRScheduler)):
        pass

    assert isinstance(schedulers.ExponentialLR(optimizer, 0.5), schedulers._LRScheduler)
    return [issubclass(each, schedulers._LRScheduler) for each in (Own, schedulers.ReduceLROnPlateau)]
