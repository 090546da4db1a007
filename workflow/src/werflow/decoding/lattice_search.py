"""The recogniser's search with Kaldi's lattices: decoding, rescoring, then the best words."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.decoding.paths import chosen_paths
from werflow.decoding.timing import WordAligner, timed_words
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.resident import Decoder
from werflow_runtime.export import Export
from werflow_runtime.rounding import Matrix
from werflow_runtime.segments import Word, joined_words

BATCH_FRAMES = 60_000  # whose lattices wait in a temporary file


def _batch(scores: Iterable[Matrix], keys: list[str]) -> Iterator[tuple[str, Matrix]]:
    """The first few segments' scores, each under a key that is added to `keys`."""
    frames = 0
    for matrix in scores:
        keys.append(str(len(keys)))
        yield keys[-1], matrix
        if (frames := frames + len(matrix)) >= BATCH_FRAMES:
            return


@dataclass(frozen=True)
class LatticeSearch:
    """Turns acoustic scores into words by way of lattices, a batch of segments at a time."""

    export: Export
    symbols: Mapping[int, str]
    kaldi: Kaldi
    decoder: Decoder
    """From scores to lattices, with any n-gram rescoring."""
    neural_rescorer: Callable[[Kaldi, Path], Path] | None

    def _words(self, kaldi: Kaldi, lattices: Path, times: bool) -> dict[str, list[Word]]:
        export, manifest = self.export, self.export.manifest
        weights = manifest.lm_weight, manifest.penalty
        try:
            if times and manifest.word_bounds:
                bounds, shift = export["word_bounds.int"], manifest.network.frame_shift
                aligner = WordAligner(manifest.word_bounds, bounds, export["final.mdl"], shift)
                return timed_words(kaldi, lattices, weights, manifest.mbr, aligner, self.symbols)
            (paths,) = chosen_paths(kaldi, [[lattices]], [weights], manifest.mbr)
            return {
                key: joined_words(Word(self.symbols[number], 0, 0) for number in path)
                for key, path in paths.items()
            }
        except KeyError as error:
            raise WerflowError(
                f"{export.folder}: words.txt lacks word {error} of the graph. Export again."
            ) from None

    def __call__(self, scores: Iterable[Matrix], times: bool) -> Iterator[list[Word]]:
        ignored, scores = set(self.export.manifest.ignore), iter(scores)
        for first in scores:  # so that adaptation is over before the decoder reads its graph
            with self.kaldi.apart() as kaldi:
                keys, lattices = list[str](), kaldi.scratch / "decoded.lat"
                self.decoder(_batch(chain([first], scores), keys), lattices)
                if self.neural_rescorer:
                    lattices = self.neural_rescorer(kaldi, lattices)
                words = self._words(kaldi, lattices, times)
            for key in keys:
                yield [word for word in words.get(key, []) if word.text not in ignored]
