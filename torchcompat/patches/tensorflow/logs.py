"""`tf.logging`: the logger named "tensorflow", which is quiet below warnings until told otherwise."""

import logging
import sys
from collections import Counter
from typing import Any

DEBUG, INFO, WARN, ERROR, FATAL = logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL

_logger = logging.getLogger("tensorflow")
if not _logger.hasHandlers():
    _handler = logging.StreamHandler()
    _handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
    _logger.addHandler(_handler)

# The logger's own methods, so that records name the caller's line.
debug, info, error, fatal = _logger.debug, _logger.info, _logger.error, _logger.critical
warn = warning = _logger.warning
log = vlog = _logger.log
get_verbosity = _logger.getEffectiveLevel

_calls: "Counter[Any]" = Counter()


def set_verbosity(v: Any) -> None:
    _logger.setLevel(v)


def flush() -> None:
    for handler in _logger.handlers:
        handler.flush()


def _earlier_calls() -> int:
    """How often the caller's caller has been at its present line before."""
    frame = sys._getframe(2)
    line = frame.f_code.co_filename, frame.f_lineno
    _calls[line] += 1
    return _calls[line] - 1


def log_if(level: int, msg: str, condition: Any, *args: Any) -> None:
    if condition:
        log(level, msg, *args)


def log_every_n(level: int, msg: str, n: int, *args: Any) -> None:
    log_if(level, msg, _earlier_calls() % n == 0, *args)


def log_first_n(level: int, msg: str, n: int, *args: Any) -> None:
    log_if(level, msg, _earlier_calls() < n, *args)
