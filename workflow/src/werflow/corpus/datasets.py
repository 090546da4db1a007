"""Reading a dataset of any kind."""

from operator import attrgetter
from pathlib import Path

from werflow.corpus.datadir import read_columns, read_datadir
from werflow.corpus.manifest import read_manifest
from werflow.corpus.utterance import Utterance, single_spaced
from werflow.errors import Problems, WerflowError

KALDI_LISTS = ("wav.scp", "feats.scp", "text", "utt2spk")


def _read_librispeech(transcripts: list[Path], problems: Problems) -> list[Utterance]:
    utterances: dict[str, Utterance] = {}
    for path in transcripts:
        name = str(path)
        folder = name.removesuffix(path.name)
        for key, number, text in read_columns(path, problems):
            place, audio = f"{name}:{number}", f"{folder}{key}.flac"
            if key in utterances:
                problems.error(f"{place}: {key!r} is at {utterances[key].place} too.", "duplicates")
            # As in Kaldi's recipe, a reader's chapter is the unit of adaptation.
            speaker = key.rpartition("-")[0] or key
            utterances[key] = Utterance(key, speaker, single_spaced(text), audio, None, place)
    return list(utterances.values())


def has_only_features(location: str) -> bool:
    return (Path(location) / "feats.scp").exists() and not (Path(location) / "wav.scp").exists()


def read_dataset(location: str, problems: Problems, audio: bool = True) -> list[Utterance]:
    """The utterances in order of id, whatever the order of the files' lines."""
    path = Path(location).expanduser()
    if path.is_file():
        utterances = read_manifest(path, problems)
    elif not path.is_dir():
        raise WerflowError(f"{path}: no such dataset. Relative paths start at the working folder.")
    elif any((path / name).exists() for name in KALDI_LISTS):
        utterances = read_datadir(path, problems, audio)
    elif transcripts := sorted(path.glob("**/[!.]*.trans.txt")):
        utterances = _read_librispeech(transcripts, problems)
    else:
        raise WerflowError(
            f"{path}: expected a Kaldi data directory (wav.scp or feats.scp), a LibriSpeech "
            "folder, or a manifest."
        )
    if not utterances:
        raise WerflowError(f"{path}: the dataset has no utterances.")
    for odd in (u for u in utterances if not u.id.isprintable()):
        problems.error(f"{path}: the id {odd.id!r} holds an invisible character.", f"{path} ids")
    return sorted(utterances, key=attrgetter("id"))
