"""The network that an `[architecture]` section describes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from werflow.config.merge import Tree
from werflow.config.networks import NETWORK_TYPES, PerLayer
from werflow.config.schedule import value_at
from werflow.config.train import NetworkTraining
from werflow.tools.cfg.options import CfgSection

LIBRARIES = ("neural_networks", "quaternion_neural_networks")

# Our key, and the cfg's option without the prefix of its class. The first tells the depth.
_NORMS = {
    "batch_norm": "use_batchnorm",
    "layer_norm": "use_laynorm",
    "input_batch_norm": "use_batchnorm_inp",
    "input_layer_norm": "use_laynorm_inp",
}
_LAYERS = {"size": "lay", "activation": "act", "dropout": "drop"}
_CELLS = _LAYERS | _NORMS | {"bidirectional": "bidir", "orthogonal": "orthinit"}
_FILTERS = _LAYERS | _NORMS | {"size": "n_filt", "kernel": "len_filt", "pool": "max_pool_len"}
_BANDS = {key: key for key in ("sample_rate", "min_low_hz", "min_band_hz")}
_STACK = {
    "layers": "num_layers",
    "size": "hidden_size",
    "dropout": "dropout",
    "bidirectional": "bidirectional",
}
_CUDNN = _STACK | {"bias": "bias"}
_SRU = _STACK | {
    "input_dropout": "rnn_dropout",
    "projection": "n_proj",
    "skip": "has_skip_term",
    "input_normalized": "is_input_normalized",
    **{key: key for key in ("weight_norm", "layer_norm", "rescale", "highway_bias")},
}
_FUSION = {
    "size": "lay",
    "dropout": "drop",
    "microphones": "number_of_mic",
    "fusion_size": "fusion_layer_size",
    "fusion_activation": "fusion_act",
    "fusion_reduce": "fusion_reduce",
}
_MEL = {
    "filters": "nr_filt",
    "window": "stft_window_size",
    "shift": "stft_window_shift",
    "sample_rate": "nr_sample_rate",
}


def _no_batch_first(section: CfgSection, _: Tree) -> None:
    section.unneeded("batch_first")


def _sru_activation(section: CfgSection, values: Tree) -> None:
    chosen = [name for name in ("tanh", "relu", "selu") if section.flag(f"sru_use_{name}")]
    if len(chosen) > 1:
        raise section.error(f"sru_use_{chosen[1]}", f"sru_use_{chosen[0]} is on too. Choose one.")
    values["activation"] = chosen or "linear"


def _quaternion(section: CfgSection, values: Tree) -> None:
    section.unneeded("autograd")
    values["init"] = section.text("quaternion_init")


def _fusion(section: CfgSection, values: Tree) -> None:
    """Adjust a fusion RNN's options to what pytorch-kaldi trained, which ignored several."""
    for ours, key in (("size", "fusionrnn_lay"), ("dropout", "fusionrnn_drop")):
        if len(set(values[ours])) > 1:
            section.note(key, "every layer takes the first value, as in pytorch-kaldi.")
            values[ours] = values[ours][:1] * len(values[ours])
    for key in ("fusionrnn_bidir", "fusionrnn_do_fusion"):
        if not all(section.flags(key, "True")):
            section.note(key, "taken as True, as in pytorch-kaldi.")
    if set(section.items("fusionrnn_act", "relu")) != {"relu"}:
        section.note("fusionrnn_act", "the cells use relu, as in pytorch-kaldi.")


def _log_mel(section: CfgSection, _: Tree) -> None:
    section.note(
        "arch_class",
        "log_mel keeps the frame rate, so its stream must hold a row of samples for each label. "
        "`type: waveform` makes such a stream from audio.",
    )


def _channels(section: CfgSection, values: Tree) -> None:
    values["weights"] = section.items("chavg_channelweights")


@dataclass(frozen=True)
class _Kind:
    type: str
    prefix: str
    options: dict[str, str]
    adjust: Callable[[CfgSection, Tree], None] | None = None


