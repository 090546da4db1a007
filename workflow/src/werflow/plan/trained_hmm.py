"""The jobs that train an HMM from audio and text, align with it and make its graph."""

from functools import cached_property
from typing import Any

from werflow.engine.digests import digest_lines
from werflow.plan.gmm import Gmms
from werflow.plan.hmm import File, Graph
from werflow.plan.jobs import Given, Output
from werflow.plan.sets import Chunk, Sets
from werflow.plan.words import Words


class TrainedHmm:
    def __init__(self, sets: Sets) -> None:
        self.sets, self.config, self.words = sets, sets.config, Words(sets)
        self.gmms = Gmms(sets, self.words)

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

    def _align(self, chunk: Chunk, owner: str, speech: dict[str, Output]) -> dict[str, Any]:
        gmm, transcripts = self.gmms.final, self.words.transcripts(chunk)
        inputs = {"transcripts": transcripts, "model": gmm["model"], "tree": gmm["tree"], **speech}
        job = self.sets.add("align", chunk.wildcards | {"owner": owner}, inputs, self.gmms.phones)
        return {"alignments": job["alignments"], "member": None, "model": gmm["model"]}

    def alignments(self, chunk: Chunk, label: str | None = None) -> dict[str, Any]:
        return self._align(chunk, self.sets.name, {"features": self.gmms.features(chunk)})

    def realigned(self, chunk: Chunk, owner: str, scores: Output) -> dict[str, Any]:
        """As `alignments`, by a network's scores."""
        return self._align(chunk, owner, {"scores": scores})

    def features(self, chunk: Chunk, transcribed: bool) -> Output:
        """As the last GMM reads them. What is to be decoded never sees its transcripts."""
        return self.gmms.features(chunk, None if transcribed else self._graph.graph)

    def _pronunciation_counts(self) -> Output:
        chunks = [
            {
                "alignments": self.alignments(chunk)["alignments"],
                "transcripts": self.words.transcripts(chunk),
            }
            for name in self.config.use.train
            for chunk in self.sets.chunks(name)
        ]
        inputs = {"chunks": chunks, "model": self.gmms.final["model"]}
        return self.sets.add("count_pronunciations", {}, inputs, self.gmms.phones)["counts"]

    def _lm(self) -> File:
        if self.config.lm:
            return self.sets.survey.file(self.config.lm)
        text = [u.text for name in self.config.use.train for u in self.sets.utterances(name)]
        order = {"order": self.config.lm_order}
        return self.sets.add("estimate_lm", {}, {"text": Given.of(text)}, order)["lm"]

    @cached_property
    def _graph(self) -> Graph:
        settings, model, tree = self.gmms.phones, self.gmms.final["model"], self.gmms.final["tree"]
        counts = self._pronunciation_counts() if self.config.gmm.pronunciations else None
        inputs = {"lm": self._lm(), "vocabulary": self.words.vocabulary, "counts": counts}
        grammar = self.sets.add("grammar", {}, inputs, settings)
        parts = {"grammar": grammar["grammar"], "model": model, "tree": tree}
        graph = self.sets.add("graph", {}, parts, settings)["graph"]
        vocabulary = digest_lines(self.words.decodable)
        return Graph(model, graph, grammar["words"], grammar["lexicon"], vocabulary, grammar["lm"])

    def graph(self, name: str, label: str | None) -> Graph:
        return self._graph

    def lattices(self, chunk: Chunk) -> Output:
        """The GMM's own recognition of a chunk."""
        inputs = self._graph.search | {"features": self.features(chunk, transcribed=False)}
        settings = self.config.decode.model_dump()
        return self.sets.add("gmm_decode_chunk", chunk.wildcards, inputs, settings)["lattices"]
