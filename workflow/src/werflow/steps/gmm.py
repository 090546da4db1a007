"""The GMM stages, the features that the later ones read, and alignment."""

from collections.abc import Callable, Iterator
from functools import partial

from werflow.common.screen import Countdown, clock, screen
from werflow.config.recognition import GmmStage, LdaStage, TreeStage
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import Files, Job, Unkeyed, Value
from werflow.hmm import accumulation, alignment, fmllr, projection, stages
from werflow.kaldi.ark import read_ark, write_ark
from werflow.lang.phones import Phones
from werflow.steps.base import KaldiStep, kaldi, optional, paths
from werflow.steps.words import ChunkText


class Gmm(Value):
    model: File
    tree: File

    def files(self) -> stages.GmmFiles:
        return stages.GmmFiles(self.model.path, self.tree.path)


class Speech(Value):
    """A chunk that a GMM is trained on."""

    features: File
    transcripts: ChunkText
    speakers: Manifest[dict[str, str]] | None = None


class Stage(KaldiStep):
    chunks: list[Speech]
    phones: Phones
    threads: Unkeyed[int] = 16

    class Outputs(Files):
        model: File
        tree: File

    def _speech(self) -> Iterator[stages.TrainingChunk]:
        for chunk in self.chunks:
            speakers = chunk.transcripts.speakers(chunk.speakers) if chunk.speakers else None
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


class TrainMono(Stage):
    mono: GmmStage

    def run(self, out: Stage.Outputs, job: Job) -> None:
        self._train("mono", partial(stages.train_mono, options=self.mono), out, job)


class TrainTri(Stage):
    tri: TreeStage
    subset: int | None
    """About how many frames to train on, if not all."""
    previous: Gmm

    def run(self, out: Stage.Outputs, job: Job) -> None:
        train = partial(stages.train_tri, options=self.tri, previous=self.previous.files())
        self._train("tri", partial(train, subset=self.subset), out, job)


class TrainLda(Stage):
    lda: LdaStage
    subset: int | None
    deltas: int
    previous: Gmm

    class Outputs(Stage.Outputs):
        transform: File

    def run(self, out: Outputs, job: Job) -> None:
        train = partial(stages.train_lda, options=self.lda, previous=self.previous.files())
        train = partial(train, deltas=self.deltas, transform=out.transform.path, subset=self.subset)
        self._train("lda", train, out, job)


class TrainSat(Stage):
    sat: TreeStage
    subset: int | None
    previous: Gmm

    class Outputs(Stage.Outputs):
        unadapted: File

    def run(self, out: Outputs, job: Job) -> None:
        train = partial(stages.train_sat, options=self.sat, previous=self.previous.files())
        self._train(
            "sat", partial(train, unadapted=out.unadapted.path, subset=self.subset), out, job
        )


class Labelled(Value):
    alignments: File
    features: File
    unadapted: File | None

    def files(self) -> accumulation.Labelled:
        return accumulation.Labelled(
            self.alignments.path, self.features.path, optional(self.unadapted)
        )


class AccumulateGmm(KaldiStep):
    model: File
    chunks: list[Labelled]

    class Outputs(Files):
        statistics: File

    def run(self, out: Outputs, job: Job) -> None:
        chunks = [chunk.files() for chunk in self.chunks]
        accumulation.accumulate(kaldi(job), self.model.path, chunks, out.statistics.path)


class UpdateGmm(KaldiStep):
    model: File
    statistics: list[File]

    class Outputs(Files):
        model: File

    def run(self, out: Outputs, job: Job) -> None:
        accumulation.update(kaldi(job), self.model.path, paths(self.statistics), out.model.path)


class Project(KaldiStep):
    features: File
    transform: File
    context: int
    compress: bool

    class Outputs(Files):
        features: File

    def run(self, out: Outputs, job: Job) -> None:
        given = self.features.path, self.transform.path, self.context
        projection.project(kaldi(job), *given, out.features.path, self.compress)


class Adapt(KaldiStep):
    features: File
    speakers: Manifest[dict[str, str]]
    gmm: Gmm
    unadapted: File
    transcripts: ChunkText | None
    """Without them, a first pass through `graph` takes their place."""
    graph: File | None
    phones: Phones
    compress: bool

    class Outputs(Files):
        features: File

    def run(self, out: Outputs, job: Job) -> None:
        sat = fmllr.SatModel(self.gmm.model.path, self.gmm.tree.path, self.unadapted.path)
        text = self.transcripts
        speakers = text.speakers(self.speakers) if text else self.speakers.read()
        speech, target = (self.features.path, speakers), job.scratch / "made"
        if self.transcripts:
            fmllr.adapt_supervised(
                kaldi(job), self.phones, sat, *speech, self.transcripts.read(), target
            )
        elif self.graph:
            models = sat.model, sat.unadapted, self.graph.path
            fmllr.adapt_unsupervised(kaldi(job), self.phones, *models, *speech, target)
        write_ark(out.features.path, read_ark(target), self.compress)


class Align(KaldiStep):
    speech: File
    """Features for the GMM or, with `by_network`, a network's scores."""
    by_network: bool = False
    transcripts: ChunkText
    gmm: Gmm
    phones: Phones

    class Outputs(Files):
        alignments: File

    def run(self, out: Outputs, job: Job) -> None:
        align = alignment.align_scores if self.by_network else alignment.align_features
        files = self.gmm.tree.path, self.gmm.model.path, self.speech.path, out.alignments.path
        align(kaldi(job), self.phones, self.transcripts.read(), *files)
