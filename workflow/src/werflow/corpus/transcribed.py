"""What the user asks to have aligned: utterances with their transcripts."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from werflow.common.errors import Problems, WerflowError
from werflow.corpus.datasets import MANIFESTS, is_datadir, read_dataset
from werflow.corpus.folders import find_recordings, pair_files, read_utterances
from werflow.corpus.inputs import Speech, bare_files, check_distinct, check_request, is_manifest
from werflow.corpus.text import single_spaced
from werflow_runtime.segments import Segment


@dataclass(frozen=True)
class Transcribed:
    utterances: list[Segment]
    faults: dict[str, str]
    """Why an utterance's transcript could not be read."""


def _is_dataset(path: Path) -> bool:
    listed = is_manifest(path) or is_datadir(path) or any((path / n).is_file() for n in MANIFESTS)
    return listed or any(path.glob("**/[!.]*.trans.txt"))


def _recordings(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise WerflowError(f"{path}: no such file or folder.")
    if not (found := [audio for audio, _ in find_recordings(path)]):
        raise WerflowError(f"{path}: no wav.scp here, and no audio files.")
    return found


def _with_files_beside(bare: Sequence[Segment], faults: dict[str, str]) -> Iterator[Segment]:
    @cache
    def transcripts(folder: Path) -> dict[str, Path | None]:
        return {audio.stem: text for audio, text in pair_files(str(folder), os.listdir(folder))}

    for each in bare:
        audio = Path(str(each.audio))
        try:
            if not (file := transcripts(audio.parent).get(audio.stem)):
                raise WerflowError(f"no .txt, .lab or .TextGrid file is beside {audio}. Add one.")
            yield from list(read_utterances(audio, each.id, each.speaker, file, ()))
        except WerflowError as error:
            faults[each.id] = str(error)
            yield each


def read_transcribed(
    given: Sequence[str | Path], speakers: str, texts: Sequence[str] | None = None
) -> Transcribed:
    """Datasets in the order given, then all bare files. `texts` are those files', one each."""
    check_request(given, speakers)
    problems, sets, files = Problems(), [], []
    for path in (Path(each).expanduser() for each in given):
        with problems.collect():
            if _is_dataset(path):
                sets.append(Speech(read_dataset(str(path), problems)))
            else:
                files += _recordings(path)
    faults = {key: message for message, key in problems.culprits.items()}
    (fatal := Problems()).take(problems, lambda culprit: not culprit)
    fatal.raise_errors()
    bare = bare_files(files, speakers).utterances
    if texts is None:
        sets.append(Speech(list(_with_files_beside(bare, faults))))
    elif sets or len(texts) != len(bare):
        raise WerflowError(
            f"give one text for each audio file or array, not {len(texts)} for {len(bare)}. A "
            "dataset has its own."
        )
    else:
        pairs = zip(bare, map(single_spaced, texts), strict=True)
        sets.append(Speech([replace(each, text=text) for each, text in pairs]))
    check_distinct(sets, fatal)
    fatal.raise_errors()
    every = (each for speech in sets for each in speech.utterances)
    return Transcribed([replace(u, text=None) if u.id in faults else u for u in every], faults)
