"""Checkpoints as bytes."""

import io
import pickle
import zipfile

import torch


class Call:
    """Is pickled as a call of `function`, whose result is given `state`."""

    def __init__(self, function, *args, state=None):
        self.recipe = function, args, state

    def __reduce__(self):
        return self.recipe


def saved(content, zipped=True, protocol=2):
    stream = io.BytesIO()
    if zipped and not hasattr(torch.serialization, "_is_torchscript_zip"):
        from torchcompat.patches.torch.serialization.zip_format import save

        save(content, stream, pickle, protocol)  # 1.4 has a zip format of its own, which nobody used.
    else:
        torch.save(content, stream, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    return stream.getvalue()


def around(content, zipped, compression=zipfile.ZIP_STORED):
    """A checkpoint whose pickle is these bytes."""
    if not zipped:
        header = [torch.serialization.MAGIC_NUMBER, torch.serialization.PROTOCOL_VERSION, {}]
        return b"".join(pickle.dumps(part, 2) for part in header) + content + pickle.dumps([], 2)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        archive.writestr("archive/data.pkl", content)
        archive.writestr("archive/version", "3\n")
    return stream.getvalue()
