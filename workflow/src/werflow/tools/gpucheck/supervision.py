"""Made-up targets for the sequence objectives, shaped like those of real speech."""

import numpy as np

from werflow.config.model import Objective
from werflow.hmm.targets import Target
from werflow.kaldi.chain import ARC, DenominatorGraph

STATES_PER_PDF, ARCS_PER_STATE = 2, 15
FRAMES_PER_LABEL = 3


def denominator(pdfs: int) -> DenominatorGraph:
    """A random denominator graph.

    As in a phone LM's, a state has a self-loop, and a few are the target of many arcs.
    """
    random, states = np.random.default_rng(0), STATES_PER_PDF * pdfs
    sources = np.repeat(np.arange(states), ARCS_PER_STATE)
    targets = (states * random.random(len(sources)) ** 1.5).astype(int)
    targets[::ARCS_PER_STATE] = np.arange(states)
    labels = (2 * targets + (targets == sources)) % pdfs
    weights = random.dirichlet(np.ones(ARCS_PER_STATE), states).ravel().astype("f")
    initial = np.full(states, 1 / states, "f")
    return DenominatorGraph(
        sources.astype("i"), targets.astype("i"), labels.astype("i"), weights, initial
    )


def target(objective: Objective, frames: int, pdfs: int, random: np.random.Generator) -> Target:
    """CTC's labels; or a numerator with two states a frame, each with arcs to both of the next."""
    if objective == "ctc":
        return random.integers(1, pdfs, frames // FRAMES_PER_LABEL, np.int32)
    arcs = np.empty(4 * frames, ARC)
    frame, source, onward = np.indices((frames, 2, 2)).reshape(3, -1)
    arcs["frame"], arcs["source"] = frame, 2 * frame + source
    arcs["target"], arcs["cost"] = 2 * frame + 2 + onward, random.random(len(arcs))
    arcs["pdf"] = random.integers(pdfs, size=len(arcs))
    return arcs
