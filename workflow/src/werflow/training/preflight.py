"""Building a model before any features or alignments exist, to see that its shapes fit."""

from werflow.models.graph import Model
from werflow.plan.given_hmm import GivenHmm
from werflow.plan.sets import Sets
from werflow.plan.training import Training

SIZES_TO_COME = {"pdf": 1000, "phone": 50}  # stand-ins, where the HMM is not trained yet


def _width(sets: Sets, stream: str) -> int | None:
    settings, name = sets.feature_settings(stream), sets.config.use.train[0]
    match settings["type"]:
        case "kaldi":
            static = 0 if sets.pipe(name, stream) else sets.source(name, stream).dim
        case "fmllr":
            static = sets.config.gmm.lda.dim
        case "waveform":
            static = settings["sample_rate"] // 100
        case kind:
            static = settings["cepstra" if kind == "mfcc" else "mel_bins"]
    return static * (settings["deltas"] + 1) or None


def check_shapes(training: Training) -> None:
    """What a user's pipe puts out is known only once it has run; `init_model` checks then."""
    config, hmm = training.config, training.hmm
    widths = {s: width for s in config.feature_streams if (width := _width(training.sets, s))}
    sizes = {
        name: hmm.transitions(name).size(label.unit)
        if isinstance(hmm, GivenHmm)
        else SIZES_TO_COME[label.unit]
        for name, label in config.label_streams.items()
    }
    if len(widths) == len(config.feature_streams):
        Model(training.description, widths, sizes, initialise=False)
