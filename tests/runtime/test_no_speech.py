"""What tells speech from its absence, at any level."""

import numpy as np
import pytest
import soundfile

from recordings import RATE, speechless
from support import DEMO
from werflow_runtime.audio import ArraySound
from werflow_runtime.settings import Segmentation
from werflow_runtime.steadiness import is_steady
from werflow_runtime.vad import find_speech

CLIPS = [soundfile.read(path)[0] for path in sorted(DEMO.glob("audio/*.flac"))[::5]]


def steady(samples):
    return is_steady(ArraySound.of(samples, RATE), len(samples) / RATE)


@pytest.mark.parametrize("seconds", [1, 12, 60])
def test_silence_hiss_and_hum_are_steady(seconds):
    assert all(map(steady, speechless(seconds).values()))


def test_speech_is_not_steady_when_quiet_late_or_under_louder_hum():
    hum = speechless(30)["hum"]
    for clip in CLIPS:
        late = np.r_[np.zeros(2 * RATE), clip[: 20 * RATE]]
        assert not steady(clip / 1000)
        assert not steady(late / 100 + hum[: len(late)])


def test_the_vad_finds_short_words_that_are_30_db_down():
    words = [np.round(clip * 1024) / 32768 for clip in CLIPS if 0.8 < len(clip) / RATE < 1.2]
    assert len(words) > 20
    for word in words:
        assert find_speech(ArraySound.of(word, RATE), (0, len(word) / RATE), Segmentation())
