"""Keeping the garbage collector out of our start-up."""

import gc


class PausedCollector:
    """Our few thousand objects can set off a full collection over torch's, which doubles the import's time."""

    def __enter__(self) -> None:
        self._was_on = gc.isenabled()
        gc.disable()

    def __exit__(self, *error: object) -> None:
        if self._was_on:
            gc.enable()
