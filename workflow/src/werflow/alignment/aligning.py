"""Aligning with an export. It needs no network, so nothing here imports torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from werflow.alignment.aligner import Aligner
from werflow.alignment.gmm import GmmModel
from werflow.alignment.results import Alignment, check_any_aligned, write_folder
from werflow.alignment.speller import Speller
from werflow.common.errors import WerflowError
from werflow.corpus.lexicon import read_lexicon
from werflow.corpus.transcribed import Transcribed
from werflow.inference.exported import Export
from werflow.inference.outputs import make_folder, protect_transcripts
from werflow.kaldi.programs import Kaldi
from werflow.lang.g2p import G2p


class Timed(NamedTuple):
    text: str
    start: float
    """Seconds into the recording."""
    end: float


@dataclass(frozen=True)
class Aligned:
    """An utterance, however long."""

    id: str
    recording: str
    words: tuple[Timed, ...]
    """As the transcript spells them."""
    phones: tuple[Timed, ...]
    misfit: float | None
    """Its worst in `quality.csv`. None if nothing could be aligned."""
    oov: tuple[str, ...]
    problems: tuple[str, ...]
    """Why it, or a part of it, could not be aligned."""


def _joined(key: str, parts: Sequence[Alignment]) -> Aligned:
    return Aligned(
        key,
        parts[0].segment.recording,
        tuple(Timed(label, round(a, 3), round(b, 3)) for p in parts for a, b, label in p.words),
        tuple(Timed(label, round(a, 3), round(b, 3)) for p in parts for a, b, label in p.phones),
        max((part.misfit.worst for part in parts if part.misfit), default=None),
        tuple(dict.fromkeys(word for part in parts for word in part.oov)),
        tuple(part.complaint() for part in parts if part.problem),
    )


def load_aligner(kaldi: Kaldi, export: Export) -> Aligner:
    if not (settings := export.settings.aligning):
        raise WerflowError(
            f"{export.folder}: this export lacks what aligning needs: the GMM with its tree, and "
            "the lexicon. If an earlier release made it, export again. An experiment on Kaldi's "
            "own alignments and graph has neither: remove those keys, to train a GMM here."
        )
    if settings.features.type == "kaldi":
        raise WerflowError(
            f"{export.folder}: this model's GMM was trained on Kaldi's features, and cannot make "
            "them from audio. Train on the audio to align with it."
        )
    gmm = GmmModel(
        export["gmm"],
        export["gmm_tree"],
        settings.phones,
        settings.features,
        export.filled("transform"),
        settings.context,
        export.filled("unadapted"),
    )
    spelling, lexicon, g2p = settings.spelling, export.filled("lexicon"), export.filled("g2p")
    speller = Speller(
        settings.phones,
        read_lexicon(lexicon, spelling.language if spelling else None) if lexicon else None,
        spelling.normaliser() if spelling else None,
        G2p.load(g2p) if g2p else None,
    )
    return Aligner(kaldi, gmm, speller)


def align(aligner: Aligner, given: Transcribed, out: Path | None) -> list[Aligned]:
    """It is an error if nothing at all can be aligned."""
    if out:
        make_folder(out)
        protect_transcripts(out, "TextGrid")
    found = aligner.align(given.utterances)
    for key, fault in given.faults.items():
        found[key] = [replace(each, problem=fault) for each in found[key]]
    every = [each for parts in found.values() for each in parts]
    check_any_aligned(every)
    if out:
        write_folder(every, out)
    return [_joined(key, parts) for key, parts in found.items()]
