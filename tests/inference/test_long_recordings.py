"""Finding speech, voices and a transcript's place in long recordings; and subtitles."""

import random
from itertools import pairwise

import numpy as np
import pytest
import soundfile

from support import DEMO
from werflow.alignment import anchors
from werflow.corpus import audio
from werflow_runtime import speakers, subtitles, vad
from werflow_runtime.segments import Word
from werflow_runtime.settings import Segmentation


def speech_in(tmp_path, samples):
    soundfile.write(tmp_path / "long.wav", samples, 8000)
    with audio.opened(str(tmp_path / "long.wav")) as sound:
        return list(vad.find_speech(sound, (0, len(samples) / 8000), Segmentation()))


@pytest.fixture(scope="module")
def prompt():
    samples, rate = soundfile.read(DEMO / "audio/allison-agent-incorrect.flac")
    assert rate == 8000
    return samples[np.flatnonzero(abs(samples) > 0.02)[0] : np.flatnonzero(abs(samples) > 0.02)[-1]]


def test_speech_is_found_between_silence_noise_and_a_tone_and_at_both_ends(tmp_path, prompt):
    time = np.arange(5 * 8000) / 8000
    pauses = [0 * time, np.random.default_rng(0).normal(0, 0.05, len(time)), np.sin(2e3 * time) / 4]
    found = speech_in(tmp_path, np.concatenate([*(x for p in pauses for x in (prompt, p)), prompt]))
    starts = (len(prompt) / 8000 + 5) * np.arange(4)
    assert len(found) == 4
    for (start, end), first in zip(found, starts, strict=True):
        assert -0.5 < start - first <= 0.01
        assert -0.04 <= end - first - len(prompt) / 8000 < 0.7


def test_the_noise_around_speech_is_context_but_is_not_searched(tmp_path, prompt):
    noise = np.random.default_rng(0).normal(0, 1e-3, 16000)
    soundfile.write(tmp_path / "long.wav", samples := np.concatenate([noise, prompt, noise]), 8000)
    with audio.opened(str(tmp_path / "long.wav")) as sound:
        (((start, end), (before, after)),) = vad.find_speech(
            sound, (0, len(samples) / 8000), Segmentation()
        ).items()
    assert start + 0.15 < start + before < 2.01
    assert 1.99 + len(prompt) / 8000 < end - after < end - 0.15


def test_speech_with_no_pause_is_cut_under_the_limit_and_none_is_lost(tmp_path, prompt):
    found = speech_in(tmp_path, samples := np.tile(prompt, 13))
    assert (
        max(end - start for start, end in found) <= Segmentation().longest < len(samples) / 8000 / 2
    )
    assert all(a[1] == b[0] for a, b in pairwise(found))
    assert (found[0][0], found[-1][1]) == pytest.approx((0, len(samples) / 8000), abs=0.07)


def test_voices_are_told_apart_and_a_scrap_joins_the_nearest(monkeypatch):
    draw, owners = np.random.default_rng(0), [0, 1, 0, 2, 1, 1, 2, 0, 2, 0, 1, 2]
    means, shapes = draw.normal(0, 6, (3, 13)), draw.normal(0, 3, (3, 13, 13))
    stretches = [means[n] + draw.normal(size=(500, 13)) @ shapes[n] for n in owners]
    assert speakers.cluster_speakers([*stretches, stretches[3][:8] + 1]) == [*owners, 2]
    assert speakers.cluster_speakers([]) == []
    monkeypatch.setattr(speakers, "TOGETHER", 12)
    assert speakers.cluster_speakers(stretches * 2) == [*owners, *(n + 12 for n in owners)]


def spoken(words, pauses=()):
    """Each takes 0.4 s, and `pauses` come before some, by their number."""
    starts = np.cumsum([0.4 + dict(pauses).get(n, 0) for n in range(len(words))])
    return [Word(word, start, start + 0.4) for start, word in zip(starts, words, strict=True)]


def divided(words, heard, bounds=None):
    span = (0, heard[-1].end + 1 if heard else 100)
    found = list(anchors.divide(words, bounds or set(range(len(words) + 1)), heard, span))
    assert [n for each in found for n in each.words] == list(range(len(words)))
    timed = [each for each in found if each.start != each.end]
    assert all(0 <= a.start < a.end <= b.start + 1e-9 for a, b in pairwise(timed))
    return found


TEXT = [f"w{n}" for n in random.Random(0).choices(range(80), k=400)]


@pytest.mark.parametrize("words", [TEXT, TEXT[:40] * 10], ids=["plain", "repeated"])
def test_each_word_is_in_the_passage_where_it_is_said_though_some_are_misheard(words):
    draw = random.Random(1)
    heard = spoken([w if draw.random() > 0.2 else "?" for w in words], {100: 1, 250: 300})
    for each in divided(words, heard):
        assert each.end - each.start < 20
        assert each.start <= heard[each.words[0]].start < heard[each.words[-1]].end <= each.end


def test_speech_and_text_that_the_other_lacks_are_set_apart():
    aside = [TEXT[200], *TEXT[:29]]  # it starts as the transcript goes on
    heard = spoken([*TEXT[:100], *TEXT[130:200], "?", *aside, *TEXT[200:]], {201: 1})
    found = divided(TEXT, heard)
    assert [each.words for each in found if each.start == each.end] == [range(100, 130)]
    (unwritten,) = (each for each in found if not each.words)
    assert unwritten[1:] == pytest.approx((heard[170].start, heard[200].end), abs=0.31)


@pytest.mark.parametrize("seed", range(30))
def test_whatever_is_heard_every_word_is_placed_once_and_no_token_is_split(seed):
    draw = random.Random(seed)
    words, said = (draw.choices("ab", k=draw.randint(least, 90)) for least in (1, 0))
    bounds = {0, len(words), *draw.choices(range(len(words)), k=len(words))}
    heard = spoken(said, {draw.randrange(90): draw.choice([1, 5]) for _ in range(15)})
    assert {each.words.start for each in divided(words, heard, bounds)} <= bounds


def test_cues_are_short_and_stop_at_pauses():
    words = spoken(TEXT, {50: 0.5, 100: 20})
    cues = list(subtitles.cues(words))
    assert " ".join(cue.text for cue in cues).split() == TEXT
    assert all(a.start < a.end <= b.start + 1e-9 for a, b in pairwise(cues))
    assert max(cue.end - cue.start for cue in cues) <= 7
    assert {words[50].start, words[100].start} <= {cue.start for cue in cues}
    assert max(len(line) for cue in cues for line in cue.text.split("\n")) <= 42


def test_markup_in_a_cue_stays_text():
    cues = list(subtitles.cues([Word("<unk>", 3599.5, 3600, 1), Word("a&b-->", 3600, 3600.25, 1)]))
    assert subtitles.vtt(cues) == (
        "WEBVTT\n\n00:59:59.500 --> 01:00:00.250\n&lt;unk&gt; a&amp;b--&gt;\n\n"
    )
    assert subtitles.srt(cues) == "1\n00:59:59,500 --> 01:00:00,250\n‹unk› a&b--›\n\n"
