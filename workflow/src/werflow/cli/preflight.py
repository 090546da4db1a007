"""Building a model before any work, to see that its shapes fit."""

from werflow.models.graph import Model
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.data.shapes import feature_widths, label_sizes


def check_shapes(corpus: Corpus) -> None:
    """Build the model to see that its shapes fit. If a width is unknown, `init_model` checks."""
    widths = {stream: width for stream, width in feature_widths(corpus).items() if width}
    if len(widths) == len(corpus.config.feature_streams):
        Model(corpus.model, widths, label_sizes(corpus), initialise=False)
