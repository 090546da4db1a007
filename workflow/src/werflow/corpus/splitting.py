"""Choosing a split's settings once, so that its parts come out near their shares."""

import math
from collections import Counter
from collections.abc import Sequence

from werflow.common.errors import WerflowError
from werflow.config.data import Part, Split
from werflow.corpus.selection import part_of, units
from werflow_runtime.segments import Segment

SHARE = 0.1  # for each of dev and test
ENOUGH = 100_000  # characters, or about two hours: a larger dev or test set only costs time
LEAST_TRAINED = 0.55  # of the text. If keeping speakers apart leaves less, they are too few.
_SEEDS, _DRAWS = 500, 300_000  # the most that are tried


def _sizes(weights: Counter[str], split: Split) -> Counter[str]:
    sizes = Counter[str]()
    for unit, weight in weights.items():
        sizes[part_of(unit, split)] += weight
    return sizes


def _best(
    weights: Counter[str], start: Split, held_out: Sequence[Part]
) -> tuple[Split, Counter[str]]:
    wanted = max(start.dev, start.test) * weights.total()

    def misfit(tried: tuple[Split, Counter[str]]) -> float:
        sizes = tried[1]
        if len(sizes) <= len(held_out):
            return math.inf
        return sum(math.log(sizes[part] / wanted) ** 2 for part in held_out)

    seeds = range(max(min(_SEEDS, _DRAWS // len(weights)), 1))
    splits = (start.model_copy(update={"seed": seed}) for seed in seeds)
    return min(((split, _sizes(weights, split)) for split in splits), key=misfit)


def choose_split(
    utterances: Sequence[Segment], location: str, held_out: Sequence[Part] = ("dev", "test")
) -> Split:
    """A split of transcribed utterances into train and the `held_out` parts.

    It is by speaker if there are enough, else by recording, else by utterance.
    """
    lengths = [len(utterance.text or "") for utterance in utterances]
    share = max(round(min(SHARE, ENOUGH / sum(lengths)), 3), 0.001)
    shares = {part: share * (part in held_out) for part in ("dev", "test")}
    has_speakers = any(u.speaker != u.id for u in utterances)
    has_spans, poor = any(u.span for u in utterances), None
    for by in ["speaker"] * has_speakers + ["recording"] + ["utterance"] * has_spans:
        weights = Counter[str]()
        for unit, length in zip(units(utterances, by, location), lengths, strict=True):
            weights[unit] += length
        split, sizes = _best(weights, Split.model_validate({"by": by, **shares}), held_out)
        if len(sizes) > len(held_out):
            poor, total = split, sizes.total()
            if (
                sizes["train"] >= LEAST_TRAINED * total
                and min(sizes.values()) >= share * total / 10
            ):
                return split
    if not poor:
        raise WerflowError(
            f"{location}: {len(utterances)} transcribed recordings are too few for a training, a "
            "dev and a test set. Add more, or give the times of their utterances."
        )
    return poor
