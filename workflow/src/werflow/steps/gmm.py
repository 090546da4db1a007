"""The GMM stages, the features that the later ones read, and alignment."""

from collections.abc import Callable, Iterator
from functools import partial

from werflow.common.screen import Countdown, clock, screen
from werflow.config.recognition import GmmStage, LdaStage, TreeStage
from werflow.engine.inputs import File
from werflow.engine.step import Files, Job, Unkeyed, Value
from werflow.hmm import accumulation, alignment, fmllr, projection, stages
from werflow.kaldi.resident import transient
from werflow.lang.phones import Phones
from werflow.steps.base import KaldiStep, kaldi, optional, paths
from werflow.steps.segments import ChunkSegments
from werflow.steps.words import ChunkText


class Gmm(Value):
    """A GMM's `final.mdl` and tree."""

    model: File
    tree: File

    def files(self) -> stages.GmmFiles:
        return stages.GmmFiles(self.model.path, self.tree.path)


class TranscribedSpeech(Value):
    """A chunk that a GMM is trained on."""

    features: File
    transcripts: ChunkText
    segments: ChunkSegments | None = None
    """The chunk's segments with their speakers, which SAT needs."""


class GmmStageStep(KaldiStep):
    """A step that trains one stage of the GMM."""

    chunks: list[TranscribedSpeech]
    phones: Phones
    threads: Unkeyed[int] = 16

    class Outputs(Files):
        model: File
        tree: File

    def _speech(self) -> Iterator[stages.TrainingChunk]:
        for chunk in self.chunks:
            speakers = chunk.segments.speakers() if chunk.segments else None
            yield stages.TrainingChunk(chunk.features.path, chunk.transcripts.read(), speakers)

    def _train(self, name: str, train: Callable[..., object], out: Outputs, job: Job) -> None:
        countdown = Countdown(f"GMM {name}")
        size = train(
            kaldi(job),
            self.phones,
            self._speech(),
            out=stages.GmmFiles(out.model.path, out.tree.path),
            progress=lambda starting, total: countdown(starting - 1, total),
        )
        screen.say(f"GMM {name}: {size}, {clock(countdown.seconds)}")


class TrainMono(GmmStageStep):
    """The monophone GMM, from a flat start."""

    mono: GmmStage

    def run(self, out: GmmStageStep.Outputs, job: Job) -> None:
        self._train("mono", partial(stages.train_mono, options=self.mono), out, job)


class TrainTri(GmmStageStep):
    """The tied-triphone GMM."""

    tri: TreeStage
    subset: int | None
    """About how many frames to train on, if not all."""
    previous: Gmm

    def run(self, out: GmmStageStep.Outputs, job: Job) -> None:
        train = partial(stages.train_tri, options=self.tri, previous=self.previous.files())
        self._train("tri", partial(train, subset=self.subset), out, job)


class TrainLda(GmmStageStep):
    """A triphone GMM of spliced frames under LDA and MLLT, and that transform."""

    lda: LdaStage
    subset: int | None
    deltas: int
    previous: Gmm

    class Outputs(GmmStageStep.Outputs):
        transform: File

    def run(self, out: Outputs, job: Job) -> None:
        train = partial(stages.train_lda, options=self.lda, previous=self.previous.files())
        train = partial(train, deltas=self.deltas, transform=out.transform.path, subset=self.subset)
        self._train("lda", train, out, job)


class TrainSat(GmmStageStep):
    """The speaker-adaptive GMM, and its alignment model for features not yet adapted."""

    sat: TreeStage
    subset: int | None
    previous: Gmm

    class Outputs(GmmStageStep.Outputs):
        unadapted: File

    def run(self, out: Outputs, job: Job) -> None:
        train = partial(stages.train_sat, options=self.sat, previous=self.previous.files())
        self._train(
            "sat", partial(train, unadapted=out.unadapted.path, subset=self.subset), out, job
        )


class AlignedSpeech(Value):
    """An aligned chunk, from which GMM statistics are accumulated."""

    alignments: File
    features: File
    unadapted: File | None

    def files(self) -> accumulation.AlignedArchives:
        return accumulation.AlignedArchives(
            self.alignments.path, self.features.path, optional(self.unadapted)
        )


class AccumulateGmm(KaldiStep):
    """The statistics of some chunks of a corpus that is too large for one job."""

    model: File
    chunks: list[AlignedSpeech]

    class Outputs(Files):
        statistics: File

    def run(self, out: Outputs, job: Job) -> None:
        chunks = [chunk.files() for chunk in self.chunks]
        accumulation.accumulate(kaldi(job), self.model.path, chunks, out.statistics.path)


class UpdateGmm(KaldiStep):
    """The last GMM, re-estimated from the accumulated statistics."""

    model: File
    statistics: list[File]

    class Outputs(Files):
        model: File

    def run(self, out: Outputs, job: Job) -> None:
        accumulation.update(kaldi(job), self.model.path, paths(self.statistics), out.model.path)


class Project(KaldiStep):
    """A chunk's features under LDA and MLLT."""

    features: File
    transform: File
    context: int
    rounded: bool

    class Outputs(Files):
        features: File

    def run(self, out: Outputs, job: Job) -> None:
        source, target = self.features.path, out.features.path
        projection.project(
            kaldi(job), source, self.transform.path, self.context, target, self.rounded
        )


class AdaptationStep(KaldiStep):
    """A step that writes a chunk's fMLLR features."""

    features: File
    segments: ChunkSegments
    gmm: Gmm
    unadapted: File
    phones: Phones
    rounded: bool

    class Outputs(Files):
        features: File

    def _sat(self) -> fmllr.SatModel:
        return fmllr.SatModel(self.gmm.model.path, self.gmm.tree.path, self.unadapted.path)


class AdaptToText(AdaptationStep):
    """A chunk's fMLLR features, from alignments to its transcripts."""

    transcripts: ChunkText

    def run(self, out: AdaptationStep.Outputs, job: Job) -> None:
        source, target = self.features.path, out.features.path
        speakers, text = self.segments.speakers(), self.transcripts.read()
        fmllr.adapt_supervised(
            kaldi(job), self.phones, self._sat(), source, speakers, text, target, self.rounded
        )


class Adapt(AdaptationStep):
    """A chunk's fMLLR features, from two passes of recognition."""

    graph: File

    def run(self, out: AdaptationStep.Outputs, job: Job) -> None:
        programs, sat = kaldi(job), self._sat()
        source, target = self.features.path, out.features.path
        commands = {
            model: fmllr.pass_command(programs, model, self.graph.path)
            for model in (sat.unadapted, sat.model)
        }
        passes = [fmllr.RecognitionPass(m, transient(programs, [c])) for m, c in commands.items()]
        silence, speakers = self.phones.silence_list, self.segments.speakers()
        fmllr.adapt_unsupervised(programs, silence, passes, source, speakers, target, self.rounded)


class Align(KaldiStep):
    """A chunk's frame labels, by the last GMM or by a network's scores."""

    speech: File
    """Features for the GMM or, with `by_network`, a network's scores."""
    by_network: bool = False
    transcripts: ChunkText
    gmm: Gmm
    phones: Phones

    class Outputs(Files):
        alignments: File

    def run(self, out: Outputs, job: Job) -> None:
        program = "align-compiled-mapped" if self.by_network else "gmm-align-compiled"
        gmm, text = self.gmm.files(), self.transcripts.read()
        speech, target = self.speech.path, out.alignments.path
        alignment.align_features(
            kaldi(job), self.phones, text, gmm.tree, gmm.model, speech, target, program
        )
