"""Kaldi data directories."""

import math
from collections.abc import Collection
from pathlib import Path

from werflow.corpus.utterance import Utterance, split_words
from werflow.errors import Problems, WerflowError
from werflow.files import nfc, read_lines

Table = dict[str, tuple[int, str]]
"""For each id, its line number and the rest of its line."""


def read_table(path: Path, problems: Problems) -> Table:
    table: Table = {}
    for number, line in read_lines(path):
        if not (fields := line.split(None, 1)):
            continue
        key = nfc(fields[0])
        if key in table:
            problems.error(
                f"{path}:{number}: the id {key!r} is already on line {table[key][0]}. Keep one.",
                f"{path} duplicates",
            )
        else:
            table[key] = (number, fields[1].rstrip() if len(fields) > 1 else "")
    return table


def _audio(value: str) -> str:
    quoted = len(value) > 2 and value[0] == value[-1] and value[0] in "\"'"
    return value[1:-1] if quoted else value


def _segment(key: str, fields: list[str], recordings: Table, wav_scp: Path) -> Utterance:
    try:
        recording, start, end = nfc(fields[0]), float(fields[1]), float(fields[2])
    except (ValueError, IndexError):
        raise WerflowError("expected an utterance, a recording, a start and an end.") from None
    if len(fields) > 3:
        raise WerflowError("a channel is not read here. Pick it with a command in wav.scp.")
    if not (math.isfinite(start + end) and start >= 0 and (end > start or end == -1)):
        raise WerflowError(f"utterance {key!r} cannot run from {start:g} to {end:g} s.")
    if recording not in recordings:
        raise WerflowError(f"the recording {recording!r} is not in {wav_scp}. Add it there.")
    return Utterance(key, key, audio=_audio(recordings[recording][1]), span=(start, end))


def _from_audio(folder: Path, problems: Problems) -> dict[str, Utterance]:
    wav_scp, segments = folder / "wav.scp", folder / "segments"
    recordings = read_table(wav_scp, problems)
    if not segments.exists():
        name = str(wav_scp)
        return {
            key: Utterance(key, key, audio=_audio(value), place=f"{name}:{number}")
            for key, (number, value) in recordings.items()
        }
    utterances = {}
    for key, (number, value) in read_table(segments, problems).items():
        place = f"{segments}:{number}"
        utterances[key] = Utterance(key, key)
        with problems.collect(place, str(segments)):
            utterances[key] = _segment(key, value.split(), recordings, wav_scp)
            utterances[key].place = place
    return utterances


def _column(path: Path, ids: Collection[str], problems: Problems) -> Table:
    table = read_table(path, problems)
    for key in ids:
        if key not in table:
            problems.error(
                f"{path}: no line for utterance {key!r}. Add one, or take the utterance out of "
                "the directory's other files.",
                f"{path} missing",
            )
    return table


def read_datadir(folder: Path, problems: Problems, audio: bool) -> list[Utterance]:
    """Read a directory. With `audio`, its recordings are what the features will be made from."""
    if audio:
        utterances = _from_audio(folder, problems)
    else:
        lists = [folder / name for name in ("text", "utt2spk", "feats.scp", "segments", "wav.scp")]
        listing = next((path for path in lists if path.exists()), folder / "feats.scp")
        utterances = {key: Utterance(key, key) for key in read_table(listing, problems)}
    if (path := folder / "text").exists():
        for key, (number, text) in _column(path, utterances, problems).items():
            if key not in utterances:
                utterances[key] = Utterance(key, key, place=f"{path}:{number}")
                problems.error(
                    f"{path}:{number}: utterance {key!r} has no audio. Add it to wav.scp or "
                    "segments, or remove this line.",
                    f"{path} extra",
                )
            utterances[key].text = " ".join(split_words(text))
    if (path := folder / "utt2spk").exists():
        for key, (number, speaker) in _column(path, utterances, problems).items():
            if len(speaker.split()) != 1:
                problems.error(f"{path}:{number}: expected an utterance and a speaker.", str(path))
            elif key in utterances:
                utterances[key].speaker = nfc(speaker)
    return list(utterances.values())
