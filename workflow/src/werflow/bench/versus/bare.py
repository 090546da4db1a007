"""A program: a workflow's training as one loop in one process, with nothing saved on the way."""

import sys
from pathlib import Path
from typing import Any

from werflow.data import store, tensors
from werflow.data.batching import chunk_members
from werflow.files import read_json
from werflow.training import inference, loop
from werflow.training.acoustic import Acoustic, Frames
from werflow.training.device import computing
from werflow.training.optimizers import Optimizers


def main(order: dict[str, Any], threads: int, model: Path) -> None:
    inputs, networks = order["inputs"], order["settings"][0]["networks"]
    catalogue, shapes = tensors.load(inputs["statistics"], ("spans",))
    row = store.row_type(shapes["dims"], shapes["sizes"])
    rates = {name: network["rate"] for name, network in networks.items()}
    with computing(order["settings"][0]["device"], threads) as device:
        acoustic = Acoustic.load(inputs["checkpoint"], device)
        optimizers = Optimizers(acoustic.model, networks, {})
        for settings in order["settings"]:
            place = (settings[key] for key in ("seed", "epoch", "chunk", "chunks"))
            spans = catalogue["spans"][chunk_members(len(catalogue["spans"]), *place)]
            table = store.gather(inputs["data"], row, spans)
            frames = Frames(acoustic, table, spans[:, 2].tolist())
            batches = loop.prepare(acoustic.model.train(), spans[:, 2], settings)
            loop.train(
                acoustic.model, optimizers, frames, batches, rates, settings, lambda *_: None
            )
            for chunks in order["dev"].values() if settings["chunk"] == settings["chunks"] else ():
                print(inference.measure(acoustic, chunks))
        acoustic.save(model)


if __name__ == "__main__":
    main(read_json(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
