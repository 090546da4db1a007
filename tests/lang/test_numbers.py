"""Numbers and signs, by language, region and script."""

import random
import unicodedata

import pytest
from unicode_rbnf import RbnfEngine

from werflow.corpus.normalise import Normaliser, numbers_of

LANGUAGES = [name.replace("_", "-") for name in RbnfEngine.get_supported_languages()]
FORMS = "{} -{} {}% %{} {}€ {}°C {}.5 {},5 .{} {}.000 {},000 {}\xa0000 {}.1.2 {}:30 {}-й ${} {}&1"
# The first word of the Unicode names of the letters that each language's numbers may have.
SCRIPTS = {
    "ARABIC": "ar fa fa-AF lrc",
    "CJK IDEOGRAPHIC": "yue yue-Hans zh zh-Hant",
    "CJK IDEOGRAPHIC KATAKANA KATAKANA-HIRAGANA": "ja",
    "CYRILLIC": "be bg kk ky mk ru sr uk",
    "DEVANAGARI": "hi ne",
    "ARMENIAN": "hy",
    "CHAKMA": "ccp",
    "CHEROKEE": "chr",
    "ETHIOPIC": "am",
    "GEORGIAN": "ka",
    "GREEK": "el",
    "HANGUL": "ko",
    "HEBREW": "he",
    "KHMER": "km",
    "LAO": "lo",
    "MYANMAR": "my",
    "TAMIL": "ta",
    "THAI": "th",
}


@pytest.mark.parametrize(
    ("language", "written", "said"),
    [
        ("en", "up .5, -$5, 5%-6%", "up point five minus five dollars five percent six percent"),
        ("en", "10 000 at 5°C, 2 100", "ten thousand at five degrees celsius two one hundred"),
        ("en", "¥5 §2 #1", "¥ five § two number one"),
        ("ger", "1984 1.984", "neunzehnhundertvierundachtzig eintausendneunhundertvierundachtzig"),
        ("deu", "am 3. Mai, 2.5 um 14:30", "am 3. mai 2.5 um 14:30"),
        ("de-CH", "1’000.5", "eintausend komma fünf"),
        ("es", "1.500 3ª", "mil quinientos tercera"),
        ("es-MX", "1,500 2.5", "mil quinientos dos punto cinco"),
        ("fre", "10 000, 1re, n° 5", "dix mille première n cinq"),
        ("it", "5%", "cinque per cento"),
        ("nl", "20°", "twintig graden"),
        ("rus", "5,2 21% 5-го 5-й", "пять целых две десятых двадцать один процент пятого 5-й"),
        ("lt", "2000", "du tūkstančiai"),
        ("be", "1", "адзін"),
        ("lo", "5 100", "ຫ້າ 100"),
        ("zu", "11 2.5 -5", "ishumi nanye 2.5 -5"),
        ("tr", "%25", "yüzde yirmi beş"),
        ("pes", "۱٬۰۰۰ ۲۵٪ ۳٫۵", "یک هزار بیست و پنج درصد سه ممیز پنج"),
        ("cmn", "1984年 25%", "一九八四 年 二十五 %"),
        ("ja", "3.5", "3.5"),
        ("sr-Latn", "5", "pet"),
        ("haw", "-2.5 5%", "-2.5 5 %"),
    ],
)
def test_a_number_is_said_rightly_or_stays_as_written(language, written, said):
    assert Normaliser(language)(written) == said


def numbers(seed):
    rng = random.Random(seed)
    return [0, 1, 5, 21, 100, 1984, 2000, *(rng.randrange(10**n) for n in (2, 3, 5, 7, 13, 17))]


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_language_keeps_its_script_and_is_normalised_once_for_all(language):
    assert numbers_of(language)
    normalise = Normaliser(language)
    script = next((names for names, codes in SCRIPTS.items() if language in codes.split()), "LATIN")
    for written in (form.format(n) for form in FORMS.split(" ") for n in numbers(language)):
        said = normalise(written)
        assert normalise(said) == said, written
        letters = {c for c in said if c.isalpha() and c not in written.lower() + "ʼ"}
        assert {unicodedata.name(c).split()[0] for c in letters} <= {*script.split()}, written


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_digit_or_sign_is_lost(language):
    """Changing any digit, or taking a sign away, changes the words."""
    normalise, rng = Normaliser(language), random.Random(language)
    for form in ("{}", "{}.50", "{},50", "0,0{}", "{}%"):
        for written in map(form.format, numbers(language)):
            at = rng.choice([n for n, c in enumerate(written) if c.isdigit()])
            other = f"{written[:at]}{(int(written[at]) + 1) % 10}{written[at + 1 :]}"
            assert normalise(written) != normalise(other), written
            assert normalise(written) != normalise(written + "0"), written
    for written in ("5.2", "5,2", "-5 2", "5% 2", "5€ 2", "$5 2", "5 & 2", "5+2", "5° 2"):
        assert normalise(written) != normalise("5 2"), written
