"""The user's files, each read once however many experiments use it."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import asdict, dataclass
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any, TypeVar

from werflow.common.errors import Problems, WerflowError
from werflow.corpus.arpa import read_ngrams
from werflow.corpus.datasets import read_dataset
from werflow.corpus.lexicon import Lexicon, read_lexicon
from werflow.corpus.selection import Selection, select
from werflow.engine.digests import FileCache, digest_bytes
from werflow.engine.inputs import File
from werflow.kaldi.fst import GraphLabels, read_labels
from werflow.kaldi.transitions import Transitions, read_transitions
from werflow.kaldi.vectors import read_vectors
from werflow.pipeline.data.sources import Source, survey_audio, survey_matrices
from werflow_runtime.segments import Segment

Value = TypeVar("Value")


@dataclass(slots=True)
class GivenAlignment:
    """What is known of one utterance's alignment in a Kaldi experiment."""

    digest: str
    frames: int
    lowest: int
    highest: int
    file: str


def _alignment_columns(path: str) -> list[tuple[Any, ...]]:
    """The keys, then the fields of their `GivenAlignment`s. Columns load faster than rows."""
    rows = (
        (key, digest_bytes(ids.data), len(ids), int(ids.min()), int(ids.max()))
        for key, ids in read_vectors(path)
        if len(ids)
    )
    return list(zip(*rows, strict=True)) or [()]


def _vocabulary(path: str) -> list[str]:
    vocabulary = [words[0] for words, _, _ in read_ngrams(path) if len(words) == 1]
    for mark in ("<s>", "</s>"):
        if mark not in vocabulary and mark.upper() not in vocabulary:
            raise WerflowError(f"{path}: there is no 1-gram {mark}. Make it with sentence marks.")
    return vocabulary


class Survey:
    """Reads the user's files while planning, and remembers what it learnt and found wrong."""

    def __init__(self, facts: FileCache, problems: Problems) -> None:
        self.facts, self.problems = facts, problems
        self._known: dict[Hashable, Any] = {}

    def once(self, key: Hashable, work: Callable[[], Value]) -> Value:
        """The result of `work`, computed only the first time that `key` is asked for."""
        if key not in self._known:
            self._known[key] = work()
        return self._known[key]

    def stamps(self, files: Iterable[str]) -> dict[str, str]:
        return {path: self.facts.stamp(path) for path in files}

    def file(self, location: str | Path, digest: str | None = None) -> File:
        """A file as a job's input, known by its bytes unless a coarser digest is given."""
        path = str(Path(location).expanduser())
        return File(digest or self.facts.digest(path), path, stamp=self.facts.stamp(path))

    def faults(self, selection: Selection, scp: Path | None = None) -> Problems:
        """What is wrong with a set's utterances. An experiment reports it, or leaves them out."""
        return self.once(("faults", selection, scp), Problems)

    def _read(self, selection: Selection) -> tuple[list[Segment], Problems]:
        faults = Problems()
        try:
            whole = read_dataset(selection.location, faults, selection.audio, selection.reading)
        finally:
            self.problems.take(faults, lambda culprit: not culprit)
        return whole, faults

    def _select(self, selection: Selection) -> list[Segment]:
        key = ("corpus", selection.location, selection.audio, selection.reading)
        whole, faults = self.once(key, partial(self._read, selection))
        chosen = select(whole, selection, self.problems)
        if faults.culprits:
            self.faults(selection).take(faults, {u.id for u in chosen}.__contains__)
        return chosen

    def dataset(self, selection: Selection) -> list[Segment]:
        return self.once(("dataset", selection), partial(self._select, selection))

    def audio(self, selection: Selection) -> Source:
        utterances, faults = self.dataset(selection), self.faults(selection)
        look = partial(survey_audio, utterances, selection, self.facts, faults)
        return self.once(("audio", selection), look)

    def matrices(self, scp: Path, selection: Selection) -> Source:
        keys, faults = (u.id for u in self.dataset(selection)), self.faults(selection, scp)
        look = partial(survey_matrices, scp, keys, self.facts, faults, selection.label)
        return self.once(("matrices", scp, selection), look)

    def lexicon(self, path: str, language: str | None = None) -> Lexicon:
        read = partial(read_lexicon, Path(path).expanduser(), language)
        return self.once(("lexicon", path, language), read)

    def lm_vocabulary(self, location: str) -> list[str]:
        path = self.file(location).location
        return self.facts.get(path, "vocabulary", partial(_vocabulary, path))

    def transitions(self, path: Path) -> Transitions:
        if not path.exists():
            raise WerflowError(
                f"{path}: no such file. Copy in the final.mdl that made these alignments."
            )
        return self.once(("transitions", path), partial(read_transitions, path))

    def graph_labels(self, path: Path) -> GraphLabels:
        return GraphLabels(**self.facts.get(str(path), "labels", lambda: asdict(read_labels(path))))

    def alignments(self, folder: Path) -> dict[str, GivenAlignment]:
        return self.once(("alignments", folder), partial(self._read_alignments, folder))

    def _read_alignments(self, folder: Path) -> dict[str, GivenAlignment]:
        files = sorted(p for p in folder.glob("ali.*") if re.fullmatch(r"ali\.\w+(\.gz)?", p.name))
        if not files:
            raise WerflowError(f"{folder}: no ali.*.gz here. Name a Kaldi alignment directory.")
        alignments: dict[str, GivenAlignment] = {}
        for path in map(str, files):
            keys, *fields = self.facts.get(path, "alignments", partial(_alignment_columns, path))
            for key, alignment in zip(
                keys, map(GivenAlignment, *fields, repeat(path)), strict=False
            ):
                if key in alignments:
                    self.problems.error(
                        f"{path}: utterance {key!r} is aligned in {alignments[key].file} too. "
                        "Remove the files of an earlier run with more jobs.",
                        f"{folder} duplicates",
                    )
                alignments[key] = alignment
        return alignments
