"""CMU's AN4: spelled names, addresses and numbers."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import soundfile

from werflow.common.errors import WerflowError
from werflow.common.files import read_lines
from werflow.corpus.audio import opened
from werflow.tools.recipes.folders import find_root, write_sets
from werflow_runtime.audio import read_samples
from werflow_runtime.segments import Segment

URL = "https://github.com/cmusphinx/an4/archive/b567d132f43304e70a2b2eca6077f22255311812.tar.gz"
# AN4 has no dev set, so these are taken out of the training set.
DEV_SPEAKERS = ("fejs", "flmm2", "fsrb", "mcel", "mdmc", "mfaa", "mjhp", "mmdg", "mrcb", "mskh")
COPIED = ("etc/an4.dic", "etc/an4.lm", "LICENSE")
MAKES = ("audio", "data", "an4.dic", "an4.lm", "LICENSE")

_FOLDERS = {"train": "an4_clstk", "test": "an4test_clstk"}
_LINE = re.compile(r"(?P<text>.*)\((?P<name>(?P<prompt>\w+)-(?P<speaker>\w+)-(?P<take>\w+))\)\s*")


def _to_flac(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with opened(str(source)) as sound:
        soundfile.write(target, read_samples(sound, None, sound.rate).astype("int16"), sound.rate)


def _converted(root: Path, part: str, folder: Path) -> Iterator[Segment]:
    listing = f"etc/an4_{part}.transcription"
    for number, line in read_lines(root / listing):
        if not line.strip():
            continue
        if not (match := _LINE.fullmatch(line)):
            raise WerflowError(f"{listing}:{number}: expected words, then (an251-fash-b) or so.")
        speaker = match["speaker"]
        key = f"{speaker}-{match['prompt']}-{match['take']}"
        audio = f"audio/{speaker}/{key}.flac"
        _to_flac(root / "wav" / _FOLDERS[part] / speaker / f"{match['name']}.wav", folder / audio)
        words = [word for word in match["text"].split() if word not in ("<s>", "</s>")]
        yield Segment(key, speaker, " ".join(words), audio)


def prepare(source: Path, folder: Path) -> None:
    root = find_root(source, ["etc", "wav"], "AN4")
    for name in COPIED:
        shutil.copyfile(root / name, folder / Path(name).name)
    train = list(_converted(root, "train", folder))
    sets = {
        "train": [u for u in train if u.speaker not in DEV_SPEAKERS],
        "dev": [u for u in train if u.speaker in DEV_SPEAKERS],
        "test": list(_converted(root, "test", folder)),
    }
    write_sets(folder, sets)
