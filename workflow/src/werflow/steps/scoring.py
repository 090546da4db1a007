"""From lattices to error rates."""

from typing import Literal

from werflow.common.files import read_json
from werflow.common.screen import screen
from werflow.common.spreadsheet import csv_text
from werflow.config import recognition
from werflow.corpus.normalise import Spelling
from werflow.corpus.text import Reference
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import Files, Job, Result, Value
from werflow.scoring import circumstances, sets
from werflow.scoring.decoded import DecodedSet, tokenizer
from werflow.scoring.results import Overlap, Provenance, ResultFiles, write_results
from werflow.scoring.tokens import Tokenizer
from werflow.scoring.tuning import tune_weights
from werflow.steps.base import KaldiStep, kaldi, named_paths, optional, paths
from werflow.steps.segments import parts_in


class Decoded(Value):
    """A set's lattices, with what it takes to score them."""

    lattices: list[list[File]]
    """`lattices[system][chunk]`. Only a combination has several systems."""
    segments: list[File]
    """The segment files of the chunks that the segmenter has cut."""
    words: File
    references: Manifest[dict[str, Reference]]

    def opened(self) -> DecodedSet:
        references = list(self.references.read().values())
        return DecodedSet(
            list(map(paths, self.lattices)), self.words.path, references, parts_in(self.segments)
        )


class Scoring(Value):
    """How hypotheses are chosen, and compared with their references."""

    score: recognition.ScoreSettings
    map: File | None
    spelling: Spelling | None

    def tokenizer(self) -> Tokenizer:
        return tokenizer(self.score, optional(self.map), self.spelling)


class TuneWeights(KaldiStep, Scoring):
    """The LM weight and insertion penalty, chosen on dev."""

    dev: list[Decoded]

    class Outputs(Files):
        weights: File

    def run(self, out: Outputs, job: Job) -> None:
        dev = (decoded.opened() for decoded in self.dev)
        tune_weights(kaldi(job), dev, self.score, self.tokenizer(), out.weights.path)


class Errors(Result, Scoring):
    """A step that counts one system's errors on one set."""

    role: Literal["dev", "test"]
    overlap: Overlap | None = None
    """None for a published recogniser, whose training data is unknown."""

    class Outputs(Files):
        hypotheses: File
        alignment: File
        score: File

        def files(self) -> sets.ScoreFiles:
            return sets.ScoreFiles(self.hypotheses.path, self.alignment.path, self.score.path)

    def label(self, suffix: str = "") -> sets.ScoreLabel:
        system = f"{self.at['system']}{suffix}"
        return sets.ScoreLabel(system, str(self.at["set"]), self.role, self.overlap)


class Score(Errors, KaldiStep):
    """A set's hypotheses and errors."""

    decoded: Decoded
    weights: File

    def run(self, out: Errors.Outputs, job: Job) -> None:
        sets.score_set(
            kaldi(job),
            self.decoded.opened(),
            self.score,
            self.tokenizer(),
            self.weights.path,
            self.label(),
            out.files(),
        )


class CurvePoint(Value):
    """One model's scores, and the minutes of transcribed speech that it was trained on."""

    minutes: float
    scores: list[File]


class Curve(Result):
    """An experiment's errors against the minutes of transcribed speech that it trains on."""

    points: list[CurvePoint]

    class Outputs(Files):
        table: File

    def run(self, out: Outputs, job: Job) -> None:
        rows = [
            [score["set"], point.minutes, round(score["wer"], 2), round(cer, 2) if cer else cer]
            for point in self.points
            for score in map(read_json, paths(point.scores))
            if "wer" in score
            for cer in [score.get("characters", {}).get("cer")]
        ]
        rows.sort(key=lambda row: row[:2])
        table = csv_text([["set", "minutes", "error_rate", "cer"], *rows])
        out.table.path.write_text(table, "utf-8", newline="")


class Wer(Result, KaldiStep):
    """Every score, in one table."""

    models: dict[str, File]
    scores: list[File]
    saved: list[File]
    """Tables and saved outputs, which are to be current whenever the summary is."""
    provenance: Provenance

    class Outputs(Files):
        text: File
        json: File
        ranking: File

    def run(self, out: Outputs, job: Job) -> None:
        provenance = circumstances.completed(self.provenance, kaldi(job))
        files = ResultFiles(out.text.path, out.json.path, out.ranking.path)
        screen.say(write_results(paths(self.scores), named_paths(self.models), provenance, files))
