"""Signals that are the same on every release."""

import numpy as np


def voice(length=4000, phase=0.0):
    """A gliding tone over a floor of noise. It starts and ends loud, so that padding shows."""
    time = np.arange(length)
    noise = np.sin(time * time % 997 + phase)
    return (0.5 * np.cos(0.11 * time + 1e-5 * time**2 + phase) + 0.1 * noise).astype(np.float32)


def stereo(length=4000):
    return np.asfortranarray(np.stack([voice(length), 0.5 * voice(length, 1.0)]))
