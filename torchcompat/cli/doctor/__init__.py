"""`torchcompat doctor`: one screen to paste into a bug report.

This process never imports torch, which may raise, hang or crash. `examination` asks a child.
"""

import argparse
import json
import platform
import sys
from typing import Any, Dict, List

from torchcompat import __version__
from torchcompat.cli import installed
from torchcompat.cli.output import show
from torchcompat.engine.api import find
from torchcompat.patches import registry

from . import internals, screen
from .examination import examine
from .problems import problems_in
from .steps import listed_patches

#: What we require or use. The libraries that we patch follow them.
_PACKAGES = "wrapt", "packaging", "soundfile"


def main(words: List[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="torchcompat doctor",
        description="Describe this Python, torch and GPU, call out what does not fit, and list the patches.",
        allow_abbrev=False,
    )
    parser.add_argument("--json", action="store_true", help="print the same as one JSON object")
    text = "how long one step, such as importing torch, may take before it counts as hung (default: %(default)s)"
    parser.add_argument("--timeout", type=_seconds, default=60, metavar="SECONDS", help=text)
    options = parser.parse_args(words)
    facts = gather(options.timeout)
    show(json.dumps(facts, indent=2) if options.json else screen.render(facts))
    return 0


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) <= 86400:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("{!r} is not a number of seconds, above 0 and within a day".format(text))


def gather(timeout: float) -> Dict[str, Any]:
    facts: Dict[str, Any] = {
        "torchcompat": {"version": __version__, "path": installed.OUR_FOLDER, "namesake": installed.namesake()},
        "python": {"version": platform.python_version(), "executable": sys.executable, "platform": platform.platform()},
        **examine(timeout),
    }
    if find("torch.__version__"):  # Called from a program, whose own torch is the one that matters.
        facts["torch"]["lost"] = internals.lost()
        # A patch that still waits for its library here has its state from the child, which has imported them all.
        pairs = zip(listed_patches(), facts["patches"]["list"])
        facts["patches"]["list"] = [in_child if own["state"] == "waiting" else own for own, in_child in pairs]
    for name in ("torch", "numpy", "torchaudio"):
        facts[name]["version"] = facts[name]["version"] or installed.version(name)
    facts["torchaudio"]["requires_torch"] = installed.requirement("torchaudio", "torch")
    patched = [library.distribution or name for name, library in registry.libraries.items() if name not in facts]
    facts["packages"] = {name: installed.version(name) for name in (*_PACKAGES, *sorted(patched))}
    facts["problems"] = [problem._asdict() for problem in problems_in(facts)]
    return facts
