"""How the networks are trained."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from werflow.config.base import Section
from werflow.config.schedule import CountSchedule, DropoutSchedule, RateSchedule

Fraction = Annotated[float, Field(ge=0, lt=1)]

OPTIONS = {
    "sgd": {"momentum", "dampening", "nesterov", "weight_decay"},
    "rmsprop": {"momentum", "alpha", "eps", "centered", "weight_decay"},
    "adam": {"betas", "eps", "amsgrad", "weight_decay"},
    "adamw": {"betas", "eps", "amsgrad", "weight_decay"},
    "muon": {"momentum", "weight_decay"},
}
USUAL_RATE = {"sgd": 0.08, "rmsprop": 0.0004, "adam": 0.001, "adamw": 0.001, "muon": 0.003}


class Optimizer(Section):
    type: Literal["sgd", "rmsprop", "adam", "adamw", "muon"] = "sgd"
    """Options that are left out take PyTorch's defaults. `muon` takes a `momentum` of 0.9."""
    momentum: Fraction | None = None
    """For `sgd`, `rmsprop` and `muon`."""
    dampening: Fraction | None = None
    """For `sgd`."""
    nesterov: bool | None = None
    """For `sgd`."""
    alpha: Fraction | None = None
    """For `rmsprop`."""
    centered: bool | None = None
    """For `rmsprop`."""
    betas: tuple[Fraction, Fraction] | None = None
    """For `adam` and `adamw`."""
    amsgrad: bool | None = None
    """For `adam` and `adamw`."""
    eps: float | None = Field(default=None, gt=0)
    """For all but `sgd`."""
    weight_decay: float | None = Field(default=None, ge=0)
    """For all."""

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        if foreign := sorted(self.options.keys() - OPTIONS[self.type]):
            raise ValueError(f"{self.type} has no option {', '.join(foreign)}.")
        if self.nesterov and (not self.momentum or self.dampening):
            raise ValueError("nesterov needs momentum and no dampening.")
        return self

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(exclude={"type"}, exclude_none=True)


class SpecAugment(Section):
    time_masks: int = Field(default=0, ge=0, le=100)
    """Runs of frames hidden in each training utterance, drawn anew each epoch."""
    time_spacing: int | None = Field(default=None, ge=1)
    """Hide a further run for every so many frames, which suits utterances of any length."""
    time_width: int = Field(default=20, ge=1, le=10000)
    """The most frames in one run."""
    time_share: float = Field(default=0.2, gt=0, le=1)
    """The largest share of an utterance in one run."""
    feature_masks: int = Field(default=0, ge=0, le=100)
    """Runs of bins hidden in each utterance, and in their deltas. Waveforms get none."""
    feature_width: int = Field(default=8, ge=1, le=10000)
    """The most bins in one run."""
    warp: float = Field(default=0, ge=0, le=0.5)
    """Each utterance's frequencies are scaled by up to this share, in `fbank` streams."""

    @property
    def active(self) -> bool:
        return bool(self.time_masks or self.time_spacing or self.feature_masks or self.warp)


class Corrupt(Section):
    share: float = Field(default=0, ge=0, le=1)
    """The share of training utterances that get random noise, babble, echo and channels."""
    pauses: float = Field(default=0, ge=0, le=1)
    """The share that get silence or faint noise at their ends, under LF-MMI or CTC. A few
    utterances of noise alone are added with them."""
    noise: list[str] = Field(default_factory=list)
    """Folders of your own recordings of noise, from which half of the noises then come."""
    rooms: list[str] = Field(default_factory=list)
    """Folders of room impulse responses, from which half of the rooms then come."""

    @property
    def active(self) -> bool:
        return bool(self.share or self.pauses)


class NetworkTraining(Section):
    optimizer: Optimizer = Optimizer()
    """A type alone, or a type with options."""
    lr: RateSchedule | None = None
    """The rate, or a schedule, which turns halving off. Default: the preset's or optimizer's."""
    halving_factor: float = Field(default=0.5, gt=0, le=1)
    """The rate is multiplied by this when a validation improves too little."""
    improvement_threshold: float = 0.001
    """Too little: the relative fall of the dev metric is under this."""
    dropout: DropoutSchedule | list[DropoutSchedule] | None = None
    """A rate or schedule, or one per layer, in place of the model's. Softmax layers keep none."""
    freeze: bool = False
    """Keep the weights and batch-norm statistics as they are."""
    frozen_epochs: int = Field(default=0, ge=0)
    """The same, for just the first epochs."""
    pretrained: str | None = None
    """A `model.safetensors` or checkpoint whose network of the same name gives the start."""

    @property
    def rate(self) -> float | str:
        return USUAL_RATE[self.optimizer.type] if self.lr is None else self.lr

    def frozen_in(self, epoch: int) -> bool:
        return self.freeze or epoch <= self.frozen_epochs


