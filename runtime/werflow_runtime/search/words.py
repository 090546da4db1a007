"""The search as a stage of the recogniser: from acoustic scores to words."""

from collections.abc import Iterable, Iterator

import numpy as np

from werflow_runtime.extractors import FRAME_SHIFT
from werflow_runtime.manifest import ExportManifest
from werflow_runtime.rounding import Matrix
from werflow_runtime.search.beam import BeamSearch
from werflow_runtime.search.lattice import Lattice
from werflow_runtime.search.rescoring import rescore
from werflow_runtime.search.tables import SearchTables
from werflow_runtime.search.timing import confidences, word_spans
from werflow_runtime.segments import Word, joined_words
from werflow_runtime.settings import Decode

# Limits for speed. The export's own settings apply where they are narrower.
WIDEST_LATTICE = 4
MOST_PATHS = 1000
MOST_PATHS_AT_10_MS = 4000  # a model of frame labels has three states to a phone
PATHS_PER_STATE = 2  # Kaldi's `max_active` counts the states that paths reach
SAME_WORD_SECONDS = 0.5  # by which two paths' labels of one spoken word may differ


class InProcessSearch:
    def __init__(self, tables: SearchTables, manifest: ExportManifest) -> None:
        self._tables, self._manifest = tables, manifest
        arcs = tables.graph.arcs
        costs = np.where(arcs.words, arcs.costs + np.float32(manifest.penalty), arcs.costs)
        self._graph = tables.graph._replace(arcs=arcs._replace(costs=costs))
        self.acoustic_scale = np.float32(1 / manifest.lm_weight)
        # The export's beams are for the scale that Kaldi searches at, which is not the tuned one.
        self._widening = max(1 / manifest.lm_weight / manifest.decode.acoustic_scale, 1)

    def begin(self, most_paths: int) -> BeamSearch:
        """The search of a new utterance, whose scores are to be scaled by `acoustic_scale`."""
        given = self._manifest.decode
        most = min(PATHS_PER_STATE * given.max_active, most_paths)
        beam, fewest = given.beam * self._widening, min(given.min_active, most)
        return BeamSearch(self._graph, Decode(beam=beam, min_active=fewest, max_active=most))

    def _written(self, units: Iterable[Word]) -> list[Word]:
        """Whole words, without those that transcripts leave out."""
        return [word for word in joined_words(units) if word.text not in self._manifest.ignore]

    def text(self, numbers: Iterable[int]) -> str:
        units = (Word(self._tables.symbols[number], 0, 0) for number in numbers)
        return " ".join(word.text for word in self._written(units))

    def _words(self, lattice: Lattice, frames: int, times: bool) -> list[Word]:
        path, shift = lattice.best_path(), self._manifest.network.frame_shift
        labels = [link for link in path if link.word]
        texts = [self._tables.symbols[label.word] for label in labels]
        units = [Word(text, 0, 0) for text in texts]
        if times:
            spans = word_spans(path, frames, self._tables.pronunciations)
            rest = (spans[-1][1] if spans else 0, frames)
            for n, posterior in enumerate(confidences(lattice, labels, SAME_WORD_SECONDS / shift)):
                first, end = spans[n] if (aligned := n < len(spans)) else rest
                units[n] = Word(texts[n], first * shift, end * shift, round(posterior, 4), aligned)
                rest = rest if aligned else (frames, frames)
        return self._written(units)

    def __call__(self, scores: Iterable[Matrix], times: bool) -> Iterator[list[Word]]:
        beam = min(self._manifest.decode.lattice_beam * self._widening, WIDEST_LATTICE)
        lms, subsampled = self._tables.lms, self._manifest.network.frame_shift > FRAME_SHIFT
        for matrix in scores:
            search = self.begin(MOST_PATHS if subsampled else MOST_PATHS_AT_10_MS)
            search.advance(matrix * self.acoustic_scale)
            lattice = search.lattice(beam if lms or times else 0)
            if lms:  # Kaldi prunes no more after this, so the export's beam does not apply
                lattice = rescore(lattice, *lms, WIDEST_LATTICE)
            yield self._words(lattice, search.frames, times)
