"""The errors that the command reports."""


class InstallError(Exception):
    """Its text names the cause and the next step."""


class Unavailable(InstallError):
    """One package cannot be had. The install can go on if nothing needs it."""

    def __init__(self, reason: str, lacks_tool: bool = False):
        super().__init__(reason)
        #: The machine lacks a compiler or a header, so no other source release would do better.
        self.lacks_tool = lacks_tool


class UsageError(InstallError):
    """The options contradict each other, or the source."""
