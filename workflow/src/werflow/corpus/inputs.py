"""What the user asks to have transcribed, as sets of utterances."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from werflow.common.errors import Problems, WerflowError
from werflow.corpus.audio import AUDIO_ENDINGS, is_command
from werflow.corpus.datasets import read_dataset
from werflow.corpus.manifest import ids_for
from werflow_runtime.segments import Segment

MANIFEST_ENDINGS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".json.gz", ".jsonl.gz")
SPEAKER_RULES = ("folder", "file", "all")


@dataclass(frozen=True)
class Speech:
    """Utterances whose speakers are normalised apart from any other's, as a dataset's are."""

    utterances: list[Segment]
    folder: Path | None = None
    """Its Kaldi data directory."""


def is_manifest(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith(MANIFEST_ENDINGS)


def _is_datadir(path: Path) -> bool:
    return (path / "wav.scp").exists() or (path / "feats.scp").exists()


def _datadir(folder: Path, audio: bool, problems: Problems) -> Speech:
    if audio and not (folder / "wav.scp").exists():
        raise WerflowError(f"{folder}: this model reads audio, and there is no wav.scp here.")
    return Speech(read_dataset(str(folder), problems, audio), folder)


def _audio_files(path: Path) -> list[Path]:
    if path.is_file():
        if is_command(path.name):
            raise WerflowError(f"{path}: a name that ends in | reads as a command. Rename it.")
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in AUDIO_ENDINGS
        and not file.is_dir()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if not files:
        raise WerflowError(f"{path}: no wav.scp here, and no {', '.join(AUDIO_ENDINGS)} files.")
    return files


def bare_files(files: Sequence[Path], speakers: str) -> Speech:
    paths = list({file.absolute(): str(file) for file in files}.values())
    ids = ids_for([os.fsencode(path).decode(errors="replace") for path in paths])
    folders = [os.path.dirname(os.path.abspath(path)) for path in paths]
    distinct = list(dict.fromkeys(folders))
    readable = [os.fsencode(f"{each}.d").decode(errors="backslashreplace") for each in distinct]
    names, utterances = dict(zip(distinct, ids_for(readable), strict=True)), []
    for key, path, folder in zip(ids, paths, map(names.__getitem__, folders), strict=True):
        speaker = {"folder": folder, "file": key, "all": "all"}[speakers]
        utterances.append(Segment(key, speaker, audio=path))
    return Speech(utterances)


def check_distinct(sets: Sequence[Speech], problems: Problems) -> None:
    seen: set[str] = set()
    for utterance in (each for speech in sets for each in speech.utterances):
        if not utterance.id or utterance.id in seen:
            problems.error(
                f"{utterance.place or utterance.audio or 'the inputs'}: the id {utterance.id!r} "
                "is empty or taken. Rename it, or give the inputs one at a time.",
                "ids",
            )
        seen.add(utterance.id)


def check_request(given: Sequence[str | Path], speakers: str) -> None:
    if speakers not in SPEAKER_RULES:
        raise WerflowError(f"speakers is one of {', '.join(SPEAKER_RULES)}, not {speakers!r}.")
    if not given:
        raise WerflowError("name at least one audio file, folder, data directory or manifest.")


def read_inputs(
    given: Sequence[str | Path], types: Sequence[str], speakers: str, problems: Problems
) -> list[Speech]:
    """Datasets in the order given, then all bare files. `types` are the feature streams'."""
    check_request(given, speakers)
    sets, files = [], []
    for path in (Path(each).expanduser() for each in given):
        with problems.collect():
            if not (path.is_file() or path.is_dir()):
                raise WerflowError(f"{path}: no such file or folder.")
            if _is_datadir(path) or ("kaldi" in types and (path / "utt2spk").exists()):
                sets.append(_datadir(path, set(types) != {"kaldi"}, problems))
            elif "kaldi" in types:
                raise WerflowError(
                    f"{path}: this model was trained on Kaldi's features, and cannot make them "
                    "from audio. Give a data directory with a feats.scp made as in training."
                )
            elif is_manifest(path):
                sets.append(Speech(read_dataset(str(path), problems)))
            else:
                files += _audio_files(path)
    sets += [bare_files(files, speakers)] if files else []
    check_distinct(sets, problems)
    return sets
