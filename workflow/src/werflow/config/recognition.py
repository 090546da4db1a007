"""The GMM stages, decoding and scoring."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from werflow.config.base import Section
from werflow.config.data import Features
from werflow_runtime.settings import Decode as Decode


class GmmStage(Section):
    iterations: int = Field(default=30, ge=2, le=200)
    """Re-estimation passes."""
    gaussians: int | None = Field(default=None, ge=1)
    """The total to reach. Default: by the amount of speech."""


class TreeStage(GmmStage):
    iterations: int = Field(default=20, ge=2, le=200)
    """Re-estimation passes."""
    leaves: int | None = Field(default=None, ge=1)
    """The most tied states. Default: by the amount of speech."""


class LdaStage(TreeStage):
    context: int = Field(default=3, ge=1, le=20)
    """Frames spliced on each side, in place of the deltas."""
    dim: int = Field(default=40, ge=1, le=500)
    """The most dimensions kept."""


class GmmSettings(Section):
    last: Literal["tri", "lda", "sat"] | None = None
    """The stage that aligns and makes the graph. Default: `sat` with `fmllr`, else `tri`."""
    features: Features = Features()
    """The GMMs' own features, with the keys of `features`."""
    mono: GmmStage = GmmStage()
    """The monophone stage."""
    tri: TreeStage = TreeStage()
    """The tied-triphone stage."""
    lda: LdaStage = LdaStage()
    """The stage after `tri`: LDA and MLLT."""
    sat: TreeStage = TreeStage()
    """The stage after `lda`: speaker-adaptive training."""
    one_job_hours: float = Field(default=100, gt=0)
    """With over twice this much speech, the last stage takes this much, then all in many jobs."""
    pronunciations: bool = False
    """Weight pronunciations, and silence after each, by their counts in the training speech."""
    position_dependent: bool = True
    """Tell apart a phone at the start, inside and end of a word."""
    decode: bool = True
    """Report the GMM's own WER too."""
    search: Decode | None = None
    """The search for that WER, with the keys of `decode`. Default: `decode` itself."""


class Lfmmi(Section):
    leaves: int | None = Field(default=None, ge=1)
    """The pdfs of the chain tree, if the speech has so many. Default: as many as gain enough."""
    lm_states: int = Field(default=100, ge=0, le=100_000)
    """Histories of two or three phones in the denominator's LM, beside all those of one."""
    dir: str | None = None
    """With a given `graph`: the chain `tree` and `final.mdl`. Default: the folder above it."""


class ScoreSettings(Section):
    lm_weights: list[Annotated[float, Field(gt=0)]] = Field(
        default=[2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 21, 24, 28], min_length=1
    )
    """LM weights tried on dev."""
    penalties: list[float] = Field(default=[-2, -1, -0.5, 0, 0.5, 1, 2], min_length=1)
    """Word insertion penalties tried on dev."""
    mbr: bool = False
    """Take the words with the fewest expected errors, in place of the best path."""
    ignore: Annotated[list[str], AfterValidator(lambda words: " ".join(words).split())] = Field(
        default=["<sil>", "!SIL", "<unk>", "<UNK>", "<noise>", "<NOISE>", "<SPOKEN_NOISE>"]
    )
    """Words dropped from references and hypotheses."""
    map: str | None = None
    """A file that maps words or phones before scoring, such as TIMIT's `phones.60-48-39.map`."""
    unit: Literal["word", "character"] = "word"
    """What is counted. `character` gives `%CER` lines."""
    characters: bool | None = None
    """Give the CER beside the WER, and tune on both. Default: where letters spell the words."""
    fold_case: bool = False
    """Ignore letter case."""
