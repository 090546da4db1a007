"""Where each utterance's features come from: what is there, its digest, and what is wrong."""

import os
import re
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain
from pathlib import Path

import numpy as np

from werflow.corpus import audio
from werflow.corpus.datadir import read_columns
from werflow.corpus.utterance import Utterance
from werflow.engine.digests import Facts, digest_bytes, digest_file, digest_lines
from werflow.engine.ledgers import Row
from werflow.errors import Problems, WerflowError
from werflow.files import read_lines
from werflow.kaldi.ark import Entry, read_matrix

FRAMES_PER_SECOND = 100
ASSUMED_SECONDS = 5.0  # of a command's audio, when no file that it names can be measured
_FLAWS = {
    "short": "the end is missing, or shorter than the header says. What is there is read.",
    "surplus": "the header covers only a part, and just that is read. If the rest is audio, mend "
    "the header with `sox --ignore-length`.",
    "cancels": "the channels cancel, so their mix is nearly silent. Choose one with this set's "
    "`channel: 0`.",
}
_QUOTING = re.compile(r"[\"'\\]")
_SPECIFIER = re.compile(r"(?:--?[\w-]+=)?<?(?:(ark|scp)[a-z,]*:)?(.*?)\|?$", re.S)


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


def _files_of_word(word: str) -> list[str]:
    kind = _SPECIFIER.match(word)
    if not kind or not os.path.isfile(kind[2]):
        return []
    if kind[1] != "scp":
        return [kind[2]]
    values = (line.split(None, 1)[1:] for _, line in read_lines(kind[2]))
    archives = {Entry.parse(value[0].strip()).path: None for value in values if value}
    return [kind[2], *filter(os.path.isfile, archives)]


def named_files(command: str, of_word: Callable[[str], list[str]] = _files_of_word) -> list[str]:
    """The files that a user's shell command names, so that a change to them is seen."""
    try:
        words = shlex.split(command) if _QUOTING.search(command) else command.split()
    except ValueError:
        words = command.split()
    return list(dict.fromkeys(chain.from_iterable(map(of_word, words))))


def _digest_command(command: str, digests: dict[str, str]) -> str:
    for path in sorted(digests, key=len, reverse=True):
        command = command.replace(path, digests[path])
    return digest_lines([command, *sorted(digests.values())])


def digest_command(command: str, files: Sequence[str], facts: Facts) -> str:
    """Files count by content, so that moving them changes nothing."""
    return _digest_command(command, {path: facts.digest(path) for path in files})


def _probe_any(path: str) -> Row:
    """The digest and seconds of a file that need not be audio."""
    digest = digest_file(path)
    with suppress(WerflowError):
        return digest, audio.probe(path).seconds
    return digest, 0.0


class _Commands:
    """The `wav.scp` commands of a dataset. They are not run, so their lengths are not known."""

    def __init__(self, commands: Iterable[str], name: str, facts: Facts) -> None:
        self._of_word = cache(_files_of_word)
        self._files: dict[str, list[str]] = {}
        for command in commands:
            with suppress(WerflowError):  # `item` will meet it again
                self._files[command] = named_files(command, self._of_word)
        paths = list(dict.fromkeys(chain.from_iterable(self._files.values())))
        rows = facts.get_each("named", name, paths, _probe_any)
        self._rows = dict(zip(paths, rows, strict=True))

    def item(self, command: str, span: audio.Span, place: str) -> Item:
        files = self._files.get(command) or named_files(command, self._of_word)
        digests, seconds = {}, 0.0
        for path in files:
            if isinstance(row := self._rows[path], WerflowError):
                raise row
            digests[path], seconds = row[0], max(seconds, row[1])
        seconds = span[1] - span[0] if span and span[1] > 0 else seconds or ASSUMED_SECONDS
        digest = f"{_digest_command(command, digests)}{span or ''}"
        return Item(digest, round(seconds * FRAMES_PER_SECOND), command, files, place)


def _file_item(source: str, path: str, span: audio.Span, place: str, row: Row) -> Item:
    _, seconds, digest, _ = row
    frames = round(audio.duration(seconds, span) * FRAMES_PER_SECOND)
    return Item(f"{digest}{span}" if span else digest, frames, source, (path,), place)


