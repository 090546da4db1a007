"""Other systems' errors on a reference, as `werflow score` counts and compares them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from statistics import fmean

from werflow.common.errors import Problems, WerflowError
from werflow.lang.held_out import plain_words
from werflow.scoring import alternatives
from werflow.scoring.entries import TextEntry, Texts
from werflow.scoring.errors import Counts, count
from werflow.scoring.pairing import TextPair, pair
from werflow.scoring.tokens import Tokenizer
from werflow_runtime.scripts import is_unspaced

LONGEST_UNSPACED = 10  # characters in the mean word; more are a phrase


@dataclass(frozen=True)
class SystemErrors:
    """A system's errors on each part of the reference that was aligned by itself."""

    parts: list[TextEntry]
    counts: list[Counts]

    def by_recording(self) -> list[Counts]:
        """The counts, added up for each recording."""
        totals: dict[str, Counts] = {}
        for part, counts in zip(self.parts, self.counts, strict=True):
            totals[part.recording] = totals.get(part.recording, Counts()) + counts
        return list(totals.values())


def comparable(a: SystemErrors, b: SystemErrors) -> tuple[list[Counts], list[Counts]]:
    """Two systems' errors on the same parts, which are recordings if their files differ in that."""
    return (a.counts, b.counts) if a.parts == b.parts else (a.by_recording(), b.by_recording())


def _count(texts: TextPair, tokens: Tokenizer, sclite: bool) -> Counts:
    reference, hypothesis = texts.reference.text, texts.hypothesis
    if sclite and alternatives.has_markup(reference):
        network = alternatives.parse(reference, tokens, texts.reference.place)
        plain = alternatives.without_parentheses(hypothesis)
        return alternatives.count_best(network, tokens(plain.split()))
    return count(tokens(reference.split()), tokens(hypothesis.split()))


def _check_spaces(pairs: Sequence[TextPair], tokens: Tokenizer, hypothesis: Texts) -> None:
    """Check that both sides have spaces between their words, which counting words needs."""
    lengths = []
    for side in zip(
        *((p.reference.text, p.hypothesis) for p in pairs if p.hypothesis), strict=True
    ):
        words = [word for text in side[:200] for word in tokens(text.split())]
        unspaced = [len(word) for word in words if is_unspaced(word[0])]
        lengths += [fmean(unspaced)] if 2 * len(unspaced) > len(words) else []
    if lengths and max(lengths) > min(LONGEST_UNSPACED, 2 * min(lengths)):
        raise WerflowError(
            f"{hypothesis.path}: it or the reference has no spaces between its words, so they "
            "cannot be counted. Count characters, with --cer."
        )


def _check_spelling(pairs: Sequence[TextPair], errors: int, path: str, problems: Problems) -> None:
    """Say so if many of the errors are only of case and punctuation."""

    plain_word = cache(partial(plain_words, language=None))

    def plain(text: str) -> list[str]:
        return [part for word in text.split() for part in plain_word(word)]

    remaining = sum(count(plain(p.reference.text), plain(p.hypothesis)).errors for p in pairs)
    if remaining < 0.8 * errors:
        problems.warn(
            f"{path}: about {errors - remaining} of its {errors} errors are only of letter case or "
            "punctuation. To ignore those, add --language CODE."
        )


def score_system(
    reference: Texts, hypothesis: Texts, tokens: Tokenizer, problems: Problems
) -> SystemErrors:
    """Pair a system's output with the reference, and count its errors."""
    marked = (e for e in hypothesis.entries if alternatives.has_alternatives(e.text))
    for entry in marked if hypothesis.sclite else ():
        raise WerflowError(f"{entry.place}: only the reference may have alternatives in braces.")
    pairs = pair(reference, hypothesis, problems)
    counts = [_count(texts, tokens, reference.sclite) for texts in pairs]
    if not (total := sum(counts, Counts())).words:
        raise WerflowError(f"{reference.path}: no words here. Is it the reference?")
    if hypothesis.has_other_text and all(p.hypothesis in (p.reference.text, "") for p in pairs):
        raise WerflowError(
            f"{hypothesis.path}: its text is a copy of the reference. If the system's is in "
            "another column, name that one pred_text."
        )
    if not tokens.characters:
        _check_spaces(pairs, tokens, hypothesis)
        if not tokens.normalises:
            _check_spelling(pairs, total.errors, str(hypothesis.path), problems)
    return SystemErrors([texts.reference for texts in pairs], counts)
