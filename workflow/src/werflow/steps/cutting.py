"""Long recordings, each with one transcript, as segments to train on."""

from werflow.common.screen import screen
from werflow.config.data import Features
from werflow.corpus.normalise import Spelling
from werflow.corpus.segment_files import write_segments
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import Files, Job
from werflow.lang.phones import Phones
from werflow.steps.base import KaldiStep, kaldi
from werflow.steps.gmm import Gmm, GmmStageStep
from werflow.steps.words import ChunkText
from werflow_runtime.segments import Segment


class TrainRough(GmmStageStep):
    """A monophone GMM that is good enough to find the text in long recordings."""

    def run(self, out: GmmStageStep.Outputs, job: Job) -> None:
        from werflow.alignment import cutting

        self._train("for cutting", cutting.train_rough, out, job)


class CutRecordings(KaldiStep):
    """The segments of a chunk's long recordings, each with its share of the transcript."""

    recordings: Manifest[list[Segment]]
    """The chunk's long recordings, with their text as it was written."""
    transcripts: ChunkText
    spelling: Spelling | None
    gmm: Gmm
    features: Features
    phones: Phones

    class Outputs(Files):
        segments: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.alignment import cutting
        from werflow.alignment.gmm import GmmModel

        recordings, transcripts = self.recordings.read(), self.transcripts.read()
        gmm = GmmModel(*self.gmm.files(), self.phones, self.features)
        normaliser = self.spelling.normaliser() if self.spelling else None
        parts, lost = cutting.cut_recordings(kaldi(job), gmm, recordings, transcripts, normaliser)
        for passage in lost:
            part, why = passage.segment, passage.problem or "the text fits the audio badly"
            print(
                f"Left out {part.id}, {part.start:.1f} to {part.end:.1f} s: {why}: {passage.text}"
            )
        # A chunk cannot be empty. If its whole recordings do not align either, that is reported.
        long = {recording.id for recording in recordings}
        wholes = [Segment(key, "", text) for key, text in transcripts.text.items()]
        segments = [*(whole for whole in wholes if whole.id not in long), *parts]
        write_segments(out.segments.path, segments or wholes)
        seconds = sum(passage.segment.seconds for passage in lost)
        words = sum(len(piece.text.split()) for piece in lost)
        total = sum(len((recording.text or "").split()) for recording in recordings)
        screen.say(
            f"{self.at['set']}, chunk {self.at['chunk']}: {len(long)} long recordings cut into "
            f"{len(parts)} segments. Left out: {seconds:.0f} s, and {words} of {total} words"
            + (f", which {job.log.name} lists." if lost else ".")
        )
