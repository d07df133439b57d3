"""Whatever changes a process is tested in another one."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def environment(**variables):
    return {**os.environ, "PYTHONPATH": str(ROOT), **variables}


def python(*arguments, cwd=None, stdin=None, **variables):
    return subprocess.run(
        [sys.executable] + [str(argument) for argument in arguments],
        cwd=str(cwd or ROOT),
        env=environment(**variables),
        input=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        universal_newlines=True,
        timeout=600,
    )


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return path


def passes(folder, source, *options, **variables):
    """Run `source` as a script in `folder`. Its assertions are the test's."""
    done = python(*options, write(folder / "program.py", source), cwd=folder, **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done
