"""A config for the user's own corpus, which is only read."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

import yaml

from werflow.common.errors import Problems, WerflowError
from werflow.common.files import read_lines
from werflow.config.data import Part, Split
from werflow.corpus.audio import AUDIO_ENDINGS, Address, is_command
from werflow.corpus.datasets import Reading, has_only_features, is_datadir, read_dataset
from werflow.corpus.selection import part_of, units
from werflow.corpus.shell import Shell
from werflow.corpus.splitting import choose_split
from werflow_runtime.segments import Segment

PRESET = "chain"
PARTS: tuple[Part, ...] = get_args(Part)
SAMPLE = 50  # utterances that show where relative paths start
HEADING = "# config/README.md has every key. Paths start at the working folder.\n"
HINTS = """\
# lexicon: lexicon.txt     # pronunciations; without them, words are spelled by their letters
# lm: {text: [more.txt]}   # more text for the language model, a sentence on each line
"""


class Proposal(NamedTuple):
    config: str
    notes: list[str]
    """What the user is told of it."""


def _unwrapped(path: Path) -> Path:
    """Past folders that hold nothing but the next, as cv-corpus-17.0/en does."""
    while path.is_dir() and not is_datadir(path):
        inside = [each for each in path.iterdir() if not each.name.startswith((".", "__"))]
        folders = [each for each in inside if each.is_dir()]
        data = (*AUDIO_ENDINGS, ".tsv", ".csv", ".jsonl")
        if len(folders) != 1 or any(each.name.lower().endswith(data) for each in inside):
            break
        path = folders[0]
    return path


def _has_rows(sheet: Path) -> bool:
    return sheet.is_file() and any(n > 1 and line.strip() for n, line in read_lines(sheet))


def _given_parts(path: Path) -> dict[Part, Path] | None:
    """A corpus that comes split keeps its parts, so that results compare with published ones."""
    if all(_has_rows(path / f"{part}.tsv") for part in PARTS):
        return {part: path / f"{part}.tsv" for part in PARTS}
    if all((path / part).is_dir() for part in PARTS):
        return {part: path / part for part in PARTS}
    return None


def _files_found(audio: str, folder: Path, shell: Shell) -> int:
    source = Address.parse(audio).source
    if is_command(source):
        return len(shell.reads(source, str(folder)).files)
    return any(os.path.isfile(folder / f"{source}{ending}") for ending in ("", *AUDIO_ENDINGS))


def _base(utterances: Sequence[Segment], path: Path, target: Path) -> Path | None:
    """Where relative paths start, if the audio would not be found from the working folder."""
    sample = [u.audio for u in utterances[:: len(utterances) // SAMPLE + 1] if u.audio]
    folder, shell = path if path.is_dir() else path.parent, Shell()
    below = sorted(each for each in folder.iterdir() if os.path.isdir(each))
    places = [target, Path.cwd(), folder, *folder.parents, *below[:SAMPLE]]
    found = {place: sum(_files_found(audio, place, shell) for audio in sample) for place in places}
    best = max(found, key=found.__getitem__)
    if sample and not found[best] and not is_command(sample[0]):
        raise WerflowError(
            f"{path}: its audio is not found, such as {sample[0]}. Run this command in the folder "
            "where those paths start, or write them in full."
        )
    return None if best == target else best


def _read(path: Path, target: Path) -> tuple[list[Segment], Path | None]:
    """Faults of single utterances are left to the check, which offers to leave them out."""
    if has_only_features(str(path)):
        raise WerflowError(f"{path}: there is no wav.scp. Name features in a config, by hand.")
    found, problems = Problems(), Problems()
    with problems.collect():
        utterances = read_dataset(str(path), found)
    problems.take(found, lambda culprit: not culprit)
    problems.raise_errors()
    if not any(utterance.text for utterance in utterances):
        raise WerflowError(
            f"{path}: there are no transcripts. Name a sheet with a column `text`, a Kaldi "
            "directory with a `text` file, or audio with .txt, .lab or .TextGrid files beside it."
        )
    if base := _base(utterances, path, target):
        utterances = read_dataset(str(path), Problems(), reading=Reading(str(base)))
    return utterances, base


def _from(target: Path, path: Path) -> str:
    """Relative if it is near, so that the two can be moved together."""
    relative = os.path.relpath(path, target)
    return str(path) if relative.startswith("../../../") else relative


def _dataset(path: Path, base: Path | None, target: Path) -> dict[str, str]:
    return {"dir": _from(target, path)} | ({"base": _from(target, base)} if base else {})


def _size(part: str, utterances: Sequence[Segment]) -> str:
    speakers = len({u.speaker for u in utterances if u.speaker != u.id})
    return f"{part}: {len(utterances)} utterances" + f", {speakers} speakers" * bool(speakers)


def _describe(every: Sequence[Segment], split: Split, path: Path) -> Iterator[str]:
    transcribed = [utterance for utterance in every if utterance.text]
    if lacking := len(every) - len(transcribed):
        yield f"{lacking} of {len(every)} utterances have no transcript, and are left out."
    speakers = Counter(u.speaker if u.speaker != u.id else "" for u in transcribed)
    unnamed = speakers.pop("", 0)
    if split.by != "speaker":
        why = f"Too few speakers to keep apart ({len(speakers)})" if speakers else "No speakers"
        yield f"{why}, so the split is by {split.by}. Expect more errors on a new voice."
    elif unnamed:
        yield f"{unnamed} utterances have no speaker, and are split by recording."
    parts = [part_of(unit, split) for unit in units(transcribed, split.by, str(path))]
    for part in PARTS:
        yield _size(part, [u for u, own in zip(transcribed, parts, strict=True) if own == part])


def _sets(path: Path, target: Path) -> tuple[dict[str, Any], list[str]]:
    if given := _given_parts(path):
        read = {part: _read(each, target) for part, each in given.items()}
        sets = {part: _dataset(given[part], base, target) for part, (_, base) in read.items()}
        sizes = (_size(part, utterances) for part, (utterances, _) in read.items())
        return {"datasets": sets}, ["The corpus's own split is kept.", *sizes]
    utterances, base = _read(path, target)
    split = choose_split([utterance for utterance in utterances if utterance.text], str(path))
    sets = {part: _dataset(path, base, target) | {"part": part} for part in PARTS}
    return {"datasets": sets, "split": split.model_dump()}, [*_describe(utterances, split, path)]


def propose(corpus: Path, language: str | None, folder: Path) -> Proposal:
    """`folder` is the working folder to be."""
    corpus = corpus.expanduser()
    if not corpus.exists():
        raise WerflowError(f"{corpus}: no such sheet or folder.")
    # A sheet that is a link has its audio beside the link.
    path = corpus.resolve() if corpus.is_dir() else corpus.parent.resolve() / corpus.name
    config, notes = _sets(_unwrapped(path), folder.resolve())
    config |= {"language": language} if language else {}
    if not language:
        notes.append("Without --language, capitals, punctuation and digits stay as written.")
    text = yaml.safe_dump(
        config | {"model": PRESET},
        default_flow_style=None,
        sort_keys=False,
        allow_unicode=True,
        width=1000,
    )
    return Proposal(HEADING + text + HINTS, notes)
