"""Kaldi data directories."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from werflow.common.errors import Problems, WerflowError
from werflow.common.files import nfc, read_lines, write_text
from werflow.common.tables import unquoted
from werflow.corpus.audio import on_channel
from werflow.corpus.text import MISSING_TEXT, UNREADABLE_TEXT, single_spaced
from werflow_runtime.segments import Segment

Table = dict[str, tuple[int, str]]
"""For each id, its line number and the rest of its line."""


@dataclass
class Columns:
    """A table that is cheap to go through in order. Iterating gives id, line number and value."""

    numbers: dict[str, int] = field(default_factory=dict)
    values: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[tuple[str, int, str]]:
        return zip(self.numbers, self.numbers.values(), self.values, strict=True)

    def table(self) -> Table:
        return {key: (number, value) for key, number, value in self}

    def of(self, keys: list[str]) -> tuple[list[int], list[str]]:
        """The line numbers and values of `keys`. One that has no line gets 0 and no text."""
        if list(self.numbers) == keys:  # as in any directory that Kaldi has sorted
            return list(self.numbers.values()), self.values
        numbers = [self.numbers.get(key, 0) for key in keys]
        by_line = dict(zip(self.numbers.values(), self.values, strict=True))
        return numbers, [by_line.get(number, "") for number in numbers]


def read_columns(path: Path, problems: Problems) -> Columns:
    """The ids and values of a Kaldi table. A repeated id goes to `problems`."""
    columns = Columns()
    for number, line in read_lines(path):
        if '"' in line and "|" not in line:  # a command's quotes are the shell's
            line = unquoted(line)
        if not (fields := line.split(None, 1)):
            continue
        key = fields[0] if line.isascii() else nfc(fields[0])
        if (first := columns.numbers.setdefault(key, number)) == number:
            columns.values.append(fields[1].rstrip() if len(fields) > 1 else "")
        else:
            problems.error(
                f"{path}:{number}: the id {key!r} is already on line {first}. Keep one.",
                f"{path} duplicates",
            )
    return columns


def read_table(path: Path, problems: Problems) -> Table:
    return read_columns(path, problems).table()


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write a Kaldi table, in the byte order that Kaldi requires."""
    write_text(path, "".join(f"{key} {table[key]}\n" for key in sorted(table, key=str.encode)))


def _audio(value: str) -> str:
    quoted = len(value) > 2 and value[0] == value[-1] and value[0] in "\"'"
    return value[1:-1] if quoted else value


def _segment(key: str, fields: list[str], recordings: Table, wav_scp: Path) -> Segment:
    try:
        recording, start, end = nfc(fields[0]), float(fields[1]), float(fields[2])
    except (ValueError, IndexError):
        raise WerflowError("expected an utterance, a recording, a start and an end.") from None
    if len(fields) > 4 or not all(field.isdecimal() for field in fields[3:]):
        raise WerflowError("only a channel, counted from 0, may follow the end.")
    if not (math.isfinite(start + end) and start >= 0 and (end > start or end == -1)):
        raise WerflowError(f"utterance {key!r} cannot run from {start:g} to {end:g} s.")
    if recording not in recordings:
        raise WerflowError(f"the recording {recording!r} is not in {wav_scp}. Add it there.")
    audio = on_channel(_audio(recordings[recording][1]), int(fields[3]) if fields[3:] else None)
    return Segment(key, key, audio=audio, span=(start, end), recording=recording)


def _from_segments(path: Path, wav_scp: Path, problems: Problems) -> list[Segment]:
    recordings, name, utterances = read_table(wav_scp, problems), str(path), []
    for key, number, value in read_columns(path, problems):
        try:
            utterance = _segment(key, value.split(), recordings, wav_scp)
            utterance.place = f"{name}:{number}"
        except WerflowError as error:
            problems.error(f"{name}:{number}: {error}", name, key)
            utterance = Segment(key, key)
        utterances.append(utterance)
    return utterances


def _from_audio(folder: Path, problems: Problems) -> list[Segment]:
    wav_scp = folder / "wav.scp"
    if (segments := folder / "segments").exists():
        return _from_segments(segments, wav_scp, problems)
    name, columns = str(wav_scp), read_columns(wav_scp, problems)
    if columns.values and not any(columns.values):
        raise WerflowError(f"{name}:1: expected an id and a path, with a space or tab between.")
    return [
        Segment(key, key, None, _audio(value), None, f"{name}:{number}")
        for key, number, value in columns
    ]


def _owners(
    columns: Columns, utterances: list[Segment], path: Path, problems: Problems, kind: str
) -> Sequence[Segment | None]:
    """The utterance of each line. Every utterance must have one."""
    if [utterance.id for utterance in utterances] == list(columns.numbers):
        return utterances
    by_id = {utterance.id: utterance for utterance in utterances}
    for key in (key for key in by_id if key not in columns.numbers):
        problems.error(
            f"{path}: no line for utterance {key!r}. Add one, or take the utterance out of "
            "the directory's other files.",
            kind,
            key,
        )
    return list(map(by_id.get, columns.numbers))


def _add_text(utterances: list[Segment], path: Path, problems: Problems, audio: bool) -> None:
    columns = read_columns(path, problems)
    owners = _owners(columns, utterances, path, problems, MISSING_TEXT)
    for utterance, (key, number, text) in zip(owners, columns, strict=True):
        if utterance:
            utterance.text = single_spaced(text)
            continue
        utterances.append(Segment(key, key, single_spaced(text), place=f"{path}:{number}"))
        if audio:  # which scp file should list its features is for the config to say
            problems.error(
                f"{path}:{number}: utterance {key!r} has no audio. Add it to wav.scp or "
                "segments, or remove this line.",
                f"{path} extra",
                key,
            )


def _add_speakers(utterances: list[Segment], path: Path, problems: Problems) -> None:
    columns = read_columns(path, problems)
    owners = _owners(columns, utterances, path, problems, f"{path} missing")
    speakers = {name: nfc(name) for name in set(columns.values) if len(name.split()) == 1}
    for utterance, (_, number, name) in zip(owners, columns, strict=True):
        if name not in speakers:
            problems.error(f"{path}:{number}: expected an utterance and a speaker.", str(path))
        elif utterance:
            utterance.speaker = speakers[name]


def _without_audio(folder: Path, problems: Problems) -> list[Segment]:
    lists = [folder / name for name in ("feats.scp", "utt2spk", "text", "segments", "wav.scp")]
    listing = next((path for path in lists if path.exists()), folder / "feats.scp")
    return [Segment(key, key) for key in read_columns(listing, problems).numbers]


def read_datadir(folder: Path, problems: Problems, audio: bool) -> list[Segment]:
    """Read a directory. With `audio`, its recordings are what the features will be made from."""
    utterances = _from_audio(folder, problems) if audio else _without_audio(folder, problems)
    if (folder / "text").exists():
        with problems.collect(kind=UNREADABLE_TEXT):
            _add_text(utterances, folder / "text", problems, audio)
    if (folder / "utt2spk").exists():
        _add_speakers(utterances, folder / "utt2spk", problems)
    return utterances
