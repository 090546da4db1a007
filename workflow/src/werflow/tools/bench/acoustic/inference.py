"""Forward passes, as the workflow and `werflow transcribe` make them."""

from contextlib import ExitStack
from functools import partial

import numpy as np

from werflow.common.errors import WerflowError
from werflow.tools.bench.acoustic import feeds, precision, subject
from werflow.tools.bench.acoustic.speech import Speech
from werflow.tools.bench.catalogue import acoustic_settings, data_kind
from werflow.tools.bench.spec import Spec
from werflow.tools.bench.trial import Trial
from werflow.training import inference
from werflow.training.acoustic import Acoustic
from werflow.training.store import Table

TRIAL_FRAMES = 20


def _output(acoustic: Acoustic) -> str:
    if not (outputs := acoustic.model.config.outputs):
        raise WerflowError("this model has no outputs, so it has only --mode training.")
    return min(outputs, key=lambda name: not outputs[name].decode)


class Inference:
    """The benchmark of forward passes, and of their frame error or WER."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.settings = spec, acoustic_settings(spec)
        self.batch_size = spec.batch_size or subject.UTTERANCES_PER_BATCH
        self.metrics: dict[str, float] = {}
        self.resources = ExitStack()
        self.speech = Speech(spec, self.settings) if data_kind(spec.data) == "speech" else None
        self.acoustic = self._converted(subject.loaded(spec, self.settings, self.resources))
        if spec.data and not self.speech:
            self.chunks = feeds.chunks_for(self.acoustic, spec.data, spec.measure != "speed")
        self.utterances = [] if spec.measure == "accuracy" else self._utterances()

    def close(self) -> None:
        self.resources.close()

    def _converted(self, acoustic: Acoustic) -> Acoustic:
        (table,) = feeds.synthetic(acoustic, 1, TRIAL_FRAMES, self.settings.seed)
        trial = partial(inference.scores, acoustic, table, [len(table)], _output(acoustic))
        if self.spec.precision == "int8":
            self.metrics["int8_share"] = precision.quantise(acoustic.model, trial)
        elif self.spec.precision == "bf16":
            precision.store_in_bf16(acoustic.model, trial)
            precision.autocast(acoustic.model, acoustic.device)
        return acoustic

    def _utterances(self) -> list[Table]:
        if self.speech:
            return self.speech.features()
        if self.spec.data:
            return feeds.stored(self.acoustic, self.spec.data, False, feeds.POOL_FRAMES)
        settings = self.settings
        return feeds.synthetic(self.acoustic, self.batch_size, settings.frames, settings.seed)

    def _batch(self, step: int) -> tuple[Table, list[int]]:
        numbers = range(step * self.batch_size, (step + 1) * self.batch_size)
        members = [self.utterances[number % len(self.utterances)] for number in numbers]
        return np.concatenate(members), [len(table) for table in members]

    def _time(self, trial: Trial) -> None:
        scores = partial(inference.scores, self.acoustic, output=_output(self.acoustic))
        for step in range(self.spec.warmup):
            scores(*self._batch(step))
        trial.together()
        for step in range(self.spec.steps):
            table, lengths = self._batch(step)
            with trial.step(len(table)):
                scores(table, lengths)
        trial.together()

    def run(self, trial: Trial) -> dict[str, float]:
        if self.spec.measure != "accuracy":
            self._time(trial)
        if self.spec.measure == "speed" or trial.index:
            return self.metrics
        if self.speech:
            return self.speech.accuracy(self._converted) | self.metrics
        measured = inference.measure(self.acoustic, self.chunks)
        return {"frame_error": 100 * measured.error, "loss": measured.loss} | self.metrics
