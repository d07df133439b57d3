"""Which distribution gives an import. Names such as `utils` and `apex` belong to strangers, so nothing is guessed."""

from typing import Optional

#: Imported under their own names.
_SAME = """
accelerate aiohttp anyascii audioread auraloss av bitarray boto3 cached_property cffi chardet click cn2an colorama
coqpit Cython datasets diffusers dill editdistance einops encodec eng_to_ipa fairseq fastapi fastdtw filelock fire
flask fsspec ftfy future g2p_en g2pM gdown gradio gruut h5py httpx huggingface_hub hyperpyyaml imageio inflect IPython
jamo jieba jinja2 jiwer joblib json5 jsonlines julius kaldiio librosa lightning llvmlite lmdb loguru lxml matplotlib
mido mir_eval munch mutagen natsort networkx nltk noisereduce num2words numba numpy omegaconf onnx onnxruntime
packaging pandas pesq phonemizer pooch praatio pretty_midi psutil pycwt pydantic pydub pykakasi pyloudnorm pyopenjtalk
pypinyin pysbd pysptk pystoi pytorch_lightning pytz pyworld regex requests resampy resemblyzer rich
rotary_embedding_torch sacrebleu safetensors scipy seaborn sentencepiece setuptools six sounddevice soundfile soxr
speechbrain sympy tabulate tensorboard tensorboardX tensorflow termcolor textgrid tgt threadpoolctl tiktoken timm
tokenizers toml torch torch_complex torchaudio torchcrepe torchlibrosa torchmetrics torchtext torchvision tqdm
transformers typeguard typing_extensions unidecode urllib3 uvicorn vector_quantize_pytorch visdom vocos wandb webrtcvad
wget x_transformers yacs zhconv
"""
_OTHER = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "faiss": "faiss-cpu",
    "ffmpeg": "ffmpeg-python",
    "google.protobuf": "protobuf",
    "hydra": "hydra-core",
    "Levenshtein": "Levenshtein",
    "mpl_toolkits": "matplotlib",
    "parselmouth": "praat-parselmouth",
    "PIL": "pillow",
    "pylab": "matplotlib",
    "pywt": "PyWavelets",
    "ruamel.yaml": "ruamel.yaml",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "torch.utils.tensorboard": "tensorboard",
    "umap": "umap-learn",
    "whisper": "openai-whisper",
    "yaml": "PyYAML",
    "distutils": "setuptools",
    "pkg_resources": "setuptools<81",
}
_STANDARD = "aifc asynchat asyncore chunk imghdr mailcap nntplib pipes smtpd sndhdr sunau telnetlib uu xdrlib"
#: The maintained copies of what left the standard library.
LEFT_PYTHON = {name: "standard-" + name for name in _STANDARD.split()}
LEFT_PYTHON.update(audioop="audioop-lts", cgi="legacy-cgi", cgitb="legacy-cgi", imp="zombie-imp")
DISTRIBUTIONS = {**{name: name.replace("_", "-") for name in _SAME.split()}, **_OTHER, **LEFT_PYTHON}
#: The libraries whose past we restore, so that an old pin on one need not hold.
RESTORED = {"numpy", "scipy", "librosa", "matplotlib", "torchaudio"}


def distribution_of(path: str) -> Optional[str]:
    """What to give pip for a dotted name: "scikit-learn" for "sklearn.metrics". It may have a bound."""
    while path and path not in DISTRIBUTIONS:
        path = path.rpartition(".")[0]
    return DISTRIBUTIONS.get(path)
