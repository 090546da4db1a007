"""The transcripts that `werflow_runtime` gives from an export, and their errors."""

from werflow.common.files import read_json, write_json
from werflow.corpus.audio import opened
from werflow.corpus.text import Reference
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import Files, Job, Step
from werflow.scoring import sets
from werflow.steps.base import paths
from werflow.steps.scoring import Errors
from werflow_runtime.segments import Segment


class RuntimeChunk(Step):
    """The runtime's transcripts of a chunk."""

    manifest: File
    """The export's, which has the digest of each of its files."""
    utterances: Manifest[list[Segment]]

    class Outputs(Files):
        text: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow_runtime.model import load

        transcripts = load(self.manifest.path).recogniser.transcribe(self.utterances.read(), opened)
        write_json(out.text.path, {transcript.id: transcript.text for transcript in transcripts})


class ScoreRuntime(Errors):
    """The runtime's errors on a set."""

    chunks: list[File]
    weights: File
    references: Manifest[dict[str, Reference]]

    def run(self, out: Errors.Outputs, job: Job) -> None:
        chunks = map(read_json, paths(self.chunks))
        sets.write_score(
            {key: text.split() for chunk in chunks for key, text in chunk.items()},
            list(self.references.read().values()),
            self.score,
            self.tokenizer(),
            read_json(self.weights.path),
            self.label(".runtime"),
            out.files(),
        )
