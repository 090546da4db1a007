"""Where each utterance's features come from: what is there, its digest, and what is wrong."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from werflow.common.errors import Problems, WerflowError
from werflow.corpus import audio
from werflow.corpus.datadir import read_columns
from werflow.corpus.selection import Selection
from werflow.engine.digests import FileCache, digest_bytes
from werflow.engine.ledgers import Row
from werflow.kaldi.ark import ScpEntry, read_checked
from werflow.pipeline.data.commands import Command, Commands, survey_commands
from werflow_runtime.audio import duration
from werflow_runtime.segments import Segment

FRAMES_PER_SECOND = 100
_FLAWS = {
    "short": "the end is missing, or shorter than the header says. What is there is read.",
    "surplus": "the header covers only a part, and just that is read. If the rest is audio, mend "
    "the header with `sox --ignore-length`.",
    "cancels": "the channels cancel, so only the first is read. To choose, give the set "
    "`channel: 0` or `channel: 1`.",
}


@dataclass(slots=True)
class Item:
    """What is known of one utterance's audio or matrix."""

    digest: str
    frames: int
    """Its frames: exact for a matrix, and an estimate for audio."""
    source: str
    """The audio or scp entry, as the step will read it."""
    files: Sequence[str]
    place: str
    content: str
    """A digest of its whole recording's samples, or of its matrix."""
    start: int = 0
    """Its first frame in that recording."""
    recording_seconds: float = 0
    """The whole recording's length. It is unknown for a matrix."""
    steady: bool = False
    """Whether it is a whole recording of one steady sound."""


@dataclass
class Source:
    """What is known of a set's audio, or of one stream's matrices, by utterance."""

    items: dict[str, Item] = field(default_factory=dict)
    rates: Counter[int] = field(default_factory=Counter)
    dim: int = 0
    """Columns of every matrix. 0 for audio."""
    declared: Sequence[str] = ()
    """The files that any of its commands may read."""


class _Prober:
    """Decodes a set's recordings, and runs its commands, as the run will."""

    def __init__(self, utterances: Sequence[Segment], commands: Commands) -> None:
        self._utterances, self._commands = utterances, commands.by_text
        self._uninstalled: dict[tuple[str, ...], WerflowError] = {}

    @cached_property
    def _segmented(self) -> set[str | None]:
        return {utterance.audio for utterance in self._utterances if utterance.span}

    def file(self, name: str) -> Row:
        return audio.probe(name, whole_utterance=name not in self._segmented)

    def command(self, text: str) -> Row:
        programs = tuple(self._commands[text].programs)
        if programs in self._uninstalled:  # it would take minutes to fail on every line
            raise self._uninstalled[programs]
        try:
            return self.file(text)
        except WerflowError as error:
            if error.kind == "status 127":
                self._uninstalled[programs] = error
            raise


def _probes(
    utterances: Sequence[Segment], commands: Commands, name: str, facts: FileCache
) -> Iterator[tuple[Segment, Command | str, Row | WerflowError]]:
    """Each utterance with its command or file, and what that holds."""
    prober, piped = _Prober(utterances, commands), commands.by_text
    identities = [" ".join([command.digest, *command.programs]) for command in piped.values()]
    printed = facts.derived_each("printed", name, list(piped), identities, prober.command)
    by_command = dict(zip(piped, printed, strict=True))
    named = [u.audio for u in utterances if u.audio is not None and u.audio not in piped]
    files = [audio.Address.parse(x).source if ":" in x else x for x in named]
    rows = zip(files, facts.get_each("probes", name, named, prober.file, files), strict=True)
    for utterance in utterances:
        if utterance.audio in piped:
            yield utterance, piped[utterance.audio], by_command[utterance.audio]
        elif utterance.audio is not None:
            yield utterance, *next(rows)


def _item(utterance: Segment, origin: Command | str, row: Row) -> Item:
    _, seconds, content, flaw, steady = row
    source, span = audio.audible(str(utterance.audio), flaw), utterance.span
    frames = round(duration(seconds, span) * FRAMES_PER_SECOND)
    files: Sequence[str]
    if isinstance(origin, str):
        digest, files = content, (origin,)
    else:  # not by its samples, which differ from run to run if it dithers
        digest, files = origin.digest, origin.files
    if not span:
        return Item(digest, frames, source, files, utterance.place, content, 0, seconds, steady)
    start = round(span[0] * FRAMES_PER_SECOND)
    return Item(f"{digest}{span}", frames, source, files, utterance.place, content, start, seconds)


def _warn_of_flaws(flawed: dict[str, str], location: str, problems: Problems) -> None:
    for flaw, advice in _FLAWS.items():
        if paths := [path for path, its_flaw in flawed.items() if its_flaw == flaw]:
            some = f"{len(paths)} audio files, such as" if paths[1:] else "1 audio file,"
            problems.warn(f"{location}: in {some} {paths[0]}, {advice}")


def survey_audio(
    utterances: Sequence[Segment], selection: Selection, facts: FileCache, problems: Problems
) -> Source:
    """Probe each utterance's audio. What is wrong goes to `problems`."""
    name = selection.label
    places = {u.audio: u.place for u in reversed(utterances) if u.audio and u.audio[-1] == "|"}
    places = dict(reversed(places.items()))
    base = selection.reading.base or ""
    commands = survey_commands(places, selection.reads, facts, problems, name=name, folder=base)
    items, rates, flawed = {}, [], {}
    for u, origin, row in _probes(utterances, commands, name, facts):
        try:
            if isinstance(row, WerflowError):
                raise row
            items[u.id] = _item(u, origin, row)
            rates.append(row[0])
            if row[3]:
                flawed[str(u.audio)] = row[3]
        except WerflowError as error:
            kind = f"{name} {error.kind}"
            problems.error(f"{u.place}: utterance {u.id!r}: {error}", kind, u.id)
    _warn_of_flaws(flawed, name, problems)
    return Source(items, Counter(rates), declared=commands.declared)


def _measure(facts: FileCache, text: str) -> Row:
    """The digest, rows and columns of the matrix of an scp line."""
    entry = ScpEntry.parse(text)
    facts.require(entry.path)
    matrix = read_checked(entry)
    return digest_bytes(np.ascontiguousarray(matrix).data), *matrix.shape


def _archive(text: str) -> str:
    """The file of an scp line. What is wrong with the line is for `_measure` to say."""
    try:
        return sys.intern(ScpEntry.parse(text).path)
    except WerflowError:
        return ""


def survey_matrices(
    scp: Path, keys: Iterable[str], facts: FileCache, problems: Problems, location: str = ""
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
                key,
            )
            continue
        try:
            if isinstance(row, WerflowError):
                raise row
            digest, frames, columns = row
            source.dim = source.dim or columns
            if columns != source.dim:
                raise WerflowError(
                    f"{columns} columns, where others have {source.dim}.", kind="width"
                )
            source.items[key] = Item(digest, frames, text, (path,), f"{name}:{number}", digest)
        except WerflowError as error:
            problems.error(f"{scp}:{number}: {key!r}: {error}", f"{scp} {error.kind}", key)
    return source
