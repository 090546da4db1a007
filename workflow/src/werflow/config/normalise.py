"""How text is normalised, once `language` is given."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from werflow.config.base import Section


def _as_text(given: object) -> object:
    """YAML reads `um:` as null, `hundred: 100` as a number and `nope: no` as false."""
    if isinstance(given, bool):
        raise ValueError("YAML reads yes, no, on and off as true or false. Put the word in quotes.")
    return "" if given is None else str(given) if isinstance(given, int | float) else given


def _sources(rules: dict[str, str]) -> dict[str, str]:
    if {"True", "False"} & rules.keys():
        _as_text(True)
    if not all(source.strip() for source in rules):
        raise ValueError("a rule needs some text on its left.")
    return rules


Rules = Annotated[dict[str, Annotated[str, BeforeValidator(_as_text)]], AfterValidator(_sources)]


class Normalise(Section):
    case: Literal["lower", "upper", "keep"] = "lower"
    """The letter case of all words. Unless it is set, a lexicon that needs the case keeps it."""
    numbers: bool = True
    """Spell out numbers, amounts of money and signs such as `%`."""
    keep: str = ""
    """Marks that count as letters, such as `"-'"`, beside those that the lexicon uses so."""
    replace: Rules = Field(default_factory=dict)
    """Whole words or phrases, in any case, and what is said for them: `{Dr.: doctor, um: ""}`."""
    letters: Rules = Field(default_factory=dict)
    """What is replaced inside words too, after the case is set: `{ё: е, ß: ss}`."""
