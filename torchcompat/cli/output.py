"""Printing a command's result."""

import os
import sys


def show(text: str) -> None:
    """A Windows pipe or the C locale cannot take every path and message, and `head` may close the pipe."""
    encoding = sys.stdout.encoding or "ascii"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
