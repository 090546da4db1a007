"""A tier, and what it holds, as far as its name, its type and its place in a hierarchy show."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from werflow_runtime.segments import Segment

# The usual words in names and types, with the abbreviations of Toolbox and FLEx.
_SPEECH = re.compile(r"tx|txt|transcri\w+|orthograph\w+")
_NOT_SPEECH = re.compile(
    r"translat\w+|tradu[ck]\w+|übersetzung|перевод|ft[a-z]?|fte?n|lit|glos+(e?s|as?)?|gls?|g[en]"
    r"|notes?|notas?|nt|comm?ent\w*|remarks?|ref|segnum|markers?|pos|ps|mb|morph\w*|gestures?"
    r"|phon(e|eme)s?|id|title|paragraph"
)


class Tier(NamedTuple):
    """A named row of an annotation file. Only ELAN's have the fields from `participant` on."""

    name: str
    intervals: list[Segment]
    """Those that have a label, and ELAN's empty ones, as `tiers.interval` makes them."""
    seconds: float = 0
    """The length of what was annotated, if the file says."""
    participant: str = ""
    type: str | None = None
    """The name of its linguistic type."""
    parent: str | None = None
    subdivides: bool = False
    """Whether it divides its parent's annotations into parts."""
    has_vocabulary: bool = False
    """Whether its values are from a closed list."""


def _name_words(name: str) -> list[str]:
    """The words of a name, but for the speaker's after an @.

    >>> _name_words("A_freeTranslation-en@Ann")
    ['a', 'free', 'translation', 'en']
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.partition("@")[0])
    return re.findall(r"[^\W\d_]+", spaced.lower())


def _is_called(tier: Tier, pattern: re.Pattern[str]) -> bool:
    """Whether a word of its name or type fits. A speaker's name or initials do not count."""
    speaker = _name_words(tier.participant)
    speaker += (
        [tier.name.lower()]
        if tier.parent is None and tier.name.isupper() and len(tier.name) < 3
        else []
    )
    words = [*_name_words(tier.name), *_name_words(tier.type or "")]
    return any(pattern.fullmatch(word) for word in words if word not in speaker)


def is_commentary(tier: Tier) -> bool:
    """Whether it holds translations, glosses, notes or codes, and not what is said."""
    return tier.has_vocabulary or _is_called(tier, _NOT_SPEECH)


def _has_text(tier: Tier) -> bool:
    return any(turn.status != "empty" for turn in tier.intervals)


def likely_speech(tiers: Sequence[Tier]) -> list[Tier]:
    """The tiers that may hold what is said. Where that is not plain, several mark the same turns.

    A tier gives way to a relative that is called a transcription, and to an ancestor with text if
    it only divides that, or has no text itself. An empty tier gives way to its subdivision.
    """
    by_name = {tier.name: tier for tier in tiers}
    candidates = [tier for tier in tiers if tier.intervals and not is_commentary(tier)]

    def lineage(tier: Tier) -> Iterator[Tier]:
        """The tier, then its ancestors."""
        yield tier
        while tier.parent in by_name:
            yield (tier := by_name[str(tier.parent)])

    def winner(upper: Tier, lower: Tier) -> Tier | None:
        between = list(lineage(lower))[: -len(list(lineage(upper)))]
        divides = any(tier.subdivides for tier in between)
        if divides and _has_text(upper):
            return upper
        if _is_called(upper, _SPEECH) != _is_called(lower, _SPEECH):
            return upper if _is_called(upper, _SPEECH) else lower
        if not _has_text(lower):
            return upper
        return lower if divides and lower.subdivides else None

    losers = {
        tier.name
        for lower in candidates
        for upper in list(lineage(lower))[1:]
        if upper in candidates and (kept := winner(upper, lower))
        for tier in (upper, lower)
        if tier is not kept
    }
    return [tier for tier in candidates if tier.name not in losers]
