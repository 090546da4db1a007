"""The files of an exported model: one folder with all that `transcribe` and `align` need."""

import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field

from werflow import __version__
from werflow.common.files import read_json, write_json
from werflow.config.base import Section
from werflow.config.data import Features
from werflow.config.recognition import Decode
from werflow.corpus.normalise import Spelling
from werflow.lang.phones import Phones

FORMAT = 1
FILES = {
    "settings": "settings.json",
    "model": "model.safetensors",
    "transitions": "final.mdl",
    "graph": "HCLG.fst",
    "words": "words.txt",
    "word_bounds": "word_bounds.int",
    "code": "code.zip",
    "transform": "final.mat",
    "unadapted": "final.alimdl",
    "old_lm": "G.fst",
    "new_lm": "G.carpa",
    "encoder": "encoder.safetensors",
    "neural_lm": "neural_lm.zip",
    "gmm": "gmm.mdl",
    "gmm_graph": "gmm.fst",
    "gmm_tree": "gmm.tree",
    "lexicon": "lexicon.txt",
    "g2p": "g2p.npz",
}
OWN_GMM = ("gmm", "gmm_graph")
ALIGNING = ("gmm", "gmm_tree", "lexicon", "g2p")


class Example(Section):
    """How the experiment read a `kaldi` stream. It is shown to the user, and never run."""

    scp: str | None
    pipe: str | None


class Fmllr(Section):
    context: int = Field(ge=1)
    phones: Phones


class Aligning(Section):
    """What the last GMM needs beside its files, to align new speech."""

    features: Features
    context: int = Field(ge=0)
    phones: Phones
    spelling: Spelling | None = None


class ExportSettings(Section):
    """What is known of an export before the weights are tuned."""

    format: int = FORMAT
    werflow: str = __version__
    experiment: str
    output: str
    decode: Decode
    ignore: list[str]
    mbr: bool
    rescore: bool
    fmllr: Fmllr | None
    word_bounds: Literal["lexicon", "phones"] | None
    libraries: dict[str, str | None]
    """Each user's library's file in `code.zip`. None for an installed one."""
    archives: dict[str, Example]
    frame_shift: float = Field(default=0.01, gt=0)
    """Seconds for each frame of the decoded output."""
    own_gmm: bool = False
    """Whether fMLLR's GMM has another HMM than the network, and so files of its own."""
    neural_lm: bool = False
    encoder_frame_ms: Literal[10, 20] | None = None
    """None if there is no pretrained encoder."""
    rounded_scores: bool = False
    """Whether the workflow decoded packed scores, which transcribing then repeats."""
    aligning: Aligning | None = None


class Settings(ExportSettings):
    lm_weight: float = Field(gt=0)
    penalty: float


def write_export(
    settings: ExportSettings,
    weights: Path,
    sources: Mapping[str, Path | None],
    code: Mapping[str, Path],
    out: Mapping[str, Path],
) -> None:
    """`sources` and `out` have the keys of `FILES`. A file with no source is left empty.

    `code` has the members of `code.zip`, and `weights` is what `tune_weights` wrote.
    """
    for name in FILES.keys() - {"settings", "code"}:
        if source := sources.get(name):
            shutil.copyfile(source, out[name])
        else:
            out[name].touch()
    with zipfile.ZipFile(out["code"], "w") as archive:
        for name, path in sorted(code.items()):
            # A bare ZipInfo has a fixed date, so the same code gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), path.read_bytes())
    tuned = read_json(weights)
    chosen = {key: tuned[key] for key in ("lm_weight", "penalty")}
    write_json(out["settings"], settings.model_dump(mode="json") | chosen)
