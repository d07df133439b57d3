"""Reading the words that follow `python`."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import List, Optional, Sequence

#: These run the script that follows their own options.
_RUNNERS = "cProfile profile pdb ipdb trace coverage debugpy torch.distributed.launch torch.distributed.run"


class CommandLine:
    """`switches` are the letters of Python's own options. It runs a `script`, a `module`, or neither."""

    def __init__(self, words: "Sequence[str]"):
        self.switches = ""
        self.script: Optional[str] = None
        self.module: Optional[str] = None
        self.arguments = remaining = iter(words)
        for word in remaining:
            if word == "--" or not word.startswith("-"):
                self.script = next(remaining, None) if word == "--" else word
            if word in ("-", "--") or self.script:
                return
            if word == "--check-hash-based-pycs":
                next(remaining, None)
            for position, letter in enumerate("" if word.startswith("--") else word[1:], 2):
                if letter in "cmWX":
                    value = word[position:] or next(remaining, None)
                    if letter in "WX":
                        break
                    self.module = value if letter == "m" else None
                    return
                self.switches += letter

    def code(self) -> "Optional[str]":
        """The file or folder that runs. A module is looked for, and not imported."""
        if self.module is None:
            return self.script
        if self.module in _RUNNERS.split():
            return next((word for word in self.arguments if word.endswith(".py") and os.path.isfile(word)), None)
        for folder in [os.curdir, *sys.path]:
            path = os.path.join(folder, *self.module.split("."))
            for candidate in (path + ".py", os.path.join(path, "__main__.py")):
                if os.path.isfile(candidate):
                    return candidate
        return None


def own_script() -> "Optional[str]":
    return CommandLine(_own_words()[1:]).code()


def _own_words() -> "List[str]":
    """At start-up `sys.argv` lacks the name of a module, and before Python 3.8 there is none."""
    if sys.version_info >= (3, 10):
        return sys.orig_argv
    import ctypes

    count, words = ctypes.c_int(), ctypes.POINTER(ctypes.c_wchar_p)()
    ctypes.pythonapi.Py_GetArgcArgv(ctypes.byref(count), ctypes.byref(words))
    return words[: count.value]
