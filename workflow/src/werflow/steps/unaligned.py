"""Counting the utterances that could not be aligned."""

from typing import Any

from werflow.data.store import Index
from werflow.errors import WerflowError
from werflow.steps.progress import screen


def check_aligned(name: str, indexes: list[str], notes: dict[str, Any]) -> None:
    """Refuse a set that has lost too many, and mention a smaller loss."""
    lost, total = [], 0
    for index in map(Index.load, indexes):
        lost += [key for key, has in zip(index.ids, index.labelled, strict=True) if not has]
        total += len(index.ids)
    if not lost:
        return
    said = f"{len(lost)} of {total} utterances of {name!r}, such as {lost[0]!r}, have no alignment"
    if len(lost) > notes["max_unaligned"] * total or len(lost) == total:
        raise WerflowError(f"{said}. Do text and audio match? If so, raise `max_unaligned`.")
    if not notes["warned"]:
        screen.say(f"Warning: {said}, and are left out of training and validation.")
