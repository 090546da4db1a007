"""The HMM that a network is trained for: one trained here, or a Kaldi experiment's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from werflow.corpus.experiment import KaldiExperiment
from werflow.corpus.sets import Chunk, Corpus
from werflow.engine.digests import digest_lines
from werflow.engine.inputs import File, Manifest
from werflow.errors import WerflowError
from werflow.pipeline.gmm import Gmms
from werflow.steps.features import Alignments, ImportAlignments
from werflow.steps.lang import Aligned, CountPronunciations, Grammar, Graph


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
    alignments: Callable[[Chunk, str], Alignments]
    """A chunk's, for a label stream."""
    graph: Callable[[str, str | None], DecodingGraph]
    """For a set, and an output that predicts a label stream."""
    gmms: Gmms | None = None

    @property
    def trained(self) -> Gmms:
        if not self.gmms:
            raise WerflowError("This needs GMMs trained here. Remove `graph` and `alignments`.")
        return self.gmms

    def features(self, chunk: Chunk, transcribed: bool) -> File:
        """As the last GMM reads them. What is to be decoded never sees its transcripts."""
        graph = None if transcribed else self.graph(chunk.set, None).hclg
        return self.trained.features(chunk, graph)

    def realigned(self, chunk: Chunk, scores: File) -> Alignments:
        return Alignments(archive=self.trained.align(chunk, scores), model=self.trained.final.model)


def _pronunciation_counts(corpus: Corpus, gmms: Gmms) -> File:
    words, phones = gmms.lang.words, gmms.lang.phones
    chunks = [
        Aligned(alignments=gmms.align(chunk), transcripts=words.transcripts(chunk))
        for chunk in corpus.training_chunks()
    ]
    return CountPronunciations(chunks=chunks, model=gmms.final.model, phones=phones).out.counts


def decoding_graph(corpus: Corpus, gmms: Gmms) -> DecodingGraph:
    words, phones, gmm = gmms.lang.words, gmms.lang.phones, gmms.final
    counts = _pronunciation_counts(corpus, gmms) if corpus.config.gmm.pronunciations else None
    made = Grammar(lm=gmms.lang.lm, vocabulary=words.vocabulary, counts=counts, phones=phones).out
    hclg = Graph(grammar=made.grammar, gmm=gmm, phones=phones).out.graph
    vocabulary = digest_lines(words.decodable)
    return DecodingGraph(gmm.model, hclg, made.words, vocabulary, made.lexicon, made.lm)


def trained_hmm(corpus: Corpus, gmms: Gmms) -> Hmm:
    graph = decoding_graph(corpus, gmms)
    return Hmm(
        lambda chunk, label: Alignments(archive=gmms.align(chunk), model=gmms.final.model),
        lambda name, label: graph,
        gmms,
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
    def model(label: str | None) -> File:
        """It counts by its structure alone."""
        return survey.file(given.model_path(label), given.transitions(label).digest)

    def alignments(chunk: Chunk, label: str) -> Alignments:
        folder = given.alignment_folder(chunk.set, label)
        wanted = survey.once(
            (chunk.cut, folder), partial(_given_alignments, corpus, chunk.set, folder)
        )
        step = ImportAlignments(at={"set": chunk.set, "label": label}, given=wanted)
        return Alignments(archive=step.out.alignments, model=model(label), member=str(chunk.number))

    def graph(name: str, label: str | None) -> DecodingGraph:
        folder = given.graph_folder(name)
        hclg, words = survey.file(folder / "HCLG.fst"), survey.file(folder / "words.txt")
        lexicon = folder / "phones/align_lexicon.int"
        bounds = survey.file(lexicon) if lexicon.exists() else None
        return DecodingGraph(model(label), hclg, words, words.digest, bounds)

    return Hmm(alignments, graph)
