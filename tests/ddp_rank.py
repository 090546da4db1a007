"""What the ranks of tests/training/test_ddp.py do."""

import json
import os
import signal
import time

import torch

from toy_training import Toy
from werflow.common.errors import WerflowError
from werflow.training.ddp import run_rank


def perform(given, device, world):
    work = json.loads(given)
    if world.rank == 1 and work.get("fault") == "error":
        # As it does while NCCL peers are in a collective.
        torch.distributed.destroy_process_group = lambda: time.sleep(3600)
        raise WerflowError("no more memory.")
    if world.rank == 1 and work.get("fault") == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    toys = [Toy(device=device, **options) for options in work["cases"]]
    results = [(toy.train(world=world), toy.model.state_dict()) for toy in toys]
    world.report(1, 0.5)
    if world.rank == 0:
        torch.save(results, work["out"])


if __name__ == "__main__":
    run_rank(perform)
