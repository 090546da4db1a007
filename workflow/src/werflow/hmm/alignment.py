"""Transcribed speech, laid out for Kaldi's training programs, and aligning it."""

from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

from werflow.hmm.graph import SELF_LOOP_SCALE
from werflow.kaldi.ark import concatenate, headers
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.vectors import format_vector, read_vectors
from werflow.lang import lexicon_fst
from werflow.lang.phones import Phones
from werflow.lang.words import Lexicon, Pronunciation, Transcripts

UNKNOWN = "<unk>"
ACOUSTIC_SCALE = 0.1
BEAM, RETRY_BEAM = 10, 40
WIDEST_BEAM = 1000
"""It prunes next to nothing. In fast or unfamiliar speech, paths that lag behind look best."""


class Part:
    """A share of the utterances, which one process works on."""

    def __init__(self, kaldi: Kaldi, entries: Mapping[str, str]) -> None:
        """`entries` say where each utterance's features are, as an scp file does, sorted."""
        self.folder, self.keys = kaldi.folder(), list(entries)
        self.scp = self.folder / "features.scp"
        self.scp.write_text("".join(f"{k} {entry}\n" for k, entry in entries.items()), "utf-8")
        self.original = f"scp:{self.scp}"
        self.features = self.original
        """A Kaldi read specifier, which a stage may point at transformed features."""

    def ark(self, name: str) -> str:
        return f"ark:{self.folder / name}"


def split(kaldi: Kaldi, archive: Path, count: int) -> list[Part]:
    """An archive in up to `count` runs of utterances, of about as many bytes each."""
    link, size = kaldi.plain(archive), archive.stat().st_size
    runs = groupby(headers(archive), key=lambda header: header.offset * count // size)
    return [Part(kaldi, {h.key: f"{link}:{h.offset}" for h in run}) for _, run in runs]


class GraphCompiler:
    """Turns transcripts into the graphs of all the ways to say them."""

    def __init__(self, kaldi: Kaldi, lexicon: Lexicon, phones: Phones) -> None:
        self.kaldi = kaldi
        oov = {UNKNOWN: [Pronunciation((phones.unknown,))]}
        words, entries = lexicon_fst.number({**oov, **lexicon}, phones)
        self._ids = {word: number for number, word in enumerate(words)}
        self._fst = lexicon_fst.compile_lexicon(kaldi, entries, phones)

    def transcribe(self, part: Part, text: Mapping[str, str]) -> None:
        with open(part.folder / "text", "w", encoding="utf-8") as stream:
            for key in part.keys:
                ids = (self._ids.get(word, self._ids[UNKNOWN]) for word in text[key].split())
                stream.write(f"{key} {' '.join(map(str, ids))}\n")

    def compile(self, part: Part, tree: Path, model: Path) -> None:
        graphs = [tree, model, self._fst, part.ark("text"), part.ark("graphs")]
        self.kaldi.run(["compile-train-graphs", *graphs])


def align(
    kaldi: Kaldi,
    part: Part,
    model: Path,
    beam: float = BEAM,
    retry_beam: float = RETRY_BEAM,
    program: str = "gmm-align-compiled",
) -> None:
    """Write the part's `alignments`. What fails at the `retry_beam` too is left out."""
    scales = [f"--acoustic-scale={ACOUSTIC_SCALE}", f"--self-loop-scale={SELF_LOOP_SCALE}"]
    beams = [f"--beam={beam}", f"--retry-beam={retry_beam}"]
    files = [model, part.ark("graphs"), in_order(part.features), part.ark("alignments")]
    kaldi.run([program, "--transition-scale=1.0", *scales, *beams, *files])


def realign(kaldi: Kaldi, part: Part, model: Path) -> None:
    """Write the part's `alignments` again. An utterance that now fails keeps the one it had."""
    path = part.folder / "alignments"
    earlier = dict(read_vectors(path))
    align(kaldi, part, model)
    merged = earlier | dict(read_vectors(path))
    path.write_bytes(b"".join(format_vector(k, merged[k]) for k in part.keys if k in merged))


def compiled_parts(
    kaldi: Kaldi, phones: Phones, transcripts: Transcripts, tree: Path, model: Path, archive: Path
) -> list[Part]:
    """A chunk as a part for each thread, ready to align. No utterance affects another's path."""
    compiler = GraphCompiler(kaldi, transcripts.lexicon, phones)
    parts = split(kaldi, archive, kaldi.threads)
    for part in parts:
        compiler.transcribe(part, transcripts.text)
    kaldi.map(lambda part: compiler.compile(part, tree, model), parts)
    return parts


def align_features(
    kaldi: Kaldi,
    phones: Phones,
    transcripts: Transcripts,
    tree: Path,
    model: Path,
    features: Path,
    target: Path,
    program: str = "gmm-align-compiled",
) -> None:
    """Write a chunk's transition ids, by a GMM or, with another `program`, by scores."""
    parts = compiled_parts(kaldi, phones, transcripts, tree, model, features)
    kaldi.map(lambda part: align(kaldi, part, model, program=program), parts)
    concatenate([part.folder / "alignments" for part in parts], target)


def in_order(specifier: str) -> str:
    """Promise Kaldi sorted keys, or it would keep every matrix that it has read in memory."""
    return specifier.replace(":", ",s,cs:", 1)
