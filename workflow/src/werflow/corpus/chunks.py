"""Which chunk an utterance belongs to. Adding or removing one never moves another."""

import math
from collections.abc import Sequence

from werflow_runtime.segments import Segment
from werflow_runtime.speakers import bucket, power_of_two

MINUTE = 6000  # frames
TRAINING_CHUNK, LONG_TRAINING_CHUNK = 30 * MINUTE, 240 * MINUTE
MANY_TRAINING_CHUNKS = 48
STORED_CHUNK = 20 * MINUTE
MAX_STORED_CHUNKS = 256


def stored_chunks(frames: int) -> int:
    return min(power_of_two(max(frames / STORED_CHUNK, 2)), MAX_STORED_CHUNKS)


def training_chunks(frames: int, may_grow: bool = True) -> int:
    """Each is a job in every epoch, and Snakemake takes milliseconds to plan a job.

    >>> [training_chunks(hours * 60 * MINUTE) for hours in (4, 24, 100, 960)]
    [8, 48, 48, 240]
    """
    short, long = (math.ceil(frames / size) for size in (TRAINING_CHUNK, LONG_TRAINING_CHUNK))
    return max(min(short, MANY_TRAINING_CHUNKS), long) if may_grow else short


def cut(
    utterances: Sequence[Segment], count: int, groups: dict[str, str] | None
) -> dict[int, list[Segment]]:
    """Deal the utterances into chunks, by number from 1.

    Groups stay together, and none is empty.
    """
    chunks: dict[int, list[Segment]] = {}
    for utterance in utterances:
        name = groups[utterance.id] if groups else utterance.id
        chunks.setdefault(bucket(name, count) + 1, []).append(utterance)
    return dict(sorted(chunks.items()))
