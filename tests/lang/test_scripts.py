import json

import pytest

from werflow_runtime.scripts import join_words
from werflow_runtime.segments import Word
from werflow_runtime.subtitles import cues
from werflow_runtime.transcript import Transcript
from werflow_runtime.writers import WRITERS


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("人々 は コーヒー を 飲む", "人々はコーヒーを飲む"),
        ("「好」， 他 说。 我 用 iPhone [noise] 打", "「好」，他说。我用 iPhone [noise] 打"),
        ("วัน นี้ ดี", "วันนี้ดี"),
        ("ខ្ញុំ ទៅ", "ខ្ញុំទៅ"),
        ("ང འགྲོ", "ང་འགྲོ"),
        ("나는 학교에 간다", "나는 학교에 간다"),
        ("मैं घर", "मैं घर"),
    ],
)
def test_words_are_joined_as_their_script_is_written(words, text):
    assert join_words(words.split()) == text


def timed(words):
    return tuple(Word(text, n / 10, (n + 1) / 10) for n, text in enumerate(words))


def test_a_cue_without_spaces_is_still_broken_into_lines_between_words():
    assert [cue.text for cue in cues(timed(["天気"] * 14))] == ["天気" * 10 + "\n" + "天気" * 4]


def test_running_text_has_no_spaces_and_what_is_scored_keeps_them():
    transcript = Transcript("a", "a", "今日 天気", timed(["今日", "天気"]))
    assert WRITERS["text"]([transcript]) == "今日天気\n"
    written = json.loads(WRITERS["json"]([transcript]))
    assert written["text"] == written["segments"][0]["text"] == "今日天気"
    assert transcript.line() == "a 今日 天気\n"
