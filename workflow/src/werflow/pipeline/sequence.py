"""The HMM that a sequence objective trains, and each chunk's targets under it."""

from collections.abc import Sequence
from dataclasses import dataclass

from werflow.engine.inputs import File
from werflow.hmm.graph import SELF_LOOP_SCALE
from werflow.hmm.sizes import chain_leaves
from werflow.pipeline.data.kaldi_experiment import KaldiExperiment
from werflow.pipeline.data.sets import GMM_STREAM, Chunk, Corpus
from werflow.pipeline.features import features
from werflow.pipeline.gmm import Gmms
from werflow.pipeline.hmm import GmmSystem, Hmm, TrainedHmm, decoding_graph, gmm_of
from werflow.pipeline.lang import PlannedLang
from werflow.pipeline.segments import chunk_segments
from werflow.steps import sequence as steps
from werflow.steps.gmm import Gmm


def _by_gmm(gmms: Gmms, chunk: Chunk) -> steps.AlignLattices.Outputs:
    return steps.AlignLattices(
        at=chunk.wildcards,
        size=chunk.frames,
        threads=chunk.threads,
        features=gmms.features(chunk),
        transcripts=gmms.lang.transcripts(chunk),
        gmm=gmms.final,
        phones=gmms.lang.phones,
    ).out


def _lattices(corpus: Corpus, hmm: Hmm, chunk: Chunk) -> File:
    """Lattices of the GMM's alignments to a chunk's transcripts. Given ones have a single path."""
    if hmm.gmm:
        return _by_gmm(hmm.gmm.gmms, chunk).lattices
    (label,) = corpus.config.label_streams
    given = hmm.alignments(chunk, label)
    return steps.LinearLattices(
        at=chunk.wildcards, size=chunk.frames, alignments=given
    ).out.lattices


@dataclass(frozen=True)
class AllowedPaths:
    """The paths through a chunk's speech that its numerators allow."""

    lattices: steps.ModelLattices
    parts: File | None = None
    teacher_share: float = 0


@dataclass(frozen=True)
class LfmmiTargets:
    """Plans each chunk's LF-MMI numerators, under one chain HMM and denominator."""

    corpus: Corpus
    hmm: Hmm
    chain: Gmm
    """The chain tree and transition model."""
    gmm_model: File
    """The model whose transition ids the lattices have."""
    denominator: steps.Denominator.Outputs

    def aligned(self, chunk: Chunk, scores: File | None = None) -> AllowedPaths:
        """The lattices of an unperturbed chunk's transcripts: the GMM's, or by `scores`."""
        if not self.hmm.gmm:
            given = _lattices(self.corpus, self.hmm, chunk)
            return AllowedPaths(steps.ModelLattices(archive=given, model=self.gmm_model))
        by_gmm = _by_gmm(gmms := self.hmm.gmm.gmms, chunk)
        if not scores:
            first = steps.ModelLattices(archive=by_gmm.lattices, model=self.gmm_model)
            return AllowedPaths(first, by_gmm.parts)
        step = steps.RealignLattices(
            at=chunk.wildcards,
            size=chunk.frames,
            threads=chunk.threads,
            scores=scores,
            transcripts=gmms.lang.transcripts(chunk),
            hmm=self.chain,
            phones=gmms.lang.phones,
        )
        realigned = steps.ModelLattices(archive=step.out.lattices, model=self.chain.model)
        return AllowedPaths(realigned, by_gmm.parts)

    def of(self, chunk: Chunk, paths: AllowedPaths, rows: File | None = None) -> File:
        """The numerator of each of a chunk's utterances, stretched to any features' `rows`."""
        config = self.corpus.config
        # A copy at the same speed can have the plain chunk's numerators, and a job has one name.
        named = chunk.unperturbed if chunk.speed == 1 else chunk
        return steps.Numerators(
            at=named.wildcards,
            size=chunk.frames,
            **vars(paths),
            timing=steps.Timing(features=rows, step=config.input_step) if rows else None,
            hmm=self.chain,
            phone_lm=self.denominator.phone_lm,
            subsampling=config.subsampling,
        ).out.targets

    def left_out(self, name: str) -> list[steps.ListLeftOut]:
        """The list of training speech that has no numerator, if the GMMs are trained here."""
        if not self.hmm.gmm:
            return []
        corpus, gmms = self.corpus, self.hmm.gmm.gmms

        def supervised(chunk: Chunk) -> steps.SupervisedChunk:
            return steps.SupervisedChunk(
                segments=chunk_segments(corpus, chunk, GMM_STREAM),
                transcripts=gmms.lang.transcripts(chunk),
                features=features(corpus, chunk, GMM_STREAM),
                parts=_by_gmm(gmms, chunk).parts,
            )

        sets = {
            s: list(map(supervised, corpus.labelled_chunks(s))) for s in corpus.config.use.train
        }
        return [steps.ListLeftOut(at={"system": name}, sets=sets, frame_shift=corpus.frame_shift)]


