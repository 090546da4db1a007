"""Small models with a sequence objective, and made-up graphs for them."""

import numpy as np

from werflow.kaldi.chain import ARC, DenominatorGraph

SUBSAMPLE = {"type": "subsample", "jitter": False}


def model_of(cost, more=(), loss="main", **networks):
    """`features`, every third frame of them, and a linear layer's `scores`."""
    output = {"type": "mlp", "size": "N_out_pdf", "activation": "linear"}
    return {
        "networks": {"subsample": SUBSAMPLE, "output": output} | networks,
        "graph": [
            "slow = compute(subsample, features)",
            "scores = compute(output, slow)",
            f"main = {cost}(scores, pdf)",
            *more,
            f"loss_final = mult_constant({loss}, 1)",
            "err_final = cost_err(scores, pdf)",
        ],
        "outputs": {"scores": {"priors": None}},
    }


def random_denominator(random, pdfs, states=4, arcs=14):
    sources, targets = (np.r_[:states, random.integers(states, size=arcs - states)] for _ in "st")
    initial = np.array([0.5, *[0.5 / (states - 1)] * (states - 1)], np.float32)
    weights = random.uniform(0.1, 1, arcs).astype(np.float32)
    return DenominatorGraph(sources, targets, random.integers(pdfs, size=arcs), weights, initial)


def random_numerator(random, pdfs, frames):
    """Two states a frame, each with an arc to both of the next."""
    rows = [
        (frame, 2 * frame + a, 2 * frame + 2 + b, random.integers(pdfs), random.uniform())
        for frame in range(frames)
        for a in (0, 1)
        for b in (0, 1)
    ]
    return np.array(rows, ARC)
