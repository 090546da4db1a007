"""How an exported model holds under noise, echo and a telephone line."""

from werflow.common.files import read_json, write_json
from werflow.common.screen import screen
from werflow.common.spreadsheet import csv_text
from werflow.corpus.conditions import CONDITIONS, Recording
from werflow.corpus.features import waveforms
from werflow.corpus.text import Reference
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import Files, Job, Result, Step
from werflow.scoring.decoded import reference_tokens
from werflow.scoring.errors import Counts, count
from werflow.steps.scoring import Scoring
from werflow_runtime.segments import Segment


class ConditionsChunk(Step):
    """An export's transcripts of a dev chunk under each condition. Each utterance goes alone."""

    manifest: File
    """The export's, which has the digest of each of its files."""
    utterances: Manifest[list[Segment]]
    rate: int

    class Outputs(Files):
        text: File

    @property
    def starts_programs(self) -> bool:
        return True

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.export.model import Model
        from werflow.export.opening import open_export

        utterances, texts = self.utterances.read(), {}
        speech = list(waveforms(utterances, self.rate))
        recordings = [
            Recording(x, self.rate, speech[:n] + speech[n + 1 :]) for n, x in enumerate(speech)
        ]
        export = open_export(self.manifest.path)
        with Model(export, "cpu", job.threads, trust_code=True, programs=job.programs) as model:
            for name, change in CONDITIONS.items():
                arrays = [(change(recording) / 32768).clip(-1, 1) for recording in recordings]
                transcripts = model.transcribe(arrays, rate=self.rate, speakers="file")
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
