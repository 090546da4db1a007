"""The times and confidences of the best path's words.

Only that path is aligned to word boundaries: aligning a whole lattice can exhaust memory, and
the posteriors do not need it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, repeat
from pathlib import Path

from werflow.kaldi.lattices import Paths, best_paths, least_risk_paths
from werflow.kaldi.programs import Kaldi
from werflow.production.exported import Export
from werflow.production.transcript import Word

ALIGNERS = {"lexicon": "lattice-align-words-lexicon", "phones": "lattice-align-words"}

Rows = dict[str, list[list[str]]]
"""For each key, its CTM lines from the third field on: start, duration, word and confidence."""


def _rows(ctm: str) -> Rows:
    rows: Rows = defaultdict(list)
    for key, _, *rest in map(str.split, ctm.splitlines()):
        rows[key].append(rest)
    return rows


def _align(kaldi: Kaldi, export: Export, linear: Path, forced: bool) -> Rows:
    """With `forced`, paths that do not end at a word's end are kept."""
    program, aligned = ALIGNERS[str(export.settings.word_bounds)], kaldi.scratch / "aligned.lat"
    files = (kaldi.plain(export[name]) for name in ("word_bounds", "transitions"))
    option = f"--output-error-lats={str(forced).lower()}"
    kaldi.run([program, option, *files, f"ark:{linear}", f"ark:{aligned}"])
    if not aligned.stat().st_size:
        return {}
    best = ["lattice-1best", f"ark:{aligned}", "ark:-"]
    return _rows(kaldi.run(best, ["nbest-to-ctm", "ark:-", "-"]))


def _aligned(kaldi: Kaldi, export: Export, path: Path, frames: Path) -> Rows:
    linear = kaldi.scratch / "linear.lat"
    kaldi.run(["linear-to-nbest", f"ark:{frames}", f"ark:{path}", "", "", f"ark:{linear}"])
    # A forced path's last word is simply given all the frames that are left.
    forced = {key: rows[:-1] for key, rows in _align(kaldi, export, linear, True).items()}
    return forced | _align(kaldi, export, linear, False)


def _words(
    estimated: list[list[str]], aligned: list[list[str]], symbols: Mapping[int, str]
) -> Iterator[Word]:
    exact, reached = True, 0.0
    for rough, found in zip(estimated, chain(aligned, repeat(None)), strict=False):
        exact = exact and found is not None and found[2] == rough[2]
        first, duration = map(float, (found if exact and found else rough)[:2])
        start = max(first, reached)
        reached = max(first + duration, start)
        yield Word(symbols[int(rough[2])], start, reached, min(float(rough[3]), 1.0), exact)


def chosen_paths(kaldi: Kaldi, export: Export, lattices: Path) -> Paths:
    point = [(export.settings.lm_weight, export.settings.penalty)]
    if export.settings.mbr:
        return least_risk_paths(kaldi, [[lattices]], point)[0]
    return best_paths(kaldi, [lattices], point)[0]


def timed_words(
    kaldi: Kaldi, export: Export, lattices: Path, symbols: Mapping[int, str]
) -> dict[str, list[Word]]:
    """Times count from the start of each lattice."""
    settings = export.settings
    penalised, path, frames = (kaldi.scratch / n for n in ("best.lat", "best.txt", "best.ali"))
    scale, source = f"--acoustic-scale={1 / settings.lm_weight}", f"ark:{penalised}"
    penalty = f"--word-ins-penalty={settings.penalty}"
    kaldi.run(["lattice-add-penalty", penalty, f"ark:{lattices}", source])
    kaldi.run(["lattice-best-path", scale, source, f"ark:{path}", f"ark:{frames}"])
    aligned = _aligned(kaldi, export, path, frames)
    if settings.mbr:  # its times are the best path's, up to the first word in which they differ
        chosen = chosen_paths(kaldi, export, lattices).items()
        path.write_text("".join(" ".join(map(str, [key, *ids, "\n"])) for key, ids in chosen))
    options = [scale, "--decode-mbr=false", "--confidence-digits=4"]
    estimated = _rows(kaldi.run(["lattice-to-ctm-conf", *options, source, f"ark:{path}", "-"]))
    return {k: list(_words(rows, aligned.get(k, []), symbols)) for k, rows in estimated.items()}
