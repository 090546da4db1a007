"""Faults that show only when an experiment's sets are seen side by side."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

from werflow.common.errors import WerflowError
from werflow.corpus.selection import remedy
from werflow.pipeline.data import overlap
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.data.spelling import check_spelling
from werflow.pipeline.data.vocabulary import Words

_ASIDE = re.compile(r"(?<!\w)\(\w+(?: \w+)?\)")


def _report_faults(corpus: Corpus, name: str) -> None:
    """Report a set's unusable utterances: as errors, or as a warning if they are left out."""
    problems, survey, selection = corpus.survey.problems, corpus.survey, corpus.selection(name)
    try:
        faults = corpus.faults(name)
    except WerflowError:
        problems.take(survey.faults(selection))
        raise
    unusable, listed = sorted(set(faults.culprits.values())), len(survey.dataset(selection))
    few = 2 * len(unusable) <= listed  # more are one fault, such as a disk that is away
    left_out = few and corpus.skips_unusable(name)
    problems.take(faults, lambda culprit: not (culprit and left_out))
    message = f"{selection.label}: {len(unusable)} of {listed} utterances"
    if unusable and left_out:
        problems.warn(
            f"{message} are unusable, and left out: {', '.join(unusable[:5])}"
            f"{'...' if unusable[5:] else '.'} `werflow check` lists each with its fault."
        )
    elif unusable and corpus.skips_unusable(name):
        problems.error(f"{message} are unusable, which is too many to leave out.")
    elif unusable and few:
        problems.advise(remedy(name, unusable, name not in corpus.config.decoded_sets))


def _check_text(corpus: Corpus, name: str) -> None:
    config = corpus.config
    needed = name in config.labelled_sets and not config.from_kaldi
    needed |= name in config.use.dev and bool(config.decoded_outputs)
    if needed and not any(utterance.text for utterance in corpus.utterances(name)):
        raise WerflowError(
            f"{corpus.location(name)}: a training or dev set needs transcripts. Add a `text` file, "
            "or a text column."
        )


def _check_asides(corpus: Corpus, name: str) -> None:
    """Round brackets hold spoken words in a book, and notes such as (laughs) in an interview."""
    texts = (u.written or u.text or "" for u in corpus.utterances(name))
    asides = Counter(
        aside.lower() for text in texts if "(" in text for aside in _ASIDE.findall(text)
    )
    if common := [aside for aside, count in asides.most_common(5) if count >= 3]:
        corpus.survey.problems.warn(
            f"{corpus.location(name)}: {', '.join(common)} in the transcripts count as spoken. If "
            f"they are notes, write them in square brackets, as in [{common[0][1:-1]}]."
        )


def _check_spelling(corpus: Corpus) -> None:
    if corpus.spelling:
        sets = map(corpus.utterances, corpus.config.used_sets)
        written = [u.written for utterances in sets for u in utterances if u.written]
        check_spelling(corpus.config, corpus.survey, corpus.spelling, written)


def _check_case(corpus: Corpus) -> None:
    name = corpus.config.use.train[0]
    utterances, problems = corpus.utterances(name), corpus.survey.problems
    if 100 * sum("İ" in u.text for u in utterances if u.text) > len(utterances):
        message = (
            f"{corpus.location(name)}: the text has İ, so the small letter of its I may be ı. Set "
            "`language: tr`, or the code of your language."
        )
        problems.warn(message)
        problems.advise(message)


def _check_width(corpus: Corpus, name: str, stream: str) -> None:
    first = corpus.config.use.train[0]
    dim, expected = corpus.source(name, stream).dim, corpus.source(first, stream).dim
    piped = corpus.pipe(name, stream) or corpus.pipe(first, stream)
    if dim and expected and not piped and dim != expected:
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


def _check_lengths(corpus: Corpus, name: str) -> None:
    """Check that an utterance has equally many frames in all streams that no pipe makes."""
    config = corpus.config
    streams = [x for x in config.feature_streams if x in corpus.streams]
    streams = list(corpus.streams) if name in config.labelled_sets else streams
    sources = {
        corpus.origin(name, x): corpus.source(name, x) for x in streams if not corpus.pipe(name, x)
    }
    for first, second in pairwise(sources.values()):
        slack = 0 if first.dim and second.dim else 3  # audio's frames are only estimated
        for key, item in first.items.items():
            if (other := second.items.get(key)) and abs(item.frames - other.frames) > slack:
                corpus.survey.problems.error(
                    f"{item.place}: utterance {key!r} has {item.frames} frames, but {other.frames} "
                    f"at {other.place}. Make all streams with the same frame settings.",
                    f"{name} stream lengths",
                )


