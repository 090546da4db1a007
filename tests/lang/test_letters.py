"""What is a letter, and what the lexicon and the transcripts add to the rules."""

import pytest

from werflow.alignment.speller import Speller
from werflow.config.normalise import Normalise
from werflow.corpus.conventions import LexiconSpelling, corpus_spelling, lexicon_spelling
from werflow.corpus.lexicon import Lexicon, spelled
from werflow.corpus.normalise import Normaliser, Spelling
from werflow.lang.phones import Phones
from werflow.lang.review import changes_table, losses
from werflow.scoring.tokens import Tokenizer


def scored(language, text):
    return Tokenizer(spelling=Spelling(language=language))(text.split())


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        ("fa", "علي كتاب", "علی کتاب"),
        ("pes", "می\u200cروم ســلام", "میروم سلام"),
        ("urd", "كيا هے ١٢", "کیا ہے ۱۲"),
        ("ckb", "كوردي", "کوردی"),
        ("ar", "کبیر ﻻ", "كبير لا"),
        ("ro", "Ţară şi 21", "țară și douăzeci și unu"),
        ("tr", "beș", "beş"),
        ("uk", "5 п’ять п`ять", "пʼять п'ять пʼять"),
        ("uz", "o'zbek ma’no", "oʻzbek maʼno"),
        ("haw", "Hawai‘i", "Hawaiʻi"),
        ("quc", "k'ak", "kʼak"),
        ("he", "צה\"ל ג'ירפה", "צה״ל ג׳ירפה"),
        ("hy", "Որտե՞ղ է։", "որտեղ է"),
        ("ja", "ｶﾞｲﾄﾞ ＡＢ", "ガイド ab"),
        ("ru", "Cоль", "соль"),
        ("hr", "ðak", "đak"),
        ("ml", "അവന്\u200d", "അവൻ"),
        ("de-CH", "Straße", "Strasse"),
    ],
)
def test_spellings_that_a_language_treats_as_one(language, one, other):
    assert scored(language, one) == scored(language, other)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("ar", "على علي"),
        ("ur", "کھا کہا"),
        ("ru", "cop сор"),
        ("quc", "kʼakʼ kʼak"),
        ("ha", "ʼya ya"),
        ("cmn", "ma˥ ma˥˩ ma"),
        ("moh", "ó:nen ónen"),
        ("my", "သူ၏ သူ"),
    ],
)
def test_words_that_stay_whole_and_apart(language, text):
    words = scored(language, text)
    assert len(set(words)) == len(words) == len(text.split())


def lexicon_of(words, language=None):
    """Each word has a phone of its own, unless it is given as word=phone."""
    pairs = (word.partition("=") for word in words.split())
    return Lexicon({word: {(phone or word,): 1.0} for word, _, phone in pairs}, language)


def learnt(language, text, words="", **rules):
    shown = lexicon_spelling(lexicon_of(words), language) if words else LexiconSpelling()
    return corpus_spelling(language, Normalise(**rules), [text], shown).normaliser()(text)


@pytest.mark.parametrize(
    ("language", "text", "words", "said"),
    [
        ("moh", "Tén: ten.", "tén: ten", "tén: ten"),
        ("naq", "!Ab, |ab", "!ab |ab ab", "!ab |ab"),
        ("quc", "kʼakʼ k’ak", "k'ak' k'ak", "kʼakʼ kʼak"),
        ("quc", "Kʼakʼ kʼa k'a", "", "kʼakʼ kʼa kʼa"),
        ("uz", "oʻzbek oʻn ma'no", "", "oʻzbek oʻn maʼno"),
        ("tlh", "Qa qa", "Qa qa be", "Qa qa"),
        ("yue", "nei5 hou2", "nei5 hou2", "nei5 hou2"),
        ("sr", "ima 5 dana", "", "ima pet dana"),
        ("en", "Goin' so!", "goin' so=s so!=s well-known a.m.", "goin so"),
        ("ja", "今日は天気です。", "今日 は 天気 です", "今日 は 天気 です"),
        ("zh", "有21个研究生。", "有 二十 一 个 研究 研究生", "有 二十 一 个 研究生"),
        ("th", "ฉันกินข้าวทุกวัน", "ฉัน กิน ข้าว ทุกวัน", "ฉัน กิน ข้าว ทุกวัน"),
        ("th", "ฉันกินข้าว", "", "ฉัน กิน ข้าว"),
        ("ja", "今日 は 天気予報", "", "今日 は 天気予報"),
    ],
)
def test_the_corpus_shows_how_it_is_spelled(language, text, words, said):
    assert learnt(language, text, words) == said


def test_a_case_that_is_set_holds_against_the_lexicon():
    assert learnt("tlh", "Qa qa", "Qa qa be", case="lower") == "qa qa"


def test_a_lexicon_is_found_however_it_was_typed():
    lexicon = lexicon_of("كتاب\u200cها=a علي=b", "fa")
    assert [*lexicon.lookup("کتابها"), *lexicon.lookup("علی")] == [("a",), ("b",)]


def test_kept_marks_have_phones():
    spelling = Spelling(language="naq", keep="!:’")
    words = spelling.normaliser()("!ab ab: k’a").split()
    assert spelled(words, "naq", spelling.sounded).phones == [*"!':abk"]


def test_dropped_marks_are_listed_and_a_sentences_punctuation_is_not():
    text = ["“!ab, |ab tén: ta' so!” (a-b) ¿ke? [x_y] <i>so</i>… 2.5 %"]
    dropped, unsaid = losses(text, Normaliser("nmn"))
    assert dropped.keys() == {*"!|:'-"}
    assert unsaid == {"2.5": 1, "%": 1}
    rows = changes_table({"dev": text}, Normaliser("nmn")).splitlines()
    assert {"dev,!ab,ab,1", "dev,tén:,tén,1", "dev,2.5,2.5,1"} <= set(rows)


@pytest.mark.parametrize("spelling", [None, Spelling(language="ja")])
def test_a_transcript_without_spaces_is_aligned_by_the_lexicons_words(spelling):
    lexicon = lexicon_of("今日=a 天気=b です=c")
    speller = Speller(Phones(names=lexicon.phones), lexicon, spelling and spelling.normaliser())
    tokens = [("「今日", ("今日",)), ("天気", ("天気",)), ("です。」", ("です",))]
    assert speller.tokens("「今日天気です。」") == tokens


def test_a_model_of_letters_as_they_were_typed_still_spells_normalised_words():
    stored = {"case": "lower", "numbers": True, "keep": "!", "replace": {}, "letters": {}}
    normaliser = Spelling.model_validate(stored | {"language": "ro"}).normaliser()
    speller = Speller(Phones(names=["i", "ş"]), None, normaliser)
    (token,) = speller.tokens("!Şi")
    assert [way.phones for way in speller.listed(*token.words)] == [("ş", "i")]
