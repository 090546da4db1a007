"""A published recogniser's own transcripts, and their errors."""

from werflow.common.files import read_json, write_json
from werflow.common.screen import with_progress
from werflow.corpus.text import Reference
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import Files, Job
from werflow.features.streams import FeatureSource
from werflow.models.pretrained.adapters import adapter_among
from werflow.models.pretrained.waveforms import RATE, read_waveforms, whole_frames
from werflow.scoring import sets
from werflow.scoring.baseline import as_references
from werflow.steps.base import paths
from werflow.steps.pretrained import ModelStep, folder_of
from werflow.steps.scoring import Errors


class RecogniseChunk(ModelStep):
    files: dict[str, File]
    utterances: Manifest[list[FeatureSource]]
    language: str | None

    class Outputs(Files):
        text: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.models.pretrained.recogniser import load_recogniser
        from werflow.training.device import computing

        utterances = self.utterances.read()
        waveforms = zip((u.id for u in utterances), read_waveforms(utterances, RATE), strict=True)
        name = f"Baseline on {self.at['set']}, chunk {self.at['chunk']}"
        with computing(self.device, job.threads) as device:
            adapter = adapter_among(file.path for file in self.files.values())
            recognise = load_recogniser(folder_of(self.files), device, self.language, adapter)
            heard = with_progress(name, waveforms, self.size)
            write_json(out.text.path, {key: recognise(whole_frames(each)) for key, each in heard})


class ScoreBaseline(Errors):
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
