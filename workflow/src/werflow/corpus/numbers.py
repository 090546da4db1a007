"""Numbers, and the signs that go with them, as a language says them by Unicode's CLDR.

What CLDR cannot say rightly is left as it is written.
"""

import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

import icu
import regex
from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import RbnfError

from werflow.corpus.languages import canonical_language, cldr_locale, script_of, scripts
from werflow.corpus.letters import unifier

LONGEST = 15  # digits. A longer run is a code, and is read a digit at a time.
SEPARATORS = ".,:/٫٬'"
SIGN = (
    r"[\p{Sc}%‰‱٪؉&§№℃℉⁊]|(?<![\p{L}\p{M}])°(?!\p{L}\p{L})"
    # Beside a letter, these are a transcriber's marks, as in the clitic of "ni=ka", or "n°".
    r"|(?<![\p{L}\p{M}])[+=@×÷±](?![\p{L}\p{M}])"
)
"""A pattern for a sign that stands for a spoken word."""
MINUS = r"""(?<![^\s(\["“«])-(?=[.,٫]?\d)"""
LEADING_POINT = r"""(?<![^\s(\["“«\p{Sc}-])[.,٫](?=\d)"""
NUMBER = rf"(?<!\d[{SEPARATORS}]?)(?:{LEADING_POINT})?\d++(?:[{SEPARATORS}]\d++)*+"
"""A pattern for digits with all the separators between them, which need not make a number."""
SUFFIX = r"(?<=\d)[-:](?=\p{L}{1,2}(?![\p{L}\p{M}]))"
"""A pattern for the mark before an ending that inflects a number, as in Russian's 5-й."""

# Each sign's unit in CLDR. Its names of other currencies have a country, which nobody says.
_UNITS = {"%": "percent", "٪": "percent", "‰": "permille", "؉": "permille", "€": "EUR"}
_UNITS |= {"°C": "celsius", "℃": "celsius", "°F": "fahrenheit", "℉": "fahrenheit", "°": "degree"}
_UNIT = r"(?i:°[CF](?!\p{L}))|[%٪‰؉€℃℉°]"
_SPACED = rf"(?<!\d[{SEPARATORS}]?|\b0\d?\s)(?!0)\d\d?\d?{{}}(?:\s\d\d\d)+(?!\d)"
# A part of CLDR's name for a unit, and what lexicons have in its place.
_USUAL_NAMES = {"en": ("per cent", "percent"), "it": ("percento", "per cento"), "nl": ("boog", "")}
# CLDR has other rules for years too, but they inflect, or are not for a number that stands alone.
_YEARS_IN_HUNDREDS = {"af", "da", "de", "fo", "is", "lb", "nb", "ne", "nl", "nn", "no", "se", "sv"}

Rule = tuple[str, Callable[..., str]]
"""A pattern, and what says its groups."""


class UnsayableError(Exception):
    """The rules have no words for a number, or none in the language's script."""


def _rule_sets(locale: icu.Locale, kind: int) -> dict[str, Callable[[float], str]]:
    """CLDR's rule sets of one kind for a locale, by name."""

    @cache
    def formatter(name: str) -> icu.RuleBasedNumberFormat:
        rules = icu.RuleBasedNumberFormat(kind, locale)
        rules.setDefaultRuleSet(name)
        return rules

    def apply(name: str, number: float) -> str:
        return formatter(name).format(icu.Formattable(number)).replace("\N{SOFT HYPHEN}", "")

    rules = icu.RuleBasedNumberFormat(kind, locale)
    if rules.getLocale(icu.ULocDataLocaleType.VALID_LOCALE).getLanguage() != locale.getLanguage():
        return {}
    names = map(rules.getRuleSetName, range(rules.getNumberOfRuleSetNames()))
    return {name.removeprefix("%"): partial(apply, name) for name in names}


def _zulu(number: float) -> str:
    """ICU is built without CLDR's rules for Zulu."""
    try:
        return RbnfEngine.for_language("zu").format_number(number).text
    except RbnfError:
        raise UnsayableError from None


@cache
def spellers(code: str) -> dict[str, Callable[[float], str]]:
    """The ways in which a language spells numbers out, by name. None where CLDR has no rules."""
    if canonical_language(code) == "zu":
        return {"spellout-numbering": _zulu}
    locale = cldr_locale(code)
    return _rule_sets(locale, icu.URBNFRuleSetTag.SPELLOUT) if locale else {}


