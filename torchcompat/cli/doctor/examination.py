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

# The child imports this very copy of torchcompat, and otherwise has the same sys.path as this process.
_CHILD = """
import json, sys
request = json.loads(sys.stdin.read())
sys.path[:] = [request["parent"]] + request["path"]
import torchcompat
del sys.path[0]
from torchcompat.cli.doctor.steps import run_steps
run_steps(request["steps"], request["variables"], request["timeout"])
"""
_START_UP_SECONDS = 30


def examine(timeout: float) -> Dict[str, Any]:
    """The facts that the steps find, by step. `timeout` is the time for each step."""
    facts = blank_facts()
    variables = {name: value for name, value in os.environ.items() if name.startswith("TORCHCOMPAT_")}
    facts["variables"]["set"] = variables
    remaining = list(STEPS)
    while remaining:
        # A new child must repeat the steps that the others depend on, if those have succeeded in an earlier child.
        repeated = [step for step in ("variables", "torch") if step not in remaining and not facts[step]["error"]]
        steps = repeated + remaining
        output, how_it_ended = _run_child(steps, variables, timeout)
        done = set(_read_messages(output, facts))

        unfinished = [step for step in steps if step not in done]
        if unfinished:
            fatal_step = unfinished[0]
            facts[fatal_step]["error"] = how_it_ended
            done.add(fatal_step)
            if fatal_step == "cuda":  # The kernels start CUDA too, and would end the next child in the same way.
                done.add("kernels")
        if facts["torch"]["error"]:
            done.update(NEED_TORCH)
        remaining = [step for step in remaining if step not in done]
    return facts


def _run_child(steps: List[str], variables: Dict[str, str], timeout: float) -> Tuple[str, str]:
    """The child's output, and how it ended."""
    parent = os.path.dirname(installed.OUR_FOLDER)
    request = {"parent": parent, "path": sys.path, "steps": steps, "variables": variables, "timeout": timeout}
    # A bad variable or file of settings would stop the child's import of us. So it gets none, and its first step
    # tries them one by one.
    environment = {name: value for name, value in os.environ.items() if name not in VARIABLES}
    environment[settings_file.INHERITED] = ""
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
    return done.stdout.decode(errors="replace"), _describe_exit(
        done.returncode, done.stderr.decode(errors="replace"), timeout
    )


def _describe_exit(code: int, stderr: str, timeout: float) -> str:
    """How the child ended, in words that follow the name of the step."""
    # faulthandler lists the innermost frame first. Frames without a file, such as importlib's, are skipped.
    frame = re.search(r'most recent call first\):\s+(?:File "<.*\s+)*File "(.+)", line (\d+)', stderr)
    place = " at {}:{}".format(*frame.groups()) if frame else ""
    if re.search(r"(?m)^Timeout \(", stderr):
        return "hung for {:g} s{}".format(timeout, place)
    if code < 0:
        signal_names = {each.value: each.name for each in signal.Signals}
        return "crashed with {}{}".format(signal_names.get(-code, -code), place)
    status = hex(code) if code > 255 else str(code)  # Windows reports a crash as a status such as 0xc0000005.
    lines = stderr.strip().splitlines()
    if lines and not place:
        return "ended Python with status {}: {}".format(status, lines[-1])
    return "ended Python with status {}{}".format(status, place)


def _read_messages(output: str, facts: Dict[str, Any]) -> List[str]:
    """Add what the child found to `facts`, and return the steps that it finished."""
    finished = []
    for text in re.findall(re.escape(MARK) + r"(\{.*\})\r?\n", output):
        message = json.loads(text)
        facts[message["step"]].update(message["facts"])
        if message["finished"]:
            finished.append(message["step"])
    return finished
