"""The words, the phones and the language model."""

from dataclasses import dataclass

from werflow.config.lm import GraphLm, TextLm
from werflow.engine.digests import digest_lines
from werflow.engine.inputs import File, Manifest
from werflow.lang.phones import Phones
from werflow.pipeline.data.sets import Chunk, Corpus
from werflow.pipeline.data.vocabulary import Words
from werflow.pipeline.words import g2p_model, graph_words, guessed_in_set, subword_units
from werflow.steps.lang import EstimateLm, InterpolateLm
from werflow.steps.words import ChunkText, GraphWords


@dataclass(frozen=True)
class PlannedLang:
    """An experiment's words, phones and graph LM, as in Kaldi's lang directory."""

    words: Words
    phones: Phones
    lm: File
    """The graph's language model, as an ARPA file."""
    vocabulary: GraphWords
    numbering: str
    """A digest that is equal where two graphs give words the same numbers."""
    g2p: File | None

    def transcripts(self, chunk: Chunk) -> ChunkText:
        added = guessed_in_set(self.words.corpus, chunk.set)
        return ChunkText(given=self.words.transcripts(chunk), added=added, cut=chunk.segments)


def transcripts(corpus: Corpus, *names: str) -> Manifest[list[str]]:
    """The sets' transcripts. An empty one counts: it tells the LM that nothing may be said."""

    def lines() -> list[str]:
        return [u.text for name in names for u in corpus.utterances(name) if u.text is not None]

    key = ("lines", *(corpus.text_key(name) for name in names))
    return corpus.survey.once(key, lambda: Manifest(digest_lines(lines()), lines, kind="lm text"))


def _order(corpus: Corpus) -> int:
    """The LM's order. Subword units are shorter than words, so their n-grams are longer."""
    return corpus.config.lm_order + Words.of(corpus).open


def _from_text(corpus: Corpus, lm: TextLm) -> InterpolateLm.Outputs:
    """Plan an LM of the user's text, without the lines that hold dev or test sentences."""
    config, words = corpus.config, Words.of(corpus)
    return InterpolateLm(
        text=[corpus.survey.file(path) for path in lm.text],
        left_out=[Manifest.of(words.held_out_in(path).lines, "lines left out") for path in lm.text],
        spelling=words.lm_spelling,
        transcripts=transcripts(corpus, *config.use.train),
        dev=transcripts(corpus, *config.use.dev) if lm.weight is None else None,
        weight=lm.weight,
        words=Manifest.of(words.of_lm(lm), "words of the LM"),
        units=subword_units(corpus),
        order=lm.order or _order(corpus),
        prune=lm.prune,
    ).out


def _arpa(corpus: Corpus, lm: str | TextLm) -> File:
    if isinstance(lm, str):
        return corpus.survey.file(lm)
    models = _from_text(corpus, lm)
    return models.pruned if lm.prune else models.full


def _lm(corpus: Corpus) -> File:
    """The graph's LM: the config's, or else an n-gram of the training transcripts."""
    config = corpus.config
    if config.lm:
        return _arpa(corpus, config.lm)
    text = transcripts(corpus, *config.use.train)
    return EstimateLm(text=text, lm_order=_order(corpus), units=subword_units(corpus)).out.lm


def rescoring_lm(corpus: Corpus) -> File | None:
    """The ARPA file that rescores: the config's, or else the whole of the graph's pruned LM."""
    lm, rescore = corpus.config.lm, corpus.config.rescore
    if rescore:
        return _arpa(corpus, rescore.lm)
    if isinstance(lm, GraphLm) and lm.prune and lm.rescore:
        return _from_text(corpus, lm).full
    return None


def estimated_lms(corpus: Corpus) -> dict[str, File]:
    """The LMs that are estimated from the user's text, by role, the larger last."""
    config = corpus.config
    lms = {"graph": _lm(corpus) if config.lm else None, "rescoring": rescoring_lm(corpus)}
    return {role: lm for role, lm in lms.items() if lm and lm.maker}


def prepare_lang(corpus: Corpus) -> PlannedLang:
    """Plan an experiment's vocabulary and LM."""
    words = Words.of(corpus)
    phones = Phones(names=tuple(words.phones), positions=corpus.config.gmm.position_dependent)
    return PlannedLang(words, phones, _lm(corpus), *graph_words(corpus), g2p_model(corpus))
