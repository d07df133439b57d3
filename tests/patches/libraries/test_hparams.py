import copy
import json
import pickle

import pytest

from tests.processes import passes
from torchcompat.patches.tensorflow import hparams

from .hparams_oracle import EXPECTED, outcome


def test_values_and_errors_are_those_of_tensorflow_1_15():
    recorded = json.loads(EXPECTED.read_text())
    assert len(recorded) > 600
    assert [[case, outcome(hparams, *case)] for case, _ in recorded] == recorded


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_keeps_values_and_types_and_shares_nothing(duplicate):
    first = hparams.HParams(rate=0.5, sizes=[1, 2])
    second = duplicate(first).parse("rate=2")
    second.sizes.append(3)
    assert repr(second) == "HParams([('rate', 2.0), ('sizes', [1, 2, 3])])"
    assert first.values() == {"rate": 0.5, "sizes": [1, 2]}


def test_protocol_buffers_are_refused_by_name():
    with pytest.raises(NotImplementedError, match="stand-in.*to_json"):
        hparams.HParams(rate=0.5).to_proto()


def test_logging_is_quiet_below_warnings_until_asked(tmp_path):
    source = """
        import tensorflow as tf
        tf.logging.info("unseen")
        tf.logging.warn("careful %d", 1)
        tf.compat.v1.logging.set_verbosity(tf.logging.INFO)
        assert tf.logging.get_verbosity() == 20
        tf.logging.info("Final parsed hparams: %s", {"a": 1})
        for step in range(5):
            tf.logging.log_every_n(tf.logging.INFO, "every %d", 3, step)
            tf.logging.log_first_n(tf.logging.ERROR, "first %d", 1, step)
    """
    assert passes(tmp_path, source, "-m", "torchcompat", "run").stderr.splitlines() == [
        "WARNING:tensorflow:careful 1",
        "INFO:tensorflow:Final parsed hparams: {'a': 1}",
        "INFO:tensorflow:every 0",
        "ERROR:tensorflow:first 0",
        "INFO:tensorflow:every 3",
    ]
