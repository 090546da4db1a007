"""A program: a workflow's training as one loop in one process, with nothing saved on the way."""

import sys
from pathlib import Path
from typing import Any

from werflow.common import tensors
from werflow.common.files import read_json
from werflow.config.epoch import Epoch
from werflow.training import inference, loop, store
from werflow.training.acoustic import Acoustic, Frames
from werflow.training.batching import chunk_members
from werflow.training.device import computing
from werflow.training.optimizers import Optimizers


def main(order: dict[str, Any], threads: int, model: Path) -> None:
    inputs = order["inputs"]
    jobs = [(Epoch.model_validate(job["epoch"]), job["chunk"]) for job in order["settings"]]
    catalogue, shapes = tensors.load(inputs["statistics"], ("spans",))
    row, first = (
        store.row_type(shapes["dims"], shapes["sizes"], compact=shapes["compact"]),
        jobs[0][0],
    )
    with computing(first.device, threads) as device:
        acoustic = Acoustic.load(inputs["checkpoint"], device)
        optimizers = Optimizers(acoustic.model, first.networks, {})
        for epoch, chunk in jobs:
            place = epoch.seed, epoch.number, chunk, epoch.chunks
            spans = catalogue["spans"][chunk_members(len(catalogue["spans"]), *place)]
            table = store.gather(inputs["data"], row, spans)
            frames = Frames(acoustic, table, spans[:, 2].tolist())
            batches = loop.prepare(acoustic.model.train(), spans[:, 2], epoch, chunk)
            loop.train(
                acoustic.model,
                optimizers,
                frames,
                batches,
                first.rates,
                epoch,
                chunk,
                lambda *_: None,
            )
            for chunks in order["dev"].values() if chunk == epoch.chunks else ():
                print(inference.measure(acoustic, [store.StoredChunk(**each) for each in chunks]))
        acoustic.save(model)


if __name__ == "__main__":
    main(read_json(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
