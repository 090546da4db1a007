"""The HMM that a sequence objective trains, with its graphs and its targets."""

from collections.abc import Callable
from dataclasses import replace

from werflow.engine.inputs import File
from werflow.hmm.graph import SELF_LOOP_SCALE
from werflow.hmm.sizes import chain_leaves
from werflow.pipeline.data.kaldi_experiment import KaldiExperiment
from werflow.pipeline.data.sets import Chunk, Corpus
from werflow.pipeline.hmm import Hmm, decoding_graph
from werflow.pipeline.lang import Lang
from werflow.steps import sequence as steps
from werflow.steps.gmm import Gmm

Lattices = Callable[[Chunk], File]


def _with_lfmmi(corpus: Corpus, hmm: Hmm, chain: Gmm, gmm: File, lattices: Lattices) -> Hmm:
    """The phone LM is made of training text alone."""
    subsampling = corpus.config.subsampling
    denominator = steps.Denominator(
        size=corpus.frames(*corpus.config.use.train),
        lattices=list(map(lattices, corpus.training_chunks())),
        gmm=gmm,
        hmm=chain,
        lm_states=corpus.config.lfmmi.lm_states,
    ).out

    def numerators(chunk: Chunk) -> File:
        return steps.Numerators(
            at=chunk.wildcards,
            size=chunk.frames,
            lattices=lattices(chunk),
            gmm=gmm,
            hmm=chain,
            phone_lm=denominator.phone_lm,
            subsampling=subsampling,
        ).out.targets

    return replace(hmm, targets=numerators, denominator=denominator.graph, subsampling=subsampling)


def _retied(corpus: Corpus, lang: Lang, hmm: Hmm | None, tied: Gmm, self_loop_scale: float) -> Hmm:
    """Another tree and topology. The GMMs of `hmm` stay, to adapt features and to be scored."""
    gmms, gmm_graph = (hmm.gmms, hmm.gmm_graph) if hmm else (None, None)
    graph = decoding_graph(corpus, lang, gmms, tied, self_loop_scale)
    return Hmm(lambda name, label: graph, tied=tied, gmms=gmms, gmm_graph=gmm_graph)


def _chain(corpus: Corpus, lang: Lang, hmm: Hmm) -> Hmm:
    config, gmms, size = corpus.config, hmm.trained, corpus.frames(*corpus.config.use.train)

    def lattices(chunk: Chunk) -> File:
        return steps.AlignLattices(
            at=chunk.wildcards,
            size=chunk.frames,
            threads=chunk.threads,
            features=gmms.features(chunk),
            transcripts=lang.transcripts(chunk),
            gmm=gmms.final,
            phones=lang.phones,
        ).out.lattices

    made = steps.ChainTree(
        size=size,
        chunks=[
            steps.Aligned(features=gmms.features(chunk), lattices=lattices(chunk))
            for chunk in corpus.training_chunks()
        ],
        gmm=gmms.final.model,
        phones=lang.phones,
        leaves=config.lfmmi.leaves or chain_leaves(size),
        subsampling=config.subsampling,
    ).out
    chain = Gmm(model=made.model, tree=made.tree)
    hmm = _retied(corpus, lang, hmm, chain, self_loop_scale=1)  # as the denominator has them
    return _with_lfmmi(corpus, hmm, chain, gmms.final.model, lattices)


def _ctc(corpus: Corpus, lang: Lang, hmm: Hmm | None) -> Hmm:
    made, subsampling = steps.CtcHmm(phones=lang.phones).out, corpus.config.subsampling

    def labels(chunk: Chunk) -> File:
        return steps.CtcLabels(
            at=chunk.wildcards,
            transcripts=lang.transcripts(chunk),
            phones=lang.phones,
            subsampling=subsampling,
        ).out.targets

    hmm = _retied(corpus, lang, hmm, Gmm(model=made.model, tree=made.tree), SELF_LOOP_SCALE)
    return replace(hmm, targets=labels, subsampling=subsampling)


def _given_chain(corpus: Corpus, hmm: Hmm) -> Hmm:
    """A Kaldi experiment's chain tree and graph, supervised by its GMM's alignments."""
    given, (label,) = KaldiExperiment(corpus), corpus.config.label_streams
    tree = corpus.survey.file(given.chain_folder / "tree")
    chain = Gmm(model=hmm.graph(corpus.config.use.dev[0], label).model, tree=tree)

    def lattices(chunk: Chunk) -> File:
        aligned = hmm.labels(chunk, label)
        step = steps.LinearLattices(at=chunk.wildcards, size=chunk.frames, alignments=aligned)
        return step.out.lattices

    gmm = hmm.labels(corpus.training_chunks()[0], label).model
    return _with_lfmmi(corpus, hmm, chain, gmm, lattices)


def for_objective(corpus: Corpus, lang: Lang | None, hmm: Hmm | None) -> Hmm:
    """`hmm` is the GMM's, which frame labels keep, LF-MMI starts from, and CTC does without."""
    objective = corpus.config.model.objective
    if lang and objective == "ctc":
        return _ctc(corpus, lang, hmm)
    assert hmm
    if objective == "frames":
        return hmm
    return _chain(corpus, lang, hmm) if lang else _given_chain(corpus, hmm)