def _check_overlap(corpus: Corpus, name: str, other: str) -> None:
    """Check whether two sets share speech. It goes by content, as ids may repeat or differ."""
    config, problems, stream = corpus.config, corpus.survey.problems, next(iter(corpus.streams))
    ours, theirs = (corpus.source(side, stream).items for side in (name, other))
    copies = overlap.shared_speech(corpus, name, other)
    here, there, trains = corpus.location(name), corpus.location(other), other in config.use.train
    if copies:
        key, copy = next(iter(copies.items()))
        message = (
            f"{here}: {len(copies)} utterances are also in the {'training' if trains else 'dev'} "
            f"set {there}, such as {key!r} (there {copy!r})."
        )
        if name not in config.test_sets or (not trains and 2 * len(copies) <= len(ours)):
            problems.warn(f"{message} Its figures will be too good.")
        elif len(copies) == len(ours):
            problems.error(f"{message} Give other test speech, or none with `use: {{test: []}}`.")
        else:
            problems.error(f"{message} Remove them from one: the WER would be too low.")
            problems.advise(remedy(name, copies, training=False))
    elif trains and (same := [key for key in ours if key in theirs]):
        problems.warn(
            f"{here}: {len(same)} ids, such as {same[0]!r}, are also in {there}. Make sure that "
            "they are not the same speech."
        )


def _check_speakers(corpus: Corpus, name: str) -> None:
    shared, named = overlap.shared_speakers(corpus, name)
    if shared:
        corpus.survey.problems.warn(
            f"{corpus.location(name)}: {len(shared)} of {named} speakers, such as "
            f"{shared[0]!r}, are also trained on. Expect more errors on a new voice."
        )


def _check_lm_text(corpus: Corpus, name: str, location: str) -> None:
    matches, problems = Words.of(corpus).held_out_in(location), corpus.survey.problems
    texts = {u.id: u.text for u in corpus.utterances(name) if u.text}
    of_set = f"of the {len(texts)} sentences of {corpus.location(name)}"
    if long := overlap.ids_in(name, matches.long):
        problems.warn(
            f"{location} holds {len(long)} {of_set}, such as {texts[min(long)][:80]!r}. The lines "
            f"that hold dev or test sentences, {len(matches.lines)} in all, are left out of the LM."
        )
    if len(short := overlap.ids_in(name, matches.short)) > len(texts) / 5:
        problems.warn(
            f"{location} has {len(short)} {of_set} as lines, such as {texts[min(short)]!r}. They "
            "have under five words, so they stay in the LM. If they were copied from the set, "
            "take them out: the WER would be too low."
        )


def _comparisons(corpus: Corpus, name: str) -> Iterator[Callable[[], None]]:
    config = corpus.config
    for other in [*config.use.train, *(config.use.dev if name in config.test_sets else ())]:
        if other != name:
            yield partial(_check_overlap, corpus, name, other)
    if name not in config.use.train:
        yield partial(_check_speakers, corpus, name)
    for location in overlap.lm_texts(corpus):
        yield partial(_check_lm_text, corpus, name, location)


def _checks(corpus: Corpus) -> Iterator[Callable[[], object]]:
    for name in corpus.config.read_sets:
        yield partial(_report_faults, corpus, name)
        yield partial(_check_text, corpus, name)
        yield partial(_check_asides, corpus, name)
        yield partial(_check_lengths, corpus, name)
        for stream in corpus.streams:
            yield partial(_check_width, corpus, name, stream)
            if corpus.pipe(name, stream):
                yield partial(corpus.pipe_files, name, stream)
    yield partial(_check_spelling, corpus)
    if not (corpus.config.language or corpus.config.from_kaldi):
        yield partial(_check_case, corpus)
    for name in corpus.config.decoded_sets:
        yield from _comparisons(corpus, name)


def check_sets(corpus: Corpus) -> None:
    """Run every check. Faults go to the survey's problems, so that all are reported at once."""
    for check in _checks(corpus):
        with corpus.survey.problems.collect():
            check()
