"""Numbers, and the signs that go with them, as a language says them."""

import re
from collections.abc import Callable
from functools import cache, partial

from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

LONGEST = 15  # digits. A longer run is a code, and is read a digit at a time.
YEARS = range(1100, 2100)
SCALES = "thousand|million|billion|trillion"
MONEY = {"$": ("dollar", "cent"), "€": ("euro", "cent"), "£": ("pound", "penny")}
SIGNS = {
    "en": {"%": "percent", "&": "and", "+": "plus", "=": "equals", "@": "at", "°": "degrees"},
    "de": {"%": "Prozent", "&": "und", "€": "Euro", "°": "Grad"},
    "es": {"%": "por ciento", "&": "y", "€": "euros", "°": "grados"},
    "fr": {"%": "pour cent", "&": "et", "€": "euros", "°": "degrés"},
    "it": {"%": "per cento", "&": "e", "€": "euro", "°": "gradi"},
    "nl": {"%": "procent", "&": "en", "€": "euro", "°": "graden"},
    "pt": {"%": "por cento", "&": "e", "€": "euros", "°": "graus"},
}
# The others write a decimal comma.
DECIMAL_POINT = re.compile(
    "ak|am|ar|chr|cy|ee|en|fa|fil|ga|he|hi|ja|ko|ms|mt|my|ne|sw|ta|th|yue|zh|zu"
)
_FRACTIONS = {"½": "a half", "¼": "a quarter", "¾": "three quarters"}


def _plural(word: str) -> str:
    """
    >>> [_plural(word) for word in ("eighty", "six", "penny", "dollar")]
    ['eighties', 'sixes', 'pence', 'dollars']
    """
    return "pence" if word == "penny" else re.sub("y$", "ie", re.sub("x$", "xe", word)) + "s"


def _apart(say: Callable[..., str], found: re.Match[str]) -> str:
    return f" {say(*found.groups())} "


class Numbers:
    """Cardinals by CLDR's rules, in their counting form: they agree with no noun."""

    def __init__(self, engine: RbnfEngine, language: str) -> None:
        self.engine, self.signs = engine, SIGNS.get(language, {})
        self.point, group = ".," if DECIMAL_POINT.fullmatch(language) else ",."
        group = rf"[{group}\s]"
        whole = rf"(?:[1-9]\d{{0,2}}(?:,\d\d)*(?:{group}\d{{3}})+(?!\d)|\d+)"
        point = re.escape(self.point)  # twice in a number, it makes a date or a version
        self.number = rf"(?<!\d{point}){whole}{point}\d+(?!{point}?\d)|{whole}"
        self.rules: list[tuple[str, Callable[..., str]]] = [(f"({self.number})", self.decimal)]

    def digits(self, digits: str) -> str:
        return " ".join(self.whole(digit) for digit in digits)

    def whole(self, digits: str) -> str:
        if len(digits) > LONGEST or (len(digits) > 1 and int(digits[0]) == 0):
            return self.digits(digits)
        try:
            said = self.engine.format_number(int(digits))
        except RbnfError:  # some languages' rules stop at a million
            return self.digits(digits) if len(digits) > 1 else digits
        return said.text_by_ruleset.get("spellout-cardinal", said.text)

    def _between(self, number: str) -> str:
        """The word for the sign in `number`, if the rules say the digits around it plainly."""
        said = self.engine.format_number(number).text
        sign = re.sub(f"{self.whole('5')}|{self.whole('0')}", " ", said)
        return sign if sign != said and len(sign.split()) == 1 else ""

    def decimal(self, number: str) -> str:
        whole, _, part = number.partition(self.point)
        said = self.whole(re.sub(r"\D", "", whole))
        return f"{said} {self._between('5.5')} {self.digits(part)}" if part else said

    def __call__(self, word: str) -> str:
        word = re.sub(r"^[(\[]?[-−](?=\d)", lambda _: f"{self._between('-5')} ", word)
        for pattern, say in self.rules:
            word = re.sub(pattern, partial(_apart, say), word)
        return "".join(f" {self.signs[c]} " if c in self.signs else c for c in word)


class EnglishNumbers(Numbers):
    """Also money, times, ordinals, years, decades and the commonest fractions."""

    def __init__(self, engine: RbnfEngine, language: str) -> None:
        super().__init__(engine, language)
        self.signs = self.signs | {sign: _plural(unit) for sign, (unit, _) in MONEY.items()}
        self.rules[:0] = [
            (rf"(?i)([{''.join(MONEY)}])({self.number})(?:\s({SCALES})\b)?", self.money),
            (r"(?<![\d:])([01]?\d|2[0-4]):([0-5]\d)(?![\d:])", self.time),
            (rf"(?i)({self.number})(?:st|nd|rd|th)\b", self.ordinal),
            (r"(?<![\d.,])(\d\d|\d{4})(?<=0)'?[sS]\b", lambda n: _plural(self.year(n))),
            (r"(?<!\d)(?<!\d[.,])(\d{4})(?![.,]?\d|%)", self.year),
            (rf"(?<=\d)(?=[{''.join(_FRACTIONS)}])", lambda: "and"),
            (f"([{''.join(_FRACTIONS)}])", _FRACTIONS.__getitem__),
        ]

    def __call__(self, word: str) -> str:
        return super().__call__(word).replace(" 's", "'s")

    def money(self, sign: str, number: str, scale: str | None) -> str:
        (unit, hundredth), (whole, _, part) = MONEY[sign], number.partition(".")
        if scale or len(part) not in (0, 2):
            return f"{self.decimal(number)} {scale or ''} {_plural(unit)}"
        amounts = [(whole, unit), (part.lstrip("0") or "0", hundredth)]
        return " ".join(
            f"{self.decimal(amount)} {name if amount == '1' else _plural(name)}"
            for amount, name in [each for each in amounts if each[0] != "0"] or amounts[:1]
        )

    def time(self, hour: str, minute: str) -> str:
        minutes = f"{'oh ' if int(minute) < 10 else ''}{self.whole(str(int(minute)))}"
        return self.whole(str(int(hour))) + " " + (minutes if int(minute) else "o'clock")

    def ordinal(self, number: str) -> str:
        digits = re.sub(r"\D", "", number)
        if len(digits) > LONGEST:
            return self.digits(digits)
        return self.engine.format_number(int(digits), FormatPurpose.ORDINAL).text

    def year(self, digits: str) -> str:
        if int(digits) not in YEARS:
            return self.whole(digits)
        return self.engine.format_number(int(digits), FormatPurpose.YEAR).text


@cache
def numbers_of(code: str) -> Numbers | None:
    """None for a language whose numbers CLDR does not have."""
    language, known = code.partition("-")[0], RbnfEngine.get_supported_languages()
    language = {"nb": "no", "tl": "fil", "eng": "en", "cmn": "zh"}.get(language, language)
    name = next((each for each in (code.replace("-", "_"), language) if each in known), None)
    if not name:
        return None
    return (EnglishNumbers if language == "en" else Numbers)(
        RbnfEngine.for_language(name), language
    )
