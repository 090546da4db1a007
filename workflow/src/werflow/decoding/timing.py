"""The times and confidences of the best path's words.

Only that path is aligned to word boundaries: aligning a whole lattice can exhaust memory, and
the posteriors do not need it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path
from typing import Literal

from werflow.decoding.paths import Weights, mbr_paths
from werflow.kaldi.programs import Kaldi
from werflow_runtime.segments import Word, joined_words

ALIGNERS = {"lexicon": "lattice-align-words-lexicon", "phones": "lattice-align-words"}

WordBounds = Literal["lexicon", "phones"]
Rows = dict[str, list[list[str]]]
"""For each key, its CTM lines from the third field on: start, duration, word and confidence."""


@dataclass(frozen=True)
class WordAligner:
    """The files with which Kaldi finds word boundaries on a path."""

    kind: WordBounds
    bounds: Path
    """Kaldi's `align_lexicon.int` or `word_boundary.int`, as `kind` says."""
    model: Path
    frame_shift: float
    """Seconds for each frame of a lattice."""


def _rows(ctm: str) -> Rows:
    rows: Rows = defaultdict(list)
    for key, _, *rest in map(str.split, ctm.splitlines()):
        rows[key].append(rest)
    return rows


def _align(kaldi: Kaldi, aligner: WordAligner, linear: Path, forced: bool) -> Rows:
    """The word-aligned CTM rows of linear lattices. `forced` keeps paths that end mid-word."""
    program, aligned = ALIGNERS[aligner.kind], kaldi.scratch / "aligned.lat"
    files = map(kaldi.plain, (aligner.bounds, aligner.model))
    option = f"--output-error-lats={str(forced).lower()}"
    kaldi.run([program, option, *files, f"ark:{linear}", f"ark:{aligned}"])
    if not aligned.stat().st_size:
        return {}
    best = ["lattice-1best", f"ark:{aligned}", "ark:-"]
    shift = f"--frame-shift={aligner.frame_shift}"
    return _rows(kaldi.run(best, ["nbest-to-ctm", shift, "ark:-", "-"]))


def _aligned(kaldi: Kaldi, aligner: WordAligner, path: Path, frames: Path) -> Rows:
    linear = kaldi.scratch / "linear.lat"
    kaldi.run(["linear-to-nbest", f"ark:{frames}", f"ark:{path}", "", "", f"ark:{linear}"])
    # A forced path's last word is simply given all the frames that are left.
    forced = {key: rows[:-1] for key, rows in _align(kaldi, aligner, linear, True).items()}
    return forced | _align(kaldi, aligner, linear, False)


def _words(
    estimated: list[list[str]], aligned: list[list[str]], symbols: Mapping[int, str]
) -> Iterator[Word]:
    """One utterance's words, with aligned times while both CTMs agree, then estimated ones."""
    exact, reached = True, 0.0
    for rough, precise in zip(estimated, chain(aligned, repeat(None)), strict=False):
        exact = exact and precise is not None and precise[2] == rough[2]
        first, duration = map(float, (precise if exact and precise else rough)[:2])
        start = max(first, reached)
        reached = max(first + duration, start)
        yield Word(symbols[int(rough[2])], start, reached, min(float(rough[3]), 1.0), exact)


def timed_words(
    kaldi: Kaldi,
    lattices: Path,
    weights: Weights,
    mbr: bool,
    aligner: WordAligner,
    symbols: Mapping[int, str],
) -> dict[str, list[Word]]:
    """Each lattice's best words with confidences, and with times from the lattice's start."""
    penalised, path, frames = (kaldi.scratch / n for n in ("best.lat", "best.txt", "best.ali"))
    scale, source = f"--acoustic-scale={1 / weights[0]}", f"ark:{penalised}"
    penalty = f"--word-ins-penalty={weights[1]}"
    kaldi.run(["lattice-add-penalty", penalty, f"ark:{lattices}", source])
    kaldi.run(["lattice-best-path", scale, source, f"ark:{path}", f"ark:{frames}"])
    aligned = _aligned(kaldi, aligner, path, frames)
    if mbr:  # its times are the best path's, up to the first word in which they differ
        chosen = mbr_paths(kaldi, [[lattices]], [weights])[0].items()
        path.write_text("".join(" ".join(map(str, [key, *ids, "\n"])) for key, ids in chosen))
    shift = f"--frame-shift={aligner.frame_shift}"
    options = [scale, shift, "--decode-mbr=false", "--confidence-digits=4"]
    estimated = _rows(kaldi.run(["lattice-to-ctm-conf", *options, source, f"ark:{path}", "-"]))
    return {
        k: joined_words(_words(rows, aligned.get(k, []), symbols)) for k, rows in estimated.items()
    }


def mean_confidence(words: Sequence[Word]) -> float:
    """The words' confidence, weighted by their letters.

    >>> mean_confidence([Word("a", 0, 1, 0.2), Word("abc", 1, 2, 1)])
    0.8
    """
    letters = sum(len(word.text) for word in words)
    return round(sum(len(word.text) * word.confidence for word in words) / max(letters, 1), 3)
