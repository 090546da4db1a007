"""Steps of the workflow's own training loop."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch

from werflow.config.epoch import Epoch
from werflow.tools.bench.acoustic import feeds, subject
from werflow.tools.bench.catalogue import acoustic_settings
from werflow.tools.bench.spec import Spec
from werflow.tools.bench.trial import Trial
from werflow.training import inference, loop
from werflow.training.acoustic import Frames
from werflow.training.batching import Batch, share_of
from werflow.training.ddp import World
from werflow.training.optimizers import Optimizers
from werflow.training.store import Table

MOST_FRAMES = 2_000_000  # of real data, in memory


class _Ticking(Optimizers):
    """Optimizers that call `tick` after every step. The loop itself reports only now and then."""

    tick: Callable[[], None]

    def step(self, rates: Mapping[str, float], factor: float, replayed: bool = False) -> None:
        super().step(rates, factor, replayed)
        self.tick()


class _Clock:
    """The times between steps, from the end of the warm-up."""

    def __init__(self, spec: Spec, device: torch.device, trial: Trial) -> None:
        self.device, self.trial = device, trial
        self.step, self.steps = -spec.warmup, spec.steps
        self.times: list[float] = []

    def tick(self) -> None:
        # To wait for a GPU after every step would slow what is being measured.
        if self.device.type == "cuda" and self.step in (0, self.steps):
            torch.cuda.synchronize(self.device)
        if self.step == 0:
            self.trial.together()
        if self.step >= 0:
            self.times.append(time.perf_counter())
        self.step += 1


class Training:
    """The benchmark of training steps."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.settings = spec, acoustic_settings(spec)
        self.resources = ExitStack()
        self.acoustic = subject.loaded(spec, self.settings, self.resources)
        config = subject.experiment_of(spec, self.settings, self.acoustic.model.config)
        # The rate stays at the first epoch's: a run of some steps has no schedule to follow.
        steady = {"warmup": 0, "cosine": None, "precision": spec.precision}
        self.epoch = Epoch.of(config, 1, chunks=1).model_copy(update=steady)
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
        size, frames = self.epoch.batch_size, self.settings.frames
        # A whole number of batches, since the loop evens out the last one.
        batch = size * frames if self.epoch.max_length else size
        total = batch * max(feeds.POOL_FRAMES // batch, 1)
        (table,) = feeds.synthetic(self.acoustic, 1, total, self.settings.seed)
        return np.split(table, range(frames, total, frames))

    def _batches(self) -> list[Batch]:
        """Pass after pass over the data."""
        epochs = (self.epoch.model_copy(update={"number": number}) for number in count(1))
        passes = (loop.prepare(self.acoustic.model, self.lengths, epoch, 1) for epoch in epochs)
        batches = (batch for one_pass in passes for batch in one_pass)
        return list(islice(batches, self.spec.warmup + self.spec.steps))

    def _train(self, trial: Trial) -> None:
        """Ranks share each batch of one model, as with `train.devices`. Instances train apart."""
        spec, model, epoch = self.spec, self.acoustic.model.train(), self.epoch
        batches, clock = self._batches(), _Clock(spec, self.acoustic.device, trial)
        optimizers = _Ticking(model, epoch.networks, {})
        optimizers.tick = clock.tick
        world = World(trial.index, trial.count) if spec.ranks > 1 else None
        clock.tick()
        loop.train(
            model, optimizers, self.frames, batches, epoch.rates, epoch, 1, lambda *_: None, world
        )
        if spec.measure != "accuracy":
            for batch, seconds in zip(batches[spec.warmup :], np.diff(clock.times), strict=True):
                frames = share_of(batch, world.rank, world.size)[1] if world else len(batch.rows)
                trial.record(frames, seconds)

    def run(self, trial: Trial) -> dict[str, float]:
        self._train(trial)
        trial.together()
        if self.spec.measure == "speed":
            return {}
        measured = inference.measure(self.acoustic, self.dev)
        return {"frame_error": 100 * measured.error, "loss": measured.loss}
