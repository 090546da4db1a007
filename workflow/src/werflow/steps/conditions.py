"""How an exported model holds under noise, echo and a telephone line."""

from werflow.common.files import read_json, write_json
from werflow.common.screen import screen
from werflow.common.spreadsheet import csv_text
from werflow.corpus.audio import opened
from werflow.corpus.conditions import CONDITIONS, Recording
from werflow.corpus.features import waveforms
from werflow.corpus.text import Reference
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import Files, Job, Result
from werflow.scoring.decoded import reference_tokens
from werflow.scoring.errors import Counts, count
from werflow.steps.base import KaldiStep, kaldi
from werflow.steps.scoring import Scoring
from werflow_runtime.arrays import CallAudio
from werflow_runtime.export import Export
from werflow_runtime.manifest import ExportManifest
from werflow_runtime.segments import Segment


class ConditionsChunk(KaldiStep):
    """An export's transcripts of a dev chunk under each condition. Each utterance goes alone."""

    manifest: File
    """The export's, which has the digest of each of its files."""
    utterances: Manifest[list[Segment]]
    rate: int

    class Outputs(Files):
        text: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.export.stages import own_recogniser

        utterances, texts = self.utterances.read(), {}
        speech = list(waveforms(utterances, self.rate))
        recordings = [
            Recording(x, self.rate, speech[:n] + speech[n + 1 :]) for n, x in enumerate(speech)
        ]
        manifest = ExportManifest.model_validate_json(self.manifest.path.read_bytes())
        recogniser = own_recogniser(Export(self.manifest.path.parent, manifest), kaldi(job))
        for name, change in CONDITIONS.items():
            arrays = [(change(recording) / 32768).clip(-1, 1) for recording in recordings]
            audio = CallAudio.of(arrays, self.rate, opened)
            clips = [clip for clip in audio.inputs if isinstance(clip, Segment)]
            transcripts = recogniser.transcribe(clips, audio.open)
            texts[name] = {u.id: t.text for u, t in zip(utterances, transcripts, strict=True)}
        write_json(out.text.path, texts)


class Conditions(Result, Scoring):
    """An experiment's errors on dev under each condition."""

    chunks: list[File]
    references: Manifest[dict[str, Reference]]

    class Outputs(Files):
        table: File

    def run(self, out: Outputs, job: Job) -> None:
        tokens, chunks = self.tokenizer(), [read_json(chunk.path) for chunk in self.chunks]
        references, totals = reference_tokens(list(self.references.read().values()), tokens), {}
        for name in CONDITIONS:
            texts = {key: text for chunk in chunks for key, text in chunk[name].items()}
            counts = (count(ref, tokens(texts[key].split())) for key, ref in references.items())
            totals[name] = sum(counts, Counts())
            screen.say(f"{totals[name].kaldi_line(self.score.unit)} {self.at['system']}, {name}")
        clean = max(totals["clean"].errors, 1)
        rows = [[name, round(c.rate, 2), round(c.errors / clean, 2)] for name, c in totals.items()]
        table = csv_text([["condition", "error_rate", "times_clean"], *rows])
        out.table.path.write_text(table, "utf-8", newline="")
