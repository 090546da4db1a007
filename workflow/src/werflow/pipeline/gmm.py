"""The GMM stages, from a flat start to speaker-adaptive training."""

from dataclasses import dataclass, replace

from werflow.corpus.sets import GMM_STREAM, Chunk, Corpus
from werflow.engine.inputs import File
from werflow.hmm.sizes import subset_frames
from werflow.pipeline.features import features, speakers
from werflow.pipeline.lang import Lang
from werflow.steps import gmm as steps
from werflow.steps.gmm import Gmm, Speech


@dataclass(frozen=True)
class Gmms:
    """The last stage's model, with what it takes to make the features that it reads."""

    corpus: Corpus
    lang: Lang
    final: Gmm
    transform: File | None = None
    """LDA and MLLT."""
    unadapted: File | None = None
    """The SAT model's twin, for a first pass."""

    def features(self, chunk: Chunk, graph: File | None = None) -> File:
        """Adaptation uses the transcripts, unless given a graph."""
        made = features(self.corpus, chunk, GMM_STREAM)
        compress = self.corpus.compact(GMM_STREAM)
        if self.transform:
            made = steps.Project(
                at=chunk.wildcards,
                size=chunk.frames,
                features=made,
                transform=self.transform,
                compress=compress,
                context=self.corpus.config.gmm.lda.context,
            ).out.features
        if self.unadapted:
            made = steps.Adapt(
                at={"stage": "two_pass" if graph else "transcribed"} | chunk.wildcards,
                size=chunk.frames,
                threads=chunk.threads,
                compress=compress,
                features=made,
                speakers=speakers(self.corpus, chunk),
                gmm=self.final,
                unadapted=self.unadapted,
                transcripts=None if graph else self.lang.transcripts(chunk),
                graph=graph,
                phones=self.lang.phones,
            ).out.features
        return made

    def align(self, chunk: Chunk, scores: File | None = None) -> File:
        """By the GMM, or by a network's scores."""
        return steps.Align(
            at=chunk.wildcards,
            size=chunk.frames,
            threads=chunk.threads,
            speech=scores or self.features(chunk),
            by_network=bool(scores),
            transcripts=self.lang.transcripts(chunk),
            gmm=self.final,
            phones=self.lang.phones,
        ).out.alignments


def _model(out: steps.Stage.Outputs) -> Gmm:
    return Gmm(model=out.model, tree=out.tree)


def train_gmms(corpus: Corpus, lang: Lang) -> Gmms:
    config, last, phones = corpus.config.gmm, corpus.config.last_stage, lang.phones
    chunks, size = corpus.training_chunks(), corpus.frames(*corpus.config.use.train)
    speech = [
        Speech(features=features(corpus, c, GMM_STREAM), transcripts=lang.transcripts(c))
        for c in chunks
    ]
    subsets = {stage: subset_frames(stage, size) for stage in ("tri", "lda") if stage != last}
    mono = steps.TrainMono(mono=config.mono, chunks=speech, phones=phones, size=size)
    tri = steps.TrainTri(
        tri=config.tri,
        subset=subsets.get("tri"),
        previous=_model(mono.out),
        chunks=speech,
        phones=phones,
        size=size,
    )
    gmms = Gmms(corpus, lang, _model(tri.out))
    if last == "tri":
        return gmms
    deltas = config.features.deltas
    lda = steps.TrainLda(
        lda=config.lda,
        subset=subsets.get("lda"),
        deltas=deltas,
        previous=gmms.final,
        chunks=speech,
        phones=phones,
        size=size,
    )
    gmms = replace(gmms, final=_model(lda.out), transform=lda.out.transform)
    if last == "lda":
        return gmms
    projected = [
        Speech(features=gmms.features(c), transcripts=s.transcripts, speakers=speakers(corpus, c))
        for c, s in zip(chunks, speech, strict=True)
    ]
    sat = steps.TrainSat(
        sat=config.sat, previous=gmms.final, chunks=projected, phones=phones, size=size
    )
    return replace(gmms, final=_model(sat.out), unadapted=sat.out.unadapted)
