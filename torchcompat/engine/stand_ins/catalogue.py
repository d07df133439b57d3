"""What each stand-in has. It is data, so that an import can be judged without loading torch."""

from typing import Dict, List, NamedTuple, Optional, Tuple


class Part(NamedTuple):
    """A module of ours, and the names that it gives.

    A program that has a fallback of its own keeps that, unless it uses a part that is `preferred`.
    Old files name the module as the home of a class if it is `pickled`.
    """

    source: str
    names: str
    preferred: bool = True
    pickled: bool = False


class Catalogue(NamedTuple):
    """`namesake` are files that mark an unrelated package of the same name."""

    package: str
    summary: str
    parts: Dict[str, Part]
    namesake: Tuple[str, ...] = ()

    def submodules(self, module: str) -> List[str]:
        prefix = module + "."
        return sorted({path[len(prefix) :].partition(".")[0] for path in self.parts if path.startswith(prefix)})

    def names(self, module: str) -> List[str]:
        return self.parts[module].names.split() if module in self.parts else []

    def has_module(self, path: str) -> bool:
        return path in self.parts or bool(self.submodules(path))

    def has(self, path: str) -> bool:
        """Whether a dotted name is a module of ours, or starts with something in one."""
        inside = (module + "." + name + "." for module in self.parts for name in self.names(module))
        return self.has_module(path) or (path + ".").startswith(tuple(inside))

    def part_of(self, path: str) -> Optional[Part]:
        return next((part for module, part in self.parts.items() if (path + ".").startswith(module + ".")), None)

    def lacks(self, path: str) -> str:
        return (
            "{0} is missing: this is torchcompat's stand-in for {1}, which has only {2}. "
            "For anything else, install a real {1} that has it.".format(path, self.package, self.summary)
        )

    def withheld(self, module: str) -> str:
        return (
            "No module named {!r}. This import is optional, so it does not get torchcompat's stand-in, which has "
            "only {}.".format(module, self.summary)
        )


_AMP = """initialize scale_loss master_params state_dict load_state_dict disable_casts half_function float_function
    promote_function register_half_function register_float_function register_promote_function _amp_state"""
_HPARAMS = Part("tensorflow.hparams", "HParams parse_values")
_LOGGING = Part(
    "tensorflow.logs",
    """DEBUG INFO WARN ERROR FATAL debug info warn warning error fatal log vlog log_if log_every_n log_first_n
    flush get_verbosity set_verbosity""",
)
# torch's own class, the usual fallback, overlaps its communication and takes other arguments.
_PARALLEL = Part("apex.parallel", "DistributedDataParallel", preferred=False)

APEX = Catalogue(
    "apex",
    "apex.amp and apex.parallel.DistributedDataParallel",
    {"apex.amp": Part("apex.amp", _AMP), "apex.parallel": _PARALLEL},
    namesake=("views.py", "forms.py"),  # What `pip install apex` brings is a toolkit for web sites.
)
TENSORFLOW = Catalogue(
    "tensorflow",
    "tf.contrib.training.HParams and tf.logging",
    {
        "tensorflow.contrib.training.python.training.hparam": _HPARAMS._replace(pickled=True),
        "tensorflow.contrib.training": _HPARAMS,
        "tensorflow.logging": _LOGGING,
        "tensorflow.compat.v1.logging": _LOGGING,
    },
)
