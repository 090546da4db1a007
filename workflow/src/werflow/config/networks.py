"""The options of every kind of network. A class here with a `type` is that kind's registration."""

import re
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, Union, get_args

from pydantic import (
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from werflow.config.base import Section

LABEL_SIZE = re.compile(r"\bN_out_(\w+)")


class PerLayer(WrapValidator):
    """Marks an option as per-layer, with one message in place of one per member of its union."""

    def __init__(self, expected: str) -> None:
        def check(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
            try:
                return handler(value)
            except ValidationError:
                raise ValueError(
                    f"expected {expected}, or a list with one per layer; got {value!r}"
                ) from None

        super().__init__(check)


Size = PositiveInt | Annotated[str, Field(pattern=r"^N_out_\w+$")]
Rate = Annotated[float, Field(ge=0, lt=1)]
Pointwise = Literal["relu", "tanh", "sigmoid", "leaky_relu", "elu", "selu", "hardtanh", "linear"]
Activation = Literal[Pointwise, "softmax"]

Sizes = Annotated[Size | list[Size], PerLayer("a positive integer or N_out_LABEL")]
Counts = Annotated[PositiveInt | list[PositiveInt], PerLayer("a positive integer")]
Rates = Annotated[Rate | list[Rate], PerLayer("a rate from 0 to below 1")]
Flags = Annotated[bool | list[bool], PerLayer("true or false")]
Activations = Annotated[
    Activation | list[Activation], PerLayer(f"one of {', '.join(get_args(Activation))}")
]
Pointwises = Annotated[
    Pointwise | list[Pointwise], PerLayer(f"one of {', '.join(get_args(Pointwise))}")
]


class NetworkOptions(Section):
    """What the model graph needs to know about a network without building it."""

    implementation: ClassVar[str]
    """`module:Class` under `werflow.models`, imported only when a model is built."""
    reads_sequences: ClassVar[bool] = False

    type: str

    @property
    def is_sequential(self) -> bool:
        """Whether the network needs whole utterances rather than shuffled frames."""
        return self.reads_sequences

    @property
    def subsampling_factor(self) -> int:
        """The input frames for each output frame."""
        return 1

    @property
    def label_streams(self) -> set[str]:
        """The labels that the options name as `N_out_LABEL`."""
        return set(LABEL_SIZE.findall(str(getattr(self, "size", ""))))

    def with_label_sizes(self, sizes: dict[str, int]) -> Self:
        """A copy in which every `N_out_LABEL` is a number."""
        if not self.label_streams:
            return self
        return self.model_validate(_fill_in(self.model_dump(), sizes))


def _fill_in(value: Any, sizes: dict[str, int]) -> Any:
    if isinstance(value, dict):
        return {key: _fill_in(item, sizes) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill_in(item, sizes) for item in value]
    if isinstance(value, str):
        return LABEL_SIZE.sub(lambda match: str(sizes[match[1]]), value)
    return value


class LayeredOptions(NetworkOptions):
    """A stack of layers. A per-layer option is one value for all, or a list."""

    layers: PositiveInt | None = None
    """Number of layers; by default the length of the per-layer lists, or 1."""
    dropout: Rates = 0.0
    """Dropout rate, per layer."""

    @property
    def depth(self) -> int:
        return self.layers or max(self._list_lengths().values(), default=1)

    def each(self, option: str) -> list[Any]:
        """A per-layer option, as a list with one value per layer."""
        value = getattr(self, option)
        return list(value) if isinstance(value, list) else [value] * self.depth

    def _list_lengths(self) -> dict[str, int]:
        return {
            name: len(value)
            for name, field in type(self).model_fields.items()
            if any(isinstance(mark, PerLayer) for mark in field.metadata)
            and isinstance(value := getattr(self, name), list)
        }

    @model_validator(mode="after")
    def _lists_agree(self) -> Self:
        lengths = self._list_lengths()
        if any(length != self.depth or not length for length in lengths.values()):
            counts = [f"layers is {self.layers}"] if self.layers else []
            counts += [f"{name} lists {length}" for name, length in lengths.items()]
            raise ValueError(
                f"a per-layer list needs one value for each layer, but {', '.join(counts)}"
            )
        return self


class NormedOptions(LayeredOptions):
    """A stack with optional norms on its input and in each layer."""

    batch_norm: Flags = False
    """Batch norm, per layer."""
    layer_norm: Flags = False
    """Layer norm, per layer."""
    input_batch_norm: bool = False
    """Batch norm on the network's input."""
    input_layer_norm: bool = False
    """Layer norm on the network's input."""


class MlpOptions(NormedOptions):
    """Fully connected layers."""

    implementation = "mlp:Mlp"

    type: Literal["mlp"] = "mlp"
    size: Sizes
    """Units, per layer."""
    activation: Activations = "relu"
    """Activation, per layer; `softmax` gives log-probabilities."""


class RecurrentOptions(NormedOptions):
    """The stack that the hand-written cells share."""

    reads_sequences = True

    size: Sizes
    """Units in each direction, per layer."""
    activation: Pointwises = "relu"
    """Activation of the candidate state, per layer."""
    batch_norm: Flags = True
    """Batch norm on the input projections, per layer."""
    bidirectional: bool = False
    """Also run backwards in time, with the same weights; doubles the output."""
    orthogonal: bool = True
    """Start the recurrent weights orthogonal."""


class RnnOptions(RecurrentOptions):
    """A recurrent network without gates."""

    implementation = "recurrent.rnn:Rnn"

    type: Literal["rnn"] = "rnn"


class LstmOptions(RecurrentOptions):
    """Long short-term memory."""

    implementation = "recurrent.lstm:Lstm"

    type: Literal["lstm"] = "lstm"
    activation: Pointwises = "tanh"
    """Activation of the candidate and of the memory, per layer."""


class GruOptions(RecurrentOptions):
    """Gated recurrent units."""

    implementation = "recurrent.gru:Gru"

    type: Literal["gru"] = "gru"
    activation: Pointwises = "tanh"
    """Activation of the candidate state, per layer."""


class LigruOptions(RecurrentOptions):
    """Light GRU: a GRU without the reset gate."""

    implementation = "recurrent.ligru:Ligru"

    type: Literal["ligru"] = "ligru"


class MinimalGruOptions(RecurrentOptions):
    """A GRU whose update gate is also its reset gate."""

    implementation = "recurrent.gru:MinimalGru"

    type: Literal["minimal_gru"] = "minimal_gru"


class QlstmOptions(LstmOptions):
    """An LSTM over quaternions. Its input is four blocks of equal width: r, i, j and k."""

    implementation = "recurrent.qlstm:Qlstm"

    type: Literal["qlstm"] = "qlstm"  # type: ignore[assignment]
    batch_norm: Flags = False
    """Batch norm on the input projections, per layer."""
    orthogonal: Literal[False] = False
    """Always false: `init` decides how quaternion weights start."""
    init: Literal["quaternion", "unitary", "random"] = "quaternion"
    """Starting weights: Glorot-scaled quaternions, unit quaternions, or uniform positive parts."""


class FusionRnnOptions(RecurrentOptions):
    """A liGRU whose first layer shares its input weights among microphones."""

    implementation = "recurrent.fusion:FusionRnn"

    type: Literal["fusion_rnn"] = "fusion_rnn"
    bidirectional: bool = True
    """Also run backwards in time, with the same weights; doubles the output."""
    microphones: PositiveInt = 1
    """Channels of equal width that are concatenated in the input."""
    fusion: bool = True
    """Fuse the channels in the first layer; otherwise that layer is like the others."""
    fusion_size: PositiveInt | None = None
    """Units of the fusion layer over all microphones; by default each has the first `size`."""
    fusion_activation: Literal["prelu", "leaky_relu", "relu", "tanh"] = "prelu"
    """Activation of each channel's projection."""
    fusion_reduce: Literal["sum", "mean"] = "sum"
    """How the channels are combined."""

    @model_validator(mode="after")
    def _a_unit_each(self) -> Self:
        if self.fusion_size is not None and self.fusion_size < self.microphones:
            raise ValueError(f"fusion_size must be at least microphones ({self.microphones})")
        return self


class SruOptions(LayeredOptions):
    """Simple recurrent units: an element-wise recurrence with a highway connection."""

    implementation = "recurrent.sru:Sru"
    reads_sequences = True

    type: Literal["sru"] = "sru"
    size: Sizes
    """Units in each direction, per layer."""
    activation: Pointwises = "linear"
    """Activation of the memory, per layer."""
    dropout: Rates = 0.0
    """Dropout rate on the memory's output, per layer; the last layer has none."""
    input_dropout: Rate = 0.0
    """Dropout rate on each layer's input, with one mask per utterance."""
    layer_norm: Flags = False
    """Layer norm on the layer's input, per layer."""
    bidirectional: bool = False
    """Also run backwards in time, with other weights; doubles the output."""
    projection: NonNegativeInt = 0
    """Rank of the input weights, where that is below both their sizes; 0 for full rank."""
    weight_norm: bool = False
    """Learn the length of each unit's weights apart from their direction."""
    input_normalized: bool = False
    """The input has unit variance: start the first layer with small weights."""
    skip: bool = True
    """The highway connection from a layer's input to its output."""
    rescale: bool = True
    """Scale the highway and the starting weights so that variance holds through the layers."""
    highway_bias: Annotated[float, Field(le=0)] = 0.0
    """Starting bias of the highway gate; lower lets more of the input through."""


class CudnnOptions(LayeredOptions):
    """PyTorch's own recurrent layers: cuDNN's kernels on a GPU, and PyTorch's on a CPU."""

    implementation = "cudnn:Cudnn"
    reads_sequences = True

    size: Sizes
    """Units in each direction, per layer."""
    dropout: Rates = 0.0
    """Dropout rate on the output, per layer; the last layer has none."""
    bias: bool = True
    """Add biases to the gates."""
    bidirectional: bool = False
    """Also run backwards in time, with other weights; doubles the output."""
    orthogonal: bool = True
    """Start the recurrent weights orthogonal."""


class LstmCudnnOptions(CudnnOptions):
    """`torch.nn.LSTM`."""

    type: Literal["lstm_cudnn"] = "lstm_cudnn"


class GruCudnnOptions(CudnnOptions):
    """`torch.nn.GRU`."""

    type: Literal["gru_cudnn"] = "gru_cudnn"


class RnnCudnnOptions(CudnnOptions):
    """`torch.nn.RNN`."""

    type: Literal["rnn_cudnn"] = "rnn_cudnn"
    activation: Literal["tanh", "relu"] = "tanh"
    """Activation of every layer."""
    orthogonal: bool = False
    """Start the recurrent weights orthogonal."""


class ConvolutionOptions(NormedOptions):
    """Convolutions along each frame's spliced vector."""

    size: Sizes
    """Filters, per layer."""
    kernel: Counts
    """Filter length, per layer."""
    stride: Counts = 1
    """Step between a filter's positions, per layer."""
    pool: Counts = 1
    """Max-pooling length, per layer."""
    activation: Activations = "relu"
    """Activation, per layer."""


class CnnOptions(ConvolutionOptions):
    """One-dimensional convolutions along each frame's spliced vector."""

    implementation = "cnn:Cnn"

    type: Literal["cnn"] = "cnn"


class FrequencyCnnOptions(LayeredOptions):
    """Convolutions over a filterbank's bins and frames, with batch norm and ReLU."""

    implementation = "frequency_cnn:FrequencyCnn"

    type: Literal["frequency_cnn"] = "frequency_cnn"
    frames: PositiveInt = 1
    """How many frames are spliced in the input. Each is a channel."""
    size: Sizes
    """Filters, per layer."""
    kernel: Counts = 3
    """Bins in a filter, per layer."""
    stride: Counts = 1
    """Bins between a filter's positions, per layer."""
    span: Counts = 1
    """Frames in a filter, per layer. It is odd, and centred on the frame."""
    pad: bool = False
    """Add half a kernel of zeros at both ends of the bins."""

    @model_validator(mode="after")
    def _centred(self) -> Self:
        if not all(span % 2 for span in self.each("span")):
            raise ValueError("span must be odd")
        return self

    @property
    def is_sequential(self) -> bool:
        return max(self.each("span")) > 1


class SincnetOptions(ConvolutionOptions):
    """A CNN on raw samples whose first layer learns the edges of band-pass filters."""

    implementation = "sincnet:Sincnet"

    type: Literal["sincnet"] = "sincnet"
    sample_rate: PositiveInt = 16000
    """Samples per second of the audio."""
    min_low_hz: NonNegativeFloat = 50
    """Lowest lower edge of a band."""
    min_band_hz: PositiveFloat = 50
    """Narrowest band."""

    @model_validator(mode="after")
    def _bands_fit(self) -> Self:
        if self.min_low_hz + self.min_band_hz >= self.sample_rate / 2:
            raise ValueError("min_low_hz + min_band_hz must be below half of sample_rate")
        return self


class TdnnfOptions(LayeredOptions):
    """Factorised time-delay layers, with semi-orthogonal bottlenecks and skip connections."""

    implementation = "tdnnf:Tdnnf"
    reads_sequences = True

    type: Literal["tdnnf"] = "tdnnf"
    size: Sizes
    """Units, per layer."""
    bottleneck: Counts = 64
    """Units between the two factors, per layer."""
    dilation: Annotated[
        NonNegativeInt | list[NonNegativeInt], PerLayer("an integer, 0 or more")
    ] = 1
    """How many frames away the layer looks on each side, per layer."""
    bypass: NonNegativeFloat = 0.66
    """Weight of the skip connection around each layer that keeps its width."""


class ConformerOptions(LayeredOptions):
    """Blocks of self-attention and convolution between two half-step feed-forward layers."""

    implementation = "conformer:Conformer"
    reads_sequences = True

    type: Literal["conformer"] = "conformer"
    size: PositiveInt
    """Width of every block; a multiple of twice `heads`."""
    heads: PositiveInt = 4
    """Attention heads."""
    kernel: Counts = 15
    """Frames in the depthwise convolution, per layer."""
    expansion: PositiveInt = 4
    """Width of the feed-forward layers, as a multiple of `size`."""

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.size % (2 * self.heads):
            raise ValueError(f"size ({self.size}) must be a multiple of twice heads ({self.heads})")
        return self


class LogMelOptions(NetworkOptions):
    """Log mel energies of the windows that fit in each frame's raw samples."""

    implementation = "frontends:LogMel"

    type: Literal["log_mel"] = "log_mel"
    filters: PositiveInt = 40
    """Mel filters."""
    window: PositiveInt = 400
    """Samples in a window."""
    shift: PositiveInt = 160
    """Samples between windows."""
    sample_rate: PositiveInt = 16000
    """Samples per second of the audio."""


class ChannelAverageOptions(NetworkOptions):
    """A fixed weighted mean of channels of equal width that are concatenated in the input."""

    implementation = "frontends:ChannelAverage"

    type: Literal["channel_average"] = "channel_average"
    weights: Annotated[list[float], Field(min_length=1)]
    """One weight per channel; they are scaled to sum to 1."""

    @model_validator(mode="after")
    def _can_be_scaled(self) -> Self:
        if sum(self.weights) == 0:
            raise ValueError("weights must not sum to 0")
        return self


class SubsampleOptions(NetworkOptions):
    """One frame of every few, so that what follows runs at a lower frame rate."""

    implementation = "frontends:Subsample"
    reads_sequences = True

    type: Literal["subsample"] = "subsample"
    factor: Annotated[int, Field(ge=1, le=16)] = 3
    """Input frames for each output frame. The middle one is kept."""
    jitter: bool = True
    """In training, keep another of them for each utterance: Kaldi's frame shifts."""

    @property
    def subsampling_factor(self) -> int:
        return self.factor


class MixOptions(NetworkOptions):
    """A learned weighted mean of a frame's equal parts, such as an encoder's layers."""

    implementation = "mix:Mix"

    type: Literal["mix"] = "mix"
    parts: PositiveInt | None = None
    """By default, the number of `encoder.layers`."""
    dropout: Rate = 0.0
    """Dropout rate, on the mean."""


class EncoderTopOptions(NetworkOptions):
    """The pretrained encoder's layers between the last two of `encoder.layers`, to fine-tune."""

    implementation = "encoder_top:EncoderTopLayers"
    reads_sequences = True

    type: Literal["encoder_top"] = "encoder_top"
    architecture: dict[str, JsonValue] = Field(default_factory=dict)
    """Filled in from the encoder's `config.json`."""
    rank: NonNegativeInt = 0
    """Train adapters of this rank beside each matrix (LoRA), and not the layers themselves."""
    checkpointing: bool = False
    """Compute each layer again in the backward pass, which saves memory and costs a third more."""


class CustomOptions(NetworkOptions):
    """Your own `torch.nn.Module`, built from `(options, inp_dim)` and exposing `out_dim`."""

    model_config = ConfigDict(serialize_by_alias=True)
    implementation = "custom:Custom"

    type: Literal["custom"] = "custom"
    library: str
    """A module's name or a .py file, looked for in the working folder first."""
    class_name: str = Field(alias="class")
    """The class in that library."""
    sequential: bool = False
    """Give it padded (time, batch, width) utterances rather than (frames, width)."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Passed to the class as strings, a list joined by commas."""
    files: list[str] = Field(default_factory=list)
    """Files, folders or globs that it reads, but not when it is built and first tried."""
    subsampling: Annotated[int, Field(ge=1, le=16)] = 1
    """A `sequential` class returns one frame for so many, and one for any left over."""

    @model_validator(mode="after")
    def _sees_time(self) -> Self:
        if self.subsampling > 1 and not self.sequential:
            raise ValueError("subsampling needs `sequential: true`")
        return self

    @property
    def subsampling_factor(self) -> int:
        return self.subsampling

    @property
    def is_sequential(self) -> bool:
        return self.sequential

    @property
    def label_streams(self) -> set[str]:
        return set(LABEL_SIZE.findall(str(list(self.options.values()))))


def _kinds(base: type[NetworkOptions]) -> dict[str, type[NetworkOptions]]:
    name = base.model_fields["type"].default
    kinds = {name: base} if isinstance(name, str) else {}
    for subclass in base.__subclasses__():
        kinds |= _kinds(subclass)
    return kinds


NETWORK_TYPES = _kinds(NetworkOptions)

if TYPE_CHECKING:
    AnyNetwork = NetworkOptions
else:
    AnyNetwork = Annotated[Union[*NETWORK_TYPES.values()], Field(discriminator="type")]
