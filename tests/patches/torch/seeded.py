"""Random choices that are the same on every Python."""

import random


class Seeded:
    """Uses only `random()`, the one method whose sequence Python promises to keep."""

    def __init__(self, seed):
        self.random = random.Random(seed).random

    def below(self, count):
        return int(self.random() * count)

    def choice(self, options):
        return options[self.below(len(options))]
