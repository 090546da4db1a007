"""Which chunk an utterance belongs to. Adding or removing one never moves another."""

import math
import zlib
from collections import Counter
from collections.abc import Sequence

from werflow_runtime.segments import Segment

MINUTE = 6000  # frames
TRAINING_CHUNK, LONG_TRAINING_CHUNK = 30 * MINUTE, 240 * MINUTE
MANY_TRAINING_CHUNKS = 48
STORED_CHUNK = 20 * MINUTE
MAX_STORED_CHUNKS = 256
GROUP_LIMIT = 2000  # utterances


def _bucket(name: str, count: int) -> int:
    # CRC's low bits follow ids such as a1, a2, a3 too closely, so they are mixed first.
    return (zlib.crc32(name.encode()) * 0x9E3779B97F4A7C15 % 2**64) * count >> 64


def _power_of_two(least: float) -> int:
    """Counts move in doublings, so that a growing corpus is seldom cut anew."""
    return 2 ** math.ceil(math.log2(max(least, 1)))


def stored_chunks(frames: int) -> int:
    return min(_power_of_two(max(frames / STORED_CHUNK, 2)), MAX_STORED_CHUNKS)


def training_chunks(frames: int, may_grow: bool = True) -> int:
    """Each is a job in every epoch, and Snakemake takes milliseconds to plan a job.

    >>> [training_chunks(hours * 60 * MINUTE) for hours in (4, 24, 100, 960)]
    [8, 48, 48, 240]
    """
    short, long = (math.ceil(frames / size) for size in (TRAINING_CHUNK, LONG_TRAINING_CHUNK))
    return max(min(short, MANY_TRAINING_CHUNKS), long) if may_grow else short


def speaker_groups(utterances: Sequence[Segment]) -> dict[str, str]:
    """The unit of speaker normalisation: a speaker, or a fixed share of a very large one."""
    sizes = Counter(utterance.speaker for utterance in utterances)
    shares = {speaker: _power_of_two(size / GROUP_LIMIT) for speaker, size in sizes.items()}
    return {
        u.id: f"{u.speaker}#{_bucket(u.id[::-1], n)}" if (n := shares[u.speaker]) > 1 else u.speaker
        for u in utterances
    }


def cut(
    utterances: Sequence[Segment], count: int, groups: dict[str, str] | None
) -> dict[int, list[Segment]]:
    """Chunks by number, from 1. Groups stay together. An empty chunk is left out."""
    chunks: dict[int, list[Segment]] = {}
    for utterance in utterances:
        name = groups[utterance.id] if groups else utterance.id
        chunks.setdefault(_bucket(name, count) + 1, []).append(utterance)
    return dict(sorted(chunks.items()))
