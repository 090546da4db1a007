"""Where each utterance's features come from: what is there, its digest, and what is wrong."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from werflow.corpus import audio
from werflow.corpus.datadir import read_table
from werflow.corpus.utterance import Utterance
from werflow.errors import Problems, WerflowError
from werflow.files import read_lines
from werflow.kaldi.ark import Entry, read_matrix
from werflow.plan.digests import Facts, digest_bytes, digest_file, digest_lines

FRAMES_PER_SECOND = 100
ASSUMED_SECONDS = 5.0  # of a command's audio, when no file that it names can be measured


@dataclass(slots=True)
class Item:
    digest: str
    frames: int
    """Exact for a matrix, an estimate for audio."""
    source: str
    """The audio or scp entry, as the step will read it."""
    files: Sequence[str]
    place: str


@dataclass
class Source:
    items: dict[str, Item] = field(default_factory=dict)
    rates: Counter[int] = field(default_factory=Counter)
    dim: int = 0
    """Columns of every matrix. 0 for audio."""


def named_files(command: str) -> list[str]:
    """The files that a user's shell command names, so that a change to them is seen."""
    try:
        words = shlex.split(command) if re.search("[\"'\\\\]", command) else command.split()
    except ValueError:
        words = command.split()
    files = []
    for word in words:
        kind = re.match(r"(?:--?[\w-]+=)?<?(?:(ark|scp)[a-z,]*:)?(.*?)\|?$", word, re.S)
        if kind and os.path.isfile(kind[2]):
            files.append(kind[2])
            if kind[1] == "scp":
                values = (line.split(None, 1)[1:] for _, line in read_lines(kind[2]))
                files += {Entry.parse(value[0].strip()).path: None for value in values if value}
    return list(dict.fromkeys(filter(os.path.isfile, files)))


def digest_command(command: str, files: Sequence[str], facts: Facts) -> str:
    """Files count by content, so that moving them changes nothing."""
    for path in sorted(files, key=len, reverse=True):
        command = command.replace(path, facts.digest(path))
    return digest_lines([command, *sorted(map(facts.digest, files))])


def _probe(path: str) -> tuple[str, int, float]:
    return digest_file(path), *audio.probe(path)


def _recording(source: str, facts: Facts) -> tuple[str, int, float | None, list[str]]:
    """Digest, rate, seconds and files. A command is not run, so its length is not known."""
    if not audio.is_command(source):
        return *facts.get(source, "audio", partial(_probe, source)), [source]
    files = named_files(source)
    return digest_command(source, files, facts), 0, None, files


def _estimate(files: Sequence[str], facts: Facts) -> float:
    def seconds(path: str) -> float:
        with suppress(WerflowError):
            return audio.probe(path)[1]
        return 0.0

    known = [facts.get(path, "seconds", partial(seconds, path)) for path in files]
    return max(known, default=0.0) or ASSUMED_SECONDS


def _audio_item(utterance: Utterance, source: Source, facts: Facts) -> Item:
    assert utterance.audio is not None
    digest, rate, seconds, files = _recording(utterance.audio, facts)
    span = utterance.span
    if seconds is not None:
        seconds = audio.duration(seconds, span)
    else:
        seconds = span[1] - span[0] if span and span[1] > 0 else _estimate(files, facts)
    source.rates[rate] += 1
    digest = f"{digest}{span}" if span else digest
    return Item(digest, round(seconds * FRAMES_PER_SECOND), utterance.audio, files, utterance.place)


def survey_audio(utterances: Iterable[Utterance], facts: Facts, problems: Problems) -> Source:
    source, piped = Source(), None
    for utterance in utterances:
        if utterance.audio is not None:
            try:
                source.items[utterance.id] = _audio_item(utterance, source, facts)
                piped = piped or (utterance if audio.is_command(utterance.audio) else None)
            except WerflowError as error:
                kind = f"{utterance.place.rpartition(':')[0]} {str(error)[-25:]}"
                problems.error(f"{utterance.place}: utterance {utterance.id!r}: {error}", kind)
    if piped:
        # One command stands for all: it shows the rate, and whether the programs are installed.
        with problems.collect(piped.place):
            source.rates[_command_rate(source.items[piped.id], facts)] += source.rates.pop(0)
    return source


def _command_rate(item: Item, facts: Facts) -> int:
    def run() -> int:
        return audio.probe(item.source)[0]

    return facts.get(item.files[0], f"rate {item.source}", run) if item.files else run()


def _measure(entry: Entry) -> list[Any]:
    matrix = read_matrix(entry)
    if not np.isfinite(matrix).all():
        raise WerflowError("the matrix holds NaN or infinity. Make it again, or remove it.")
    if not matrix.size:
        raise WerflowError("the matrix is empty. Remove the utterance.")
    return [digest_bytes(np.ascontiguousarray(matrix).data), *matrix.shape]


def survey_matrices(scp: Path, keys: Iterable[str], facts: Facts, problems: Problems) -> Source:
    """The matrices of `keys`, which are utterances, or speakers in a `cmvn.scp`."""
    table, source, name = read_table(scp, problems), Source(), str(scp)
    for key in dict.fromkeys(keys):
        if key not in table:
            problems.error(
                f"{scp}: no line for {key!r}. Make this file again, or take {key!r} out of the "
                "directory's other files.",
                f"{scp} missing",
            )
            continue
        number, text = table[key]
        try:
            entry = Entry.parse(text)
            item = f"{entry.offset}{entry.range and ' ' + entry.range}"
            digest, rows, columns = facts.get(entry.path, item, partial(_measure, entry))
            source.dim = source.dim or columns
            if columns != source.dim:
                raise WerflowError(f"{columns} columns, where others have {source.dim}.")
            source.items[key] = Item(digest, rows, text, (entry.path,), f"{name}:{number}")
        except WerflowError as error:
            problems.error(f"{scp}:{number}: {key!r}: {error}", f"{scp} {str(error)[-25:]}")
    return source
