"""A user's benchmark, which writes down everything that docs/bench.md says it is handed."""

import json
from pathlib import Path

OPTIONS = "model mode precision data measure batch_size steps warmup device threads settings"


class Witness:
    def __init__(self, spec):
        self.seen = {name: getattr(spec, name) for name in OPTIONS.split()}
        self.file = Path(spec.folder, "seen.json")

    def run(self, trial):
        trial.together()
        with trial.step(frames=10):
            self.seen |= {"index": trial.index, "count": trial.count}
        trial.record(frames=90, seconds=1000.0, steps=3)
        return {"answer": 42}

    def close(self):
        self.file.write_text(json.dumps(self.seen))
