"""Steps of the workflow's own training loop."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from torch.nn.parallel import DistributedDataParallel

from werflow.bench.acoustic import feeds, precision, subject
from werflow.bench.catalogue import acoustic_settings
from werflow.bench.spec import Spec
from werflow.bench.trial import Trial
from werflow.data.batching import Batch
from werflow.data.store import Table
from werflow.plan.epochs import epoch_settings
from werflow.training import inference, loop
from werflow.training.acoustic import Frames
from werflow.training.optimizers import Optimizers

MOST_FRAMES = 2_000_000  # of real data, in memory


class Training:
    def __init__(self, spec: Spec) -> None:
        self.spec, self.settings = spec, acoustic_settings(spec)
        self.resources = ExitStack()
        self.acoustic = subject.loaded(spec, self.settings, self.resources)
        config = subject.experiment_of(spec, self.settings, self.acoustic.model.config)
        # The rate stays at the first epoch's: a run of some steps has no schedule to follow.
        steady: dict[str, Any] = {"chunk": 1, "warmup": 0, "cosine": None}
        self.loop_settings = epoch_settings(config, epoch=1, chunks=1) | steady
        if spec.launcher or spec.precision == "bf16":
            # Without a clip, SGD's step is taken in the backward pass: in fp32, and on one rank.
            self.loop_settings["clip"] = self.loop_settings["clip"] or math.inf
        if spec.data and spec.measure != "speed":
            dev = self.settings.dev or str(Path(spec.data).absolute().with_name("dev"))
            self.dev = feeds.chunks_for(self.acoustic, dev, labelled=True)
        utterances = self._utterances()
        self.lengths = np.array([len(table) for table in utterances])
        self.frames = Frames(self.acoustic, np.concatenate(utterances), self.lengths.tolist())

    def close(self) -> None:
        self.resources.close()

    def _utterances(self) -> list[Table]:
        if self.spec.data:
            return feeds.stored(self.acoustic, self.spec.data, True, MOST_FRAMES)
        size, frames = self.loop_settings["batch_size"], self.settings.frames
        # A whole number of batches, since the loop evens out the last one.
        needed = size if self.loop_settings["max_length"] else size // math.gcd(size, frames)
        whole = needed * max(feeds.POOL_FRAMES // (needed * frames), 1)
        return feeds.synthetic(self.acoustic, whole, frames, self.settings.seed)

    def _batches(self, trial: Trial) -> list[Batch]:
        """Pass after pass over the data, each copy in an order of its own."""
        places = ({"epoch": epoch, "chunk": 1 + trial.index} for epoch in count(1))
        model, settings = self.acoustic.model, self.loop_settings
        passes = (loop.prepare(model, self.lengths, settings | place) for place in places)
        batches = (batch for each in passes for batch in each)
        return list(islice(batches, self.spec.warmup + self.spec.steps))

    def _train(
        self, model: Any, optimizers: Optimizers, batches: Sequence[Batch], trial: Trial | None
    ) -> None:
        """On a GPU the loop reports only now and then, and those steps share their mean time."""
        done, last = 0, time.perf_counter()

        def report(share: float, _: float) -> None:
            nonlocal done, last
            reached, now = round(share * len(batches)), time.perf_counter()
            if trial and reached > done:
                frames = sum(len(batch.rows) for batch in batches[done:reached])
                trial.record(frames, now - last, reached - done)
                done, last = reached, now

        settings = self.loop_settings
        rates = {name: network["rate"] for name, network in settings["networks"].items()}
        if batches:
            loop.train(model, optimizers, self.frames, batches, rates, settings, report)

    def run(self, trial: Trial) -> dict[str, float]:
        spec, acoustic = self.spec, self.acoustic
        if spec.precision == "bf16":
            precision.autocast(acoustic.model, acoustic.device)
        optimizers = Optimizers(acoustic.model.train(), self.loop_settings["networks"], {})
        model = DistributedDataParallel(acoustic.model) if spec.launcher else acoustic.model
        batches, timed = self._batches(trial), None if spec.measure == "accuracy" else trial
        self._train(model, optimizers, batches[: spec.warmup], None)
        trial.together()
        self._train(model, optimizers, batches[spec.warmup :], timed)
        trial.together()
        if spec.measure == "speed":
            return {}
        found = inference.measure(acoustic, self.dev)
        return {"frame_error": 100 * found["error"], "loss": found["loss"]}
