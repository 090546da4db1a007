"""How English reads money, times, years, decades and the commonest fractions and signs."""

import regex

from werflow.corpus.numbers import LONGEST, NUMBER, SIGN, Numbers, Rule

YEARS = range(1100, 2100)
_SCALES = "thousand|million|billion|trillion"
_MONEY = {"$": ("dollar", "cent"), "€": ("euro", "cent"), "£": ("pound", "penny")}
_SIGNS = {"+": "plus", "=": "equals", "@": "at", "°": "degrees"}
_FRACTIONS = {"½": "a half", "¼": "a quarter", "¾": "three quarters"}
_CURRENCY, _FRACTION = f"[{''.join(_MONEY)}]", f"[{''.join(_FRACTIONS)}]"


def _plural(word: str) -> str:
    """The plural of an English number word or unit.

    >>> [_plural(word) for word in ("eighty", "six", "penny", "dollar")]
    ['eighties', 'sixes', 'pence', 'dollars']
    """
    return "pence" if word == "penny" else regex.sub("y$", "ie", regex.sub("x$", "xe", word)) + "s"


class EnglishNumbers(Numbers):
    """Spells out numbers by CLDR's rules for English, after these of its own."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.spans.append(rf"{_CURRENCY}[\d.,]+\s(?:{_SCALES})\b")

    def rules(self) -> list[Rule]:
        return [
            (r"#(?=\d)", lambda: "number"),
            (rf"(?i)((?<!\S)-)?({_CURRENCY})({NUMBER})(?:\s({_SCALES})\b)?", self.money),
            (r"(?<!\d[.,:]?)([01]?\d|2[0-4]):([0-5]\d)(?![.,:]?\d)", self.time),
            (r"(?<![\d.,])(\d\d|\d{4})(?<=0)'?[sS]\b", lambda digits: _plural(self.year(digits))),
            (rf"(?<=\d)({_FRACTION})", lambda fraction: f"and {_FRACTIONS[fraction]}"),
            (f"({_FRACTION})", _FRACTIONS.__getitem__),
            *super().rules(),
            (f"({_CURRENCY})", lambda sign: _plural(_MONEY[sign][0])),
            (rf"([+=@]|(?={SIGN})°)", _SIGNS.__getitem__),
        ]

    def __call__(self, word: str) -> str:
        return super().__call__(word).replace(" 's", "'s")

    def inflected(self) -> str:
        return "(?!)"

    def money(self, minus: str | None, sign: str, number: str, scale: str | None) -> str:
        (unit, hundredth), (whole, fraction) = _MONEY[sign], self.parse(number)
        if minus or scale or len(fraction) not in (0, 2) or len(whole) > LONGEST:
            return f"{self.number((minus or '') + number)} {scale or ''} {_plural(unit)}"
        amounts = [(int(whole or 0), unit), (int(fraction or 0), hundredth)]
        return " ".join(
            f"{self.whole(str(count))} {name if count == 1 else _plural(name)}"
            for count, name in [amount for amount in amounts if amount[0]] or amounts[:1]
        )

    def time(self, hour: str, minute: str) -> str:
        minutes = f"{'oh ' if int(minute) < 10 else ''}{self.whole(str(int(minute)))}"
        return self.whole(str(int(hour))) + " " + (minutes if int(minute) else "o'clock")

    def year(self, digits: str, following: str = "") -> str:
        if int(digits) not in YEARS:
            return self.whole(digits)
        return self.spelled(int(digits), "spellout-numbering-year")
