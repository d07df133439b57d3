"""Questions about hardware features that came after the running release."""

_settings = {"precision": "highest"}


def absent(including_emulation: bool = True) -> bool:
    """False: this release cannot use the feature."""
    return False


def set_float32_matmul_precision(precision: str) -> None:
    """Record the setting. It permits less precision, and demands none."""
    if precision not in ("highest", "high", "medium"):
        raise ValueError("precision must be 'highest', 'high' or 'medium', not {!r}".format(precision))
    _settings["precision"] = precision


def get_float32_matmul_precision() -> str:
    """The last setting."""
    return _settings["precision"]
