"""The jobs that take chunks of features and labels to a trained network."""

import math
from functools import cached_property
from typing import Any

from werflow.config.epoch import Epoch, Steering
from werflow.config.model import ModelConfig
from werflow.corpus import chunks
from werflow.plan.hmm import Hmm
from werflow.plan.jobs import Bulk, Given, Job, Output
from werflow.plan.layout import METRICS
from werflow.plan.sets import VARIANT, Chunk, Sets
from werflow.plan.trained_hmm import TrainedHmm


def both(job: Job) -> dict[str, Output]:
    return {"frames": job["frames"], "index": job["index"]}


class Training:
    """One round of training. A later round starts from the one before it, its `teacher`."""

    def __init__(self, sets: Sets, hmm: Hmm, teacher: "Training | None" = None) -> None:
        self.sets, self.hmm, self.config, self.teacher = sets, hmm, sets.config, teacher
        self.train = sets.config.train
        self.networks = {name: self.train.of(name) for name in self.config.model.networks}
        self.steering = Steering.of(self.config)
        self.round: int = teacher.round + 1 if teacher else 1
        self.owner = f"{sets.name}{VARIANT}round{self.round}" if teacher else sets.name

    def _add(self, rule: str, wildcards: dict[str, Any], *args: Any, **more: Any) -> Job:
        return self.sets.add(rule, wildcards | {"owner": self.owner}, *args, **more)

    def _features(self, chunk: Chunk, stream: str, labelled: bool) -> Output:
        if stream not in self.config.adapted_streams:
            return self.sets.features(chunk, stream)
        assert isinstance(self.hmm, TrainedHmm)
        return self.hmm.features(chunk, transcribed=labelled)

    def _alignments(self, chunk: Chunk, label: str) -> dict[str, Any]:
        if not self.teacher:
            return self.hmm.alignments(chunk, label)
        assert isinstance(self.hmm, TrainedHmm)
        output, table = self.config.decoded_outputs[0], self.teacher._table(chunk, labelled=True)
        scores = self.teacher._forward("forward_labelled", chunk, table, output)
        return self.hmm.realigned(chunk, self.owner, scores)

    def _table(self, chunk: Chunk, labelled: bool) -> Job:
        """A chunk as the network reads it."""
        labels = self.config.label_streams if labelled else {}
        inputs = {
            "features": {
                s: self._features(chunk, s, labelled) for s in self.config.feature_streams
            },
            "labels": {label: self._alignments(chunk, label) for label in labels},
        }
        units = {"units": {label: stream.unit for label, stream in labels.items()}}
        at = chunk.wildcards
        if not labelled and chunk.set in self.config.labelled_sets:
            at["set"] = f"{chunk.set}{VARIANT}decoded"
        return self._add("make_chunk", at, inputs, units)

    @cached_property
    def _stored(self) -> dict[str, list[Job]]:
        """The tables of each training set, and of each perturbed copy."""
        stored: dict[str, list[Job]] = {}
        for chunk in (chunk for name in self.config.use.train for chunk in self.sets.copies(name)):
            stored.setdefault(chunk.copy, []).append(self._table(chunk, labelled=True))
        return stored

    @property
    def _copies(self) -> int:
        return len(set(self.config.perturb.speeds))

    @cached_property
    def code(self) -> list[Given]:
        """The user's own network classes."""
        found = map(self.sets.jobs.code.of_library, self.config.model.user_libraries)
        stamps = self.sets.survey.stamps
        return [Given(digest, str, stamps(files).copy) for digest, files in found]

    def files(self) -> dict[str, dict[str, Given]]:
        """Pretrained weights by network, and counts by label stream."""
        file, labels = self.sets.survey.file, self.config.label_streams
        return {
            "pretrained": {n: file(t.pretrained) for n, t in self.networks.items() if t.pretrained},
            "counts": {name: file(label.counts) for name, label in labels.items() if label.counts},
        }

    @cached_property
    def chunks_per_epoch(self) -> int:
        sets, names = self.sets, self.config.use.train
        given = [self.config.datasets[name].chunks for name in names]
        rest = sum(sets.frames(name) for name, count in zip(names, given, strict=True) if not count)
        count = sum(filter(None, given)) + chunks.training_chunks(rest * self._copies)
        return min(max(count, self.train.validations), sum(len(sets.utterances(n)) for n in names))

    @cached_property
    def description(self) -> ModelConfig:
        """The model's config. Networks that read samples get the audio's rate, unless told one."""
        model, streams = self.config.model, self.config.feature_streams
        raw = [name for name, each in streams.items() if each.type == "waveform"]
        return model.at_sample_rate(self.sets.sample_rate(raw[0])) if raw else model

    def _start(self, statistics: Output) -> Output:
        settings = {
            "model": self.description.model_dump(mode="json"),
            "features": {s: self.sets.feature_settings(s) for s in self.config.feature_streams},
            "seed": self.config.seed,
        }
        inputs = {"statistics": statistics, "code": self.code, **self.files()}
        if self.teacher:
            inputs["pretrained"] = dict.fromkeys(self.networks, self.teacher.model)
        return self._add("init_model", {}, inputs, settings)["checkpoint"]

    @cached_property
    def _notes(self) -> dict[str, Any]:
        return {
            "progress": {
                "experiment": self.owner,
                "epochs": self.train.epochs,
                "chunks": self.chunks_per_epoch,
                "metrics": METRICS.format(owner=self.owner),
            },
            "max_unaligned": self.config.max_unaligned,
            "warn": not self.config.from_kaldi,  # given alignments are counted while planning
        }

    @cached_property
    def _dev(self) -> dict[str, list[dict[str, Output]]]:
        return {
            name: [both(self._table(chunk, labelled=True)) for chunk in self.sets.chunks(name)]
            for name in self.config.use.dev
        }

    def _validate(self, at: dict[str, int], checkpoint: Output, history: Output | None) -> Output:
        inputs = {
            "checkpoint": checkpoint,
            "history": history,
            "sets": self._dev,
            "code": self.code,
        }
        settings = {"steering": self.steering.model_dump(), "device": self.config.device}
        job = self._add(
            "validate",
            at,
            inputs,
            settings,
            self._notes,
            self.train.threads,
            frames=self.sets.frames(*self.config.use.dev),
        )
        return job["history"]

    @cached_property
    def _run(self) -> tuple[list[Output], Output]:
        """The checkpoint at every validation, and the last validation's history."""
        add, train, count = self._add, self.train, self.chunks_per_epoch
        stored = self._stored
        indexes = {name: [job["index"] for job in jobs] for name, jobs in stored.items()}
        statistics = add("statistics", {}, {"sets": indexes}, notes=self._notes)["statistics"]
        data = Bulk([job["frames"] for jobs in stored.values() for job in jobs])
        shared = {"statistics": statistics, "data": data, "code": self.code}
        stops = {math.ceil(count * (n + 1) / train.validations) for n in range(train.validations)}
        checkpoint, kept = self._start(statistics), []
        history: Output | None = None
        size = self.sets.frames(*self.config.use.train) * self._copies // count
        for epoch in range(1, train.epochs + 1):
            common = {"epoch": Epoch.of(self.config, epoch, count).model_dump(mode="json")}
            for chunk in range(1, count + 1):
                at, fresh = {"epoch": epoch, "chunk": chunk}, chunk == 1 or chunk - 1 in stops
                steered = history if self.steering.active else None
                inputs = {"checkpoint": checkpoint, "history": steered, **shared}
                settings = common | {"chunk": chunk, "fresh": fresh}
                job = add(
                    "train_chunk", at, inputs, settings, self._notes, train.threads, frames=size
                )
                checkpoint = job["checkpoint"]
                if chunk in stops:
                    checkpoint = add("keep_checkpoint", at, {"checkpoint": checkpoint})[
                        "checkpoint"
                    ]
                    history = self._validate(at, checkpoint, history)
                    kept.append(checkpoint)
        assert history
        return kept, history

    def _with_own_priors(self, model: Output) -> Output:
        settings = {
            "outputs": self.config.model.prior_outputs,
            "device": self.config.device,
        }
        tables = [both(job) for jobs in self._stored.values() for job in jobs]
        inputs = {"model": model, "chunks": tables, "code": self.code}
        return self._add("estimate_priors", {}, inputs, settings)["model"]

    @cached_property
    def model(self) -> Output:
        # Checkpoints come first and in order: Snakemake then recurses one epoch at a time.
        checkpoints, history = self._run
        inputs = {"checkpoints": checkpoints, "history": history}
        model = self._add("select_model", {}, inputs, {"average": self.train.average})["model"]
        return self._with_own_priors(model) if self.config.priors == "posteriors" else model

    def publish(self) -> Job:
        inputs = {"model": self.model, "history": self._run[1]}
        return self.sets.add("publish_model", {}, inputs, {"sets": self.config.use.train})

    def _forward(self, rule: str, chunk: Chunk, table: Job, output: str) -> Output:
        inputs = {"model": self.model, "chunk": both(table), "code": self.code}
        settings = {"output": output, "device": self.config.device}
        return self._add(rule, chunk.wildcards | {"output": output}, inputs, settings)["scores"]

    def scores(self, chunk: Chunk, output: str) -> Output:
        # A dev set is decoded from the table that validation reads, unless its text shaped that.
        labelled = chunk.set in self.config.labelled_sets and not self.config.adapted_streams
        return self._forward("forward_chunk", chunk, self._table(chunk, labelled), output)
