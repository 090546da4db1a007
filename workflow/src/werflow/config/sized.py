"""The presets that follow the amount of speech: `chain`, `ctc` and `pretrained`."""

from collections.abc import Callable
from typing import Any, NamedTuple

Tree = dict[str, Any]


class Speech(NamedTuple):
    """What a preset is told of the training sets."""

    hours: float = 1
    audio: bool = True
    """Whether the features are made here, so that they can be perturbed."""
    kaldi: bool = False
    """Whether the GMM and the graph are given."""


def _recipe(speech: Speech, networks: Tree, costs: list[str]) -> Tree:
    """A TDNN-F at 30 ms, whose `hidden` layer the objective's `networks` and `costs` read."""
    hours = speech.hours
    encoder = {"type": "tdnnf", "layers": 8, "size": 384, "bottleneck": 96, "dropout": 0.1}
    model = {
        "context": {"features": [2, 2]},
        "networks": {
            "subsample": {"type": "subsample"},
            "encoder": encoder,
            "prefinal": {"type": "mlp", "size": 160, "activation": "linear", "batch_norm": True},
            **networks,
        },
        "graph": [
            "slow = compute(subsample, features)",
            "encoded = compute(encoder, slow)",
            "hidden = compute(prefinal, encoded)",
            "scores = compute(output, hidden)",
            *costs,
            "err_final = cost_err(scores, pdf)",
        ],
        "outputs": {"scores": {"priors": None}},
    }
    train = {
        "epochs": round(3 / hours**0.3),
        "batch_size": 12,
        "max_length": 300,
        "optimizer": {"type": "muon", "weight_decay": 0.1},
        "lr": 0.004,
        "warmup": 0.2,
        "decay": "cosine",
        "precision": "auto",
    }
    heard = {"features": {"type": "fbank", "deltas": 0}, "perturb": {"speeds": [0.9, 1, 1.1]}}
    return {"model": model, "train": train} | (heard if speech.audio else {})


def chain(speech: Speech) -> Tree:
    heads = {
        "output": {"type": "mlp", "size": "N_out_pdf", "activation": "linear"},
        "xent": {"type": "mlp", "size": "N_out_pdf", "activation": "softmax"},
    }
    costs = [
        "lfmmi = cost_lfmmi(scores, pdf)",
        "posteriors = compute(xent, hidden)",
        "entropy = cost_nll(posteriors, pdf)",
        "weighted = mult_constant(entropy, 0.1)",
        "l2 = cost_l2(scores, 0.00005)",
        "regularisers = sum(weighted, l2)",
        "loss_final = sum(lfmmi, regularisers)",
    ]
    return _recipe(speech, heads, costs) | ({} if speech.kaldi else {"gmm": {"last": "sat"}})


def ctc(speech: Speech) -> Tree:
    head = {"output": {"type": "mlp", "size": "N_out_pdf", "activation": "softmax"}}
    return _recipe(speech, head, ["loss_final = cost_ctc(scores, pdf)"])


def pretrained(speech: Speech) -> Tree:
    """CTC on a mix of an encoder's layers, at its own 20 ms. It needs no GMM."""
    model = {
        "networks": {
            "mix": {"type": "mix", "dropout": 0.1},
            "top": {"type": "tdnnf", "size": 384, "bottleneck": 96, "dilation": [1, 1, 2, 2]}
            | {"dropout": 0.1},
            "output": {"type": "mlp", "size": "N_out_pdf", "activation": "softmax"},
        },
        "graph": [
            "mixed = compute(mix, features)",
            "hidden = compute(top, mixed)",
            "scores = compute(output, hidden)",
            "loss_final = cost_ctc(scores, pdf)",
            "err_final = cost_err(scores, pdf)",
        ],
        "outputs": {"scores": {"priors": None}},
    }
    train = {
        "epochs": min(max(round(8 / max(speech.hours, 0.01) ** 0.4), 4), 20),
        "batch_size": 8,
        "optimizer": {"type": "muon", "weight_decay": 0.1},
        "lr": 0.004,
        "warmup": 0.5,
        "decay": "cosine",
        "precision": "auto",
    }
    heard = {"features": {"type": "encoder"}, "encoder": {"frame_ms": 20}}
    return {"model": model, "train": train} | heard


def fine_tuned(speech: Speech) -> Tree:
    """As `pretrained`, but the encoder's top layers learn too, once the rest has settled."""
    frozen = pretrained(speech)
    model, train = frozen["model"], frozen["train"]
    model["networks"]["encoder_top"] = {"type": "encoder_top"}
    model["graph"][:1] = ["tuned = compute(encoder_top, features)", "mixed = compute(mix, tuned)"]
    own = {"optimizer": {"type": "adamw"}, "lr": 0.0002, "frozen_epochs": 2}
    train["networks"] = {"encoder_top": own}
    return frozen


SIZED_PRESETS: dict[str, Callable[[Speech], Tree]] = {
    "chain": chain,
    "ctc": ctc,
    "pretrained": pretrained,
    "fine_tuned": fine_tuned,
}
