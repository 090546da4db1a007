"""A chunk's segments, and the segmenter, which finds them in long audio that is to be decoded."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from werflow.corpus.audio import opened
from werflow.corpus.segment_files import decoded_parts, read_segments, with_audio, write_segments
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import Files, Job, Step, Value
from werflow_runtime.segmenter import segment
from werflow_runtime.segments import Segment
from werflow_runtime.settings import Segmentation


class ChunkSegments(Value):
    """What a chunk holds: the planned utterances, or the segments that a job made of them."""

    utterances: Manifest[list[Segment]]
    """Their `speaker` is the unit of CMVN and fMLLR."""
    cut: File | None = None

    def read(self) -> list[Segment]:
        utterances = self.utterances.read()
        return with_audio(read_segments(self.cut.path), utterances) if self.cut else utterances

    def speakers(self) -> dict[str, str]:
        return {segment.id: segment.speaker for segment in self.read()}


def parts_in(files: Iterable[File]) -> dict[str, list[str]]:
    """The ids under which each long utterance of some segmented chunks was decoded."""
    return decoded_parts(segment for file in files for segment in read_segments(file.path))


class SegmentChunk(Step):
    """The stretches of speech in a chunk's long utterances, found as `transcribe` finds them."""

    utterances: Manifest[list[Segment]]
    segmenter: Segmentation

    class Outputs(Files):
        segments: File

    def run(self, out: Outputs, job: Job) -> None:
        cut = partial(segment, settings=self.segmenter, open_audio=opened)
        with ThreadPoolExecutor(job.threads) as pool:
            parts = list(pool.map(cut, self.utterances.read()))
        write_segments(out.segments.path, (part for segments in parts for part in segments))