class Train(NetworkTraining):
    epochs: int = Field(default=8, ge=1, le=10000)
    """Passes over the training sets."""
    batch_size: CountSchedule = 128
    """Frames, or utterances for a sequence model. May be a schedule."""
    accumulate: int = Field(default=1, ge=1, le=1024)
    """Batches whose gradients make one step, where a larger batch would not fit in memory."""
    max_length: CountSchedule = 1000
    """Sequence models but CTC split utterances over 1.25 times this. Frames, or a schedule."""
    start_length: int | None = Field(default=None, ge=1)
    """The first epoch's limit, which then grows up to `max_length`."""
    length_growth: float = Field(default=2, ge=1, le=100)
    """The factor by which `start_length` grows each epoch."""
    decay: Literal["halving", "cosine", "none"] = "halving"
    """How the rate falls. `cosine` depends on `epochs`, so changing that retrains."""
    warmup: float = Field(default=0, ge=0)
    """Epochs over which the rate rises from zero."""
    clip: float | None = Field(default=None, gt=0)
    """The largest gradient norm."""
    label_smoothing: Fraction = 0
    """The share of each `cost_nll` target that is spread over all labels, in training only."""
    spec_augment: SpecAugment = SpecAugment()
    """Masks on the training features. Default: none."""
    corrupt: Corrupt = Corrupt()
    """Changes to `features`, drawn anew each epoch. They need `cmvn: running`. Default: none."""
    patience: int | None = Field(default=None, ge=1)
    """Stop after this many validations without a best dev metric: the error, or LF-MMI's loss."""
    average: int = Field(default=1, ge=1)
    """Decode the mean of this many checkpoints: those with the best dev metric, or under LF-MMI
    with a cosine decay and no `patience`, the last."""
    validations: int = Field(default=1, ge=1)
    """Validations per epoch, at most one per chunk."""
    threads: int = Field(default=8, ge=1)
    """The most CPU threads for one training job. Lower it to train experiments side by side."""
    devices: int = Field(default=1, ge=1, le=64)
    """GPUs of one host, or CPU processes, that share each batch of one model."""
    nodes: int = Field(default=1, ge=1, le=64)
    """Slurm nodes that train one model, each with `devices`. Elsewhere one host runs them all."""
    precision: Literal["fp32", "tf32", "bf16", "auto"] = "fp32"
    """Of training's matrix products. `tf32` needs a GPU to differ. Weights stay in fp32.
    `auto` is `bf16` on a processor that has instructions for it."""
    cuda_graphs: bool | None = None
    """Replay the steps as CUDA graphs, which is much faster on a GPU. Default: on one device,
    without `accumulate` or a class of your own."""
    networks: dict[str, NetworkTraining] = Field(default_factory=dict)
    """Per network: `optimizer` to `pretrained` above, in place of the common value."""

    @property
    def steps_alone(self) -> bool:
        """Whether each step is one batch on one device, which is all that a CUDA graph replays."""
        return self.accumulate == self.devices == self.nodes == 1

    @model_validator(mode="after")
    def _graphs_fit(self) -> Self:
        if self.cuda_graphs and not self.steps_alone:
            raise ValueError(
                "cuda_graphs is for one device and whole steps. Turn it off, or set accumulate, "
                "devices and nodes to 1."
            )
        return self

    def of(self, network: str) -> NetworkTraining:
        """The common settings, overlaid with one network's own."""
        values = {key: getattr(self, key) for key in NetworkTraining.model_fields}
        if overrides := self.networks.get(network):
            if (
                "optimizer" in overrides.model_fields_set
                and overrides.optimizer.type != self.optimizer.type
            ):
                values["lr"] = None
            values |= {key: getattr(overrides, key) for key in overrides.model_fields_set}
        return NetworkTraining.model_construct(**values)
