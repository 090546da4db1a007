"""What a held-out set shares with what is learnt from: speech, speakers and sentences."""

from bisect import bisect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from zipfile import BadZipFile

import numpy as np

from werflow.common.files import replacing
from werflow.config.lm import TextLm
from werflow.corpus.audio import is_command
from werflow.corpus.copies import RATE, SAME_TAKE, coherence
from werflow.corpus.features import waveforms
from werflow.engine.digests import digest_lines
from werflow.engine.layout import CACHE
from werflow.lang import held_out
from werflow.lang.held_out import Line, Matches, NumberedText, split_sentences
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.data.sources import Item
from werflow.pipeline.data.spelling import code_digest
from werflow_runtime.segments import Segment

COVERED = 0.9  # of a held-out utterance, by one of another set that is cut from the same recording
PADDING = 0.3  # seconds by which a codec may lengthen a copy
NEAREST = 2  # shorter utterances with the same text, and longer ones, that each is compared with


def _covers(other: Item, item: Item) -> bool:
    end = min(other.start + other.frames, item.start + item.frames)
    return end - max(other.start, item.start) >= COVERED * item.frames


def _same_samples(items: Mapping[str, Item], others: Mapping[str, Item]) -> dict[str, str]:
    """The ids of `items` whose samples or features are among the others, each with its id there."""
    by_recording: dict[str, list[str]] = {}
    for key, item in items.items():
        by_recording.setdefault(item.content, []).append(key)
    # A command that dithers gives other samples each time, and is still the same command.
    by_digest, copies = {item.digest: key for key, item in items.items()}, dict[str, str]()
    for name, other in others.items():
        if other.content in by_recording:
            copies |= {k: name for k in by_recording[other.content] if _covers(other, items[k])}
        elif other.digest in by_digest:
            copies[by_digest[other.digest]] = name
    return copies


def _suspects(corpus: Corpus, name: str, other: str) -> list[tuple[Segment, Segment]]:
    """Pairs of a set's audio files and another's, with the same text and about the same length."""

    def by_text(set_name: str) -> dict[str, list[Segment]]:
        items, grouped = corpus.source(set_name, stream).items, dict[str, list[Segment]]()
        for u in (u for u in corpus.utterances(set_name) if u.text in texts and u.id in items):
            item = items[u.id]
            if not is_command(item.source):
                located = replace(u, audio=item.source, recording_seconds=item.recording_seconds)
                grouped.setdefault(str(u.text), []).append(located)
        return grouped

    stream, texts = next(iter(corpus.streams)), {u.text for u in corpus.utterances(name) if u.text}
    theirs, pairs, seconds = by_text(other), [], attrgetter("seconds")
    for text, utterances in by_text(name).items():
        rivals = sorted(theirs.get(text, []), key=seconds)
        for ours in utterances:
            at = bisect(rivals, ours.seconds, key=seconds)
            nearest = rivals[max(at - NEAREST, 0) : at + NEAREST]
            pairs += [(ours, u) for u in nearest if abs(u.seconds - ours.seconds) < PADDING]
    return pairs


def _converted_copies(corpus: Corpus, name: str, other: str) -> dict[str, str]:
    stream, pairs = next(iter(corpus.streams)), _suspects(corpus, name, other)
    ours, theirs = (corpus.source(side, stream).items for side in (name, other))

    def compare() -> dict[str, str]:
        alike = (p for p in pairs if coherence(*waveforms(p, RATE)) > SAME_TAKE)
        return {first.id: second.id for first, second in alike}

    lines = (f"{a.id} {ours[a.id].digest} {b.id} {theirs[b.id].digest}" for a, b in pairs)
    subject = f"{corpus.location(name)} in {corpus.location(other)}"
    return (
        corpus.survey.facts.derived(subject, digest_lines(lines), "copies", compare)
        if pairs
        else {}
    )


def shared_speech(corpus: Corpus, name: str, other: str) -> dict[str, str]:
    """The ids of a set's utterances that are in another set too, each with its id there."""
    stream = next(iter(corpus.streams))

    def find() -> dict[str, str]:
        exact = _same_samples(*(corpus.source(side, stream).items for side in (name, other)))
        audio = corpus.streams[stream].type != "kaldi"
        return dict(
            sorted(((_converted_copies(corpus, name, other) if audio else {}) | exact).items())
        )

    return corpus.survey.once(
        ("shared", corpus.origin(name, stream), corpus.origin(other, stream)), find
    )


