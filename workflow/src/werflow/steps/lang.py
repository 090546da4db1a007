"""The language model, the lexicon and the decoding graph."""

from werflow.decoding import rescoring
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import Files, Job, Step, Value
from werflow.hmm.graph import compose_graph
from werflow.lang import text_lm
from werflow.lang.grammar import GrammarFiles, build_grammar
from werflow.lang.ngram import estimate_lm
from werflow.lang.phones import Phones
from werflow.lang.pronunciations import count_pronunciations
from werflow.lang.words import Transcripts, Vocabulary
from werflow.screen import screen
from werflow.steps.base import KaldiStep, kaldi, optional
from werflow.steps.gmm import Gmm


class EstimateLm(Step):
    text: Manifest[list[str | None]]
    lm_order: int

    class Outputs(Files):
        lm: File

    def run(self, out: Outputs, job: Job) -> None:
        estimate_lm(self.text.read(), self.lm_order, out.lm.path)


class InterpolateLm(Step):
    text: list[File]
    case: text_lm.Case
    language: str | None
    transcripts: Manifest[list[str]]
    dev: Manifest[list[str]] | None
    """It chooses the weight, if that is not given."""
    weight: float | None
    words: Manifest[list[str]]
    order: int
    prune: float

    class Outputs(Files):
        full: File
        pruned: File
        """Empty if nothing is to be pruned."""

    def run(self, out: Outputs, job: Job) -> None:
        normalise = text_lm.normaliser(self.case, self.language)
        mixture = text_lm.interpolate(
            (words for file in self.text for words in text_lm.read_sentences(file.path, normalise)),
            map(str.split, self.transcripts.read()),
            map(str.split, self.dev.read() if self.dev else []),
            self.words.read(),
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


class Aligned(Value):
    alignments: File
    transcripts: Manifest[Transcripts]


class CountPronunciations(KaldiStep):
    chunks: list[Aligned]
    model: File
    phones: Phones

    class Outputs(Files):
        counts: File

    def run(self, out: Outputs, job: Job) -> None:
        chunks = ((chunk.alignments.path, chunk.transcripts.read()) for chunk in self.chunks)
        count_pronunciations(kaldi(job), self.phones, self.model.path, chunks, out.counts.path)


class Grammar(KaldiStep):
    lm: File
    vocabulary: Manifest[Vocabulary]
    counts: File | None
    phones: Phones

    class Outputs(Files):
        grammar: File
        words: File
        lm: File
        lexicon: File

    def run(self, out: Outputs, job: Job) -> None:
        made = GrammarFiles(out.grammar.path, out.words.path, out.lm.path, out.lexicon.path)
        vocabulary, counts = self.vocabulary.read(), optional(self.counts)
        build_grammar(kaldi(job), self.phones, vocabulary, self.lm.path, counts, made)


class Graph(KaldiStep):
    grammar: File
    gmm: Gmm
    phones: Phones

    class Outputs(Files):
        graph: File

    def run(self, out: Outputs, job: Job) -> None:
        tree, model = self.gmm.tree.path, self.gmm.model.path
        compose_graph(kaldi(job), self.grammar.path, self.phones, tree, model, out.graph.path)


class RescoringLm(KaldiStep):
    old: File
    new: File
    words: File
    language: str | None

    class Outputs(Files):
        old: File
        new: File

    def run(self, out: Outputs, job: Job) -> None:
        rescoring.compile_old(kaldi(job), self.old.path, self.words.path, out.old.path)
        rescoring.compile_new(
            kaldi(job), self.new.path, self.words.path, out.new.path, self.language
        )
