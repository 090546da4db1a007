"""What a model is built for, as far as that is known before any features or alignments exist."""

from werflow.pipeline.data.kaldi_experiment import KaldiExperiment
from werflow.pipeline.data.sets import Corpus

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


def feature_widths(corpus: Corpus) -> dict[str, int | None]:
    """Each stream's values per frame. None for a user's pipe, until it has run."""
    return {stream: _width(corpus, stream) for stream in corpus.config.feature_streams}


def label_sizes(corpus: Corpus) -> dict[str, int]:
    """Each label stream's number of classes, or a stand-in where the HMM is not trained yet."""
    config = corpus.config
    return {
        name: KaldiExperiment(corpus).transitions(name).size(label.unit)
        if config.from_kaldi
        else SIZES_TO_COME[label.unit]
        for name, label in config.label_streams.items()
    }
