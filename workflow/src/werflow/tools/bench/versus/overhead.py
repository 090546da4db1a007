"""What it costs to train as a workflow, with a job and a checkpoint for every chunk."""

from pathlib import Path

import numpy as np

from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.common.files import write_json
from werflow.tools.bench.versus.corpus import made, make, planned, prepare
from werflow.tools.bench.versus.networks import MLP, training_totals
from werflow.tools.bench.versus.setup import Metrics, Setup
from werflow.tools.bench.versus.system import System


def against_bare_loop(setup: Setup, system: System, experiment: Path) -> Metrics:
    """Both sides start a new process on the stored chunks and the seeded weights."""
    system.configure(setup, experiment, folder := setup.folder("overhead"), decay="none")
    jobs = planned(folder)
    make(setup, folder, [*jobs["init_model"], *jobs["make_chunk"]])
    ours, chunks = make(setup, folder, jobs["select_model"]), jobs["train_chunk"]
    order = {
        "inputs": {
            "checkpoint": made(folder, chunks[0].checkpoint),
            "statistics": made(folder, chunks[0].statistics),
            "data": [made(folder, file) for file in chunks[0].tables.files],
        },
        "dev": {
            name: [{part: made(folder, file) for part, file in table} for table in tables]
            for name, tables in jobs["validate"][0].dev.items()
        },
        "settings": [{"epoch": c.train.model_dump(mode="json"), "chunk": c.chunk} for c in chunks],
    }
    write_json(folder / "bare.json", order)
    bare = setup.module(folder, f"{__package__}.bare", "bare.json", setup.threads, "bare.model")
    last = made(folder, jobs["keep_checkpoint"][-1].out.checkpoint)
    weights, others = (tensors.load(folder / p, ("networks.",))[0] for p in (last, "bare.model"))
    if not all(np.array_equal(weights[name], others[name]) for name in weights):
        raise WerflowError(f"{folder}: the bare loop ended with other weights than the workflow.")
    training = training_totals(folder)[1]
    return {
        "time_ratio": ours.seconds / bare.seconds,
        "cpu_ratio": ours.cpu_seconds / bare.cpu_seconds,
        "seconds": ours.seconds,
        "bare_seconds": bare.seconds,
        "chunk_seconds": training / len(chunks),
    }


def overhead(setup: Setup) -> Metrics:
    """Training the MLP in the workflow, over the same training and validation in one bare loop."""
    return against_bare_loop(setup, MLP, prepare(setup))
