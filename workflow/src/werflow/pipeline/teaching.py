"""Untranscribed audio, which a teacher segments, decodes and labels for its student."""

from dataclasses import dataclass, replace
from functools import cached_property

from werflow.common.errors import WerflowError
from werflow.decoding.labelling import TEACHER_SHARE
from werflow.engine.inputs import File
from werflow.lang.phones import Phones
from werflow.pipeline.calibration import calibration, word_reader
from werflow.pipeline.data.sets import Chunk, Corpus
from werflow.pipeline.data.sources import FRAMES_PER_SECOND
from werflow.pipeline.decoding import chunk_lattices, rescored_lattices
from werflow.pipeline.neural_lm import neural_lattices
from werflow.pipeline.scoring import Scored
from werflow.pipeline.segments import chunk_segments, segmented
from werflow.pipeline.sequence import AllowedPaths
from werflow.pipeline.training import TaughtChunk, TrainedModel
from werflow.steps.calibration import Calibrate, WordReader
from werflow.steps.sequence import ModelLattices
from werflow.steps.teaching import FingerprintHeldOut, LabelChunk, ListLabels
from werflow_runtime.settings import Segmentation

# Short segments, so that one doubtful stretch costs little. All of each is searched.
SEGMENTS = Segmentation(longest_whole=1, longest=15, lead=15, trail=15)


def _held_out(student: Corpus) -> File:
    """The fingerprints of the student's dev and test sets."""
    names, stream = student.config.decoded_sets, next(iter(student.streams))
    chunks = [chunk_segments(student, c, stream) for name in names for c in student.chunks(name)]
    return FingerprintHeldOut(size=student.frames(*names), chunks=chunks).out.codes


@dataclass(frozen=True)
class Teacher:
    """A trained and tuned recogniser."""

    model: TrainedModel
    scored: Scored
    phones: Phones

    @cached_property
    def _reader(self) -> WordReader:
        reader = word_reader(self.scored, self.model.frame_shift)
        assert reader  # its graph was made here, so it gives word times
        return reader

    @cached_property
    def _calibration(self) -> Calibrate.Outputs:
        return calibration(self.scored, self._reader)

    def _lattices(self, student: Corpus, chunk: Chunk) -> File:
        """Its lattices, after all rescoring, of a chunk of one of the student's sets."""
        system, supervision = self.scored.system, self.model.supervision
        config, dataset = system.corpus.config, student.config.datasets[chunk.set]
        if chunk.set in config.use.train and config.datasets[chunk.set] != dataset:
            raise WerflowError(f"use.untranscribed: the teacher trains on another {chunk.set!r}.")
        config = config.model_copy(update={"datasets": config.datasets | {chunk.set: dataset}})
        corpus = replace(
            system.corpus, config=config.model_copy(update={"split": student.config.split})
        )
        model = replace(self.model, supervision=replace(supervision, corpus=corpus))
        graph = system.graphs[config.use.dev[0]]
        lattices = rescored_lattices(
            system, chunk, chunk_lattices(model, system.output, chunk, graph)
        )
        return neural_lattices(system, chunk, lattices)

    def label(self, student: Corpus, chunk: Chunk, held_out: File) -> tuple[TaughtChunk, File]:
        """Plan a chunk's labels: what the student trains on, and the list of them."""
        chunk = segmented(student, chunk, SEGMENTS)
        out = LabelChunk(
            at=chunk.wildcards,
            size=chunk.frames,
            lattices=self._lattices(student, chunk),
            segments=chunk_segments(student, chunk, next(iter(student.streams))),
            reader=self._reader,
            calibration=self._calibration.calibration,
            dev_confidence=self._calibration.mean,
            held_out=held_out,
            min_confidence=student.config.labelling.min_confidence,
        ).out
        labelled = ModelLattices(archive=out.lattices, model=self._reader.model)
        paths = AllowedPaths(labelled, teacher_share=TEACHER_SHARE)
        return TaughtChunk(chunk, paths), out.labels


def teach(
    name: str, student: Corpus, phones: Phones, teacher: Teacher
) -> tuple[list[TaughtChunk], ListLabels]:
    """Plan the labels of the experiment `name`'s untranscribed sets."""
    if phones != teacher.phones:
        raise WerflowError(
            f"teacher: {student.config.teacher!r} has other phones than {name!r}. Give both the "
            "same lexicon, or the same letters in their training text."
        )
    names, held_out = student.config.use.untranscribed, _held_out(student)
    sets = {s: [teacher.label(student, c, held_out) for c in student.chunks(s)] for s in names}
    table = ListLabels(
        at={"system": name},
        sets={set_name: [labels for _, labels in chunks] for set_name, chunks in sets.items()},
        minutes=student.frames(*names) / FRAMES_PER_SECOND / 60,
    )
    return [taught for chunks in sets.values() for taught, _ in chunks], table
