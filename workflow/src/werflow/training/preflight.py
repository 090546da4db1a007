"""Building a model before any features or alignments exist, to see that its shapes fit."""

from werflow.corpus.experiment import KaldiExperiment
from werflow.corpus.sets import Corpus
from werflow.models.graph import Model

SIZES_TO_COME = {"pdf": 1000, "phone": 50}  # stand-ins, where the HMM is not trained yet


def _width(corpus: Corpus, stream: str) -> int | None:
    settings, name = corpus.feature_settings(stream), corpus.config.use.train[0]
    match settings.type:
        case "kaldi":
            static = 0 if corpus.pipe(name, stream) else corpus.source(name, stream).dim
        case "fmllr":
            return corpus.config.gmm.lda.dim
        case "waveform":
            static = corpus.sample_rate(stream) // 100
        case kind:
            static = settings.cepstra if kind == "mfcc" else settings.bins
    return static * (settings.deltas + 1) or None


def check_shapes(corpus: Corpus) -> None:
    """What a user's pipe puts out is known only once it has run; `init_model` checks then."""
    config = corpus.config
    widths = {s: width for s in config.feature_streams if (width := _width(corpus, s))}
    sizes = {
        name: KaldiExperiment(corpus).transitions(name).size(label.unit)
        if config.from_kaldi
        else SIZES_TO_COME[label.unit]
        for name, label in config.label_streams.items()
    }
    if len(widths) == len(config.feature_streams):
        Model(corpus.model, widths, sizes, initialise=False)
