"""The settings of the recogniser's stages, which a config gives and an export records."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Section(BaseModel):
    """Immutable, and strict about unknown keys. A field's docstring is its entry in the manual."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


class Segmentation(Section):
    """How a long utterance is cut into its stretches of speech. Times are in seconds."""

    longest_whole: float = Field(default=60, gt=0)
    """An utterance of up to this length is decoded as it is."""
    threshold: float = Field(default=0.2, ge=0, lt=1)
    """The probability from which the VAD takes a frame for speech. It is low, since the search
    can pass over noise, but cannot recover speech that was left out."""
    pause: float = Field(default=0.8, gt=0)
    """This long without speech always ends a stretch."""
    margin: float = Field(default=0.3, ge=0)
    """Kept at each end of a stretch, as context for the network and for CMVN."""
    lead: float = Field(default=0.1, ge=0)
    """How much of the first margin is searched. The VAD is late to find a word's start."""
    trail: float = Field(default=0.03, ge=0)
    """How much of the last margin is searched. Noise in the rest could be taken for words."""
    longest: float = Field(default=25, ge=2)
    """Speech that goes on for longer is cut where it is most like a pause."""

    def cuts(self, seconds: float) -> bool:
        """Whether an utterance is long. It goes by whole frames, as the planner counts them."""
        return round(100 * seconds) > 100 * self.longest_whole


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
    cmvn: Literal["speaker", "utterance", "running", "none"] = "speaker"
    """Whose mean is subtracted. For `kaldi` features, `speaker` uses `cmvn.scp` if there is one.
    `running` is the utterance's so far, which pauses and level do not affect. It is for `fbank`,
    and makes the default `deltas` and `dither` 0."""
    norm_vars: bool = False
    """Divide by the standard deviation too."""
    deltas: int = Field(default=2, ge=0, le=4)
    """Order of the differences that are appended."""

    @model_validator(mode="before")
    @classmethod
    def _left_raw(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("type") in ("waveform", "encoder"):
            return {"cmvn": "none", "deltas": 0, **given}
        if isinstance(given, dict) and given.get("cmvn") == "running":
            return {"dither": 0, "deltas": 0, **given}
        return given

    @model_validator(mode="after")
    def _running_on_a_filterbank(self) -> Self:
        if self.cmvn == "running" and (self.type != "fbank" or self.deltas or self.norm_vars):
            raise ValueError("`cmvn: running` needs `type: fbank`, with no deltas or norm_vars.")
        return self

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
    def rate(self) -> int:
        """The sample rate, once the planner has settled it."""
        assert self.sample_rate
        return self.sample_rate

    @property
    def bins(self) -> int:
        return self.mel_bins or (40 if self.type == "fbank" else 23)


class Decode(Section):
    beam: float = Field(default=13, gt=0)
    """The search beam."""
    lattice_beam: float = Field(default=8, gt=0)
    """The lattice beam."""
    acoustic_scale: float = Field(default=0.1, gt=0)
    """The scale of the acoustic scores during the search."""
    min_active: int = Field(default=200, ge=0)
    """The fewest active states."""
    max_active: int = Field(default=7000, ge=2, lt=2**31)
    """The most active states."""
    max_mem: int = Field(default=50_000_000, ge=1, lt=2**31)
    """Bytes for lattice determinisation."""

    @model_validator(mode="after")
    def _active_range(self) -> Self:
        if self.min_active > self.max_active:
            raise ValueError("min_active is above max_active.")
        return self
