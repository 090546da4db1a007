"""A teacher's labels for untranscribed audio: which segments to keep, and their lattices."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from werflow.decoding.paths import Weights
from werflow.decoding.timing import mean_confidence
from werflow.kaldi.programs import Kaldi
from werflow_runtime.segments import Segment, Word

BEAM = 4  # of the paths that a student may take, as in Kaldi's semi-supervised recipes
TEACHER_SHARE = 0.5

Verdict = Literal["kept", "no speech", "unsure", "in dev or test"]


class Label(NamedTuple):
    """A model-labelled segment. Times are seconds in the recording."""

    utterance: str
    start: float
    end: float
    verdict: Verdict
    confidence: float
    """The share of its letters that the teacher expects to be in right words."""
    text: str


def default_min_confidence(on_dev: float) -> float:
    """The confidence that a segment needs, from the teacher's mean confidence on dev.

    A weak teacher is unsure even of good speech, but far less sure of another language.

    >>> default_min_confidence(0.9), default_min_confidence(0.375)
    (0.4, 0.25)
    """
    return min(2 * on_dev / 3, 0.4)


def label(segment: Segment, words: Sequence[Word], held_out: bool, least: float) -> Label:
    """The verdict on a segment. `held_out` is whether it shares audio with dev or test."""
    confidence = mean_confidence(words := [] if segment.silent else words)
    verdict: Verdict = "kept" if confidence >= least else "unsure"
    if not words:
        verdict = "no speech"
    if held_out:
        verdict = "in dev or test"
    span, text = (round(segment.start, 2), round(segment.end, 2)), " ".join(w.text for w in words)
    return Label(segment.part_of or segment.id, *span, verdict, confidence, text)


def write_phone_lattices(
    kaldi: Kaldi, lattices: Path, kept: Collection[str], model: Path, weights: Weights, target: Path
) -> None:
    """Write the kept segments' likely phone sequences, each with its best alignment.

    A path's graph cost is all that the teacher holds against it, by sound and by LM.
    """
    (keys := kaldi.folder() / "keys").write_text("".join(f"{key}\n" for key in kept), "utf-8")
    into_graph_cost = [f"--acoustic2lm-scale={1 / weights[0]}", "--acoustic-scale=0"]
    kaldi.run(
        ["lattice-copy", f"--include={keys}", f"ark:{lattices}", "ark:-"],
        ["lattice-add-penalty", f"--word-ins-penalty={weights[1]}", "ark:-", "ark:-"],
        ["lattice-scale", *into_graph_cost, "ark:-", "ark:-"],
        ["lattice-prune", f"--beam={BEAM}", "ark:-", "ark:-"],
        ["lattice-to-phone-lattice", kaldi.plain(model), "ark:-", "ark:-"],
        ["lattice-determinize-pruned", f"--beam={BEAM}", "ark:-", f"ark:{target}"],
        may_find_none=True,
    )