def _separators(locale: icu.Locale) -> tuple[str, str]:
    """The decimal sign and the sign between thousands."""
    symbols = icu.DecimalFormatSymbols(locale)
    point = symbols.getSymbol(symbols.kDecimalSeparatorSymbol)
    return point, symbols.getSymbol(symbols.kGroupingSeparatorSymbol)


def _ending(ordinal: str) -> str:
    """What an ordinal has beside its digits, such as "er" in "1.ᵉʳ"."""
    return regex.sub(r"[\d\s.,]", "", unicodedata.normalize("NFKC", ordinal)).lower()


def _said_or_written(say: Callable[..., str], match: regex.Match[str]) -> str:
    try:
        words = say(*match.groups()).strip()
    except UnsayableError:
        return match[0]
    # After a space, the next number would seem to start with a decimal sign or a minus.
    return f" {words}" if match.string.startswith(tuple(".,-"), match.end()) else f" {words} "


class Numbers:
    """Spells out the numbers in a written word. Cardinals agree with no noun.

    >>> Numbers("deu")("-1.000,5%").split(), Numbers("deu")("1.2.3")
    (['minus', 'eintausend', 'Komma', 'fünf', 'Prozent'], '1.2.3')
    """

    def __init__(self, code: str) -> None:
        self.language, self._locale = canonical_language(code), cldr_locale(code)
        self._spellers, self._unify = spellers(code), unifier(code)
        self._scripts = scripts(code) | {"Zyyy", "Zinh"}
        self._ordinals = _rule_sets(self._locale, icu.URBNFRuleSetTag.ORDINAL)
        point, group = _separators(self._locale)
        # The region's decimal sign comes first: 1,500 is fifteen hundred in Mexico, but 1,5 is
        # what it is in Spain.
        self._points = dict.fromkeys([point, _separators(cldr_locale(self.language))[0]])
        # Elsewhere a plain space may part two numbers, but 000 is no number by itself.
        telling = "" if group.isspace() else r"(?=[\d\s]*?(?:\s000|[\xa0\u2009\u202f]))"
        self.spans = [_SPACED.format(telling), rf"(?<=\d)\s(?:{_UNIT})", r"[%٪€]\s(?=[.,]?\d)"]
        """Patterns for what has spaces in it, and must be read as a whole."""
        date = icu.DateFormat.createDateInstance(icu.DateFormat.kLong, self._locale).toPattern()
        self._dots_ordinals = "d." in date
        if self._dots_ordinals:
            self.spans.append(rf"(?<!\d[{SEPARATORS}]?)\d\d?\.\s(?=\p{{L}})")
        self._rules = [(regex.compile(x), partial(_said_or_written, f)) for x, f in self.rules()]

    def rules(self) -> list[Rule]:
        """The rules, in the order in which they apply. A later one sees only what is left."""
        signed = rf"((?:{MINUS})?{NUMBER})"
        inflected = self.inflected()
        return [
            (rf"({NUMBER})([-:.']?[\p{{L}}\p{{M}}]+)", self.ordinal),
            (rf"(?<!\d\s?)([%٪‰€])\s?{signed}(?!{inflected})", lambda x, n: self.amount(n, x)),
            (rf"{signed}\s?({_UNIT})", self.amount),
            (rf"{signed}(?!{inflected})(?=(.?))", self.year_or_number),
            (r"(?<!\d\s?)([%٪‰€])(?!\s?[.,]?\d)", lambda sign: self._unit(sign, 5).format("")),
            ("&", self.ampersand),
        ]

    def inflected(self) -> str:
        """A pattern for what, after a number, shows that its counting form would be wrong."""
        return rf"{SUFFIX}|[ºª]" + (r"|\.\s\p{L}" if self._dots_ordinals else "")

    def __call__(self, word: str) -> str:
        word = regex.sub(_SPACED.format(""), lambda number: "'".join(number[0].split()), word)
        for pattern, say in self._rules:
            word = pattern.sub(say, word)
        return word

    def _checked(self, words: str) -> str:
        """Some rules give up and write digits, and some hold another language's words."""
        if regex.search(r"\d", words) or not self._scripts.issuperset(map(script_of, words)):
            raise UnsayableError
        return words

    def spelled(self, number: float, rule_set: str = "") -> str:
        """A number by one of CLDR's rule sets, or else in its counting form."""
        names = [rule_set] if rule_set else ["spellout-cardinal", "spellout-numbering"]
        for name in filter(self._spellers.__contains__, names):
            return self._checked(self._unify(self._spellers[name](number).replace("\u200b", " ")))
        raise UnsayableError

    def digits(self, digits: str) -> str:
        """Digits, said one by one."""
        return " ".join(self.spelled(int(digit)) for digit in digits)

    def whole(self, digits: str) -> str:
        """A whole number. One with a leading zero, or a very long one, is said as a code."""
        if len(digits) > LONGEST or (len(digits) > 1 and int(digits[0]) == 0):
            return self.digits(digits)
        return self.spelled(int(digits))

    def parse(self, number: str) -> tuple[str, str]:
        """The digits before a number's decimal sign, and those after it."""
        for point in self._points:
            group = f"[{',' if point == '.' else '.'}٬']"
            whole = rf"(?![0٠۰])\d{{1,3}}(?:[,٬]\d\d)*(?:{group}\d{{3}})+|\d*"
            if match := regex.fullmatch(rf"({whole})(?:[{point}٫](\d+))?", number):
                return regex.sub(r"\D", "", match[1]), match[2] or ""
        raise UnsayableError

    def _decimal(self, whole: str, fraction: str) -> str:
        five = self.spelled(5)
        if not self.spelled(5.5).endswith(five):  # it counts tenths, as in "пять целых две десятых"
            if int(fraction[-1]) == 0 or len(whole + fraction) > 9:
                raise UnsayableError
            return self.spelled(float(f"{whole or 0}.{fraction}"))
        point = self.spelled(5.5).removeprefix(five).removesuffix(five)
        if not any(map(str.isalpha, point)):
            raise UnsayableError
        return f"{whole and self.whole(whole)} {point} {self.digits(fraction)}"

    def number(self, number: str) -> str:
        """Any number, with its minus, its separators and its decimals."""
        whole, fraction = self.parse(number.removeprefix("-"))
        words = self._decimal(whole, fraction) if fraction else self.whole(whole)
        if not number.startswith("-"):
            return words
        before, five, after = self.spelled(-5).partition(self.spelled(5))
        if not (five and (before + after).strip(" -")):
            raise UnsayableError
        return f"{before} {words} {after}"

    def year(self, digits: str, following: str) -> str:
        in_hundreds = self.language in _YEARS_IN_HUNDREDS and 1100 <= int(digits) < 2000
        if in_hundreds or (self.language in ("zh", "yue") and following == "年"):
            return self.spelled(int(digits), "spellout-numbering-year")
        return self.whole(digits)

    def year_or_number(self, number: str, following: str) -> str:
        is_year = len(number) == 4 and number.isdigit()
        return self.year(number, following) if is_year else self.number(number)

    def ordinal(self, number: str, ending: str) -> str:
        """A number with an ending such as French's 1re, if that leaves just one way to say it."""
        whole, fraction = self.parse(number)
        if fraction or len(whole) > LONGEST:
            raise UnsayableError
        ways = set()
        for name, write in self._ordinals.items():
            if _ending(write(int(whole))) == _ending(ending):
                with suppress(UnsayableError):
                    ways.add(self.spelled(int(whole), name.replace("digits", "spellout")))
        if len(ways) != 1:
            raise UnsayableError
        return ways.pop()

    def _unit(self, sign: str, count: float) -> str:
        """A sign's words in the form that `count` takes, with {} where the number stands."""
        name = _UNITS[sign.upper()]
        unit = icu.CurrencyUnit(name) if name.isupper() else icu.MeasureUnit.forIdentifier(name)
        formatter = icu.NumberFormatter.withLocale(self._locale).unit(unit)
        formatter = formatter.unitWidth(icu.UNumberUnitWidth.FULL_NAME)
        text = formatter.precision(icu.Precision.unlimited()).formatDouble(float(count))
        before, *after = regex.split(r"\d(?:[\d\s.,’]*\d)?", text)
        if not after or (name.isupper() and name in text) or regex.search(SIGN + "|°", text):
            raise UnsayableError
        words = " ".join(f"{before} {{}} {after[0]}".split())
        return self._checked(words.replace(*_USUAL_NAMES.get(self.language, ("", ""))))

    def amount(self, number: str, sign: str) -> str:
        """A number with its unit, or with the sign itself where CLDR has no word for it."""
        whole, fraction = self.parse(number.removeprefix("-"))
        count = float(f"{whole[-LONGEST:] or 0}.{fraction[:3]}")
        try:
            return self._unit(sign, count).format(self.number(number))
        except UnsayableError:
            return f"{self.number(number)} {sign}"

    def ampersand(self) -> str:
        word = icu.ListFormatter.createInstance(self._locale).format(["1", "2"]).strip("12- ")
        if not regex.fullmatch(r"[\p{L}\p{M}]+", word):
            raise UnsayableError
        return self._checked(word)
