"""The language model, the lexicon and the decoding graph."""

from itertools import chain

from werflow.common.screen import screen
from werflow.corpus.normalise import Spelling
from werflow.decoding import rescoring
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import Files, Job, Step, Value
from werflow.hmm.graph import compose_graph
from werflow.lang import held_out, text_lm
from werflow.lang.grammar import GrammarFiles, build_grammar
from werflow.lang.ngram import write_arpa
from werflow.lang.phones import Phones
from werflow.lang.pronunciations import count_pronunciations
from werflow.steps.base import KaldiStep, kaldi, optional
from werflow.steps.gmm import Gmm
from werflow.steps.words import ChunkText, GraphWords, Units, in_units


class EstimateLm(Step):
    """An n-gram of the training text."""

    text: Manifest[list[str]]
    lm_order: int
    units: Units | None

    class Outputs(Files):
        lm: File

    def run(self, out: Outputs, job: Job) -> None:
        sentences = in_units(map(str.split, self.text.read()), self.units)
        write_arpa(sentences, self.lm_order, out.lm.path, self.units.names() if self.units else ())


class InterpolateLm(Step):
    """An n-gram of the user's text and the training transcripts, whole and pruned."""

    text: list[File]
    left_out: list[Manifest[list[int]]]
    """For each text, the lines that hold dev or test sentences."""
    spelling: Spelling
    transcripts: Manifest[list[str]]
    dev: Manifest[list[str]] | None
    """The dev text, which chooses the weight if that is not given."""
    weight: float | None
    words: Manifest[list[str]]
    units: Units | None
    """Subword units that take the place of the words, if any."""
    order: int
    prune: float

    class Outputs(Files):
        full: File
        pruned: File
        """Empty if nothing is to be pruned."""

    def run(self, out: Outputs, job: Job) -> None:
        normalise = self.spelling.normaliser()
        text = chain.from_iterable(
            held_out.without(text_lm.read_sentences(file.path, normalise), lines.read())
            for file, lines in zip(self.text, self.left_out, strict=True)
        )
        mixture = text_lm.interpolate(
            in_units(text, self.units),
            in_units(map(str.split, self.transcripts.read()), self.units),
            in_units(map(str.split, self.dev.read() if self.dev else []), self.units),
            self.units.names() if self.units else self.words.read(),
            self.order,
            self.weight,
        )
        text_lm.save(mixture.model, out.full.path)
        pruned = mixture.pruned(self.prune)
        out.pruned.path.touch()
        if self.prune:
            text_lm.save(pruned, out.pruned.path)
        screen.say(
            f"LM: {len(mixture.model)} n-grams, {len(pruned)} after pruning, "
            f"the transcripts' weight {mixture.weight:g}"
        )


class AlignedText(Value):
    """A chunk's alignments, with the transcripts that they are of."""

    alignments: File
    transcripts: ChunkText


class CountPronunciations(KaldiStep):
    """How often each pronunciation, and silence after it, occurs in the training alignments."""

    chunks: list[AlignedText]
    model: File
    phones: Phones

    class Outputs(Files):
        counts: File

    def run(self, out: Outputs, job: Job) -> None:
        chunks = ((chunk.alignments.path, chunk.transcripts.read()) for chunk in self.chunks)
        count_pronunciations(kaldi(job), self.phones, self.model.path, chunks, out.counts.path)


class Grammar(KaldiStep):
    """Lexicon and language model composed. It goes first, so that their faults show early."""

    lm: File
    vocabulary: GraphWords
    counts: File | None
    phones: Phones

    class Outputs(Files):
        grammar: File
        words: File
        lm: File
        lexicon: File

    def run(self, out: Outputs, job: Job) -> None:
        files = GrammarFiles(out.grammar.path, out.words.path, out.lm.path, out.lexicon.path)
        vocabulary, counts = self.vocabulary.read(), optional(self.counts)
        build_grammar(kaldi(job), self.phones, vocabulary, self.lm.path, counts, files)


class Graph(KaldiStep):
    """HCLG, the decoding graph."""

    grammar: File
    gmm: Gmm
    phones: Phones

    class Outputs(Files):
        graph: File

    def run(self, out: Outputs, job: Job) -> None:
        tree, model = self.gmm.tree.path, self.gmm.model.path
        compose_graph(kaldi(job), self.grammar.path, self.phones, tree, model, out.graph.path)


class RescoringLm(KaldiStep):
    """The graph's language model and the one that replaces it, as rescoring reads them."""

    old: File
    new: File
    words: File
    language: str | None

    class Outputs(Files):
        old: File
        new: File

    def run(self, out: Outputs, job: Job) -> None:
        rescoring.compile_old_lm(kaldi(job), self.old.path, self.words.path, out.old.path)
        rescoring.compile_new_lm(
            kaldi(job), self.new.path, self.words.path, out.new.path, self.language
        )
