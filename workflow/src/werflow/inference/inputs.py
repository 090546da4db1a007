"""What the user asks to have transcribed, as sets of utterances."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from werflow.corpus.audio import AUDIO_ENDINGS, is_command
from werflow.corpus.datadir import read_table
from werflow.corpus.datasets import read_dataset
from werflow.corpus.manifest import ids_for
from werflow.corpus.utterance import Utterance
from werflow.errors import Problems, WerflowError
from werflow.files import nfc

MANIFEST_ENDINGS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".json.gz", ".jsonl.gz")
SPEAKER_RULES = ("folder", "file", "all")


@dataclass(frozen=True)
class Speech:
    """Utterances whose speakers are normalised apart from any other's, as a dataset's are."""

    utterances: list[Utterance]
    folder: Path | None = None
    """Its Kaldi data directory."""
    recordings: dict[str, str] = field(default_factory=dict)
    """The recording of each utterance that is a segment."""


def _is_datadir(path: Path) -> bool:
    return (path / "wav.scp").exists() or (path / "feats.scp").exists()


def _datadir(folder: Path, audio: bool, problems: Problems) -> Speech:
    if audio and not (folder / "wav.scp").exists():
        raise WerflowError(f"{folder}: this model reads audio, and there is no wav.scp here.")
    utterances = read_dataset(str(folder), problems, audio)
    segments = folder / "segments"
    table = read_table(segments, problems) if audio and segments.exists() else {}
    recordings = {key: nfc(line.split()[0]) for key, (_, line) in table.items() if line}
    return Speech(utterances, folder, recordings)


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


def _bare(files: Sequence[Path], speakers: str) -> Speech:
    paths = list({file.absolute(): str(file) for file in files}.values())
    ids = ids_for([os.fsencode(path).decode(errors="replace") for path in paths])
    utterances = []
    for key, path in zip(ids, paths, strict=True):
        folder = ascii(os.path.dirname(os.path.abspath(path)))
        speaker = {"folder": folder, "file": key, "all": "all"}[speakers]
        utterances.append(Utterance(key, speaker, audio=path))
    return Speech(utterances)


def _check_distinct(sets: Sequence[Speech], problems: Problems) -> None:
    seen: set[str] = set()
    for utterance in (each for speech in sets for each in speech.utterances):
        if not utterance.id or utterance.id in seen:
            problems.error(
                f"{utterance.place or utterance.audio or 'the inputs'}: the id {utterance.id!r} "
                "is empty or taken. Rename it, or transcribe the inputs one at a time.",
                "ids",
            )
        seen.add(utterance.id)


def read_inputs(
    given: Sequence[str | Path], types: Sequence[str], speakers: str, problems: Problems
) -> list[Speech]:
    """Datasets in the order given, then all bare files. `types` are the feature streams'."""
    if speakers not in SPEAKER_RULES:
        raise WerflowError(f"speakers is one of {', '.join(SPEAKER_RULES)}, not {speakers!r}.")
    if not given:
        raise WerflowError("name at least one audio file, folder, data directory or manifest.")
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
            elif path.is_file() and path.name.lower().endswith(MANIFEST_ENDINGS):
                sets.append(Speech(read_dataset(str(path), problems)))
            else:
                files += _audio_files(path)
    sets += [_bare(files, speakers)] if files else []
    _check_distinct(sets, problems)
    return sets
