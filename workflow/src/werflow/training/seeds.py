"""Seeding every generator that a network may draw from."""

import random

import numpy as np
import torch


def seed_everything(seed: int) -> None:
    """Seed torch, `random` and `numpy.random`, all of which a user's class may use."""
    random.seed(seed)
    np.random.seed(divmod(seed, 2**32))
    torch.default_generator.manual_seed(seed)  # `torch.manual_seed` takes 4 ms over absent devices
    if torch.cuda.device_count():
        torch.cuda.manual_seed_all(seed)
