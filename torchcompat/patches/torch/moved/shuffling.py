"""The shuffling stream that only torch 1.8 had."""

import random
from typing import Any, Iterable, Iterator, List

from torch.utils.data import IterableDataset


class BufferedShuffleDataset(IterableDataset):  # type: ignore[type-arg]
    """Shuffles a stream through a buffer of `buffer_size` items, by Python's `random`."""

    def __init__(self, dataset: Iterable[Any], buffer_size: int):
        if buffer_size <= 0:
            raise ValueError("buffer_size must be positive, but is {}".format(buffer_size))
        self.dataset = dataset
        self.buffer_size = buffer_size

    def __iter__(self) -> Iterator[Any]:
        waiting: List[Any] = []
        for item in self.dataset:
            if len(waiting) < self.buffer_size:
                waiting.append(item)
            else:
                place = random.randrange(self.buffer_size)
                waiting[place], item = item, waiting[place]
                yield item
        random.shuffle(waiting)
        yield from reversed(waiting)
