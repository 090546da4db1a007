"""An export's `settings.json`: the settings of each stage, and the digest of each file."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from werflow_runtime.calibration import CUES
from werflow_runtime.settings import Decode, Features, Section, Segmentation

FORMAT = 2

Rescorer = Literal["ngram", "neural"]
FileName = Annotated[str, Field(pattern=r"^\w[\w.]*$")]


class Fmllr(Section):
    """Adaptation: LDA by `final.mat`, then a pass with `final.alimdl` and one with `model`."""

    context: int = Field(ge=1)
    """The frames that are spliced on each side."""
    silence: str
    """The silence phones, as Kaldi's programs take them."""
    model: FileName
    graph: FileName


class StoredExample(Section):
    """How the experiment read a stream of Kaldi's features. It is shown to the user, never run."""

    scp: str | None
    pipe: str | None


class FrontEndSettings(Section):
    features: Features
    """With `fmllr`, those that are adapted."""
    fmllr: Fmllr | None = None
    repeated: bool = False
    """Whether an encoder's frames of 20 ms are each given twice."""
    example: StoredExample | None = None


class NetworkSettings(Section):
    output: str
    """The output of `model.safetensors` that is decoded."""
    frame_shift: float = Field(gt=0)
    """The seconds from one of its frames to the next."""
    rounded: bool = True
    """Whether its scores are rounded to 8 bits."""
    libraries: dict[str, str | None] = Field(default_factory=dict)
    """Where each of the user's libraries is in `code.zip`. None for an installed one."""


class Stages(Section):
    """What is known of a recogniser before its weights are tuned on dev."""

    format: Literal[2] = 2
    werflow: str
    """The release that made it."""
    experiment: str
    speakers: Literal["folder"] | None = None
    """The default of `--speakers`. Without one, inputs are read as the workflow reads a set."""
    segmenter: Segmentation | None
    front_ends: dict[str, FrontEndSettings]
    """By feature stream."""
    network: NetworkSettings
    decode: Decode
    rescorers: list[Rescorer]
    mbr: bool
    ignore: list[str]
    """Words that are left out of transcripts."""
    word_bounds: Literal["lexicon", "phones"] | None
    """Whether `word_bounds.int` is Kaldi's `align_lexicon.int` or its `word_boundary.int`."""
    aligning: dict[str, JsonValue] | None = None
    """What `werflow align` needs beside the GMM's files. Recognition does not read it."""


class ExportManifest(Stages):
    lm_weight: float = Field(gt=0)
    penalty: float
    calibration: list[float] | None = Field(default=None, min_length=CUES, max_length=CUES)
    """The weights of the confidences' cues, fitted on dev."""
    bandwidth: float | None = None
    """That of the training speech, in Hz."""
    files: Mapping[FileName, str | None]
    """The SHA-256 of each file. None where that was not recorded."""
    unportable: str | None = None
    """Why `werflow_runtime` cannot run the model, if it cannot."""
