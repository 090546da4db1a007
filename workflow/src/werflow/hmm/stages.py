"""The GMM stages: monophones, tied triphones, LDA with MLLT, and speaker-adaptive training."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from werflow.config.recognition import GmmStage, LdaStage, TreeStage
from werflow.hmm import parts
from werflow.hmm.alignment import GraphCompiler
from werflow.hmm.fmllr import Speakers, sample
from werflow.hmm.gmm import Trainer
from werflow.hmm.projection import Projection
from werflow.hmm.sizes import default_sizes, subset_frames
from werflow.kaldi.programs import Kaldi
from werflow.lang.phones import Phones
from werflow.lang.words import Pronunciation, Transcripts

EDGE_FRAMES = 2  # by which an utterance's audio outlasts its frames, each a whole window
# The iterations before which the features' transform is estimated again. fMLLR takes far longer.
MLLT_AT, FMLLR_AT = (2, 4, 6, 12), (5, 12)

Progress = Callable[[int, int], None]
"""Called with the iteration that is starting, and how many there are."""


class TrainingChunk(NamedTuple):
    features: Path
    transcripts: Transcripts
    speakers: Mapping[str, str] | None = None
    """Each utterance's speaker, for speaker-adaptive training."""


class GmmFiles(NamedTuple):
    model: Path
    tree: Path


class GmmSize(NamedTuple):
    states: int
    gaussians: int

    def __str__(self) -> str:
        return f"{self.states} states, {self.gaussians} Gaussians"


class _Stage:
    def __init__(
        self,
        kaldi: Kaldi,
        phones: Phones,
        chunks: Iterable[TrainingChunk],
        subset: int | None = None,
    ) -> None:
        self.kaldi, self.phones = kaldi, phones
        self.speech: list[parts.Spoken] = []
        self.lexicon: dict[str, Sequence[Pronunciation]] = {}
        for chunk in chunks:
            self.speech += parts.list_speech(chunk.features, chunk.transcripts.text, chunk.speakers)
            self.lexicon |= chunk.transcripts.lexicon
        if subset:
            self.speech = parts.spread(self.speech, subset)
        self.dim = self.speech[0].dim
        self.frames = sum(each.frames + EDGE_FRAMES for each in self.speech)
        self.sizes = default_sizes(self.frames)

    def trainer(self, speech: Sequence[parts.Spoken], out: GmmFiles) -> Trainer:
        said = {word for each in speech for word in each.text.split()}
        lexicon = {word: ways for word, ways in self.lexicon.items() if word in said}
        compiler = GraphCompiler(self.kaldi, lexicon, self.phones)
        # Keyed by number, since two training sets may use the same ids.
        self.members = {f"{number:09d}": each for number, each in enumerate(speech)}
        return Trainer(self.kaldi, self.phones, compiler, parts.deal(self.members, compiler), *out)

    def aligned_by(self, previous: GmmFiles, out: GmmFiles) -> Trainer:
        trainer = self.trainer(self.speech, out)
        trainer.align_with(*previous)
        return trainer

    def train_tied(
        self,
        trainer: Trainer,
        previous: GmmFiles,
        options: TreeStage,
        progress: Progress,
        transforms: Mapping[int, Callable[[], None]],
    ) -> GmmSize:
        def before(iteration: int) -> None:
            progress(iteration, options.iterations)
            if iteration in transforms:
                transforms[iteration]()

        trainer.start_tied(previous.model, options.leaves or self.sizes.leaves)
        gaussians = options.gaussians or self.sizes.gaussians
        trainer.reestimate(options.iterations, gaussians, lambda n: n % 5 == 0, before)
        return _size(trainer)


def _size(trainer: Trainer) -> GmmSize:
    return GmmSize(trainer.count("pdfs"), trainer.count("gaussians"))


def _flat_start_realigns(iteration: int) -> bool:
    """Often while the alignments move, seldom once they have settled."""
    return iteration > 1 and (iteration <= 10 or iteration % (2 if iteration <= 20 else 3) == 0)


def train_mono(
    kaldi: Kaldi,
    phones: Phones,
    chunks: Iterable[TrainingChunk],
    options: GmmStage,
    out: GmmFiles,
    progress: Progress,
) -> GmmSize:
    stage, iterations = _Stage(kaldi, phones, chunks), options.iterations
    subset = subset_frames("mono", stage.frames)
    trainer = stage.trainer(parts.shortest(stage.speech, subset) if subset else stage.speech, out)
    trainer.start_flat(stage.dim, trainer.parts[0].features)
    gaussians = options.gaussians or stage.sizes.monophone_gaussians
    trainer.reestimate(
        iterations, gaussians, _flat_start_realigns, lambda n: progress(n, iterations)
    )
    return _size(trainer)


def train_tri(
    kaldi: Kaldi,
    phones: Phones,
    chunks: Iterable[TrainingChunk],
    options: TreeStage,
    previous: GmmFiles,
    out: GmmFiles,
    progress: Progress,
    subset: int | None = None,
) -> GmmSize:
    """With `subset`, on about so many frames."""
    stage = _Stage(kaldi, phones, chunks, subset)
    return stage.train_tied(stage.aligned_by(previous, out), previous, options, progress, {})


def train_lda(
    kaldi: Kaldi,
    phones: Phones,
    chunks: Iterable[TrainingChunk],
    options: LdaStage,
    deltas: int,
    previous: GmmFiles,
    out: GmmFiles,
    transform: Path,
    progress: Progress,
    subset: int | None = None,
) -> GmmSize:
    """`deltas` is the order that the features have. `transform` is written too."""
    stage = _Stage(kaldi, phones, chunks, subset)
    trainer = stage.aligned_by(previous, out)
    projection = Projection(trainer, transform, options.context)
    projection.start(previous.model, stage.dim // (deltas + 1), options.dim)
    rotations = dict.fromkeys(MLLT_AT, projection.rotate)
    return stage.train_tied(trainer, previous, options, progress, rotations)


def train_sat(
    kaldi: Kaldi,
    phones: Phones,
    chunks: Iterable[TrainingChunk],
    options: TreeStage,
    previous: GmmFiles,
    out: GmmFiles,
    unadapted: Path,
    progress: Progress,
    subset: int | None = None,
) -> GmmSize:
    """The chunks have projected features and speakers. `unadapted` is written too."""
    stage = _Stage(kaldi, phones, chunks, subset)
    trainer = stage.aligned_by(previous, out)
    names = {key: each.speaker or key for key, each in stage.members.items()}
    heard = sample(names, {key: each.frames for key, each in stage.members.items()})
    speakers = Speakers(kaldi, trainer.parts, names, phones.silence_list, heard)
    speakers.follow(previous.model, previous.model)
    updates = dict.fromkeys(FMLLR_AT, lambda: speakers.follow(out.model, out.model))
    size = stage.train_tied(trainer, previous, options, progress, updates)
    trainer.write_unadapted(unadapted)
    return size