@dataclass(frozen=True)
class CtcTargets:
    """Plans each chunk's CTC labels."""

    lang: PlannedLang
    subsampling: int
    denominator: None = None

    def of(self, chunk: Chunk) -> File:
        """The phones of each of a chunk's utterances."""
        return steps.CtcLabels(
            at=chunk.wildcards,
            transcripts=self.lang.transcripts(chunk),
            phones=self.lang.phones,
            subsampling=self.subsampling,
        ).out.targets


SequenceTargets = LfmmiTargets | CtcTargets


def _lfmmi_targets(
    corpus: Corpus, hmm: Hmm, chain: Gmm, taught: Sequence[AllowedPaths], silence: int | None = None
) -> LfmmiTargets:
    """Plan the denominator. Its phone LM is of all that trains, model-labelled speech too."""
    config, chunks = corpus.config, corpus.training_chunks()
    gmm_model = hmm.alignments(chunks[0], next(iter(config.label_streams))).model
    aligned = [
        steps.ModelLattices(archive=_lattices(corpus, hmm, c), model=gmm_model) for c in chunks
    ]
    denominator = steps.Denominator(
        size=corpus.frames(*config.use.train),
        lattices=aligned + [paths.lattices for paths in taught],
        hmm=chain,
        lm_states=config.lfmmi.lm_states,
        silence=silence,
    )
    return LfmmiTargets(corpus, hmm, chain, gmm_model, denominator.out)


def _chain_tree(corpus: Corpus, hmm: Hmm) -> Gmm:
    config, gmms = corpus.config, gmm_of(hmm).gmms
    size = corpus.frames(*config.use.train)
    tree = steps.ChainTree(
        size=size,
        chunks=[
            steps.ChunkLattices(features=gmms.features(c), lattices=_lattices(corpus, hmm, c))
            for c in corpus.training_chunks()
        ],
        gmm=gmms.final.model,
        phones=gmms.lang.phones,
        leaves=config.lfmmi.leaves or chain_leaves(size),
        stops_early=not config.lfmmi.leaves,
        subsampling=config.subsampling,
    ).out
    return Gmm(model=tree.model, tree=tree.tree)


def _sequence_hmm(
    corpus: Corpus, lang: PlannedLang, gmm: GmmSystem | None, tied: Gmm, self_loop_scale: float
) -> TrainedHmm:
    """An HMM with another tree and topology. The GMMs stay, to adapt features and to be scored."""
    graph = decoding_graph(corpus, lang, gmm.gmms if gmm else None, tied, self_loop_scale)
    return TrainedHmm(tied, graph, gmm)


def for_objective(
    corpus: Corpus, lang: PlannedLang | None, hmm: Hmm | None, taught: Sequence[AllowedPaths]
) -> tuple[Hmm, SequenceTargets | None]:
    """The HMM that the network is trained for, and its targets if those are not frame labels.

    `hmm` is the GMM's, which frame labels keep, LF-MMI starts from, and CTC does without.
    """
    config = corpus.config
    if lang and config.model.objective == "ctc":
        ctc = steps.CtcHmm(phones=lang.phones).out
        tied, gmm = Gmm(model=ctc.model, tree=ctc.tree), hmm.gmm if hmm else None
        targets = CtcTargets(lang, config.subsampling)
        return _sequence_hmm(corpus, lang, gmm, tied, SELF_LOOP_SCALE), targets
    assert hmm
    if config.model.objective == "frames":
        return hmm, None
    if not lang:  # a Kaldi experiment's chain tree and graph, supervised by its GMM's alignments
        tree = corpus.survey.file(KaldiExperiment(corpus).chain_folder / "tree")
        model = hmm.graph(config.use.dev[0], next(iter(config.label_streams))).model
        return hmm, _lfmmi_targets(corpus, hmm, Gmm(model=model, tree=tree), taught)
    chain = _chain_tree(corpus, hmm)
    hmm = _sequence_hmm(corpus, lang, hmm.gmm, chain, self_loop_scale=1)  # as in the denominator
    (silence,) = lang.phones.spell([lang.phones.silence])
    return hmm, _lfmmi_targets(corpus, hmm, chain, taught, silence)
