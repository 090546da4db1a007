"""A stream's provisional words: a quick search of the utterance that is under way.

It does not wait for all of the network's context, and has only the graph's LM. The final words
come from recognising the whole utterance once it has ended.
"""

from collections.abc import Mapping

import numpy as np

from werflow_runtime.audio import Samples
from werflow_runtime.endpointer import Resampler
from werflow_runtime.extractors import EXTRACTORS, FRAME_SHIFT, WINDOW
from werflow_runtime.features import finish, moments
from werflow_runtime.manifest import ExportManifest
from werflow_runtime.network import OnnxNetwork
from werflow_runtime.rounding import Matrix
from werflow_runtime.search.words import InProcessSearch
from werflow_runtime.settings import Features

CONTEXT_SECONDS = 0.6  # before the new frames, which the network reads again
HELD_SECONDS = 0.18  # of the newest frames, which wait for more context
MOST_PATHS = 300


class _GrowingFeatures:
    """One feature stream of an utterance so far. Each sample's frames are extracted once."""

    def __init__(self, settings: Features, rate: int) -> None:
        self._extractor = EXTRACTORS[settings.type](settings)
        self._resample = Resampler(rate, settings.rate)
        self._waiting, self._blocks = np.zeros(0, np.float32), list[Matrix]()

    def accept(self, samples: Samples) -> Matrix | None:
        """All the features so far, or None while there is not a whole frame."""
        settings = self._extractor.settings
        self._waiting = np.concatenate([self._waiting, self._resample(samples) * 32768])
        if len(self._waiting) > WINDOW * settings.rate:
            self._blocks.append(self._extractor(self._waiting))
            used = len(self._blocks[-1]) * int(settings.rate * FRAME_SHIFT)
            self._waiting = self._waiting[used:]
        if not self._blocks:
            return None
        frames = np.concatenate(self._blocks)
        return finish(frames, moments(frames), settings)


class PartialDecoder:
    """The decoder of one utterance, whose samples are at `rate`."""

    def __init__(
        self, manifest: ExportManifest, network: OnnxNetwork, search: InProcessSearch, rate: int
    ) -> None:
        self._network, self._search, self._shift = network, search, manifest.network.frame_shift
        self._streams = {
            name: _GrowingFeatures(front_end.features, rate)
            for name, front_end in manifest.front_ends.items()
        }
        self._beam = search.begin(MOST_PATHS)

    def _advance(self, features: Mapping[str, Matrix]) -> None:
        searched, step = self._beam.frames, round(self._shift / FRAME_SHIFT)
        first = max(searched - round(CONTEXT_SECONDS / self._shift), 0)
        rows = slice(first * step, min(map(len, features.values())))
        scores = self._network.scores(
            {
                name: self._network.normalised(name, matrix)[rows]
                for name, matrix in features.items()
            }
        )
        ready = scores[searched - first : -max(round(HELD_SECONDS / self._shift), 1)]
        self._beam.advance(ready * self._search.acoustic_scale)

    def accept(self, samples: Samples) -> str:
        """The likeliest text so far."""
        grown = {name: stream.accept(samples) for name, stream in self._streams.items()}
        features = {name: matrix for name, matrix in grown.items() if matrix is not None}
        if len(features) == len(grown):
            self._advance(features)
        return self._search.text(self._beam.best_words())
