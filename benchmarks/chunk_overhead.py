"""What a job per chunk costs: the time between chunks in which no batch is being trained.

That is Snakemake's scheduling, the client, building the model, reading the chunk, and loading and
saving the checkpoint. One epoch of the `mlp` preset on the demo, warm and then cold.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from common import DEMO, judge, records, run, set_up

LIMIT = 0.15


def overhead(folder: Path, chunks: int, cores: int, **environment: str) -> float:
    sets = DEMO["datasets"] | {"train": {"dir": "resources/demo/train", "chunks": chunks}}
    set_up(folder, DEMO | {"datasets": sets, "train": {"epochs": 1}})
    run(folder, f"--cores={cores}", "results/default/model.safetensors", **environment)
    jobs = [r for r in records(folder) if r["rule"] == "train_chunk"]
    jobs = [r for r in jobs if int(r["wildcards"]["chunk"]) <= chunks]
    history = folder / f"results/work/default/validation/epoch1.chunk{chunks}.json"
    training = json.loads(history.read_text())["rows"][0]["train"]["seconds"]
    span = max(r["started"] + r["seconds"] for r in jobs) - min(r["started"] for r in jobs)
    return float(span - training) / (chunks - 1)  # there is one gap fewer than there are chunks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=2)
    cores = parser.parse_args().cores
    with tempfile.TemporaryDirectory() as name:
        warm = overhead(Path(name), 40, cores)
        cold = overhead(Path(name), 5, cores, WERFLOW_COLD="1")
    print(f"cold: {cold:.2f} s per chunk, {cold / warm:.0f} times the warm worker's")
    sys.exit(not judge("warm, per chunk", warm, LIMIT, " s"))


if __name__ == "__main__":
    main()