def shared_speakers(corpus: Corpus, name: str) -> tuple[list[str], int]:
    """A set's speakers who are also trained on, and how many speakers it names."""
    named = {u.speaker for u in corpus.utterances(name) if u.speaker != u.id}
    training = (u.speaker for s in corpus.config.use.learnt_from for u in corpus.utterances(s))
    return sorted(named.intersection(training)) if named else [], len(named)


def lm_texts(corpus: Corpus) -> list[str]:
    """The files of `lm.text` and `rescore.lm.text`."""
    lms = (corpus.config.lm, corpus.config.rescore and corpus.config.rescore.lm)
    return list(dict.fromkeys(path for lm in lms if isinstance(lm, TextLm) for path in lm.text))


def _held_out(corpus: Corpus) -> dict[str, list[str]]:
    """The dev and test transcripts, each whole and as its sentences, under the name `SET ID`."""
    normalise = corpus.spelling.normaliser() if corpus.spelling else str
    return {
        f"{name} {u.id}": [u.text, *map(normalise, split_sentences(u.written or u.text))]
        for name in corpus.config.decoded_sets
        for u in corpus.utterances(name)
        if u.text
    }


def ids_in(name: str, sentences: Iterable[str]) -> set[str]:
    """The ids of those of a search's `sentences` that are from the set `name`."""
    pairs = (sentence.rpartition(" ") for sentence in sentences)
    return {key for source, _, key in pairs if source == name}


def _numbered(name: str, digest: str, number: Callable[[], NumberedText]) -> NumberedText:
    """A text as numbers, which are kept on disk so that an edit to test need not read it again."""
    path = CACHE / f"texts/{digest_lines([name])}.npz"
    with suppress(OSError, EOFError, ValueError, KeyError, BadZipFile), np.load(path) as saved:
        if saved["digest"] == digest:
            return NumberedText(str(saved["vocabulary"]).split(), saved["words"], saved["ends"])
    text = number()
    vocabulary = " ".join(text.vocabulary)
    with suppress(OSError), replacing(path) as scratch, open(scratch, "wb") as file:
        np.savez(file, digest=digest, vocabulary=vocabulary, words=text.words, ends=text.ends)
    return text


def search(
    corpus: Corpus,
    label: str,
    digest: str,
    read: Callable[[], Iterable[Line]],
    wrapped: bool = True,
) -> Matches:
    """What a text holds of dev and test. `digest` must change whenever what `read` gives does."""
    survey, sets, language = corpus.survey, corpus.config.decoded_sets, corpus.config.language
    code = [code_digest(survey), *(survey.file(x).digest for x in (__file__, held_out.__file__))]
    text_name, text_digest = f"{label}, {corpus.spelling!r}", digest_lines([digest, *code])
    subject = f"{[(name, corpus.usable(name)) for name in sets]} in {text_name}"

    def find() -> Matches:
        text = _numbered(text_name, text_digest, lambda: NumberedText.of(read(), language))
        return held_out.search(text, _held_out(corpus), language, wrapped)

    def remembered() -> Matches:
        texts = (f"{u.id} {u.text} {u.written}" for name in sets for u in corpus.utterances(name))
        sources = digest_lines([text_digest, *texts])
        return Matches(*survey.facts.derived(subject, sources, "matches", find))

    return survey.once((subject, digest), remembered)


def trained_sentences(corpus: Corpus, name: str) -> set[str]:
    """The ids of a set whose text is a training transcript, or is long and stands inside one."""
    train = corpus.config.use.train
    label = str([corpus.usable(source) for source in train])

    def transcripts() -> list[str]:
        return [u.text for source in train for u in corpus.utterances(source) if u.text]

    digest = corpus.survey.once((label, repr(corpus.spelling)), lambda: digest_lines(transcripts()))
    matches = search(corpus, label, digest, lambda: map(str.split, transcripts()), wrapped=False)
    return ids_in(name, [*matches.long, *matches.short])
