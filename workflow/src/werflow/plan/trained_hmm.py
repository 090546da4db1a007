"""The jobs that train an HMM from audio and text, align with it and make its graph."""

import math
from functools import cached_property
from typing import Any

from werflow.plan.hmm import File, Graph
from werflow.plan.jobs import Given, Job, Output
from werflow.plan.sets import GMM_STREAM, Chunk, Sets
from werflow.plan.words import Words

GMM_THREADS = 16


def _rounded(value: float) -> int:
    return int(float(f"{value:.2g}"))


def default_sizes(frames: int) -> dict[str, int]:
    """Tree and mixture sizes for an amount of speech.

    >>> default_sizes(frames=100 * 360_000)
    {'mono': 1000, 'leaves': 5400, 'gaussians': 72000}
    """
    return {
        "mono": _rounded(min(max(frames / 100, 200), 1000)),
        "leaves": _rounded(0.9 * math.sqrt(frames)),
        "gaussians": _rounded(min(frames / 60, 12 * math.sqrt(frames))),
    }


class TrainedHmm:
    def __init__(self, sets: Sets) -> None:
        self.sets, self.config, self.words = sets, sets.config, Words(sets)

    def check(self) -> None:
        problems = self.sets.survey.problems
        if self.config.lm:
            with problems.collect():
                self.sets.survey.lm_vocabulary(self.config.lm)
        for name in self.config.labelled_sets:
            with problems.collect():
                self.words.check_transcripts(name)
        with problems.collect():
            self.words.check_vocabulary()
            for name in self.config.decoded_sets:
                self.words.check_coverage(name)

    @cached_property
    def _phones(self) -> dict[str, Any]:
        return {"names": self.words.phones, "positions": self.config.gmm.position_dependent}

    def _speech(self, chunk: Chunk) -> dict[str, File]:
        features = self.sets.features(chunk, GMM_STREAM)
        return {"features": features, "transcripts": self.words.transcripts(chunk)}

    def _stage(self, name: str, previous: Job | None, settings: dict[str, Any]) -> Job:
        chunks = [chunk for each in self.config.use.train for chunk in self.sets.chunks(each)]
        inputs = {
            "chunks": [self._speech(chunk) for chunk in chunks],
            "previous": previous and {"model": previous["model"], "tree": previous["tree"]},
        }
        settings = settings | {"stage": name, "phones": self._phones}
        return self.sets.add(
            "train_gmm",
            {"stage": name},
            inputs,
            settings,
            threads=GMM_THREADS,
            frames=self.sets.frames(*self.config.use.train),
        )

    @cached_property
    def gmm(self) -> Job:
        config = self.config.gmm
        sizes = default_sizes(sum(map(self.sets.frames, self.config.use.train)))
        mono = config.mono.model_dump() | {"gaussians": config.mono.gaussians or sizes["mono"]}
        tri = sizes | config.tri.model_dump(exclude_none=True)
        del tri["mono"]
        return self._stage("tri", self._stage("mono", None, mono), tri)

    def alignments(self, chunk: Chunk, label: str) -> dict[str, Any]:
        inputs = self._speech(chunk) | {"model": self.gmm["model"], "tree": self.gmm["tree"]}
        job = self.sets.add("align", chunk.wildcards, inputs, {"phones": self._phones})
        return {"alignments": job["alignments"], "member": None, "model": self.gmm["model"]}

    def _lm(self) -> File:
        if self.config.lm:
            return self.sets.survey.file(self.config.lm)
        text = [u.text for name in self.config.use.train for u in self.sets.utterances(name)]
        order = {"order": self.config.lm_order}
        return self.sets.add("estimate_lm", {}, {"text": Given.of(text)}, order)["lm"]

    @cached_property
    def _graph(self) -> Graph:
        settings, model = {"phones": self._phones}, self.gmm["model"]
        inputs = {"lm": self._lm(), "vocabulary": self.words.vocabulary}
        grammar = self.sets.add("grammar", {}, inputs, settings)
        parts = {"grammar": grammar["grammar"], "model": model, "tree": self.gmm["tree"]}
        graph = self.sets.add("graph", {}, parts, settings)["graph"]
        return Graph(model, graph, grammar["words"], grammar["lexicon"])

    def graph(self, name: str, label: str | None) -> Graph:
        return self._graph

    def lattices(self, chunk: Chunk) -> Output:
        """The GMM's own recognition of a chunk."""
        inputs = self._graph.search | {"features": self.sets.features(chunk, GMM_STREAM)}
        settings = self.config.decode.model_dump()
        return self.sets.add("gmm_decode_chunk", chunk.wildcards, inputs, settings)["lattices"]
