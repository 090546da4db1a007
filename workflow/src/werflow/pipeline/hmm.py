"""The HMM that a network is trained for: one trained here, or a Kaldi experiment's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.engine.digests import digest_lines
from werflow.engine.inputs import File, Manifest
from werflow.pipeline.data.kaldi_experiment import KaldiExperiment
from werflow.pipeline.data.sets import Chunk, Corpus
from werflow.pipeline.gmm import Gmms
from werflow.pipeline.lang import Lang
from werflow.steps.features import Alignments, ImportAlignments
from werflow.steps.gmm import Gmm
from werflow.steps.lang import Aligned, CountPronunciations, Grammar, Graph
from werflow.steps.sequence import SequenceGraph


@dataclass(frozen=True)
class DecodingGraph:
    model: File
    """Whose transition ids it has."""
    hclg: File
    words: File
    vocabulary: str
    """Equal where two graphs give words the same numbers."""
    lexicon: File | None
    """Pronunciations as numbers, which word times need."""
    lm: File | None = None
    """Its G, if that is known."""


@dataclass(frozen=True)
class Hmm:
    graph: Callable[[str, str | None], DecodingGraph]
    """For a set, and an output that predicts a label stream."""
    alignments: Callable[[Chunk, str], Alignments] | None = None
    """A chunk's, for a label stream."""
    tied: Gmm | None = None
    """Its tree and transition model, if they are made here."""
    gmms: Gmms | None = None
    gmm_graph: DecodingGraph | None = None
    """The last GMM's, which is another than `graph` under a sequence objective."""
    subsampling: int = 1
    """The feature frames that one of its frames spans."""
    targets: Callable[[Chunk], File] | None = None
    """A sequence objective's, in place of frame labels."""
    denominator: File | None = None

    def labels(self, chunk: Chunk, label: str) -> Alignments:
        assert self.alignments
        return self.alignments(chunk, label)

    @property
    def trained(self) -> Gmms:
        if not self.gmms:
            raise WerflowError("This needs GMMs trained here. Remove `graph` and `alignments`.")
        return self.gmms

    def features(self, chunk: Chunk, transcribed: bool) -> File:
        """As the last GMM reads them. What is to be decoded never sees its transcripts."""
        graph = self.gmm_graph.hclg if self.gmm_graph and not transcribed else None
        return self.trained.features(chunk, graph)

    def realigned(self, chunk: Chunk, scores: File) -> Alignments:
        return Alignments(archive=self.trained.align(chunk, scores), model=self.trained.final.model)


def _pronunciation_counts(corpus: Corpus, gmms: Gmms) -> File:
    lang, phones = gmms.lang, gmms.lang.phones
    chunks = [
        Aligned(alignments=gmms.align(chunk), transcripts=lang.transcripts(chunk))
        for chunk in corpus.training_chunks()
    ]
    return CountPronunciations(chunks=chunks, model=gmms.final.model, phones=phones).out.counts


def decoding_graph(
    corpus: Corpus, lang: Lang, gmms: Gmms | None, tied: Gmm, self_loop_scale: float | None = None
) -> DecodingGraph:
    """A sequence objective's HMM gives its own `self_loop_scale`."""
    phones, weighted = lang.phones, corpus.config.gmm.pronunciations
    counts = _pronunciation_counts(corpus, gmms) if gmms and weighted else None
    made = Grammar(lm=lang.lm, vocabulary=lang.vocabulary, counts=counts, phones=phones).out
    kind = partial(SequenceGraph, self_loop_scale=self_loop_scale) if self_loop_scale else Graph
    step = kind(grammar=made.grammar, gmm=tied, phones=phones)
    vocabulary = lang.numbering
    return DecodingGraph(tied.model, step.out.graph, made.words, vocabulary, made.lexicon, made.lm)


def trained_hmm(corpus: Corpus, gmms: Gmms) -> Hmm:
    graph = decoding_graph(corpus, gmms.lang, gmms, gmms.final)
    return Hmm(
        lambda name, label: graph,
        lambda chunk, label: Alignments(archive=gmms.align(chunk), model=gmms.final.model),
        tied=gmms.final,
        gmms=gmms,
        gmm_graph=graph,
    )


def _given_alignments(
    corpus: Corpus, name: str, folder: Path
) -> Manifest[tuple[list[str], dict[str, list[str]]]]:
    found = corpus.survey.alignments(folder)
    members = {str(chunk.number): [u.id for u in chunk.utterances] for chunk in corpus.chunks(name)}
    # Going through the set in order is far quicker than going chunk by chunk.
    aligned = {u.id: a.digest for u in corpus.utterances(name) if (a := found.get(u.id))}
    if len(aligned) < sum(map(len, members.values())):
        members = {n: [key for key in keys if key in aligned] for n, keys in members.items()}
    lists = (" ".join([number, *keys]) for number, keys in members.items())
    files = sorted({alignment.file for alignment in found.values()})
    return Manifest(
        digest_lines([*lists, *aligned.values()]),
        lambda: (files, members),
        f"alignments of {name}",
        lambda: aligned,
        lambda: corpus.survey.stamps(files),
    )


def import_kaldi(corpus: Corpus) -> Hmm:
    given, survey = KaldiExperiment(corpus), corpus.survey

    @cache
    def model(path: Path) -> File:
        """It counts by its structure alone."""
        return survey.file(path, survey.transitions(path).digest)

    def alignments(chunk: Chunk, label: str) -> Alignments:
        folder = given.alignment_folder(chunk.set, label)
        wanted = survey.once(
            (chunk.cut, folder), partial(_given_alignments, corpus, chunk.set, folder)
        )
        step = ImportAlignments(at={"set": chunk.set, "label": label}, given=wanted)
        aligner = model(given.model_path(label))
        return Alignments(archive=step.out.alignments, model=aligner, member=str(chunk.number))

    def graph(name: str, label: str | None) -> DecodingGraph:
        folder = given.graph_folder(name)
        hclg, words = survey.file(folder / "HCLG.fst"), survey.file(folder / "words.txt")
        lexicon = folder / "phones/align_lexicon.int"
        bounds = survey.file(lexicon) if lexicon.exists() else None
        return DecodingGraph(model(given.decoder_path(label)), hclg, words, words.digest, bounds)

    return Hmm(graph, alignments)
