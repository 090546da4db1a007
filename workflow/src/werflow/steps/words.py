"""The part of the lexicon that jobs make: pronunciations by G2P, and subword units."""

from collections.abc import Iterable

from werflow.common.files import read_lines
from werflow.common.screen import screen
from werflow.corpus.lexicon import read_lexicon
from werflow.corpus.normalise import Spelling
from werflow.corpus.segment_files import read_segments
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import Files, Job, Result, Step, Value
from werflow.lang import review, subwords
from werflow.lang.g2p import G2p
from werflow.lang.words import Transcripts, Vocabulary, read_guesses, write_guesses
from werflow_runtime.g2p import Guess


class ChunkText(Value):
    """A chunk's transcripts, with the lexicon's pronunciations and those that a job added."""

    given: Manifest[Transcripts]
    added: File | None = None
    cut: File | None = None
    """The segments whose text takes the place of the given, if a job has cut the chunk."""

    def read(self) -> Transcripts:
        given = self.given.read()
        if self.cut:
            text = {segment.id: segment.text or "" for segment in read_segments(self.cut.path)}
            given = given.model_copy(update={"text": text})
        return given.with_guesses(read_guesses(self.added.path)) if self.added else given


class GraphWords(Value):
    """What a graph can say, with the lexicon's pronunciations and those that a job added."""

    given: Manifest[Vocabulary]
    added: File | None = None

    def read(self) -> Vocabulary:
        given = self.given.read()
        return given.with_guesses(read_guesses(self.added.path)) if self.added else given


class Units(Value):
    """The subword units that an LM has in place of words."""

    model: File
    lexicon: File
    spelling: Spelling

    def names(self) -> list[str]:
        return list(read_guesses(self.lexicon.path))

    def splitter(self) -> subwords.Splitter:
        return subwords.Splitter(self.model.path.read_bytes(), self.spelling)


def in_units(sentences: Iterable[list[str]], units: Units | None) -> Iterable[list[str]]:
    return map(units.splitter(), sentences) if units else sentences


class TrainG2p(Step):
    """A G2P model, learnt from the lexicon."""

    lexicon: File
    language: str | None

    class Outputs(Files):
        model: File

    def run(self, out: Outputs, job: Job) -> None:
        G2p.learn(read_lexicon(self.lexicon.path, self.language)).save(out.model.path)


class Pronounce(Step):
    """Pronunciations for the words of a set, or of the LM, that the lexicon lacks."""

    model: File
    words: Manifest[list[str]]

    class Outputs(Files):
        lexicon: File

    def run(self, out: Outputs, job: Job) -> None:
        write_guesses(out.lexicon.path, G2p.load(self.model.path).guess(self.words.read()))


class LearnSubwords(Step):
    """The units of an open vocabulary, spelled by their letters."""

    counts: Manifest[dict[str, int]]
    units: int
    spelling: Spelling

    class Outputs(Files):
        model: File
        lexicon: File

    def run(self, out: Outputs, job: Job) -> None:
        counts = self.counts.read()
        out.model.path.write_bytes(model := subwords.learn(counts, self.units))
        lexicon = subwords.Splitter(model, self.spelling).lexicon(counts).entries
        spelt = {unit: [Guess(way, 1.0) for way in ways] for unit, ways in lexicon.items()}
        write_guesses(out.lexicon.path, spelt)
        screen.say(f"Open vocabulary: {len(lexicon)} subword units from {len(counts)} words")


class ListPronunciations(Result):
    """What G2P added to the lexicon, for review."""

    guessed: list[File]
    counts: Manifest[dict[str, tuple[int, int]]]

    class Outputs(Files):
        table: File

    def run(self, out: Outputs, job: Job) -> None:
        guesses = {w: ways for file in self.guessed for w, ways in read_guesses(file.path).items()}
        lines = review.guessed_lexicon(guesses, self.counts.read())
        out.table.path.write_text("".join(lines), encoding="utf-8")
        if guesses:
            screen.say(f"G2P pronounced {len(guesses)} words. See {job.destinations['table']}.")


class ListChanges(Result):
    """What normalising did to the transcripts and the LM's text, for review."""

    transcripts: dict[str, Manifest[list[str]]]
    """Each set's transcripts, as they were written."""
    text: list[File]
    spelling: Spelling

    class Outputs(Files):
        table: File

    def run(self, out: Outputs, job: Job) -> None:
        sources: dict[str, Iterable[str]] = {n: text.read() for n, text in self.transcripts.items()}
        sources["(LM text)"] = (line for file in self.text for _, line in read_lines(file.path))
        table = review.changes_table(sources, self.spelling.normaliser())
        out.table.path.write_text(table, encoding="utf-8", newline="")
