"""A chunk as a file of segments, which a job writes where it cuts long recordings.

The file names no audio, whose path may change while its content stays. That comes from the
utterances that the segments were cut from.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from pydantic import TypeAdapter

from werflow_runtime.segments import Segment


def write_segments(path: Path, segments: Iterable[Segment]) -> None:
    """Write segments to a file in order of id, as Kaldi needs them."""
    bare = [replace(s, audio=None, place="") for s in sorted(segments, key=attrgetter("id"))]
    path.write_bytes(TypeAdapter(list[Segment]).dump_json(bare, exclude_defaults=True, indent=1))


def read_segments(path: Path) -> list[Segment]:
    return TypeAdapter(list[Segment]).validate_json(path.read_bytes())


def with_audio(segments: Iterable[Segment], utterances: Iterable[Segment]) -> list[Segment]:
    """Each segment with its utterance's audio, and with its speaker unless it has its own."""
    by_id = {utterance.id: utterance for utterance in utterances}

    def located(part: Segment, whole: Segment) -> Segment:
        speaker = part.speaker or whole.speaker
        return replace(part, speaker=speaker, audio=whole.audio, place=whole.place)

    return [located(s, by_id[s.part_of]) if s.part_of else by_id[s.id] for s in segments]


def decoded_parts(segments: Iterable[Segment]) -> dict[str, list[str]]:
    """For each utterance that was cut, the ids of its segments that hold speech, in order."""
    parts: dict[str, list[str]] = {}
    for segment in segments:
        if segment.part_of:
            parts.setdefault(segment.part_of, []).extend([] if segment.silent else [segment.id])
    return parts


def join_parts(
    words: Mapping[str, list[str]], parts: Mapping[str, Sequence[str]], ids: Iterable[str]
) -> dict[str, list[str]]:
    """The words of each utterance, from those of its segments.

    >>> join_parts({"a#1": ["x"], "a#2": ["y"], "b": ["z"]}, {"a": ["a#1", "a#2"]}, "ab")
    {'a': ['x', 'y'], 'b': ['z']}
    """
    return {
        key: [word for part in parts.get(key, [key]) for word in words.get(part, [])]
        for key in ids
        if key in words or key in parts
    }
