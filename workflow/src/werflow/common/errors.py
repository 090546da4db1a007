"""Helpers for error messages, and a collector for reporting many problems at once."""

import difflib
import errno
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from werflow_runtime.errors import WerflowError as WerflowError

SHOWN_PER_KIND = 5

Message = str
"""Text that only a user reads. A function that returns it is in no step's key."""


def lack_of_room(error: Exception) -> str | None:
    """The message for a full disk or quota, if that is what `error` is."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{error.strerror}. Make room, then run the same command: it resumes."
    return None


def counted(number: int, noun: str) -> str:
    """The number with its noun, in the plural where that is needed."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence, with its leading space, that offers the nearest name or lists them all."""
    names = list(dict.fromkeys(known))
    by_lower = {name.lower(): name for name in names}
    close = [by_lower[name] for name in difflib.get_close_matches(word.lower(), by_lower, n=1)]
    return f" Did you mean {close[0]!r}?" if close else f" There are: {', '.join(names) or 'none'}."


@dataclass
class Problems:
    """Errors and warnings, grouped by kind so that one systematic fault cannot bury the others."""

    errors: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    culprits: dict[str, str] = field(default_factory=dict)
    """For an error that leaving out one utterance would cure, its id."""
    advice: list[str] = field(default_factory=list)
    """Ways round the errors, which are printed after them."""

    def error(self, message: str, kind: str = "", culprit: str = "") -> None:
        self.errors.setdefault(kind or message, []).append(message)
        if culprit:
            self.culprits[message] = culprit

    def take(self, other: "Problems", wanted: Callable[[str], object] = lambda _: True) -> None:
        """Copy `other`'s warnings, and its errors whose culprit (which may be "") is `wanted`."""
        for kind, messages in other.errors.items():
            for message in messages:
                if wanted(culprit := other.culprits.get(message, "")):
                    self.error(message, kind, culprit)
        for message in other.warnings:
            self.warn(message)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def advise(self, message: str) -> None:
        if message not in self.advice:
            self.advice.append(message)

    @contextmanager
    def collect(self, place: str = "", kind: str = "") -> Iterator[None]:
        """Record a `WerflowError` raised in the block instead of passing it on."""
        try:
            yield
        except WerflowError as error:
            self.error(f"{place}: {error}" if place else str(error), kind)

    def raise_errors(self) -> None:
        """Raise one error that lists the first few errors of each kind, if there are any."""
        lines, count = [], 0
        for messages in self.errors.values():
            distinct = list(dict.fromkeys(messages))
            count += len(distinct)
            lines += distinct[:SHOWN_PER_KIND]
            if len(distinct) > SHOWN_PER_KIND:
                lines.append(f"... and {len(distinct) - SHOWN_PER_KIND} more like these.")
        if count:
            listed = lines[0] if count == 1 else "\n  ".join([f"{count} problems:", *lines])
            raise WerflowError("\n".join([listed, *self.advice]))
