"""The GMM stages, from a flat start to speaker-adaptive training."""

import math
from dataclasses import dataclass, replace
from functools import partial

from werflow.config.recognition import GmmSettings
from werflow.engine.inputs import File
from werflow.hmm.sizes import default_sizes, subset_frames
from werflow.pipeline.data.sets import GMM_STREAM, Chunk, Corpus
from werflow.pipeline.data.sources import FRAMES_PER_SECOND
from werflow.pipeline.features import features
from werflow.pipeline.lang import PlannedLang
from werflow.pipeline.segments import chunk_segments
from werflow.steps import gmm as steps
from werflow.steps.gmm import Gmm, TranscribedSpeech

SHARED_PASSES = 4
MOST_JOBS = 32  # to a pass


@dataclass(frozen=True)
class Gmms:
    """The last stage's model, with what it takes to make the features that it reads."""

    corpus: Corpus
    lang: PlannedLang
    final: Gmm
    transform: File | None = None
    """The LDA+MLLT matrix."""
    unadapted: File | None = None
    """The SAT stage's alignment model, for features that are not adapted yet."""

    def features(self, chunk: Chunk, graph: File | None = None) -> File:
        """A chunk's features as the last GMM reads them.

        fMLLR is estimated from the transcripts or, given a `graph`, from two passes of decoding.
        """
        archive = features(self.corpus, chunk, GMM_STREAM)
        rounded = self.corpus.compact(GMM_STREAM)
        if self.transform:
            archive = steps.Project(
                at=chunk.wildcards,
                size=chunk.frames,
                features=archive,
                transform=self.transform,
                rounded=rounded,
                context=self.corpus.config.gmm.lda.context,
            ).out.features
        if self.unadapted:
            adapt = (
                partial(steps.Adapt, graph=graph)
                if graph
                else partial(steps.AdaptToText, transcripts=self.lang.transcripts(chunk))
            )
            archive = adapt(
                at=chunk.wildcards,
                size=chunk.frames,
                threads=chunk.threads,
                rounded=rounded,
                features=archive,
                segments=chunk_segments(self.corpus, chunk, GMM_STREAM),
                gmm=self.final,
                unadapted=self.unadapted,
                phones=self.lang.phones,
            ).out.features
        return archive

    def align(self, chunk: Chunk, scores: File | None = None) -> File:
        """A chunk's alignments: by the GMM, or by a network's `scores`."""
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


def _model(out: steps.GmmStageStep.Outputs) -> Gmm:
    return Gmm(model=out.model, tree=out.tree)


def plan_gmm_stages(
    corpus: Corpus, lang: PlannedLang, config: GmmSettings, subset: int | None
) -> Gmms:
    """Plan the GMM stages up to `gmm.last`. The last trains on `subset` frames, or on all."""
    last, phones = corpus.config.last_stage, lang.phones
    chunks, size = corpus.training_chunks(), corpus.frames(*corpus.config.use.train)
    speech = [
        TranscribedSpeech(features=features(corpus, c, GMM_STREAM), transcripts=lang.transcripts(c))
        for c in chunks
    ]
    subsets = {stage: subset_frames(stage, size) for stage in ("tri", "lda")} | {last: subset}
    few = subset_frames("mono", size) or size
    mono = steps.TrainMono(mono=config.mono, chunks=speech, phones=phones, size=few)
    tri = steps.TrainTri(
        tri=config.tri,
        subset=subsets["tri"],
        previous=_model(mono.out),
        chunks=speech,
        phones=phones,
        size=subsets["tri"] or size,
    )
    gmms = Gmms(corpus, lang, _model(tri.out))
    if last == "tri":
        return gmms
    deltas = config.features.deltas
    lda = steps.TrainLda(
        lda=config.lda,
        subset=subsets["lda"],
        deltas=deltas,
        previous=gmms.final,
        chunks=speech,
        phones=phones,
        size=subsets["lda"] or size,
    )
    gmms = replace(gmms, final=_model(lda.out), transform=lda.out.transform)
    if last == "lda":
        return gmms
    projected = [
        TranscribedSpeech(
            features=gmms.features(c),
            transcripts=s.transcripts,
            segments=chunk_segments(corpus, c, GMM_STREAM),
        )
        for c, s in zip(chunks, speech, strict=True)
    ]
    sat = steps.TrainSat(
        sat=config.sat,
        subset=subset,
        previous=gmms.final,
        chunks=projected,
        phones=phones,
        size=subset or size,
    )
    return replace(gmms, final=_model(sat.out), unadapted=sat.out.unadapted)


def _reestimated(gmms: Gmms, model: File, unadapted: bool = False) -> File:
    """One pass over all the training speech, on the features and alignments of `gmms`."""
    chunks, plain = gmms.corpus.training_chunks(), replace(gmms, unadapted=None)
    statistics = [
        steps.AccumulateGmm(
            size=sum(chunk.frames for chunk in share),
            threads=len(share),
            model=model,
            chunks=[
                steps.AlignedSpeech(
                    alignments=gmms.align(chunk),
                    features=gmms.features(chunk),
                    unadapted=plain.features(chunk) if unadapted else None,
                )
                for chunk in share
            ],
        ).out.statistics
        for first in range(MOST_JOBS)
        if (share := chunks[first::MOST_JOBS])
    ]
    return steps.UpdateGmm(model=model, statistics=statistics).out.model


def train_gmms(corpus: Corpus, lang: PlannedLang) -> Gmms:
    """Plan the GMMs. For a large corpus, the last is grown on a subset and refined on all."""
    config, last = corpus.config.gmm, corpus.config.last_stage
    size = corpus.frames(*corpus.config.use.train)
    subset = math.ceil(config.one_job_hours * 3600 * FRAMES_PER_SECOND)
    if size <= 2 * subset:
        return plan_gmm_stages(corpus, lang, config, None)
    stage, sizes = getattr(config, last), default_sizes(size)
    sized = {
        "leaves": stage.leaves or sizes.leaves,
        "gaussians": stage.gaussians or sizes.gaussians,
    }
    config = config.model_copy(update={last: stage.model_copy(update=sized)})
    start = plan_gmm_stages(corpus, lang, config, subset)
    model = start.final.model
    for _ in range(SHARED_PASSES):
        model = _reestimated(start, model)
    alignment_model = _reestimated(start, model, unadapted=True) if start.unadapted else None
    return replace(start, final=Gmm(model=model, tree=start.final.tree), unadapted=alignment_model)