KINDS = {
    "MLP": _Kind("mlp", "dnn_", _LAYERS | _NORMS),
    "RNN": _Kind("rnn", "rnn_", _CELLS),
    "LSTM": _Kind("lstm", "lstm_", _CELLS),
    "GRU": _Kind("gru", "gru_", _CELLS),
    "liGRU": _Kind("ligru", "ligru_", _CELLS),
    "minimalGRU": _Kind("minimal_gru", "minimalgru_", _CELLS),
    "QLSTM": _Kind("qlstm", "lstm_", _LAYERS | {"bidirectional": "bidir"}, _quaternion),
    "fusionRNN_jit": _Kind("fusion_rnn", "fusionrnn_", _FUSION, _fusion),
    "SRU": _Kind("sru", "sru_", _SRU, _sru_activation),
    # There, batch_first decides the starting weights and nothing else.
    "LSTM_cudnn": _Kind("lstm_cudnn", "", _CUDNN | {"orthogonal": "batch_first"}),
    "GRU_cudnn": _Kind("gru_cudnn", "", _CUDNN, _no_batch_first),
    "RNN_cudnn": _Kind("rnn_cudnn", "", _CUDNN | {"activation": "nonlinearity"}, _no_batch_first),
    "CNN": _Kind("cnn", "cnn_", _FILTERS),
    "SincNet": _Kind("sincnet", "sinc_", _FILTERS | _BANDS),
    "logMelFb": _Kind("log_mel", "logmelfb_", _MEL, _log_mel),
    "channel_averaging": _Kind("channel_average", "chavg_", {}, _channels),
}


@dataclass
class ImportedNetwork:
    """One network's options, and whether it reads whole utterances."""

    options: Tree
    sequential: bool
    training: Tree = field(default_factory=dict)
    """A dropout schedule, which belongs under `train`."""


def _one_if_equal(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(set(value)) == 1 else value


def _dropout_schedule(section: CfgSection, key: str, rates: list[str]) -> Tree:
    if not any(sign in rate for rate in rates for sign in "*|"):
        return {}
    given = section.translate(NetworkTraining, {"dropout": key}, dropout=rates)
    return {"dropout": _one_if_equal(given["dropout"])}


def _per_layer(section: CfgSection, kind: _Kind, names: dict[str, str]) -> Tree:
    fields = NETWORK_TYPES[kind.type].model_fields
    lists = {
        ours: section.items(theirs)
        for ours, theirs in names.items()
        if any(isinstance(mark, PerLayer) for mark in fields[ours].metadata)
    }
    if "layers" in names or not lists:
        return lists
    depth = len(lists["size"])
    for ours, items in lists.items():
        counts = f"{len(items)} values for the {depth} layers of {names['size']}."
        if len(items) < depth:
            raise section.error(names[ours], f"{counts} Give one for each.")
        if len(items) > depth:
            section.note(names[ours], f"{counts} The rest are ignored, as in pytorch-kaldi.")
    return {ours: items[:depth] for ours, items in lists.items()}


def _built_in(section: CfgSection, kind: _Kind, in_sequence_model: bool) -> ImportedNetwork:
    schema = NETWORK_TYPES[kind.type]
    names = {ours: kind.prefix + theirs for ours, theirs in kind.options.items()}
    values = _per_layer(section, kind, names)
    if kind.adjust:
        kind.adjust(section, values)
    first = in_sequence_model and section.title == "[architecture1]"
    if first and "input_layer_norm" in names and values["layer_norm"][0] == "True":
        values["layer_norm"][0] = "False"
        section.note(names["layer_norm"], "off in the first layer, as in pytorch-kaldi.")
    depth = len(values.get("size", ()))
    training = _dropout_schedule(section, names.get("dropout", ""), values.get("dropout", []))
    if training:
        values["dropout"] = 0
    values = {k: v if k == "weights" else _one_if_equal(v) for k, v in values.items()}
    if depth > 1 and not isinstance(values["size"], list):
        values["layers"] = depth
    options = {"type": kind.type} | section.translate(schema, names, **values)
    leading = {key: options[key] for key in ("type", "layers", "size") if key in options}
    return ImportedNetwork(leading | options, schema.reads_sequences, training)


def _custom(section: CfgSection) -> ImportedNetwork:
    options = {
        k: section.text(k, "") for k in section.values if not k.startswith(("arch_", "opt_"))
    }
    network = ImportedNetwork({}, section.flag("arch_seq_model"))
    for key in (key for key in options if "_drop" in key):
        if schedule := _dropout_schedule(section, key, rates := section.items(key, "")):
            if network.training:
                raise section.error(key, "a network can have one dropout schedule. Keep one.")
            section.note(key, "for a schedule, the class needs a method set_dropout(rates).")
            options[key] = ",".join(str(value_at(rate, 1)) for rate in rates)
            network.training = schedule
    network.options = {
        "type": "custom",
        "library": section.text("arch_library"),
        "class": section.text("arch_class"),
        **({"sequential": True} if network.sequential else {}),
        **({"options": options} if options else {}),
    }
    return network


def network(section: CfgSection, in_sequence_model: bool) -> ImportedNetwork:
    section.unneeded("arch_proto")
    library, name = section.text("arch_library"), section.text("arch_class")
    if library in LIBRARIES and name in KINDS:
        return _built_in(section, KINDS[name], in_sequence_model)
    if library in LIBRARIES:
        section.note("arch_class", f"{name} is not built in, so it is read from {library}.py.")
    return _custom(section)
