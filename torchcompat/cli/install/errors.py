"""The one error that the command reports."""


class InstallError(Exception):
    """Its text names the cause and the next step."""
