"""The GMM stages: monophones, tied triphones, LDA with MLLT, and speaker-adaptive training."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from werflow.config.recognition import GmmStage, LdaStage, TreeStage
from werflow.hmm import parts
from werflow.hmm.alignment import GraphCompiler, align
from werflow.hmm.fmllr import FmllrEstimator, sample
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


class _StageData:
    """The speech and lexicon that one GMM stage trains on."""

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
        self.frames = sum(spoken.frames + EDGE_FRAMES for spoken in self.speech)
        self.sizes = default_sizes(self.frames)

    def trainer(self, speech: Sequence[parts.Spoken], out: GmmFiles) -> Trainer:
        words = {word for spoken in speech for word in spoken.text.split()}
        lexicon = {word: ways for word, ways in self.lexicon.items() if word in words}
        compiler = GraphCompiler(self.kaldi, lexicon, self.phones)
        # Keyed by number, since two training sets may use the same ids.
        self.members = {f"{number:09d}": spoken for number, spoken in enumerate(speech)}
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
    """Whether to realign before an iteration: often at first, and seldom once it has settled."""
    return iteration > 1 and (iteration <= 10 or iteration % (2 if iteration <= 20 else 3) == 0)


def train_mono(
    kaldi: Kaldi,
    phones: Phones,
    chunks: Iterable[TrainingChunk],
    options: GmmStage,
    out: GmmFiles,
    progress: Progress,
) -> GmmSize:
    """Train monophones from a flat start."""
    stage, iterations = _StageData(kaldi, phones, chunks), options.iterations
    subset = subset_frames("mono", stage.frames)
    trainer = stage.trainer(parts.shortest(stage.speech, subset) if subset else stage.speech, out)
    trainer.start_flat(stage.dim, trainer.parts[0].features)
    gaussians = options.gaussians or stage.sizes.monophone_gaussians
    # An even alignment is worse than none, so an utterance that fails keeps no earlier one.
    trainer.reestimate(
        iterations, gaussians, _flat_start_realigns, lambda n: progress(n, iterations), align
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
    """Train tied triphones from the monophones' alignments, on `subset` frames or on all."""
    stage = _StageData(kaldi, phones, chunks, subset)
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
    """Train triphones under LDA and MLLT, and write that `transform` too.

    `deltas` is the order of the deltas that the features have.
    """
    stage = _StageData(kaldi, phones, chunks, subset)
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
    """Train the speaker-adaptive GMM, and write its alignment model to `unadapted`.

    The chunks have projected features, and speakers.
    """
    stage = _StageData(kaldi, phones, chunks, subset)
    trainer = stage.aligned_by(previous, out)
    names = {key: spoken.speaker or key for key, spoken in stage.members.items()}
    sampled = sample(names, {key: spoken.frames for key, spoken in stage.members.items()})
    estimator = FmllrEstimator(kaldi, trainer.parts, names, phones.silence_list, sampled)
    estimator.from_alignments(previous.model, previous.model)
    updates = dict.fromkeys(FMLLR_AT, lambda: estimator.from_alignments(out.model, out.model))
    size = stage.train_tied(trainer, previous, options, progress, updates)
    trainer.write_unadapted(unadapted)
    return size
