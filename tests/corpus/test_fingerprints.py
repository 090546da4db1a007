import numpy as np
import pytest
import soundfile
import soxr

from support import DEMO, ROOT, read_table
from werflow.corpus.fingerprints import RATE, Fingerprints, fingerprint


def prompts(name):
    paths = read_table(DEMO / f"{name}/wav.scp").values()
    return [soundfile.read(ROOT / path, dtype="float32")[0] for path in paths]


def lowered(samples, rate=8000):
    return soxr.resample(samples * 32768, rate, RATE).astype(np.float32)


@pytest.fixture(scope="module")
def held_out():
    return Fingerprints(fingerprint(map(lowered, prompts("test"))))


@pytest.mark.parametrize("ending", ["wav", "mp3", "ogg"])
def test_a_clip_is_found_in_a_longer_quieter_resampled_recording(held_out, tmp_path, ending):
    others = prompts("dev")
    for number, clip in enumerate(prompts("test")[:15]):
        recording = np.r_[others[number][7 * number :], clip, others[number + 1]] / 4
        path = tmp_path / f"a.{ending}"
        soundfile.write(path, soxr.resample(recording, 8000, 22050), 22050)
        assert held_out.heard_in(lowered(*soundfile.read(path)))


def test_other_takes_of_the_same_voice_and_silence_are_not(held_out):
    others = [*prompts("dev"), np.zeros(8000), np.zeros(10), np.sin(np.arange(80000) / 2)]
    assert not any(held_out.heard_in(lowered(samples)) for samples in others)


def test_digital_silence_on_both_sides_is_not_shared_audio():
    first, second = (lowered(np.pad(clip, 16000)) for clip in prompts("dev")[:2])
    assert not Fingerprints(fingerprint([first])).heard_in(second)


def test_nothing_is_found_of_no_utterances():
    assert not Fingerprints(fingerprint([])).heard_in(lowered(prompts("dev")[0]))
