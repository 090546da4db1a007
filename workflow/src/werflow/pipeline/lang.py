"""The words, the phones and the language model."""

from dataclasses import dataclass

from werflow.corpus.sets import Corpus
from werflow.engine.inputs import File, Manifest
from werflow.lang.phones import Phones
from werflow.lang.vocabulary import Words
from werflow.steps.lang import EstimateLm


@dataclass(frozen=True)
class Lang:
    words: Words
    phones: Phones
    lm: File
    """In ARPA form."""


def _lm(corpus: Corpus) -> File:
    config = corpus.config
    if config.lm:
        return corpus.survey.file(config.lm)
    text = [u.text for name in config.use.train for u in corpus.utterances(name)]
    return EstimateLm(text=Manifest.of(text), lm_order=config.lm_order).out.lm


def prepare_lang(corpus: Corpus) -> Lang:
    words = Words.of(corpus)
    phones = Phones(names=tuple(words.phones), positions=corpus.config.gmm.position_dependent)
    return Lang(words, phones, _lm(corpus))
