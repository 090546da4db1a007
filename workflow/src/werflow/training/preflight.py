"""Building a model before any work, to see that its shapes fit."""

from werflow.corpus.sets import Corpus
from werflow.corpus.shapes import feature_widths, label_sizes
from werflow.models.graph import Model


def check_shapes(corpus: Corpus) -> None:
    """Where a width is not known yet, `init_model` checks."""
    widths = {stream: width for stream, width in feature_widths(corpus).items() if width}
    if len(widths) == len(corpus.config.feature_streams):
        Model(corpus.model, widths, label_sizes(corpus), initialise=False)
