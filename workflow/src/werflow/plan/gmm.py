"""The jobs that train the GMM stages, and that make the features which the later ones read."""

from functools import cached_property
from typing import Any

from werflow.plan.hmm import File
from werflow.plan.jobs import Job, Output
from werflow.plan.sets import GMM_STREAM, Chunk, Sets
from werflow.plan.words import Words

GMM_THREADS = 16


class Gmms:
    def __init__(self, sets: Sets, words: Words) -> None:
        self.sets, self.words, self.config = sets, words, sets.config.gmm
        self.last = sets.config.last_stage

    @cached_property
    def phones(self) -> dict[str, Any]:
        """The settings of a job that numbers the phones."""
        return {"phones": {"names": self.words.phones, "positions": self.config.position_dependent}}

    def _training_speech(self, stage: str, chunk: Chunk) -> dict[str, File]:
        speech = {"transcripts": self.words.transcripts(chunk)}
        if stage == "sat":
            return {
                "features": self._projected(chunk),
                "speakers": self.sets.speakers(chunk),
                **speech,
            }
        return {"features": self.sets.features(chunk, GMM_STREAM), **speech}

    def _stage(self, rule: str, name: str, previous: Job | None, **more: Any) -> Job:
        names = self.sets.config.use.train
        frames, chunks = self.sets.frames(*names), [c for n in names for c in self.sets.chunks(n)]
        settings = {"options": getattr(self.config, name).model_dump()} | self.phones | more
        inputs = {
            "chunks": [self._training_speech(name, chunk) for chunk in chunks],
            "previous": previous and {"model": previous["model"], "tree": previous["tree"]},
        }
        at = {"stage": name}
        return self.sets.add(rule, at, inputs, settings | at, threads=GMM_THREADS, frames=frames)

    @cached_property
    def tri(self) -> Job:
        return self._stage("train_gmm", "tri", self._stage("train_gmm", "mono", None))

    @cached_property
    def lda(self) -> Job:
        return self._stage("train_lda", "lda", self.tri, deltas=self.config.features.deltas)

    @cached_property
    def sat(self) -> Job:
        return self._stage("train_sat", "sat", self.lda)

    @property
    def final(self) -> Job:
        return getattr(self, self.last)

    def _projected(self, chunk: Chunk) -> Output:
        inputs = {
            "features": self.sets.features(chunk, GMM_STREAM),
            "transform": self.lda["transform"],
        }
        settings = {"context": self.config.lda.context}
        return self.sets.add("project", chunk.wildcards, inputs, settings)["features"]

    def features(self, chunk: Chunk, graph: File | None = None) -> Output:
        """As the final GMM reads them. Adaptation uses the transcripts, unless given a graph."""
        if self.last == "tri":
            return self.sets.features(chunk, GMM_STREAM)
        if self.last == "lda":
            return self._projected(chunk)
        inputs = {
            "features": self._projected(chunk),
            "speakers": self.sets.speakers(chunk),
            **{name: self.sat[name] for name in ("model", "unadapted", "tree")},
            **({"graph": graph} if graph else {"transcripts": self.words.transcripts(chunk)}),
        }
        at = chunk.wildcards | {"stage": "two_pass" if graph else "transcribed"}
        return self.sets.add("adapt", at, inputs, self.phones)["features"]
