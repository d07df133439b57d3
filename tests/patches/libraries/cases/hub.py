"""huggingface_hub, from a cache alone, and the checkpoints of transformers."""

from pathlib import Path

import torch

from tests.patches.libraries.oracle import case

COMMIT = "0" * 40
CACHED = {"cache_dir": "cache", "local_files_only": True}


def fill_cache():
    folder = Path("cache/models--me--tiny/snapshots", COMMIT)
    folder.mkdir(parents=True)
    (folder / "a.txt").write_text("hello")


@case("hub-keywords", "huggingface_hub 0.36")
def retired_keywords():
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, snapshot_download  # noqa: F401
    from huggingface_hub.utils import validate_hf_hub_args

    fill_cache()
    file = hf_hub_download("me/tiny", "a.txt", revision=COMMIT, use_auth_token=False, resume_download=True, **CACHED)
    folder = snapshot_download("me/tiny", revision=COMMIT, use_auth_token=None, **CACHED)
    token = validate_hf_hub_args(lambda token=None: token)(use_auth_token="secret")
    return Path(file).read_text(), Path(folder).name, token


@case("hub-keywords", "huggingface_hub 0.36")
def mixin():
    from huggingface_hub import ModelHubMixin

    class Vocoder(ModelHubMixin):
        @classmethod
        def _from_pretrained(cls, *, model_id, proxies, resume_download, token, **rest):
            return model_id, proxies, resume_download, token

    return Vocoder.from_pretrained("."), Vocoder.from_pretrained(".", resume_download=True, use_auth_token="secret")


def _from_the_cache():
    return "hello", True, True


@case("hub-names", "huggingface_hub 0.36", reference=_from_the_cache)
def removed_names():
    from huggingface_hub import HfFolder, cached_download, errors, get_token, hf_hub_url
    from huggingface_hub.utils._errors import EntryNotFoundError

    fill_cache()
    text = Path(cached_download(hf_hub_url("me/tiny", "a.txt", revision=COMMIT), **CACHED)).read_text()
    return text, HfFolder.get_token() == get_token(), EntryNotFoundError is errors.EntryNotFoundError


@case("hub-names", "huggingface_hub 0.36", reference=lambda: ("cache/weights/b.txt", "hello", True))
def forced_name_and_the_old_home_of_a_function():
    from huggingface_hub import cached_download, hf_hub_url, utils
    from huggingface_hub.utils._errors import hf_raise_for_status

    fill_cache()
    url = hf_hub_url("me/tiny", "a.txt", revision=COMMIT)
    path = Path(cached_download(url, force_filename="weights/b.txt", **CACHED))
    return path.as_posix(), path.read_text(), hf_raise_for_status is utils.hf_raise_for_status


def _load_gpt2(extra):
    from transformers import GPT2Config, GPT2Model

    model = torch.nn.ModuleDict(
        {"lm": GPT2Model(GPT2Config(vocab_size=8, n_positions=4, n_embd=4, n_layer=1, n_head=1))}
    )
    state = {name: torch.full_like(value, 0.5) for name, value in model.named_parameters()}
    model.load_state_dict(dict(state, **extra))
    refused = []
    for key, value in [("lm.h.0.attn.bias", torch.ones(1, 1, 4, 4)), ("lm.h.0.mlp.masked_bias", torch.tensor(1.0))]:
        try:
            model.load_state_dict(dict(state, **{key: value}))
        except RuntimeError:
            refused.append(key)
    return model["lm"].wte.weight.sum().item(), refused


@case("transformers-buffers", "transformers 4.40", reference=lambda: _load_gpt2({}))
def constant_buffers():
    mask = torch.ones(1, 1, 4, 4).tril().to(torch.uint8)
    return _load_gpt2({"lm.h.0.attn.bias": mask, "lm.h.0.attn.masked_bias": torch.tensor(-1e4)})
