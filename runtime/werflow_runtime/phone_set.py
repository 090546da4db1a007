"""The phones of a model, as far as pronouncing a new word needs them."""

from collections.abc import Sequence

from pydantic import Field

from werflow_runtime.settings import Section

FIRST, INNER, LAST, ALONE = range(4)


class PhoneSet(Section):
    numbers: dict[str, tuple[int, ...]]
    """Each phone's number at the start of a word, inside it, at its end, and as all of it."""
    silence: int
    letters: bool
    """Whether the phones are letters, as they are without a lexicon."""
    sounds: dict[str, str] = Field(default_factory=dict)
    """The phones of the letters, and groups of them, that are not their own."""
    ctc: bool
    """Whether a phone's first pdf may repeat too. In LF-MMI's topology only its second does."""

    def spell(self, names: Sequence[str]) -> tuple[int, ...]:
        """A word's phones as numbers."""
        positions = [FIRST, *[INNER] * (len(names) - 2), LAST] if len(names) > 1 else [ALONE]
        return tuple(self.numbers[name][at] for name, at in zip(names, positions, strict=True))
