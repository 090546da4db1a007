"""Seeding every generator that a network may draw from."""

import random

import numpy as np
import torch


def seed_everything(seed: int) -> None:
    """A user's class may use `random` or `numpy.random`, whose state outlives a job in a worker."""
    random.seed(seed)
    np.random.seed(divmod(seed, 2**32))
    torch.manual_seed(seed)
