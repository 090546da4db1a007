"""The one exception that users see, and a collector for reporting many problems at once."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

SHOWN_PER_KIND = 5


class WerflowError(Exception):
    """A failure that the user can mend. The message names the place, the cause and the cure."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence, with its leading space, that offers the nearest name or lists them all."""
    names = list(dict.fromkeys(known))
    close = difflib.get_close_matches(word.lower(), names, n=1)
    return f" Did you mean {close[0]!r}?" if close else f" There are: {', '.join(names)}."


@dataclass
class Problems:
    """Errors and warnings, grouped by kind so that one systematic fault cannot bury the others."""

    errors: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def error(self, message: str, kind: str = "") -> None:
        self.errors.setdefault(kind or message, []).append(message)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    @contextmanager
    def collect(self, place: str = "", kind: str = "") -> Iterator[None]:
        """Record a `WerflowError` raised in the block instead of passing it on."""
        try:
            yield
        except WerflowError as error:
            self.error(f"{place}: {error}" if place else str(error), kind)

    def raise_errors(self) -> None:
        lines, count = [], 0
        for messages in self.errors.values():
            distinct = list(dict.fromkeys(messages))
            count += len(distinct)
            lines += distinct[:SHOWN_PER_KIND]
            if len(distinct) > SHOWN_PER_KIND:
                lines.append(f"... and {len(distinct) - SHOWN_PER_KIND} more like these.")
        if count == 1:
            raise WerflowError(lines[0])
        if count:
            raise WerflowError("\n  ".join([f"{count} problems:", *lines]))
