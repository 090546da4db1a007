"""Transcribed speech, laid out for Kaldi's training programs, and aligning it."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from werflow.hmm.graph import SELF_LOOP_SCALE
from werflow.kaldi.programs import Kaldi
from werflow.lang import lexicon_fst
from werflow.lang.phones import Phones
from werflow.lang.words import Lexicon, Pronunciation, Transcripts

UNKNOWN = "<unk>"
ACOUSTIC_SCALE = 0.1


@dataclass
class Part:
    """A share of the utterances, which one process works on."""

    folder: Path
    features: str
    """A Kaldi read specifier."""
    speakers: dict[str, str] = field(default_factory=dict)
    """Each key's speaker, in a stage that adapts to them."""

    def ark(self, name: str) -> str:
        return f"ark:{self.folder / name}"


class GraphCompiler:
    """Turns transcripts into the graphs of all the ways to say them."""

    def __init__(self, kaldi: Kaldi, lexicon: Lexicon, phones: Phones) -> None:
        self.kaldi = kaldi
        oov = {UNKNOWN: [Pronunciation((phones.unknown,))]}
        words, entries = lexicon_fst.number({**oov, **lexicon}, phones)
        self._ids = {word: number for number, word in enumerate(words)}
        self._fst = lexicon_fst.compile_lexicon(kaldi, entries, phones)

    def part(self, name: str, features: str, text: Iterable[tuple[str, str]]) -> Part:
        """`text` must be in the order of `features`."""
        folder = self.kaldi.scratch / name
        folder.mkdir()
        with open(folder / "text", "w", encoding="utf-8") as stream:
            for key, line in text:
                ids = (self._ids.get(word, self._ids[UNKNOWN]) for word in line.split())
                stream.write(f"{key} {' '.join(map(str, ids))}\n")
        return Part(folder, features)

    def compile(self, part: Part, tree: Path, model: Path) -> None:
        graphs = [tree, model, self._fst, part.ark("text"), part.ark("graphs")]
        self.kaldi.run(["compile-train-graphs", *graphs])


def align(
    kaldi: Kaldi, part: Part, model: Path, beam: float = 10, program: str = "gmm-align-compiled"
) -> None:
    """Write the part's `alignments`. Utterances that cannot be aligned are left out."""
    scales = [f"--acoustic-scale={ACOUSTIC_SCALE}", f"--self-loop-scale={SELF_LOOP_SCALE}"]
    beams = [f"--beam={beam}", f"--retry-beam={4 * beam}"]
    files = [model, part.ark("graphs"), in_order(part.features), part.ark("alignments")]
    kaldi.run([program, "--transition-scale=1.0", *scales, *beams, *files])


def compiled_part(
    kaldi: Kaldi, phones: Phones, transcripts: Transcripts, tree: Path, model: Path, archive: Path
) -> Part:
    """A whole chunk as one part, ready to align."""
    compiler = GraphCompiler(kaldi, transcripts.lexicon, phones)
    part = compiler.part("all", f"ark:{archive}", transcripts.text.items())
    compiler.compile(part, tree, model)
    return part


def align_features(
    kaldi: Kaldi,
    phones: Phones,
    transcripts: Transcripts,
    tree: Path,
    model: Path,
    features: Path,
    target: Path,
) -> None:
    """Write a chunk's transition ids, by a GMM."""
    part = compiled_part(kaldi, phones, transcripts, tree, model, features)
    align(kaldi, part, model)
    shutil.move(part.folder / "alignments", target)


def align_scores(
    kaldi: Kaldi,
    phones: Phones,
    transcripts: Transcripts,
    tree: Path,
    model: Path,
    scores: Path,
    target: Path,
) -> None:
    """Write a chunk's transition ids, by a network's scores."""
    part = compiled_part(kaldi, phones, transcripts, tree, model, scores)
    align(kaldi, part, model, program="align-compiled-mapped")
    shutil.move(part.folder / "alignments", target)


def in_order(specifier: str) -> str:
    """Promise Kaldi sorted keys, or it would keep every matrix that it has read in memory."""
    return specifier.replace(":", ",s,cs:", 1)
