"""Faults that show only when an experiment's sets are seen side by side."""

import re

from werflow.corpus.numbers import numbers_of
from werflow.corpus.sets import Corpus
from werflow.errors import WerflowError


def _check_text(corpus: Corpus, name: str) -> None:
    config = corpus.config
    needed = name in config.labelled_sets and not config.from_kaldi
    needed |= name in config.use.dev and bool(config.decoded_outputs)
    if needed and not any(utterance.text for utterance in corpus.utterances(name)):
        raise WerflowError(
            f"{corpus.location(name)}: a training or dev set needs transcripts. Add a `text` file, "
            "or a text column."
        )


def _check_digits(corpus: Corpus, name: str) -> None:
    spelling = corpus.spelling
    if not (spelling and spelling.numbers) or numbers_of(spelling.language):
        return
    if found := [u.id for u in corpus.utterances(name) if re.search(r"\d", u.text or "")]:
        corpus.survey.problems.warn(
            f"{corpus.location(name)}: {len(found)} transcripts, such as {found[0]!r}, keep their "
            f"digits, since there are no rules for numbers in {spelling.language!r}. Spell them "
            "out, in the text or under `normalise.replace`."
        )


def _check_width(corpus: Corpus, name: str, stream: str) -> None:
    first = corpus.config.use.train[0]
    dim, expected = corpus.source(name, stream).dim, corpus.source(first, stream).dim
    if dim and expected and dim != expected:
        raise WerflowError(
            f"{corpus.location(name)}: the features have {dim} columns, but those of "
            f"{corpus.location(first)} have {expected}. Make them with the same settings."
        )
    cmvn = corpus.given_cmvn(name, stream)
    if cmvn and dim and cmvn.dim not in (0, dim + 1):
        raise WerflowError(
            f"{corpus.location(name)}/cmvn.scp is for {cmvn.dim - 1} columns, but the features "
            f"have {dim}. Make it again, or delete it to have the means computed."
        )


def _check_overlap(corpus: Corpus, name: str) -> None:
    """By content: ids may repeat between corpora, and a copy may have another id."""
    stream, problems = next(iter(corpus.streams)), corpus.survey.problems
    held_out = {item.digest: key for key, item in corpus.source(name, stream).items.items()}
    for train in corpus.config.use.train:
        items = corpus.source(train, stream).items
        twins = [(held_out[i.digest], key) for key, i in items.items() if i.digest in held_out]
        if twins and name != train:
            said = (
                f"{corpus.location(name)}: {len(twins)} utterances are also in the training set "
                f"{corpus.location(train)}, such as {twins[0][0]!r} (there {twins[0][1]!r})."
            )
            if name in corpus.config.test_sets:
                problems.error(f"{said} Remove them from one: the WER would be too low.")
            else:
                problems.warn(f"{said} Its figures will be too good.")
        elif name != train and (same := [key for key in held_out.values() if key in items]):
            problems.warn(
                f"{corpus.location(name)}: {len(same)} ids, such as {same[0]!r}, are also in "
                f"{corpus.location(train)}. Make sure that they are not the same speech."
            )


def check_sets(corpus: Corpus) -> None:
    problems = corpus.survey.problems
    for name in corpus.config.used_sets:
        with problems.collect():
            _check_text(corpus, name)
            _check_digits(corpus, name)
        for stream in corpus.streams:
            with problems.collect():
                corpus.source(name, stream)
            with problems.collect():
                _check_width(corpus, name, stream)
    for name in corpus.config.decoded_sets:
        with problems.collect():
            _check_overlap(corpus, name)
