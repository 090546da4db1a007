"""Named starting points: fragments of config that the user's own is merged over."""

from typing import Any


def _preset(
    encoder: dict[str, Any],
    *,
    lr: float,
    batch_size: int = 8,
    optimizer: str = "adam",
    context: int = 0,
    features: dict[str, Any] | None = None,
) -> dict[str, Any]:
    model = {
        "context": {"features": [context, context]} if context else {},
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
    return {"model": model, "train": train} | ({"features": features} if features else {})


def _recurrent(kind: str, **options: Any) -> dict[str, Any]:
    return {"type": kind, "layers": 2, "size": 128, "bidirectional": True, "dropout": 0.1} | options


PRESETS: dict[str, dict[str, Any]] = {
    "mlp": _preset(
        {
            "type": "mlp",
            "layers": 4,
            "size": 512,
            "activation": "relu",
            "batch_norm": True,
            "dropout": 0.15,
        },
        context=5,
        optimizer="sgd",
        lr=0.08,
        batch_size=128,
    ),
    "ligru": _preset(_recurrent("ligru"), lr=0.003),
}
