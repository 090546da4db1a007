"""Seeding every generator that a network may draw from."""

import random

import numpy as np
import torch


def seed_everything(seed: int) -> None:
    """A user's class may use `random` or `numpy.random`, whose state outlives a job in a worker."""
    random.seed(seed)
    np.random.seed(divmod(seed, 2**32))
    torch.default_generator.manual_seed(seed)  # `torch.manual_seed` takes 4 ms over absent devices
    if torch.cuda.device_count():
        torch.cuda.manual_seed_all(seed)
