"""Making features as the run will, for `werflow check`. A run's own checks start no pipe."""

import tempfile
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from werflow.corpus.features import read_features
from werflow.kaldi.ark import Matrix
from werflow.kaldi.programs import Kaldi
from werflow.pipeline.data.checks import check_sets
from werflow.pipeline.data.kaldi_experiment import KaldiExperiment
from werflow.pipeline.data.sets import Chunk, Corpus
from werflow.pipeline.data.sources import Source
from werflow.pipeline.segments import chunk_segments

Programs = Callable[[], list[str]]
"""Finds Kaldi's folders, which may mean installing it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _AfterPipes(Corpus):
    """As if what each pipe puts out were in the archives, so that the usual checks apply."""

    piped: Mapping[tuple[str, str], Source]

    def pipe(self, name: str, stream: str) -> None:
        return None

    def origin(self, name: str, stream: str) -> Hashable:
        return super().origin(name, stream), stream if (name, stream) in self.piped else None

    def source(self, name: str, stream: str) -> Source:
        return self.piped.get((name, stream)) or super().source(name, stream)


def _made(
    corpus: Corpus, chunk: Chunk, stream: str, folders: list[str], count: int | None = None
) -> Iterator[tuple[str, Matrix]]:
    segments = chunk_segments(corpus, chunk, stream).read()[:count]
    settings, pipe = corpus.feature_settings(stream), corpus.pipe(chunk.set, stream)
    with tempfile.TemporaryDirectory() as scratch:
        features = read_features(Kaldi(folders, Path(scratch)), segments, settings, pipe=pipe)
        yield from zip((segment.id for segment in segments), map(np.asarray, features), strict=True)


def _through_pipe(corpus: Corpus, name: str, stream: str, folders: list[str]) -> Source:
    """Every utterance, since a pipe may lack the statistics of just one speaker."""
    given, made = corpus.source(name, stream), Source()
    blocks = corpus.feature_settings(stream).deltas + 1
    for chunk in corpus.chunks(name):
        for key, matrix in _made(corpus, chunk, stream, folders):
            made.items[key] = replace(given.items[key], frames=len(matrix))
            made.dim = matrix.shape[1] // blocks
    return made


def rehearse(corpus: Corpus, programs: Programs) -> Corpus:
    """Returns the corpus with every width known. Faults go to the survey's problems."""
    problems, piped = corpus.survey.problems, {}
    for name in corpus.config.used_sets:
        for stream in corpus.streams:
            with problems.collect(f"datasets.{name}, stream {stream!r}"):
                if corpus.pipe(name, stream):
                    piped[name, stream] = _through_pipe(corpus, name, stream, programs())
                else:
                    list(_made(corpus, corpus.chunks(name)[0], stream, [], count=1))
    if problems.errors or not piped:
        return corpus
    after = _AfterPipes(corpus.config, corpus.survey, piped=piped)
    check_sets(after)
    if corpus.config.from_kaldi:
        KaldiExperiment(after).check()
    return after
