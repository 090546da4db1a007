"""A config for the user's own corpus, which is only read."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

import yaml

from werflow.common.errors import Problems, WerflowError
from werflow.config.data import Part, Split
from werflow.corpus.datasets import Reading, has_only_features, read_dataset
from werflow.corpus.selection import part_of, units
from werflow.corpus.splitting import choose_split
from werflow.corpus.subsets import by_part, subsets
from werflow.corpus.text import UNCHOSEN_TIERS, UNREADABLE_TEXT
from werflow.corpus.transcripts import is_from_elan
from werflow.tools.recipes.amounts import (
    describe_left,
    describe_size,
    describe_tiers,
    minutes,
    unlisted_audio,
)
from werflow.tools.recipes.layouts import find_base, given_parts, stem, unwrapped
from werflow_runtime.segments import Segment

PRESET = "chain"
PARTS: tuple[Part, ...] = get_args(Part)
HEADING = "# config/README.md has every key. Paths start at the working folder.\n"
HINTS = """\
# lexicon: lexicon.txt     # pronunciations; without them, words are spelled by their letters
# lm: {text: [more.txt]}   # more text for the language model, a sentence on each line
"""
ENCODER = "openai/whisper-small"
ENCODER_HINT = f"""\
# model: pretrained        # in place of {PRESET}: fewer errors from under ten hours of speech
# encoder: {ENCODER}   # a download of 1 GB; needs `pip install "werflow[pretrained]"`
"""


class Proposal(NamedTuple):
    config: str
    notes: list[str]
    """What the user is told of it."""


@dataclass(frozen=True)
class ProposedSet:
    """A dataset of the config, and what it holds."""

    path: Path
    keys: dict[str, Any]
    utterances: list[Segment]

    @property
    def transcribed(self) -> list[Segment]:
        return [utterance for utterance in self.utterances if utterance.text]

    def narrowed(self, utterances: list[Segment], **keys: Any) -> "ProposedSet":
        return replace(self, keys=self.keys | keys, utterances=utterances)


Sets = dict[Part, list[ProposedSet]]


def _from(target: Path, path: Path) -> str:
    """A path for the config: relative if it is near, so that the two can be moved together."""
    relative = os.path.relpath(path, target)
    return str(path) if relative.startswith("../../../") else relative


def _read(path: Path, target: Path, tiers: Sequence[str], notes: list[str]) -> ProposedSet:
    """A whole dataset. Faults of single utterances are left to the check."""
    if has_only_features(str(path)):
        raise WerflowError(f"{path}: there is no wav.scp. Name features in a config, by hand.")
    faults, fatal, reading = Problems(), Problems(), Reading(tiers=tuple(tiers))
    with fatal.collect():
        utterances = read_dataset(str(path), faults, reading=reading)
    fatal.take(faults, lambda culprit: not culprit)
    fatal.raise_errors()
    unreadable = faults.errors.get(UNREADABLE_TEXT, [])
    if unchosen := faults.errors.get(UNCHOSEN_TIERS):
        raise WerflowError(unchosen[0])
    if len(unreadable) >= sum(bool(utterance.text) for utterance in utterances) > 0:
        raise WerflowError(unreadable[0])
    if unreadable:
        notes.append(f"{len(unreadable)} transcripts must be mended, such as {unreadable[0]}")
    notes += faults.warnings
    keys: dict[str, Any] = {"dir": _from(target, path)}
    if (base := find_base(utterances, path, target)) != target:
        keys["base"] = _from(target, base)
    if base != Path.cwd() and base.is_dir():
        utterances = read_dataset(str(path), Problems(), reading=reading._replace(base=str(base)))
    return ProposedSet(path, keys | ({"tiers": list(tiers)} if tiers else {}), utterances)


def _from_subsets(whole: ProposedSet, notes: list[str]) -> Sets:
    """The parts that a `split` column or the audio's folders give, or else all as `train`."""
    utterances = whole.transcribed
    labels = subsets(utterances, str(whole.path))
    parts = by_part(sorted(set(labels)))
    if "train" not in parts and "test" in parts.get("test", ()) and "" in labels:
        parts["train"] = [""]  # only what is held out is marked
    if "train" not in parts or len(parts) < 2:
        if len(cells := sorted({utterance.subset for utterance in utterances})) > 1:
            notes.append(
                f"The corpus's own split is not used, since {', '.join(map(repr, cells[:5]))} do "
                "not name train with dev or test."
            )
        return {"train": [whole]}

    def members(names: Sequence[str]) -> list[Segment]:
        return [u for u, label in zip(utterances, labels, strict=True) if label in names]

    for label in sorted(set(labels).difference(*parts.values())):
        why = f"whose split, {label!r}, is not train, dev or test"
        notes += describe_left(members([label]), why if label else "in no part of the split")
    return {part: [whole.narrowed(members(names), subset=names)] for part, names in parts.items()}


