"""Which of a corpus's utterances are a set's: its part of a split, less what is left out."""

import hashlib
import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

from werflow.common.errors import Problems, WerflowError, suggest
from werflow.config.data import Dataset, Part, Split
from werflow.corpus.audio import Address, is_command
from werflow.corpus.datasets import AS_IT_IS, Reading
from werflow.corpus.subsets import subsets
from werflow.corpus.transcripts import is_from_elan
from werflow_runtime.segments import Segment

LISTED = 40  # ids that an error offers for `leave_out`


class Selection(NamedTuple):
    """What decides a set's utterances. Sets with equal selections are read once."""

    location: str
    audio: bool = True
    """Whether features are made from its recordings."""
    reading: Reading = AS_IT_IS
    reads: tuple[str, ...] | None = None
    part: Literal[Part, "untranscribed"] | None = None
    split: Split | None = None
    leave_out: tuple[str, ...] = ()
    subset: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    share: float = 1

    @classmethod
    def of(cls, dataset: Dataset, split: Split, audio: bool) -> "Selection":
        return cls(
            dataset.dir,
            audio,
            Reading(dataset.base, dataset.channel, tuple(dataset.tiers)),
            None if dataset.reads is None else tuple(dataset.reads),
            dataset.part,
            split if dataset.part else None,
            () if dataset.leave_out == "unusable" else tuple(dataset.leave_out),
            tuple(name.casefold() for name in dataset.subset),
            tuple(dataset.only),
            dataset.share,
        )

    @property
    def label(self) -> str:
        within = ", ".join(filter(None, [*self.subset, self.part]))
        return f"{self.location} ({within})" if within else self.location


def _recording(utterance: Segment, folder: str) -> str:
    """A name that outlasts a move, another format and more rows, as an id from a sheet may not."""
    source, offset, _ = Address.parse(utterance.audio or "")
    if not source or is_command(source) or offset is not None or is_from_elan(utterance):
        return utterance.recording or utterance.id
    return "/".join(
        os.path.splitext(os.path.abspath(source).removeprefix(folder))[0].split("/")[-2:]
    )


def units(utterances: Iterable[Segment], by: str, location: str) -> list[str]:
    """For each utterance, the name of what stays together with it."""
    path = os.path.abspath(os.path.expanduser(location))
    folder = os.path.join(path if os.path.isdir(path) else os.path.dirname(path), "")

    def unit(utterance: Segment) -> str:
        if by == "speaker" and utterance.speaker != utterance.id:
            return utterance.speaker.casefold()
        name = _recording(utterance, folder)
        return f"{name} {utterance.span[0]:.2f}" if by == "utterance" and utterance.span else name

    return list(map(unit, utterances))


def draw(unit: str, seed: int) -> float:
    """A number from 0 to 1 that depends on the unit's name and the seed alone."""
    digest = hashlib.blake2b(f"{seed} {unit}".encode(errors="replace"), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


def part_of(unit: str, split: Split) -> Part:
    """The part that a unit falls in. Dev and test grow from opposite ends, so neither moves the
    other.
    """
    lot = draw(unit, split.seed)
    return "test" if lot < split.test else "dev" if lot >= 1 - split.dev else "train"


def _transcribed(whole: list[Segment], selection: Selection, problems: Problems) -> list[Segment]:
    if untranscribed := [u for u in whole if not u.text]:
        problems.warn(
            f"{selection.location}: {len(untranscribed)} utterances, such as "
            f"{untranscribed[0].id!r}, have no transcript, and are in no part of the split."
        )
    return [u for u in whole if u.text]


def _in_subset(whole: list[Segment], selection: Selection) -> list[Segment]:
    names = subsets(whole, selection.location)
    for unknown in (name for name in selection.subset if name not in names):
        known = suggest(unknown, filter(None, names)) if any(names) else ""
        raise WerflowError(
            f"{selection.location}: no transcribed utterance has {unknown!r} in a `split` column, "
            f"or lies in a folder of that name.{known}"
        )
    return [u for u, name in zip(whole, names, strict=True) if name in selection.subset]


def _in_part(whole: list[Segment], selection: Selection) -> list[Segment]:
    assert selection.split
    names = units(whole, selection.split.by, selection.location)
    parts = {name: part_of(name, selection.split) for name in set(names)}
    if selection.part not in parts.values():
        raise WerflowError(
            f"{selection.label}: none of its {len(parts)} transcribed {selection.split.by}s falls "
            "in this part. Change `split.seed`, the shares or `split.by`, or let "
            "`werflow init --corpus` choose them."
        )
    members = [u for u, name in zip(whole, names, strict=True) if parts[name] == selection.part]
    # Corrected drafts would change dev and test with each round, and favour the drafts' model.
    return [u for u in members if selection.part == "train" or u.status != "corrected"]


def _listed(chosen: list[Segment], selection: Selection, problems: Problems) -> list[Segment]:
    wanted = set(selection.only)
    if not (listed := [u for u in chosen if u.id in wanted]):
        raise WerflowError(f"{selection.label}: none of the ids under `only` is here.")
    if missing := sorted(wanted.difference(u.id for u in listed)):
        problems.warn(
            f"{selection.label}: {len(missing)} ids under `only`, such as {missing[0]!r}, are not "
            "here, so earlier error rates do not compare. A turn's id ends in its start time."
        )
    return listed


def _untranscribed(whole: list[Segment], selection: Selection) -> list[Segment]:
    """Those with no transcript: empty turns, unchecked drafts, and audio that has no text."""
    if not (chosen := [u for u in whole if not u.text and u.status != "wordless"]):
        raise WerflowError(f"{selection.location}: all of it is transcribed. Remove this set.")
    return chosen


def _share(chosen: list[Segment], selection: Selection) -> list[Segment]:
    if not (drawn := [u for u in chosen if draw(f"share of {u.id}", 0) < selection.share]):
        raise WerflowError(
            f"{selection.label}: a `share` of {selection.share} leaves no utterance."
        )
    return drawn


def select(whole: list[Segment], selection: Selection, problems: Problems) -> list[Segment]:
    """The utterances of a whole corpus that are in this set."""
    if selection.part == "untranscribed":
        chosen = _untranscribed(whole, selection)
    else:
        split = selection.part or selection.subset
        chosen = _transcribed(whole, selection, problems) if split else whole
        chosen = _in_subset(chosen, selection) if selection.subset else chosen
        chosen = _in_part(chosen, selection) if selection.part else chosen
    chosen = _listed(chosen, selection, problems) if selection.only else chosen
    chosen = _share(chosen, selection) if selection.share < 1 else chosen
    if listed := set(selection.leave_out):
        if unknown := sorted(listed.difference(u.id for u in chosen)):
            problems.warn(
                f"{selection.label}: `leave_out` names {unknown[0]!r}, which is not here."
            )
        if not (chosen := [u for u in chosen if u.id not in listed]):
            raise WerflowError(f"{selection.label}: `leave_out` leaves no utterance.")
    return chosen


def remedy(name: str, unusable: Iterable[str], training: bool) -> str:
    """What an error offers a user who cannot mend some utterances."""
    key, ids = f"datasets.{name}", [f"{utterance!r}" for utterance in unusable]
    if training:
        return f"To train without what cannot be mended, add `leave_out: unusable` to {key}."
    listed = ", ".join(ids[:LISTED] + ["..."] * (len(ids) > LISTED))
    return f"To score without what cannot be mended, add `leave_out: [{listed}]` to {key}."
