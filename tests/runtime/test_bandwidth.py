"""The bandwidth of audio, whatever its sample rate."""

from contextlib import nullcontext

import numpy as np
import pytest
import soxr

from werflow_runtime.audio import ArraySound
from werflow_runtime.bandwidth import narrow_band_warnings
from werflow_runtime.segments import Segment

NOISE = np.random.default_rng(0).normal(0, 0.1, 32000).astype(np.float32)


def warnings(samples, rate, trained):
    clip = Segment("call", "call", audio="a", recording_seconds=len(samples) / rate)
    return list(
        narrow_band_warnings([clip], lambda _: nullcontext(ArraySound(samples, rate)), trained)
    )


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_telephone_speech_is_noticed_at_any_rate_unless_the_model_knows_it(rate):
    narrow = soxr.resample(soxr.resample(NOISE, 16000, 8000), 8000, rate)
    (said,) = warnings(narrow, rate, trained=7900)
    assert "call has no sound above 3.9 kHz" in said  # where the resampler's filter ends
    assert not warnings(narrow, rate, trained=3900)


def test_wide_audio_and_silence_get_no_warning():
    assert not warnings(NOISE, 16000, trained=8000)
    assert not warnings(0 * NOISE, 16000, trained=8000)
