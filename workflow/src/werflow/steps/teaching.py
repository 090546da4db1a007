"""A teacher's labels for untranscribed audio."""

from collections import Counter

import numpy as np

from werflow.common.files import read_json, write_json
from werflow.common.screen import screen
from werflow.common.spreadsheet import csv_text
from werflow.corpus.features import waveforms
from werflow.corpus.fingerprints import RATE, Fingerprints, fingerprint
from werflow.decoding import labelling
from werflow.decoding.labelling import Label
from werflow.decoding.lattices import unpacked
from werflow.engine.inputs import File
from werflow.engine.step import Files, Job, Result, Step
from werflow.steps.base import KaldiStep, kaldi
from werflow.steps.calibration import WordReader
from werflow.steps.segments import ChunkSegments
from werflow_runtime.calibration import calibrated


class FingerprintHeldOut(Step):
    """The audio fingerprints of dev and test, which a student must not learn from."""

    chunks: list[ChunkSegments]

    class Outputs(Files):
        codes: File

    def run(self, out: Outputs, job: Job) -> None:
        segments = (segment for chunk in self.chunks for segment in chunk.read())
        fingerprint(waveforms(segments, RATE)).tofile(out.codes.path)


class LabelChunk(KaldiStep):
    """The segments of an untranscribed chunk that the teacher is sure enough of, as lattices."""

    lattices: File
    segments: ChunkSegments
    reader: WordReader
    calibration: File
    dev_confidence: File
    held_out: File
    """The fingerprints of dev and test."""
    min_confidence: float | None

    class Outputs(Files):
        lattices: File
        labels: File

    def run(self, out: Outputs, job: Job) -> None:
        programs, reader, segments = kaldi(job), self.reader, self.segments.read()
        held_out = Fingerprints(np.fromfile(self.held_out.path, np.uint32))
        words, weights = reader.read(programs, [self.lattices]), read_json(self.calibration.path)
        least = self.min_confidence
        if least is None:
            least = labelling.default_min_confidence(read_json(self.dev_confidence.path))
        labels = {
            segment.id: labelling.label(
                segment,
                calibrated(words.get(segment.id, []), weights),
                held_out.heard_in(samples),
                least,
            )
            for segment, samples in zip(segments, waveforms(segments, RATE), strict=True)
        }
        kept = [key for key, label in labels.items() if label.verdict == "kept"]
        lattices, model = unpacked(programs, self.lattices.path), reader.model.path
        labelling.write_phone_lattices(
            programs, lattices, kept, model, reader.tuned, out.lattices.path
        )
        write_json(out.labels.path, list(labels.values()))


class ListLabels(Result):
    """What the teacher made of the untranscribed audio, and what was left out."""

    sets: dict[str, list[File]]
    minutes: float
    """Those of all the sets."""

    class Outputs(Files):
        table: File

    def run(self, out: Outputs, job: Job) -> None:
        rows, minutes = [], Counter[str]()
        for name, files in self.sets.items():
            for label in sorted(Label(*row) for file in files for row in read_json(file.path)):
                rows.append([name, *label])
                minutes.update({label.verdict: (label.end - label.start) / 60})
        out.table.path.write_text(csv_text([["set", *Label._fields], *rows]), "utf-8", newline="")
        minutes.update({"no speech": max(self.minutes - minutes.total(), 0)})  # between segments
        shares = ", ".join(f"{verdict} {total:.1f}" for verdict, total in minutes.most_common())
        screen.say(
            f"{self.at['system']}: of {self.minutes:.1f} untranscribed minutes: {shares}. "
            f"{job.destinations['table']} has the model-labelled text."
        )
