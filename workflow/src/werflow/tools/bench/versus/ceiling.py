"""A program: writes the device's rate for a large float32 matrix product, which nothing beats."""

import sys
import time

import torch

from werflow.common.errors import WerflowError
from werflow.common.files import write_json
from werflow.training.device import computing

SIDES = {"cpu": 1024, "cuda": 8192}
TRIES = 20


def operations_per_second(device: torch.device) -> float:
    side = SIDES[device.type]
    matrix, out = torch.randn(2, side, side, device=device)

    def once() -> float:
        started = time.perf_counter()
        torch.mm(matrix, matrix, out=out)[0, 0].item()  # reading a value waits for a GPU
        return time.perf_counter() - started

    return 2 * side**3 / min(once() for _ in range(TRIES))


if __name__ == "__main__":
    try:
        with computing(sys.argv[1], int(sys.argv[2])) as chosen:
            write_json(sys.argv[3], operations_per_second(chosen))
    except WerflowError as error:
        sys.exit(str(error))
