"""Features, and the chunks of features and labels that a network reads."""

from werflow.config import data as settings
from werflow.corpus.features import Perturbation, read_features, write_features
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import Files, Job, Step, Unkeyed, Value
from werflow.steps.base import kaldi, named_paths, paths
from werflow.steps.segments import ChunkSegments
from werflow.training import stored_chunks as chunks
from werflow.training.statistics import check_aligned, write_statistics
from werflow.training.store import Index, StoredChunk


class Features(Step):
    """MFCC, filterbank or raw frames of a chunk, normalised, with deltas."""

    segments: ChunkSegments
    features: settings.Features
    cmvn: Manifest[dict[str, str]] | None
    """Each speaker's entry in a given `cmvn.scp`."""
    pipe: Manifest[str] | None
    perturb: Perturbation | None

    class Outputs(Files):
        features: File

    @property
    def starts_programs(self) -> bool:
        return self.pipe is not None

    def run(self, out: Outputs, job: Job) -> None:
        segments = self.segments.read()
        features = read_features(
            kaldi(job),
            segments,
            self.features,
            cmvn=self.cmvn.read() if self.cmvn else None,
            pipe=self.pipe.read() if self.pipe else None,
            perturbation=self.perturb,
        )
        write_features(out.features.path, segments, features)


class TrainingFeatures(Features):
    """Features that only a training chunk's table takes in, and that are then deleted."""


class ImportAlignments(Step):
    """A Kaldi experiment's alignments, sorted by chunk."""

    given: Manifest[tuple[list[str], dict[str, list[str]]]]
    """The `ali.*.gz` files, and each chunk's utterances."""

    class Outputs(Files):
        alignments: File

    def run(self, out: Outputs, job: Job) -> None:
        chunks.import_alignments(*self.given.read(), out.alignments.path, job.scratch)


class ChunkAlignments(Value):
    """A chunk's transition ids, and the model that numbers them."""

    archive: File
    model: File
    member: str | None = None
    """The chunk's name in the archive, if that holds a whole set's alignments."""

    def labels(self, unit: str) -> chunks.LabelSource:
        return chunks.LabelSource(self.archive.path, self.model.path, unit, self.member)


class Table(Value):
    """A chunk as a network reads it."""

    frames: File
    index: File

    def stored(self) -> StoredChunk:
        return StoredChunk(self.frames.path, self.index.path)


class MakeChunk(Step):
    """A chunk's features and labels as one table."""

    features: dict[str, File]
    input_step: int
    """The 10 ms frames that a row of the features spans."""
    labels: dict[str, ChunkAlignments]
    targets: dict[str, File]
    """A sequence objective's targets, in place of `labels`. It has one label stream."""
    units: dict[str, str]
    compact: list[str]
    """The streams that take 16 bits a value."""

    class Outputs(Files):
        frames: File
        index: File

    def run(self, out: Outputs, job: Job) -> None:
        labels = {name: source.labels(self.units[name]) for name, source in self.labels.items()}
        stored = StoredChunk(out.frames.path, out.index.path)
        features = named_paths(self.features)
        if self.targets:
            ((label, targets),) = self.targets.items()
            chunks.make_sequence_chunk(
                features, label, targets.path, stored, self.compact, self.input_step
            )
        else:
            chunks.make_chunk(features, labels, stored, self.compact)


class Statistics(Step):
    """Input normalisation and label counts over the training sets."""

    indexes: dict[str, list[File]]
    filtered: Unkeyed[list[str]]
    """The sets of which a teacher labels only a part."""
    max_unaligned: Unkeyed[float]
    warn: Unkeyed[bool]

    class Outputs(Files):
        statistics: File

    def run(self, out: Outputs, job: Job) -> None:
        sets = {name: paths(files) for name, files in self.indexes.items()}
        for name in (name for name in sets if name not in self.filtered):
            check_aligned(name, list(map(Index.load, sets[name])), self.max_unaligned, self.warn)
        write_statistics([path for some in sets.values() for path in some], out.statistics.path)
