"""Running the steps in a child process, and carrying on in a new one if a step kills it."""

import json
import os
import re
import signal
import subprocess
import sys
from typing import Any, Dict, List, Tuple

from torchcompat.cli import installed
from torchcompat.engine import settings_file

from .steps import MARK, NEED_TORCH, STEPS, VARIABLES, blank_facts

# We are imported by location, as `run` does it, and see the same path as this process.
_CHILD = """
import json, sys
request = json.loads(sys.stdin.read())
sys.path[:] = [request["parent"]] + request["path"]
import torchcompat
del sys.path[0]
from torchcompat.cli.doctor.steps import take
take(request["steps"], request["variables"], request["timeout"])
"""
_START_UP_SECONDS = 30


def examine(timeout: float) -> Dict[str, Any]:
    facts, waiting = blank_facts(), list(STEPS)
    facts["variables"]["set"] = {name: value for name, value in os.environ.items() if name.startswith("TORCHCOMPAT_")}
    while waiting:
        # A new child starts from nothing, so it repeats the steps that set the scene.
        scene = [step for step in ("variables", "torch") if step not in waiting and not facts[step]["error"]]
        steps = scene + waiting
        output, death = _run(steps, facts["variables"]["set"], timeout)
        finished = _read(output, facts)
        fatal = next((step for step in steps if step not in finished), None)
        waiting = [step for step in waiting if step not in finished and step != fatal]
        if fatal is not None:
            facts[fatal]["error"] = death
        if fatal == "cuda":  # They would die of the same.
            waiting.remove("kernels")
        if facts["torch"]["error"]:
            waiting = [step for step in waiting if step not in NEED_TORCH]
    return facts


def _run(steps: List[str], variables: Dict[str, str], timeout: float) -> Tuple[str, str]:
    """The child's output, and how it ended."""
    parent = os.path.dirname(installed.OUR_FOLDER)
    request = {"parent": parent, "path": sys.path, "steps": steps, "variables": variables, "timeout": timeout}
    # The variables travel apart, since a bad one would stop our import.
    environment = {name: value for name, value in os.environ.items() if name not in VARIABLES}
    environment[settings_file.INHERITED] = ""  # So would a bad file, which the first step reads.
    try:
        done = subprocess.run(
            [sys.executable, "-c", _CHILD],
            input=json.dumps(request).encode(),
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            timeout=_START_UP_SECONDS + timeout * len(steps),  # The child's own watchdog normally comes first.
        )
    except subprocess.TimeoutExpired as late:
        return (late.stdout or b"").decode(errors="replace"), "hung"
    except OSError as error:
        return "", "could not start Python: {}".format(error)
    return done.stdout.decode(errors="replace"), _death(done.returncode, done.stderr.decode(errors="replace"), timeout)


def _death(code: int, stderr: str, timeout: float) -> str:
    # faulthandler lists the innermost frame first.
    frame = re.search(r'most recent call first\):\s+(?:File "<.*\s+)*File "(.+)", line (\d+)', stderr)
    place = " at {}:{}".format(*frame.groups()) if frame else ""
    if re.search(r"(?m)^Timeout \(", stderr):
        return "hung for {:g} s{}".format(timeout, place)
    if code < 0:
        return "crashed with {}{}".format({each.value: each.name for each in signal.Signals}.get(-code, -code), place)
    last = "".join(stderr.strip().splitlines()[-1:])
    # Windows reports a crash as a status such as 0xc0000005.
    return "ended Python with status {}{}".format(hex(code) if code > 255 else code, place or last and ": " + last)


def _read(output: str, facts: Dict[str, Any]) -> List[str]:
    """Add what the child found to `facts`, and return the steps that it finished."""
    finished = []
    for text in re.findall(re.escape(MARK) + r"(\{.*\})\r?\n", output):
        message = json.loads(text)
        facts[message["step"]].update(message["facts"])
        finished += [message["step"]] if message["finished"] else []
    return finished