def _warn_of_flaws(flawed: dict[str, str], location: str, problems: Problems) -> None:
    for flaw, advice in _FLAWS.items():
        if paths := [path for path, found in flawed.items() if found == flaw]:
            some = f"{len(paths)} audio files, such as" if paths[1:] else "1 audio file,"
            problems.warn(f"{location}: in {some} {paths[0]}, {advice}")


def survey_audio(
    utterances: Sequence[Utterance], location: str, facts: Facts, problems: Problems
) -> Source:
    named = [utterance.audio for utterance in utterances if utterance.audio is not None]
    piped = dict.fromkeys(filter(audio.is_command, named))
    commands, paths = _Commands(piped, location, facts), [x for x in named if x not in piped]
    files = [audio.Address.parse(x).source if ":" in x else x for x in paths]
    rows = zip(files, facts.get_each("samples", location, paths, audio.probe, files), strict=True)
    items, rates, flawed = {}, [], {}
    for u in utterances:
        try:
            if u.audio is None:
                continue
            if u.audio in piped:
                items[u.id] = commands.item(u.audio, u.span, u.place)
                rates.append(0)
                continue
            path, row = next(rows)
            if isinstance(row, WerflowError):
                raise row
            items[u.id] = _file_item(u.audio, path, u.span, u.place, row)
            rates.append(row[0])
            if row[3]:
                flawed[u.audio] = row[3]
        except WerflowError as error:
            kind = f"{u.place.rpartition(':')[0]} {str(error)[-25:]}"
            problems.error(f"{u.place}: utterance {u.id!r}: {error}", kind)
    _warn_of_flaws(flawed, location, problems)
    source = Source(items, Counter(rates))
    if source.rates[0]:
        # One command stands for all: it shows the rate, and whether the programs are installed.
        first = next(item for item in items.values() if item.source in piped)
        with problems.collect(first.place):
            source.rates[_command_rate(first, facts)] += source.rates.pop(0)
    return source


def _command_rate(item: Item, facts: Facts) -> int:
    def run() -> int:
        return audio.probe(item.source).rate

    return facts.get(item.files[0], f"rate {item.source}", run) if item.files else run()


def _measure(facts: Facts, text: str) -> Row:
    """The digest, rows and columns of the matrix of an scp line."""
    entry = Entry.parse(text)
    facts.require(entry.path)
    matrix = read_matrix(entry)
    if not np.isfinite(matrix).all():
        raise WerflowError("the matrix holds NaN or infinity. Make it again, or remove it.")
    if not matrix.size:
        raise WerflowError("the matrix is empty. Remove the utterance.")
    return digest_bytes(np.ascontiguousarray(matrix).data), *matrix.shape


def _archive(text: str) -> str:
    """The file of an scp line. What is wrong with the line is for `_measure` to say."""
    try:
        return sys.intern(Entry.parse(text).path)
    except WerflowError:
        return ""


def survey_matrices(
    scp: Path, keys: Iterable[str], facts: Facts, problems: Problems, location: str = ""
) -> Source:
    """The matrices of `keys`, which are utterances of `location`, or speakers in a `cmvn.scp`."""
    wanted, source, name = list(dict.fromkeys(keys)), Source(), str(scp)
    numbers, texts = read_columns(scp, problems).of(wanted)
    paths = list(map(_archive, texts))
    rows = facts.get_each("matrices", f"{scp} {location}", texts, partial(_measure, facts), paths)
    for key, number, text, path, row in zip(wanted, numbers, texts, paths, rows, strict=True):
        if not number:
            problems.error(
                f"{scp}: no line for {key!r}. Make this file again, or take {key!r} out of the "
                "directory's other files.",
                f"{scp} missing",
            )
            continue
        try:
            if isinstance(row, WerflowError):
                raise row
            digest, frames, columns = row
            source.dim = source.dim or columns
            if columns != source.dim:
                raise WerflowError(f"{columns} columns, where others have {source.dim}.")
            source.items[key] = Item(digest, frames, text, (path,), f"{name}:{number}")
        except WerflowError as error:
            problems.error(f"{scp}:{number}: {key!r}: {error}", f"{scp} {str(error)[-25:]}")
    return source