def _describe_split(utterances: Sequence[Segment], split: Split) -> Iterator[str]:
    speakers = Counter(u.speaker if u.speaker != u.id else "" for u in utterances)
    unnamed = speakers.pop("", 0)
    if split.by != "speaker":
        why = f"Too few speakers to keep apart ({len(speakers)})" if speakers else "No speakers"
        yield f"{why}, so the split is by {split.by}. Expect more errors on a new voice."
    elif unnamed:
        yield f"{unnamed} utterances have no speaker, and are split by recording."


def _draw_missing_parts(sets: Sets, notes: list[str]) -> Split | None:
    """Add the parts that `sets` lacks, out of its largest training set. Returns how."""
    missing = [part for part in PARTS if part not in sets]
    if len(sets) > 1:
        notes.append("The corpus's own split is kept.")
        notes += [f"It has no {part} set, so one is taken out of train." for part in missing]
    if not missing:
        return None
    source = max(sets["train"], key=lambda dataset: len(dataset.transcribed))
    utterances, location = source.transcribed, str(source.path)
    by_hand = [u for u in utterances if u.status != "corrected"]  # the same in every round
    split = choose_split(by_hand or utterances, location, missing)
    notes += _describe_split(utterances, split)
    drawn = [part_of(unit, split) for unit in units(utterances, split.by, location)]
    sets["train"].remove(source)
    for part in (PARTS[0], *missing):
        members = [u for u, its_part in zip(utterances, drawn, strict=True) if its_part == part]
        sets.setdefault(part, []).append(source.narrowed(members, part=part))
    return split


def _config(sets: Sets, notes: list[str]) -> dict[str, Any]:
    """The keys `datasets` and, where a part has several of them, `use`."""
    datasets: dict[str, dict[str, Any]] = {}
    use: dict[str, list[str]] = {}
    for part in PARTS:
        for number, dataset in enumerate(sets[part], 1):
            name = re.sub(r"[^a-z0-9-]+", "_", stem(dataset.path).lower()).strip("_-")
            name = (f"{part}{number}" if name in datasets else name) if sets[part][1:] else part
            lacking = [u.id for u in dataset.utterances if not u.text]
            datasets[name] = dataset.keys | ({"leave_out": lacking} if lacking else {})
            if part != "train" and any(map(is_from_elan, dataset.utterances)):
                by_hand = [u for u in dataset.transcribed if u.status != "corrected"]
                dataset = dataset.narrowed(by_hand or dataset.transcribed)
                datasets[name] = dataset.keys | {"only": [u.id for u in dataset.utterances]}
            use.setdefault(part, []).append(name)
            notes.append(describe_size(name, dataset.transcribed))
    return {"datasets": datasets} | ({"use": use} if len(datasets) > len(PARTS) else {})


def _sets(path: Path, target: Path, tiers: Sequence[str], notes: list[str]) -> dict[str, Any]:
    """The config's datasets and their split."""
    given = given_parts(path) or {"train": [path]}
    read = {part: [_read(p, target, tiers, notes) for p in paths] for part, paths in given.items()}
    every = [u for datasets in read.values() for dataset in datasets for u in dataset.utterances]
    sets = {
        part: usable
        for part, datasets in read.items()
        if (usable := [dataset for dataset in datasets if dataset.transcribed])
    }
    if "train" not in sets:
        raise WerflowError(
            f"{given['train'][0]}: there are no transcripts. Name a sheet with a column `text`, a "
            "Kaldi directory with a `text` file, or audio with .txt, .lab, .TextGrid or .eaf "
            "files beside it."
        )
    notes += describe_tiers(every, tiers)
    left = describe_left([u for u in every if not u.text], "with no transcript")
    left += describe_left(unlisted_audio(path, every), "that no set lists", "recording")
    if len(given) == 1:
        sets = _from_subsets(sets["train"][0], left)
    split = _draw_missing_parts(sets, notes)
    config = _config(sets, notes) | ({"split": split.model_dump()} if split else {})
    taken = [u for datasets in sets.values() for dataset in datasets for u in dataset.transcribed]
    notes += [f"Taken: {len(taken)} utterances, {minutes(taken)}.", *left]
    return config


def propose(
    corpus: Path, language: str | None, folder: Path, tiers: Sequence[str] = ()
) -> Proposal:
    """The config for a corpus. `folder` is the working folder to be."""
    corpus, notes = corpus.expanduser(), list[str]()
    if not corpus.exists():
        raise WerflowError(f"{corpus}: no such sheet or folder.")
    # A sheet that is a link has its audio beside the link.
    path = corpus.resolve() if corpus.is_dir() else corpus.parent.resolve() / corpus.name
    config = _sets(unwrapped(path), folder.resolve(), tiers, notes)
    config |= {"language": language} if language else {}
    if not language:
        notes.append("Without --language, capitals, punctuation and digits stay as written.")
    text = yaml.dump(
        config | {"model": PRESET},
        Dumper=_PlainDumper,
        default_flow_style=None,
        sort_keys=False,
        allow_unicode=True,
        width=1000,
    )
    return Proposal(HEADING + text + HINTS + ENCODER_HINT, notes)


class _PlainDumper(yaml.SafeDumper):
    """Writes a list that several sets share in full each time, and not as an alias."""

    def ignore_aliases(self, data: Any) -> bool:
        return True
