"""A stream of normalised features. A speaker's mean needs all their frames, which wait on disk."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from werflow.common.errors import WerflowError
from werflow.config.data import Features
from werflow.corpus.segments import Cut, by_segment, read_cuts
from werflow.features.extractors import Perturbation, from_audio
from werflow.features.transforms import Moments, finish, moments
from werflow.kaldi.ark import Entry, Matrix, read_ark, read_matrix, write_ark
from werflow.kaldi.programs import Kaldi


class FeatureSource(NamedTuple):
    """Where one utterance's features come from."""

    id: str
    group: str
    """Whose mean it loses."""
    source: str
    """Its audio, or its entry in a Kaldi archive."""
    span: tuple[float, float] | None
    place: str
    """The `file:line` that names the source."""


def in_segments(utterances: Sequence[FeatureSource], segments: Path | None) -> list[FeatureSource]:
    """With the segments in that file in place of the long recordings that they were cut from."""

    def part(whole: FeatureSource, cut: Cut) -> FeatureSource:
        return whole._replace(id=cut.id, span=(cut.start, cut.end))

    return list(by_segment({u.id: u for u in utterances}, read_cuts(segments), part).values())


def _raw(
    utterances: Sequence[FeatureSource], settings: Features, perturbation: Perturbation | None
) -> Iterator[Matrix]:
    if settings.type == "kaldi":
        return (read_matrix(Entry.parse(each.source)) for each in utterances)
    return from_audio(((u.source, u.span, u.place) for u in utterances), settings, perturbation)


def _group_moments(raw: Path, utterances: Sequence[FeatureSource]) -> dict[str, Moments]:
    found: dict[str, Moments] = {}
    made = read_ark(raw)
    for each in utterances:
        key, matrix = next(made, ("", np.empty((0, 0), np.float32)))
        if key != each.id or not matrix.size or not np.isfinite(matrix).all():
            raise WerflowError(
                f"utterance {each.id!r} has no features, or not finite ones, after the pipe. Does "
                "it read statistics that lack its speaker?"
            )
        found[each.group] = moments(matrix) + found.get(each.group, 0)
    return found


def read_stream(
    kaldi: Kaldi,
    utterances: Sequence[FeatureSource],
    settings: Features,
    *,
    cmvn: Mapping[str, str] | None = None,
    pipe: str | None = None,
    perturbation: Perturbation | None = None,
) -> Iterator[tuple[str, Matrix]]:
    """`cmvn` says where Kaldi has stored a group's statistics. The user's `pipe` comes first."""
    raw, ids = kaldi.scratch / "raw.ark", [each.id for each in utterances]
    write_ark(raw, zip(ids, _raw(utterances, settings, perturbation), strict=True))
    if pipe:
        kaldi.run_users_pipe(pipe, raw, raw := raw.with_suffix(".piped"))
    statistics = _group_moments(raw, utterances)
    for group, entry in (cmvn or {}).items():
        statistics[group] = read_matrix(Entry.parse(entry)).astype(np.float64)
    for each, (_, matrix) in zip(utterances, read_ark(raw), strict=False):
        yield each.id, finish(matrix, statistics[each.group], settings)


def write_features(
    kaldi: Kaldi,
    utterances: Sequence[FeatureSource],
    settings: Features,
    target: Path,
    *,
    cmvn: Mapping[str, str] | None = None,
    pipe: str | None = None,
    perturbation: Perturbation | None = None,
) -> None:
    """`read_stream` as a Kaldi archive. Kaldi's programs run only for a `pipe`."""
    stream = read_stream(
        kaldi, utterances, settings, cmvn=cmvn, pipe=pipe, perturbation=perturbation
    )
    write_ark(target, stream, compress=settings.compact)
