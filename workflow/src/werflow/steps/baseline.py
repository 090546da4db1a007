"""A published recogniser's own transcripts, and their errors."""

from werflow.common.files import read_json, write_json
from werflow.common.screen import with_progress
from werflow.corpus.features import waveforms
from werflow.corpus.text import Reference
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import Files, Job
from werflow.models.pretrained.adapters import adapter_among
from werflow.scoring import sets
from werflow.scoring.baseline import as_references
from werflow.steps.base import paths
from werflow.steps.pretrained import ModelStep, folder_of
from werflow.steps.scoring import Errors
from werflow_runtime.encoder_windows import RATE, framed, whole_frames
from werflow_runtime.segments import Segment


class RecogniseChunk(ModelStep):
    """A published recogniser's own transcripts of a chunk."""

    files: dict[str, File]
    utterances: Manifest[list[Segment]]
    language: str | None

    class Outputs(Files):
        text: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.models.pretrained.recogniser import load_recogniser
        from werflow.training.device import computing

        utterances = self.utterances.read()
        rows = (framed(samples, RATE) for samples in waveforms(utterances, RATE))
        speech = zip((utterance.id for utterance in utterances), rows, strict=True)
        name = f"Baseline on {self.at['set']}, chunk {self.at['chunk']}"
        with computing(self.device, job.threads) as device:
            adapter = adapter_among(file.path for file in self.files.values())
            recognise = load_recogniser(folder_of(self.files), device, self.language, adapter)
            counted = with_progress(name, speech, self.size)
            texts = {key: recognise(whole_frames(frames)) for key, frames in counted}
            write_json(out.text.path, texts)


class ScoreBaseline(Errors):
    """A published recogniser's errors on a set."""

    chunks: list[File]
    references: Manifest[dict[str, Reference]]

    def run(self, out: Errors.Outputs, job: Job) -> None:
        references = list(self.references.read().values())
        texts = {key: text for path in paths(self.chunks) for key, text in read_json(path).items()}
        if not self.spelling:
            texts = as_references(texts, references)
        sets.write_score(
            {key: text.split() for key, text in texts.items()},
            references,
            self.score,
            self.tokenizer(),
            sets.UNTUNED,
            self.label(".baseline"),
            out.files(),
        )
