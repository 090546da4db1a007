"""Reading a dataset of any kind."""

import os
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from werflow.common.errors import Problems, WerflowError
from werflow.corpus.audio import from_folder, on_channel, skip_late_starts
from werflow.corpus.datadir import read_columns, read_datadir
from werflow.corpus.folders import (
    AudioFile,
    annotated_file,
    find_audio,
    read_audio_files,
    transcribed_turns,
)
from werflow.corpus.manifest import read_manifest
from werflow.corpus.text import single_spaced
from werflow.corpus.transcripts import has_tiers
from werflow_runtime.segments import Segment

KALDI_LISTS = ("wav.scp", "feats.scp", "text", "utt2spk")
MANIFESTS = ("validated.tsv", "metadata.csv", "metadata.jsonl")  # Common Voice's, Hugging Face's


class Reading(NamedTuple):
    """The keys of a dataset that say how its files are read."""

    base: str | None = None
    channel: int | None = None
    tiers: tuple[str, ...] = ()


AS_IT_IS = Reading()


def _read_librispeech(transcripts: list[Path], problems: Problems) -> list[Segment]:
    utterances: dict[str, Segment] = {}
    for path in transcripts:
        name = str(path)
        folder = name.removesuffix(path.name)
        for key, number, text in read_columns(path, problems):
            place, audio = f"{name}:{number}", f"{folder}{key}.flac"
            if key in utterances:
                problems.error(f"{place}: {key!r} is at {utterances[key].place} too.", "duplicates")
            # As in Kaldi's recipe, a reader's chapter is the unit of adaptation.
            speaker = key.rpartition("-")[0] or key
            utterances[key] = Segment(key, speaker, single_spaced(text), audio, None, place)
    return list(utterances.values())


def has_only_features(location: str) -> bool:
    return (Path(location) / "feats.scp").exists() and not (Path(location) / "wav.scp").exists()


def is_datadir(path: Path) -> bool:
    return any((path / name).is_file() for name in KALDI_LISTS)


def _librispeech_transcripts(folder: Path) -> list[Path]:
    return sorted(folder.glob("**/[!.]*.trans.txt"))


def _manifest_in(folder: Path) -> Path | None:
    return next(filter(Path.is_file, (folder / name for name in MANIFESTS)), None)


def is_listed(folder: Path) -> bool:
    """Whether files in a folder list its utterances. If not, its audio files are its utterances."""
    return bool(is_datadir(folder) or _manifest_in(folder) or _librispeech_transcripts(folder))


def _read_files(files: list[AudioFile], problems: Problems, reading: Reading) -> list[Segment]:
    """Bare recordings. Turns without a transcript count only in a set that has no transcripts."""
    faults = Problems()
    segments = read_audio_files(files, faults, reading.tiers, None, reading.channel)
    if not segments:
        faults.raise_errors()
    problems.take(faults)
    return transcribed_turns(segments, problems) if any(s.text for s in segments) else segments


def _read(path: Path, problems: Problems, audio: bool, reading: Reading) -> list[Segment]:
    base = reading.base and os.path.expanduser(reading.base)
    if base and not os.path.isdir(base):
        raise WerflowError(f"{path}: its `base`, {base}, is no folder.")
    if path.is_file() and has_tiers(path):
        return _read_files([annotated_file(path)], problems, reading)
    if path.is_file():
        return read_manifest(path, problems, base)
    if not path.is_dir():
        raise WerflowError(f"{path}: no such dataset. Relative paths start at the working folder.")
    if is_datadir(path):
        utterances = read_datadir(path, problems, audio)
        for utterance in utterances if base else ():
            utterance.audio = utterance.audio and from_folder(utterance.audio, str(base))
        return utterances
    if transcripts := _librispeech_transcripts(path):
        return _read_librispeech(transcripts, problems)
    if manifest := _manifest_in(path):
        return read_manifest(manifest, problems, base)
    return _read_files(find_audio(path), problems, reading)


def read_dataset(
    location: str, problems: Problems, audio: bool = True, reading: Reading = AS_IT_IS
) -> list[Segment]:
    """The utterances in order of id, whatever the order of the files' lines."""
    path = Path(location).expanduser()
    utterances = _read(path, problems, audio, reading)
    for utterance in utterances if reading.channel is not None else ():
        utterance.audio = utterance.audio and on_channel(utterance.audio, reading.channel)
    skip_late_starts(utterances)
    if not utterances:
        raise WerflowError(f"{path}: the dataset has no utterances.")
    for odd in (u for u in utterances if not u.id.isprintable()):
        problems.error(f"{path}: the id {odd.id!r} holds an invisible character.", f"{path} ids")
    return sorted(utterances, key=attrgetter("id"))
