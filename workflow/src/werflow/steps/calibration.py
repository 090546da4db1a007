"""Calibrating a system's confidences on dev."""

from werflow.common.files import read_json, write_json
from werflow.decoding.lattices import unpacked
from werflow.decoding.timing import WordAligner, WordBounds, mean_confidence, timed_words
from werflow.engine.inputs import File
from werflow.engine.step import Files, Job, Value
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.vectors import read_symbols
from werflow.scoring.calibration import fit_calibration
from werflow.scoring.decoded import reference_tokens
from werflow.steps.base import KaldiStep, kaldi, paths
from werflow.steps.scoring import Decoded, Scoring
from werflow_runtime.calibration import calibrated
from werflow_runtime.segments import Word


class WordReader(Value):
    """What it takes to read timed words from a system's lattices, as `transcribe` does."""

    weights: File
    words: File
    bounds_kind: WordBounds
    bounds: File
    model: File
    frame_shift: float
    mbr: bool
    ignore: list[str]

    @property
    def tuned(self) -> tuple[float, float]:
        """The LM weight and the insertion penalty."""
        chosen = read_json(self.weights.path)
        return chosen["lm_weight"], chosen["penalty"]

    def read(self, programs: Kaldi, chunks: list[File]) -> dict[str, list[Word]]:
        """Each segment's words, with their posteriors."""
        aligner = WordAligner(self.bounds_kind, self.bounds.path, self.model.path, self.frame_shift)
        lattices, symbols = unpacked(programs, *paths(chunks)), read_symbols(self.words.path)
        timed = timed_words(programs, lattices, self.tuned, self.mbr, aligner, symbols)
        return {
            key: [w for w in words if w.text not in self.ignore] for key, words in timed.items()
        }


class Calibrate(KaldiStep, Scoring):
    """The weights that turn a word's posterior into its chance of being right, fitted on dev."""

    dev: list[Decoded]
    reader: WordReader

    class Outputs(Files):
        calibration: File
        mean: File
        """The mean confidence on dev."""

    def run(self, out: Outputs, job: Job) -> None:
        tokens, utterances = self.tokenizer(), []
        for dev in self.dev:
            decoded, words = dev.opened(), self.reader.read(kaldi(job), dev.lattices[0])
            for key, reference in reference_tokens(decoded.references, tokens).items():
                segments = [words.get(part, []) for part in decoded.parts.get(key, [key])]
                utterances.append((reference, segments))
        write_json(out.calibration.path, weights := fit_calibration(utterances, tokens))
        heard = (calibrated(some, weights) for _, segments in utterances for some in segments)
        write_json(out.mean.path, mean_confidence([word for some in heard for word in some]))
