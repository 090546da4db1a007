"""Where a corpus's folder keeps its datasets, and where their audio is."""

import os
from collections.abc import Sequence
from pathlib import Path

from werflow.common.errors import Problems, WerflowError
from werflow.config.data import Part
from werflow.corpus.audio import AUDIO_ENDINGS, Address, is_command
from werflow.corpus.columns import name_words
from werflow.corpus.datasets import is_datadir, is_listed
from werflow.corpus.inputs import MANIFEST_ENDINGS, is_manifest
from werflow.corpus.sheets import read_rows
from werflow.corpus.shell import Shell
from werflow.corpus.subsets import by_part, usual_name
from werflow_runtime.segments import Segment

SAMPLE = 50  # utterances that show where relative paths start


def _inside(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__")))


def unwrapped(path: Path) -> Path:
    """The corpus itself, past folders that hold nothing but the next, as cv-corpus-17.0/en does."""
    while path.is_dir() and not is_datadir(path):
        inside = _inside(path)
        folders = [entry for entry in inside if entry.is_dir()]
        data = (
            *AUDIO_ENDINGS,
            ".eaf",
            *(ending for ending in MANIFEST_ENDINGS if ending != ".json"),
        )
        listed = any(
            e.name.lower().endswith(data) or usual_name(e.name) for e in inside if e.is_file()
        )
        if len(folders) != 1 or listed:
            break
        path = folders[0]
    return path


def stem(path: Path) -> str:
    """A folder's name, or a file's without its endings."""
    return path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem


def _is_dataset(path: Path) -> bool:
    """Whether this is a folder, or a sheet that lists some audio."""
    if path.is_dir():
        return True
    try:
        listing = is_manifest(path) or path.suffix.lower() == ".txt"
        return listing and any(row["path"] for _, row in read_rows(path, Problems()))
    except WerflowError:
        return path.suffix.lower() not in (".txt", ".json")  # reading it will say what is wrong


def _without_copies(datasets: Sequence[Path]) -> list[Path]:
    """Of one part's datasets, those that are not another view of the same speech."""
    sheets = [path for path in datasets if path.is_file()]
    # lhotse keeps recordings, supervisions and cuts side by side.
    for kind in ("cuts", "supervisions"):
        sheets = [path for path in sheets if kind in name_words(path.name)] or sheets
    distinct = list({stem(path): path for path in (sheets or datasets)[::-1]}.values())[::-1]
    if sheets or any(map(is_datadir, distinct)):  # as Kaldi's train_10k is a subset of train
        plain = [path for path in distinct if stem(path).lower() == usual_name(stem(path))]
        return plain[:1] or distinct
    return distinct


def _parts_in(folder: Path) -> dict[Part, list[Path]]:
    named = {p.name: p for p in _inside(folder) if usual_name(stem(p)) and _is_dataset(p)}
    parts = {
        part: _without_copies([named[name] for name in names])
        for part, names in by_part(named).items()
    }
    return parts if "train" in parts and len(parts) > 1 else {}


def given_parts(corpus: Path) -> dict[Part, list[Path]]:
    """The sheets or folders of a corpus that comes split, by part. Empty for another corpus."""
    if not corpus.is_dir() or is_datadir(corpus):
        return {}
    if parts := _parts_in(corpus):
        folders = all(path.is_dir() and not is_listed(path) for path in parts["train"])
        small_release = len(parts) < 3 and (corpus / "validated.tsv").exists()
        # A list of the whole corpus has the transcripts of train/ and test/, or far more clips.
        return {} if (folders or small_release) and is_listed(corpus) else parts
    below = [parts for path in _inside(corpus) if path.is_dir() and (parts := _parts_in(path))]
    return below[0] if len(below) == 1 and not is_listed(corpus) else {}


def _files_found(audio: str, folder: Path, shell: Shell) -> int:
    source = Address.parse(audio).source
    if is_command(source):
        return len(shell.reads(source, str(folder)).files)
    return any(os.path.isfile(folder / f"{source}{ending}") for ending in ("", *AUDIO_ENDINGS))


def find_base(utterances: Sequence[Segment], path: Path, target: Path) -> Path:
    """The folder where a dataset's relative paths start. `target` is the working folder to be."""
    sample = [u.audio for u in utterances[:: len(utterances) // SAMPLE + 1] if u.audio]
    folder, shell = path if path.is_dir() else path.parent, Shell()
    below = [entry for entry in _inside(folder) if entry.is_dir()][:SAMPLE]
    below += [entry for inner in below for entry in inner.glob("*/") if usual_name(entry.name)]
    # train/ and test/ may both have a 001.wav.
    own_part = [e for e in below if len(by_part([e.name, stem(path)])) == 1 and usual_name(e.name)]
    places = [target, Path.cwd(), folder, *folder.parents, *own_part, *below]
    counts = {place: sum(_files_found(audio, place, shell) for audio in sample) for place in places}
    best = max(counts, key=counts.__getitem__)
    if sample and not counts[best] and not is_command(sample[0]):
        raise WerflowError(
            f"{path}: its audio is not found, such as {sample[0]}. Run this command in the folder "
            "where those paths start, or write them in full."
        )
    return best
