"""Real libraries at work. Nothing here knows of torchcompat.

python -m tests.harm.libraries OUTPUT.json SCENARIO ...
"""

import io
import json
import os
import sys
from pathlib import Path

import torch

from tests.tensors import signal

from .outcomes import attempt, fingerprint


def trained(module, output):
    output.pow(2).mean().backward()
    return output, {name: parameter.grad for name, parameter in module.named_parameters()}


def graphs_of(function, *args, **kwargs):
    """The result under torch.compile, and the size of each graph. One more graph is one more break."""
    sizes = []

    def backend(graph, examples):
        sizes.append(len(graph.graph.nodes))
        return graph.forward

    return torch.compile(function, backend=backend)(*args, **kwargs), sizes


def pretrained(kind, name):
    try:
        return kind.from_pretrained(name)
    except OSError as error:
        raise ConnectionError("{} cannot be had: {}".format(name, error)) from None


def whisper():
    import transformers

    model = pretrained(transformers.WhisperForConditionalGeneration, "openai/whisper-tiny")
    extractor = pretrained(transformers.WhisperFeatureExtractor, "openai/whisper-tiny")
    features = extractor(signal(8000).numpy(), sampling_rate=16000, return_tensors="pt").input_features
    with torch.no_grad():
        encoded = model.model.encoder(features)
        tokens = model.generate(encoder_outputs=encoded, language="en", max_new_tokens=4, num_beams=2)
    labels = torch.tensor([[50259, 50359, 50363, 2425]])
    loss = model(encoder_outputs=(encoded[0][:, :50],), labels=labels).loss
    loss.backward()
    gradients = [parameter.grad for parameter in model.model.decoder.layers.parameters()]
    del model.model.encoder.layers[1:], model.model.decoder.layers[1:]  # The rest are alike, and slow to compile.
    with torch.no_grad():
        compiled = graphs_of(lambda: model(features, labels=labels, use_cache=False).loss)
    return features, encoded[0], tokens, loss, gradients, compiled


def wav2vec2():
    import transformers

    model = pretrained(transformers.Wav2Vec2ForCTC, "facebook/wav2vec2-base-960h")
    audio, mask = signal(2, 4000), (torch.arange(4000) < torch.tensor([[4000], [3000]])).long()
    output = model(audio, attention_mask=mask, labels=torch.tensor([[5, 6, 7], [8, 9, -100]]))
    first = list(model.wav2vec2.feature_extractor.parameters())
    gradients = torch.autograd.grad(output.loss, first)
    del model.wav2vec2.encoder.layers[1:]
    with torch.no_grad():
        return output.logits, output.loss, gradients, graphs_of(lambda: model(audio, attention_mask=mask).logits)


def wav2vec2_keys():
    """transformers picks its form of weight norm, and so its checkpoints' keys, by `hasattr`."""
    import transformers

    config = transformers.Wav2Vec2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, conv_dim=[8] * 7)
    model = transformers.Wav2Vec2Model(config).eval()
    return list(model.state_dict()), model(signal(1, 800)).last_hidden_state


def torchaudio():
    from torchaudio import functional, transforms

    audio = signal(2, 1600).requires_grad_()
    mel = transforms.MelSpectrogram(n_fft=128, n_mels=16)
    outputs = [mel(audio), transforms.MFCC(n_mfcc=8, melkwargs={"n_fft": 128, "n_mels": 16})(audio)]
    gradient = torch.autograd.grad(sum(each.sum() for each in outputs), audio)
    audio = audio.detach()
    outputs += [
        transforms.Resample(16000, 8000)(audio),
        transforms.GriffinLim(128, n_iter=2)(transforms.Spectrogram(128)(audio)),
        transforms.TimeMasking(4)(mel(audio)),
        transforms.MuLawEncoding()(audio),
        functional.lowpass_biquad(audio, 16000, 2000),
    ]
    return outputs, gradient, graphs_of(mel, audio) if hasattr(torch, "compile") else None


def accelerate():
    """A training loop with accumulation, autocast, clipping, a schedule, and a checkpoint that it resumes from."""
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2, mixed_precision="bf16")
    model = torch.nn.Sequential(torch.nn.Conv1d(1, 4, 3, padding=1), torch.nn.GELU(), torch.nn.Conv1d(4, 1, 1))
    optimizer = torch.optim.AdamW(model.parameters(), 0.01)
    loader = torch.utils.data.DataLoader(list(signal(8, 1, 32)), 2, shuffle=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 8)
    model, optimizer, loader, schedule = accelerator.prepare(model, optimizer, loader, schedule)
    losses = []
    for _ in range(2):
        for batch in loader:
            with accelerator.accumulate(model):
                losses.append(torch.nn.functional.l1_loss(model(batch), -batch))
                accelerator.backward(losses[-1])
                if accelerator.sync_gradients:
                    accelerator.clip_grad_norm_(model.parameters(), 1.0)
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()
        file = io.BytesIO()
        torch.save([each.state_dict() for each in (model, optimizer, schedule)], file)
        file.seek(0)
        for each, state in zip((model, optimizer, schedule), torch.load(file)):
            each.load_state_dict(state)
    return losses, dict(model.state_dict()), sorted(schedule.state_dict())


def asteroid_filterbanks():
    """It tries `from torch import rfft`, and its two branches build different filters."""
    from asteroid_filterbanks import AnalyticFreeFB, Encoder

    encoder = Encoder(AnalyticFreeFB(4, 16))
    return trained(encoder, encoder(signal(1, 1, 64)))


def julius():
    """It tries `import torch.fft`, which nothing can hide."""
    from julius import FFTConv1d

    layer = FFTConv1d(2, 3, 9)
    return trained(layer, layer(signal(1, 2, 64)))


def outcome(scenario):
    torch.manual_seed(0)
    return attempt(lambda: fingerprint(scenario()))


if __name__ == "__main__":
    outcomes = {name: outcome(globals()[name]) for name in sys.argv[2:]}
    Path(sys.argv[1]).write_text(json.dumps({"outcomes": outcomes, "patched": "torchcompat" in sys.modules}))
    os._exit(0)  # Bare torch 1.8 hangs if Python shuts down just after a backward pass.
