import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from werflow.config.normalise import Normalise
from werflow.corpus.normalise import Normaliser

ENGLISH = {
    "Goin' home": "goin home",
    "'so long'": "so long",
    "It’s O‘Neil's": "it's o'neil's",
    "well-known—or not...so": "well known or not so",
    "Mr. and MRS. Mraz": "mister and missus mraz",
    "co\u00adoperate ﬁne ＡＢ ❤️": "cooperate fine ab",
    "21 1,234 1,00,000": "twenty one one thousand two hundred thirty four one hundred thousand",
    "in 1984, 2005 and 3000.": "in nineteen eighty four two thousand five and three thousand",
    "the 1980s, '60s": "the nineteen eighties sixties",
    "1984's": "nineteen eighty four's",
    "3.05 -4 (−2) 5-6": "three point zero five minus four minus two five six",
    "1.2.3 1,2 1/2": "1.2.3 1,2 1/2",
    "22nd 1ST": "twenty second first",
    "$1 £2.01 $0.50 $0": "one dollar two pounds one penny fifty cents zero dollars",
    "5 € or 6$": "five euros or six dollars",
    "$1.5 million": "one point five million dollars",
    "50% R&D 5 %": "fifty percent r and d five percent",
    "9:05 10:00 7:30": "nine oh five ten o'clock seven thirty",
    "007 MP3 2½": "zero zero seven mp three two and a half",
    "[Door slams] yes<UNK>, {laugh} !SIL": "[door_slams] yes <unk> [laugh] !SIL",
    "a < b or c > d (aside)": "a b or c d aside",
    "<s> <i>so</i> </s>": "so",
    "— ... ?": "",
}


@pytest.mark.parametrize(("written", "said"), ENGLISH.items())
def test_english(written, said):
    assert Normaliser("en-GB")(written) == said


@pytest.mark.parametrize(
    ("language", "written", "said"),
    [
        ("de", "1.000 Äpfel, 2,5 %", "eintausend äpfel zwei komma fünf prozent"),
        ("fr", "L’été : 2\u202f000 €, 2 100", "l'été deux mille euros deux mille cent"),
        ("pl", "3,05", "trzy przecinek zero pięć"),
        ("tr", "IŞIK İki, 3", "ışık iki üç"),
        ("hi", "मैं हिंदी बोलता हूँ। २१", "मैं हिंदी बोलता हूँ इक्कीस"),
        ("ml", "ഞാൻ മലയാളം സംസാരിക്കുന്നു.", "ഞാൻ മലയാളം സംസാരിക്കുന്നു"),
        ("fa", "می\u200cروم؟", "می\u200cروم"),
        ("zh", "有101个。", "有 一百零一 个"),
        ("nb", "21", "tjueén"),
        ("haw", "Hawaiʻi ʻōlelo 12", "hawaiʻi ʻōlelo 12"),
        ("es", "Cafe\u0301", "café"),
    ],
)
def test_other_languages(language, written, said):
    assert Normaliser(language)(written) == said


@pytest.mark.parametrize(
    ("rules", "written", "said"),
    [
        ({"case": "upper"}, "it's 2 [Noise]", "IT'S TWO [noise]"),
        ({"case": "keep"}, "In Rome.", "In Rome"),
        ({"numbers": False}, "room 101", "room 101"),
        ({"keep": "-'"}, "goin' uh-huh - so", "goin' uh-huh so"),
        ({"replace": {"Dr.": "doctor", "um": None}}, "DR. Drum, um, drove", "doctor drum drove"),
        ({"replace": {"all right": "alright"}}, "“All  right,” all righty", "alright all righty"),
        ({"replace": {"don": "donald", "y’all": "you"}}, "Don don't y'all", "donald don't you"),
        (
            {"replace": {"(laughs)": "[laughter]", "#": "number"}},
            "(Laughs) #2",
            "[laughter] number two",
        ),
        ({"replace": {"MR": "m r"}}, "Mr scan", "m r scan"),
        ({"replace": {"क": "a", "की": "b"}}, "क की कि कीमत ताकी", "a b कि कीमत ताकी"),
        ({"letters": {"ß": "ss", "É": "e"}}, "Straße café", "strasse cafe"),
    ],
)
def test_rules(rules, written, said):
    assert Normaliser("en", Normalise(**rules))(written) == said


@pytest.mark.parametrize("rules", [{"nope": False}, {"False": "number"}, {" ": "a"}])
def test_rules_that_yaml_has_misread_are_refused(rules):
    with pytest.raises(ValidationError, match=r"quotes|left"):
        Normalise(replace=rules)


def test_tokens_keep_the_written_words():
    assert Normaliser("en").tokens("“Pay — $2 million!” [door slams]") == [
        ("“Pay", ("pay",)),
        ("—", ()),
        ("$2 million!”", ("two", "million", "dollars")),
        ("[door slams]", ("[door_slams]",)),
    ]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from(["en", "de", "ru", "tr", "ja", "zu", "fa", "fr", "quc", "uz", "he"]),
    st.text("aİßя 0129.,:'’-$%[]<>½\u0301\u00a0thʼيא°+\u200c", max_size=24),
)
def test_normal_text_stays_as_it_is(language, text):
    said = Normaliser(language)(text)
    assert Normaliser(language)(said) == said
