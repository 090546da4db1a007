"""Datasets, their roles, and the streams of features and labels made from them."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from werflow.config.base import Name, Section
from werflow_runtime.settings import Features as Features

MAIN_STREAM = "features"

Names = Annotated[list[Name], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


def language_code(given: Any) -> str:
    """A language's code in its usual letter case.

    >>> language_code("pt_br"), language_code(False)
    ('pt-BR', 'no')
    """
    code = "no" if given is False else str(given).strip()  # YAML takes Norwegian's for false
    if not re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8})*", code):
        raise ValueError(f"expected a language's ISO 639 code, such as en or pt-BR, not {given!r}.")
    language, *others = re.split("[-_]", code.lower())
    return "-".join([language, *(x.title() if len(x) == 4 else x.upper() for x in others)])


Language = Annotated[str, BeforeValidator(language_code)]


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
    subset: Texts = Field(default_factory=list)
    """Take just what the corpus calls so, in a `split` column or by a folder such as `Train`."""
    part: Literal[Part, "untranscribed"] | None = None
    """Take just this part of it, as `split` deals them, or just what has no transcript."""
    share: float = Field(default=1, gt=0, le=1)
    """Take about this share of its utterances. A larger share includes a smaller one."""
    base: str | None = None
    """Where the relative paths of its audio start, and its commands run. Default: here."""
    channel: int | None = Field(default=None, ge=0, lt=64)
    """The channel to read, counted from 0. Default: the mean of all."""
    tiers: Texts = Field(default_factory=list)
    """The tiers that hold speech, by name, ELAN type or as in `tx@*`. Default: all but notes."""
    reads: Texts | None = None
    """Files, folders or patterns that its commands and pipes read without naming them."""
    leave_out: Annotated[Literal["unusable"] | list[str], BeforeValidator(_ids)] = Field(
        default_factory=list
    )
    """Ids to leave out; or, for a training set, `unusable`: those with faulty audio or text."""
    only: Texts = Field(default_factory=list)
    """Take just these ids, so that a dev or test set stays the same while its corpus grows."""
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
    untranscribed: Names = Field(default_factory=list)
    """Sets of audio that a teacher labels, to be trained on too. Any text is ignored."""

    @property
    def learnt_from(self) -> list[str]:
        return [*self.train, *self.untranscribed]


class Labelling(Section):
    min_confidence: float | None = Field(default=None, ge=0, le=1)
    """A segment is left out if the teacher expects less than this share of it to be right.
    Default: two thirds of the teacher's mean confidence on dev, and at most 0.4."""
    rounds: int = Field(default=1, ge=1, le=10)
    """How many students are trained. Each after the first is taught by the one before."""
