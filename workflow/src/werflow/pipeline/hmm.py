"""The HMM that a network is trained for: one trained here, or a Kaldi experiment's."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.engine.digests import digest_lines
from werflow.engine.inputs import File, Manifest
from werflow.pipeline.data.kaldi_experiment import KaldiExperiment
from werflow.pipeline.data.sets import Chunk, Corpus
from werflow.pipeline.gmm import Gmms
from werflow.pipeline.lang import PlannedLang
from werflow.steps.features import ChunkAlignments, ImportAlignments
from werflow.steps.gmm import Gmm
from werflow.steps.lang import AlignedText, CountPronunciations, Grammar, Graph
from werflow.steps.sequence import SequenceGraph


@dataclass(frozen=True)
class DecodingGraph:
    """An HCLG, with the files that it takes to decode with it."""

    model: File
    """The transition model whose ids the graph has."""
    hclg: File
    words: File
    vocabulary: str
    """A digest that is equal where two graphs give words the same numbers."""
    lexicon: File | None
    """Pronunciations as numbers, which word times need."""
    lm: File | None = None
    """Its G, if that is known."""


@dataclass(frozen=True)
class GmmSystem:
    """The GMMs that were trained here, with the last one's decoding graph."""

    gmms: Gmms
    graph: DecodingGraph

    def features(self, chunk: Chunk, transcribed: bool) -> File:
        """A chunk's features as the last GMM reads them. Unless `transcribed`, fMLLR is
        unsupervised.
        """
        return self.gmms.features(chunk, None if transcribed else self.graph.hclg)

    def alignments(self, chunk: Chunk, scores: File | None = None) -> ChunkAlignments:
        """A chunk's alignments: by the last GMM, or by a network's `scores` for its HMM."""
        return ChunkAlignments(archive=self.gmms.align(chunk, scores), model=self.gmms.final.model)


@dataclass(frozen=True)
class TrainedHmm:
    """An HMM that is made here: the last GMM's own, or that of a sequence objective."""

    tied: Gmm
    """Its tree and transition model."""
    decoding_graph: DecodingGraph
    gmm: GmmSystem | None
    """None under CTC, unless a stream needs fMLLR."""

    def graph(self, name: str, label: str | None) -> DecodingGraph:
        return self.decoding_graph

    def alignments(self, chunk: Chunk, label: str) -> ChunkAlignments:
        return gmm_of(self).alignments(chunk)


@dataclass(frozen=True)
class GivenHmm:
    """The HMM of a Kaldi experiment, with that experiment's alignments and graphs."""

    corpus: Corpus
    gmm: None = None

    def _model(self, path: Path) -> File:
        """A transition model, which counts by its structure alone."""
        return self.corpus.survey.file(path, self.corpus.survey.transitions(path).digest)

    def graph(self, name: str, label: str | None) -> DecodingGraph:
        """The given graph of a set, for an output that predicts the stream `label`."""
        experiment, file = KaldiExperiment(self.corpus), self.corpus.survey.file
        folder, model = experiment.graph_folder(name), self._model(experiment.decoder_path(label))
        words, lexicon = file(folder / "words.txt"), folder / "phones/align_lexicon.int"
        bounds = file(lexicon) if lexicon.exists() else None
        return DecodingGraph(model, file(folder / "HCLG.fst"), words, words.digest, bounds)

    def alignments(self, chunk: Chunk, label: str) -> ChunkAlignments:
        corpus, experiment = self.corpus, KaldiExperiment(self.corpus)
        folder = experiment.alignment_folder(chunk.set, label)
        given = corpus.survey.once(
            (chunk.layout, folder), partial(_given_alignments, corpus, chunk.set, folder)
        )
        step = ImportAlignments(at={"set": chunk.set, "label": label}, given=given)
        model = self._model(experiment.model_path(label))
        return ChunkAlignments(archive=step.out.alignments, model=model, member=str(chunk.number))


Hmm = TrainedHmm | GivenHmm


def gmm_of(hmm: Hmm) -> GmmSystem:
    if not hmm.gmm:
        raise WerflowError("This needs GMMs trained here. Remove `graph` and `alignments`.")
    return hmm.gmm


def _pronunciation_counts(corpus: Corpus, gmms: Gmms) -> File:
    lang, phones = gmms.lang, gmms.lang.phones
    chunks = [
        AlignedText(alignments=gmms.align(chunk), transcripts=lang.transcripts(chunk))
        for chunk in corpus.training_chunks()
    ]
    return CountPronunciations(chunks=chunks, model=gmms.final.model, phones=phones).out.counts


def decoding_graph(
    corpus: Corpus,
    lang: PlannedLang,
    gmms: Gmms | None,
    tied: Gmm,
    self_loop_scale: float | None = None,
) -> DecodingGraph:
    """Plan the HCLG of the HMM `tied`. A sequence objective's gives its own `self_loop_scale`."""
    phones, weighted = lang.phones, corpus.config.gmm.pronunciations
    counts = _pronunciation_counts(corpus, gmms) if gmms and weighted else None
    lg = Grammar(lm=lang.lm, vocabulary=lang.vocabulary, counts=counts, phones=phones).out
    kind = partial(SequenceGraph, self_loop_scale=self_loop_scale) if self_loop_scale else Graph
    step = kind(grammar=lg.grammar, gmm=tied, phones=phones)
    vocabulary = lang.numbering
    return DecodingGraph(tied.model, step.out.graph, lg.words, vocabulary, lg.lexicon, lg.lm)


def gmm_hmm(corpus: Corpus, gmms: Gmms) -> TrainedHmm:
    """The last GMM's own HMM."""
    graph = decoding_graph(corpus, gmms.lang, gmms, gmms.final)
    return TrainedHmm(gmms.final, graph, GmmSystem(gmms, graph))


def _given_alignments(
    corpus: Corpus, name: str, folder: Path
) -> Manifest[tuple[list[str], dict[str, list[str]]]]:
    given = corpus.survey.alignments(folder)
    members = {str(chunk.number): [u.id for u in chunk.utterances] for chunk in corpus.chunks(name)}
    # Going through the set in order is far quicker than going chunk by chunk.
    aligned = {u.id: a.digest for u in corpus.utterances(name) if (a := given.get(u.id))}
    if len(aligned) < sum(map(len, members.values())):
        members = {n: [key for key in keys if key in aligned] for n, keys in members.items()}
    lists = (" ".join([number, *keys]) for number, keys in members.items())
    files = sorted({alignment.file for alignment in given.values()})
    return Manifest(
        digest_lines([*lists, *aligned.values()]),
        lambda: (files, members),
        f"alignments of {name}",
        lambda: aligned,
        lambda: corpus.survey.stamps(files),
        kind="alignments",
    )
