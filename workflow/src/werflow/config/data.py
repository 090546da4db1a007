"""Datasets, their roles, and the streams of features and labels made from them."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from werflow.config.base import Name, Section

MAIN_STREAM = "features"

Names = Annotated[list[Name], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


def language_code(given: Any) -> str:
    """
    >>> language_code("pt_br"), language_code(False)
    ('pt-BR', 'no')
    """
    code = "no" if given is False else str(given).strip()  # YAML takes Norwegian's for false
    if not re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8})*", code):
        raise ValueError(f"expected a language's ISO 639 code, such as en or pt-BR, not {given!r}.")
    language, *others = re.split("[-_]", code.lower())
    return "-".join([language, *(x.title() if len(x) == 4 else x.upper() for x in others)])


Language = Annotated[str, BeforeValidator(language_code)]


class Features(Section):
    type: Literal["auto", "mfcc", "fbank", "waveform", "kaldi", "fmllr", "encoder"] = "auto"
    """`kaldi` reads `feats.scp`. `auto` does so with given alignments or no audio, else `mfcc`.
    `fmllr` is what the speaker-adaptive GMM reads, and takes no other key.
    `encoder` is the pretrained encoder's output, and takes only `sample_rate`."""
    sample_rate: int | None = Field(default=None, ge=4000, le=192000)
    """Audio is resampled to this. Default: the training set's commonest rate, at most 16000."""
    mel_bins: int | None = Field(default=None, ge=3, le=128)
    """Default: 23 for `mfcc`, 40 for `fbank`."""
    cepstra: int = Field(default=13, ge=1, le=128)
    """Coefficients kept for `mfcc`."""
    dither: float = Field(default=1.0, ge=0)
    """Noise added to 16-bit samples. It is seeded by the audio, so features are reproducible."""
    cmvn: Literal["speaker", "utterance", "none"] = "speaker"
    """Whose mean is subtracted. For `kaldi` features, `speaker` uses `cmvn.scp` if there is one."""
    norm_vars: bool = False
    """Divide by the standard deviation too."""
    deltas: int = Field(default=2, ge=0, le=4)
    """Order of the differences that are appended."""

    @model_validator(mode="before")
    @classmethod
    def _left_raw(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("type") in ("waveform", "encoder"):
            return {"cmvn": "none", "deltas": 0, **given}
        return given

    @model_validator(mode="after")
    def _enough_bins(self) -> Self:
        if self.type in ("auto", "mfcc") and self.cepstra > self.bins:
            raise ValueError(f"{self.cepstra} cepstra need at least as many mel_bins.")
        return self

    @model_validator(mode="after")
    def _fmllr_alone(self) -> Self:
        if self.type == "fmllr" and (
            keys := self.model_dump(exclude_defaults=True).keys() - {"type"}
        ):
            raise ValueError(
                f"fmllr features are made from the GMM's: set {', '.join(sorted(keys))} under "
                "gmm.features."
            )
        return self

    @model_validator(mode="after")
    def _encoder_alone(self) -> Self:
        if self.type == "encoder" and (self.cmvn != "none" or self.deltas or self.norm_vars):
            raise ValueError("an encoder's output takes no cmvn, norm_vars or deltas.")
        return self

    @property
    def compact(self) -> bool:
        """Whether it is stored in 16 bits a value. Samples, or a user's features, may need more."""
        return self.type in ("mfcc", "fbank", "encoder")

    @property
    def bins(self) -> int:
        return self.mel_bins or (40 if self.type == "fbank" else 23)


class Labels(Section):
    unit: Literal["pdf", "phone"] = "pdf"
    """What each frame's alignment is turned into."""
    counts: str | None = None
    """A Kaldi counts file for the priors. Default: counted on the training sets."""


class Archive(Section):
    scp: str
    """The scp file that lists this stream's matrices."""
    pipe: str | None = None
    """A shell pipeline, from `ark:-` to `ark:-`, that the matrices pass through first."""


def _listed(given: Any) -> Any:
    """YAML takes a name made of digits for a number."""
    values = given if isinstance(given, list) else [given]
    return [str(value) if type(value) is int else value for value in values]


def _ids(given: Any) -> Any:
    return given if given == "unusable" else _listed(given)


Texts = Annotated[list[str], BeforeValidator(_listed)]
Part = Literal["train", "dev", "test"]


class Split(Section):
    by: Literal["speaker", "recording", "utterance"] = "speaker"
    """What stays within one part. An utterance with no speaker goes with its recording."""
    dev: float = Field(default=0.1, ge=0, le=0.45)
    """The chance that each falls in `dev`."""
    test: float = Field(default=0.1, ge=0, le=0.45)
    """The chance that each falls in `test`."""
    seed: int = Field(default=0, ge=0)
    """With the name of each, it alone decides where that falls."""


class Dataset(Section):
    dir: str
    """A Kaldi data directory, a manifest or sheet, or a folder of audio and transcripts."""
    part: Part | None = None
    """Take just this part of it, as `split` deals them."""
    base: str | None = None
    """Where the relative paths of its audio start, and its commands run. Default: here."""
    channel: int | None = Field(default=None, ge=0, lt=64)
    """The channel to read, counted from 0. Default: the mean of all."""
    tiers: Texts = Field(default_factory=list)
    """The tiers of its TextGrids that hold speech. Default: all but phones and notes."""
    reads: Texts | None = None
    """Files, folders or patterns that its commands and pipes read without naming them."""
    leave_out: Annotated[Literal["unusable"] | list[str], BeforeValidator(_ids)] = Field(
        default_factory=list
    )
    """Ids to leave out; or, for a training set, `unusable`: those with faulty audio or text."""
    alignments: str | dict[Name, str] | None = None
    """A Kaldi alignment directory (`ali.*.gz`, `final.mdl`), or one for each label stream."""
    chunks: int | None = Field(default=None, ge=1, le=10000)
    """Jobs per epoch for a training set, else per forward pass and decoding. Default: by size."""
    archives: dict[Name, Archive] = Field(default_factory=dict)
    """Where each `kaldi` feature stream is. Default: the directory's `feats.scp`."""
    graph: str | None = None
    """A decoding graph for this set alone."""

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, given: Any) -> Any:
        return {"dir": given} if isinstance(given, str) else given


class Use(Section):
    train: Names = Field(default=["train"], min_length=1)
    """Sets to train on."""
    dev: Names = Field(default=["dev"], min_length=1)
    """Sets that steer the rate and choose the epoch, LM weight and penalty."""
    test: Names | None = None
    """Sets that are only decoded and scored. Default: `test`, if there is one."""
