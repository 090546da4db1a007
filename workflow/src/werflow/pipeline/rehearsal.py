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
    """A corpus in which each pipe's output stands in for its archives, so the usual
    checks apply.
    """

    piped: Mapping[tuple[str, str], Source]

    def pipe(self, name: str, stream: str) -> None:
        return None

    def origin(self, name: str, stream: str) -> Hashable:
        return super().origin(name, stream), stream if (name, stream) in self.piped else None

    def source(self, name: str, stream: str) -> Source:
        return self.piped.get((name, stream)) or super().source(name, stream)


def _computed_features(
    corpus: Corpus, chunk: Chunk, stream: str, folders: list[str], count: int | None = None
) -> Iterator[tuple[str, Matrix]]:
    segments = chunk_segments(corpus, chunk, stream).read()[:count]
    settings, pipe = corpus.feature_settings(stream), corpus.pipe(chunk.set, stream)
    with tempfile.TemporaryDirectory() as scratch:
        features = read_features(Kaldi(folders, Path(scratch)), segments, settings, pipe=pipe)
        yield from zip((segment.id for segment in segments), map(np.asarray, features), strict=True)


def _through_pipe(corpus: Corpus, name: str, stream: str, folders: list[str]) -> Source:
    """A stream as its pipe puts it out. All of it is run: a pipe may lack one speaker's CMVN."""
    given, piped = corpus.source(name, stream), Source()
    blocks = corpus.feature_settings(stream).deltas + 1
    for chunk in corpus.chunks(name):
        for key, matrix in _computed_features(corpus, chunk, stream, folders):
            piped.items[key] = replace(given.items[key], frames=len(matrix))
            piped.dim = matrix.shape[1] // blocks
    return piped


def rehearse(corpus: Corpus, programs: Programs) -> Corpus:
    """Make some features as the run will, and return the corpus with every width known.

    Faults go to the survey's problems.
    """
    problems, piped = corpus.survey.problems, {}
    for name in corpus.config.used_sets:
        for stream in corpus.streams:
            with problems.collect(f"datasets.{name}, stream {stream!r}"):
                if corpus.pipe(name, stream):
                    piped[name, stream] = _through_pipe(corpus, name, stream, programs())
                else:
                    list(_computed_features(corpus, corpus.chunks(name)[0], stream, [], count=1))
    if problems.errors or not piped:
        return corpus
    after = _AfterPipes(corpus.config, corpus.survey, piped=piped)
    check_sets(after)
    if corpus.config.from_kaldi:
        KaldiExperiment(after).check()
    return after
