"""Aligning with an export. It needs no network, so nothing here imports torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from werflow.alignment.aligner import Aligner
from werflow.alignment.elan import ElanCopies
from werflow.alignment.folder import reserve_files, update_folder
from werflow.alignment.gmm import GmmModel
from werflow.alignment.results import Alignment, check_any_aligned
from werflow.alignment.settings import AlignerSettings
from werflow.alignment.speller import Speller
from werflow.common.errors import Problems, WerflowError
from werflow.corpus.folders import transcribed_turns
from werflow.corpus.inputs import NO_TIERS, read_inputs
from werflow.corpus.lexicon import read_lexicon
from werflow.corpus.text import single_spaced
from werflow.kaldi.programs import Kaldi
from werflow.lang.g2p import G2p
from werflow_runtime.export import MANIFEST, Export, validated
from werflow_runtime.files import OutputFolder
from werflow_runtime.segments import Segment, Word


@dataclass(frozen=True)
class Aligned:
    """What `Model.align` returns for an utterance, however long."""

    id: str
    recording: str
    words: tuple[Word, ...]
    """As the transcript spells them."""
    phones: tuple[Word, ...]
    misfit: float | None
    """The worst `misfit` of its rows in `quality.csv`. None if nothing could be aligned."""
    oov: tuple[str, ...]
    problems: tuple[str, ...]
    """Why it, or a part of it, could not be aligned."""


@dataclass(frozen=True)
class Transcribed:
    """What is to be aligned."""

    utterances: list[Segment]
    faults: dict[str, str]
    """By id, why an utterance could not be read."""
    warnings: Sequence[str] = ()
    tiers: Sequence[str] = ()
    """The patterns that chose the tiers of speech."""


def read_transcribed(
    given: Sequence[str | Path | Segment],
    speakers: str | None,
    texts: Sequence[str] | None = None,
    tiers: Sequence[str] = (),
) -> Transcribed:
    """The inputs with their own transcripts, or audio files with one of `texts` each."""
    problems, fatal = Problems(), Problems()
    tiers = tiers if texts is None else NO_TIERS
    sets = read_inputs(given, problems, speakers=speakers, tiers=tiers, transcribed=texts is None)
    fatal.take(problems, lambda culprit: not culprit)
    fatal.raise_errors()
    segments = transcribed_turns([s for inputs in sets for s in inputs.segments], problems)
    if texts is not None:
        if len(texts) != len(segments) or any(segment.text for segment in segments):
            raise WerflowError(
                f"give one text for each audio file or array, not {len(texts)} for "
                f"{len(segments)}. A dataset has its own."
            )
        for segment, text in zip(segments, texts, strict=True):
            segment.text = single_spaced(text)
    faults = {key: message for message, key in problems.culprits.items()}
    if not segments:
        raise WerflowError(f"there is nothing to align. {problems.warnings[-1]}")
    utterances = [replace(u, text=None) if u.id in faults else u for u in segments]
    return Transcribed(utterances, faults, problems.warnings, tiers)


def _rounded(word: Word) -> Word:
    return Word(word.text, round(word.start, 3), round(word.end, 3))


def _joined(key: str, parts: Sequence[Alignment]) -> Aligned:
    return Aligned(
        key,
        parts[0].segment.recording_id,
        tuple(_rounded(word) for part in parts for word in part.words),
        tuple(_rounded(phone) for part in parts for phone in part.phones),
        max((part.misfit.worst for part in parts if part.misfit), default=None),
        tuple(dict.fromkeys(word for part in parts for word in part.oov)),
        tuple(part.complaint() for part in parts if part.problem),
    )


def load_aligner(kaldi: Kaldi, export: Export) -> Aligner:
    """The forced aligner of an export. It is an error if the export has no GMM for audio."""
    if not export.manifest.aligning:
        raise WerflowError(
            f"{export.folder}: this export lacks what aligning needs: the GMM with its tree, and "
            "the lexicon. If an earlier release made it, export again. An experiment on Kaldi's "
            "own alignments and graph has neither: remove those keys, to train a GMM here."
        )
    settings = validated(AlignerSettings, export.manifest.aligning, export.folder / MANIFEST)
    if settings.features.type == "kaldi":
        raise WerflowError(
            f"{export.folder}: this model's GMM was trained on Kaldi's features, and cannot make "
            "them from audio. Train on the audio to align with it."
        )
    gmm = GmmModel(
        export["gmm.mdl"],
        export["gmm.tree"],
        settings.phones,
        settings.features,
        export.get("final.mat"),
        settings.context,
        export.get("final.alimdl"),
    )
    spelling, lexicon, g2p = settings.spelling, export.get("lexicon.txt"), export.get("g2p.npz")
    speller = Speller(
        settings.phones,
        read_lexicon(lexicon, spelling.language if spelling else None) if lexicon else None,
        spelling.normaliser() if spelling else None,
        G2p.load(g2p) if g2p else None,
    )
    return Aligner(kaldi, gmm, speller)


def align(
    aligner: Aligner, given: Transcribed, out: Path | None, force: bool = False
) -> list[Aligned]:
    """Align, and write the files in `out`. If nothing aligns, that is an error once they are."""
    folder = OutputFolder(out, "align", force) if out else None
    if folder:
        reserve_files(folder, given.utterances)
        elan_copies = ElanCopies(given.utterances, folder.path, force)
    by_id = aligner.align(given.utterances)
    for key, fault in given.faults.items():
        by_id[key] = [replace(part, problem=fault) for part in by_id[key]]
    alignments = [part for parts in by_id.values() for part in parts]
    if folder:
        update_folder(folder, alignments)
        elan_copies.write(by_id, given.tiers)
    check_any_aligned(alignments)
    return [_joined(key, parts) for key, parts in by_id.items()]
