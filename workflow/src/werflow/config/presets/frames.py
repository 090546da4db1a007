"""The presets that train on frame labels. Each has one size, whatever the speech."""

from typing import Any

from werflow.config.merge import Tree
from werflow.config.presets.speech import Preset


def _preset(
    encoder: Tree,
    *,
    lr: float,
    batch_size: int = 8,
    optimizer: str = "adam",
    context: tuple[int, int] | None = None,
    features: Tree | None = None,
) -> Preset:
    """A preset of `encoder`, followed by a softmax over the pdfs."""
    model = {
        "context": {"features": list(context)} if context else {},
        "networks": {
            "encoder": encoder,
            "output": {"type": "mlp", "size": "N_out_pdf", "activation": "softmax"},
        },
        "graph": [
            "hidden = compute(encoder, features)",
            "posteriors = compute(output, hidden)",
            "loss_final = cost_nll(posteriors, pdf)",
            "err_final = cost_err(posteriors, pdf)",
        ],
        "outputs": {"posteriors": {"priors": "pdf"}},
    }
    train = {"optimizer": {"type": optimizer}, "lr": lr, "batch_size": batch_size}
    return lambda _: {"model": model, "train": train} | ({"features": features} if features else {})


def _recurrent(kind: str, **options: Any) -> Tree:
    return {"type": kind, "layers": 2, "size": 128, "bidirectional": True, "dropout": 0.1} | options


FRAME_PRESETS: dict[str, Preset] = {
    "mlp": _preset(
        {
            "type": "mlp",
            "layers": 4,
            "size": 512,
            "activation": "relu",
            "batch_norm": True,
            "dropout": 0.15,
        },
        context=(5, 5),
        optimizer="sgd",
        lr=0.08,
        batch_size=128,
    ),
    "rnn": _preset(_recurrent("rnn"), lr=0.002),
    "lstm": _preset(_recurrent("lstm"), lr=0.005),
    "gru": _preset(_recurrent("gru"), lr=0.005),
    "ligru": _preset(_recurrent("ligru"), lr=0.003),
    "minimal_gru": _preset(_recurrent("minimal_gru"), lr=0.003),
    "rnn_cudnn": _preset(_recurrent("rnn_cudnn"), lr=0.003),
    "lstm_cudnn": _preset(_recurrent("lstm_cudnn"), lr=0.005),
    "gru_cudnn": _preset(_recurrent("gru_cudnn"), lr=0.005),
    "sru": _preset(_recurrent("sru", layers=3, highway_bias=-1), lr=0.005),
    # Four frames make the width a multiple of 4, whatever the features are.
    "qlstm": _preset(_recurrent("qlstm"), lr=0.008, context=(2, 1)),
    "fusion_rnn": _preset(_recurrent("fusion_rnn"), lr=0.003),
    "cnn": _preset(
        {
            "type": "cnn",
            "size": 32,
            "kernel": [9, 3],
            "stride": [2, 1],
            "pool": [3, 2],
            "batch_norm": True,
        },
        context=(5, 5),
        lr=0.001,
        batch_size=128,
    ),
    "sincnet": _preset(
        {
            "type": "sincnet",
            "size": [32, 48],
            "kernel": [65, 3],
            "stride": [4, 1],
            "pool": [20, 2],
            "batch_norm": True,
            "input_layer_norm": True,
        },
        context=(5, 5),
        lr=0.001,
        batch_size=128,
        features={"type": "waveform", "deltas": 0},
    ),
    "tdnnf": _preset(
        {
            "type": "tdnnf",
            "size": 256,
            "bottleneck": 48,
            "dilation": [1, 2, 3, 3, 3],
            "dropout": 0.1,
        },
        lr=0.001,
    ),
    "conformer": _preset(
        {"type": "conformer", "layers": 2, "size": 96, "expansion": 2, "dropout": 0.1}, lr=0.002
    ),
}
