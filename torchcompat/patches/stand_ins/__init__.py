"""Two dependencies that can no longer be installed in the form that old repositories use."""

from typing import Iterator

from torchcompat.engine import Change, Releases, patch
from torchcompat.source.patterns import CustomRule, Name


@patch(
    "apex-amp",
    group="stand-ins",
    errors=["No module named 'apex'", "cannot import name 'amp' from 'apex'", "No module named 'apex.amp'"],
    fix="your own code can import apex.amp, which runs on native mixed precision, and apex's DistributedDataParallel",
    edit="use torch.autocast and torch.amp.GradScaler in place of amp.initialize and amp.scale_loss",
    patterns=[Name("apex.{amp parallel.DistributedDataParallel}")],
    releases=Releases(),
    default=False,
    library=None,
)
def apex_amp() -> Iterator[Change]:
    from torchcompat.engine.stand_ins import catalogue, finder

    yield from finder.offer(catalogue.APEX)


@patch(
    "tf-hparams",
    group="stand-ins",
    errors=[
        "No module named 'tensorflow'",
        "No module named 'tensorflow.contrib'",
        "module 'tensorflow' has no attribute 'contrib'",
        "module 'tensorflow' has no attribute 'logging'",
    ],
    fix="your own code can import tf.contrib.training.HParams and tf.logging without TensorFlow 1",
    edit="keep the hyperparameters in an argparse.Namespace, and log with the logging module",
    patterns=[
        Name("tensorflow.{contrib.training.HParams logging}", library="tensorflow", since="2.0"),
        CustomRule("tensorflow-for-hparams"),
    ],
    releases=Releases(),
    default=False,
    library=None,
)
def tf_hparams() -> Iterator[Change]:
    from torchcompat.engine.stand_ins import catalogue, finder

    yield from finder.offer(catalogue.TENSORFLOW)
