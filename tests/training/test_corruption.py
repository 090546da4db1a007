"""The running mean, and the corruption of training speech that is made for it."""

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from support import DEMO
from werflow.common.errors import WerflowError
from werflow.config.train import Corrupt
from werflow.kaldi.chain import ARC, with_silence
from werflow.training.corruption import effects
from werflow.training.corruption.mel import MelSpace
from werflow.training.corruption.recordings import Recordings, write_recordings
from werflow.training.corruption.utterances import corrupt
from werflow_runtime.extractors import Fbank
from werflow_runtime.running_mean import LOOK_AHEAD, RunningMean, subtract_running_mean
from werflow_runtime.settings import Features

RATE = 8000
FEATURES = Features(type="fbank", cmvn="running", sample_rate=RATE)
SAMPLES = 32768 * soundfile.read(DEMO / "audio/allison-agent-incorrect.flac", dtype="float32")[0]
fbank = Fbank(FEATURES)
SPEECH = fbank(SAMPLES)
SPECTRUM = SPEECH.mean(axis=0)


def normalised(samples):
    return subtract_running_mean(fbank(samples.astype(np.float32)), SPECTRUM)


def rng(seed=0):
    return np.random.default_rng(seed)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 2500), max_size=8))
def test_a_stream_in_any_pieces_is_normalised_as_the_whole_is(cuts):
    frames, normaliser = np.resize(SPEECH, (2500, 40)), RunningMean(SPECTRUM)
    pieces = [normaliser.accept(piece) for piece in np.split(frames, sorted(cuts))]
    assert sum(map(len, pieces)) == len(frames) - LOOK_AHEAD
    streamed = np.concatenate([*pieces, normaliser.finish()])
    np.testing.assert_allclose(streamed, subtract_running_mean(frames, SPECTRUM), atol=1e-5)


def test_a_frame_depends_on_nothing_past_its_look_ahead():
    whole, start = (subtract_running_mean(SPEECH[:end], SPECTRUM) for end in (None, 150))
    np.testing.assert_array_equal(whole[: 150 - LOOK_AHEAD], start[: 150 - LOOK_AHEAD])


@pytest.mark.parametrize("factor", [0.01, 16])
def test_level_does_not_matter(factor):
    np.testing.assert_allclose(normalised(SAMPLES * factor), normalised(SAMPLES), atol=0.01)


@pytest.mark.parametrize(("hiss", "seconds"), [(0, 60), (33, 3)], ids=["zeros", "hiss"])
def test_silence_around_speech_hardly_changes_it(hiss, seconds):
    pause, plain = rng().normal(0, hiss, seconds * RATE), normalised(SAMPLES)
    padded = normalised(np.concatenate([pause, SAMPLES, pause]))
    assert np.isfinite(padded).all()
    assert abs(padded[100 * seconds :][: len(plain)] - plain).mean() < 0.1 * plain.std()


def test_digital_silence_looks_the_same_with_speech_or_without():
    alone, after = (normalised(np.r_[start, np.zeros(RATE)]) for start in ([], SAMPLES))
    assert np.unique(alone).tolist() == np.unique(after[-90:]).tolist() == [after.min()]


def test_a_channel_s_colour_is_removed():
    tilt = np.linspace(-1.5, 1.5, 40, dtype=np.float32)
    plain, tilted = (subtract_running_mean(SPEECH + t, SPECTRUM) for t in (0, tilt))
    assert abs(tilted - plain)[200:].mean() < 0.15 * plain.std()


def test_noise_that_is_mixed_in_mel_bins_is_like_noise_that_is_mixed_in_the_waveform():
    space, noise = MelSpace(FEATURES), rng().normal(0, SAMPLES.std() / 3, len(SAMPLES))
    speech = np.exp(SPEECH)
    hiss = space.at_level(space.white * space.flutter(len(speech), rng()), space.level(speech) / 9)
    mixed, real = np.log(space.mix(speech, hiss, rng(1))), fbank(np.float32(SAMPLES + noise))
    np.testing.assert_allclose(mixed.mean(axis=0), real.mean(axis=0), atol=0.3)
    np.testing.assert_allclose(mixed.std(axis=0), real.std(axis=0), rtol=0.12)


def test_an_echo_follows_its_sound_and_dies_away():
    click = np.zeros((200, 40), np.float32)
    click[50] = 1
    power = effects.reverberate(MelSpace(FEATURES), click, rng()).sum(axis=1)
    assert (power[:50].max(), power.argmax()) == (0, 50)
    assert power[53] > 100 * power[100] > 0


@pytest.mark.parametrize("step", [None, 3])
def test_corruption_is_seeded_finite_and_moves_speech_only_by_its_pauses(step):
    odd = [SPEECH[:1], fbank(np.zeros(RATE, np.float32)), fbank(16 * SAMPLES[:RATE])]
    clean = [frames.astype(np.float16) for frames in [*odd, SPEECH[50:250]]] * 60
    first, again, other = (
        corrupt(clean, FEATURES, Corrupt(share=1, pauses=0.5), Recordings(), step, rng(seed))
        for seed in (0, 0, 1)
    )
    assert all(np.array_equal(a.frames, b.frames) for a, b in zip(first, again, strict=True))
    assert not np.array_equal(first[3].frames, other[3].frames)
    assert {(u.before % 3, u.after % 3) for u in first} == {(0, 0)}
    assert any(u.before for u in first) == any(u.after for u in first) == bool(step)
    for frames, changed in zip(clean, first, strict=True):
        assert len(changed.frames) == changed.before + len(frames) + changed.after
        assert np.isfinite(subtract_running_mean(changed.frames, SPECTRUM)).all()
    loudness = np.exp(SPEECH[50:250]).sum(axis=1) ** 0.3
    kept = [np.exp(u.frames[u.before :][:200]).sum(axis=1) ** 0.3 for u in first[3::4]]
    assert np.median([np.corrcoef(loudness, power)[0, 1] for power in kept]) > 0.85


def paths(arcs):
    """The pdfs along each way through a numerator."""
    ways = {(0, ())}
    for frame in range(arcs["frame"][-1] + 1):
        step = arcs[arcs["frame"] == frame].tolist()
        ways = {
            (to, (*way, pdf)) for at, way in ways for _, start, to, pdf, _ in step if start == at
        }
    return {"".join(map(str, way)) for _, way in ways}


def test_a_numerator_gains_silence_or_lengthens_the_silence_that_it_has():
    rows = [(0, 0, 1, 0), (0, 0, 2, 7), (1, 1, 3, 7), (1, 2, 4, 0)]
    arcs = np.array([(*row, 0) for row in rows], ARC)
    assert paths(arcs) == paths(with_silence(arcs, 0, 0, first=0, loop=1)) == {"07", "70"}
    assert paths(with_silence(arcs, 2, 3, first=0, loop=1)) == {"0117011", "0170111"}


def recorded(folder, noises=(), rooms=(), rate=48000):
    files = [folder / f"{number}.wav" for number in range(len(noises) + len(rooms))]
    for file, samples in zip(files, [*noises, *rooms], strict=True):
        soundfile.write(file, samples, rate, "FLOAT")
    write_recordings(files[: len(noises)], files[len(noises) :], FEATURES, folder / "out")
    return Recordings.load(folder / "out")


@pytest.mark.parametrize("rate", [RATE, 48000])
def test_a_room_that_is_one_late_spike_moves_nothing(tmp_path, rate):
    (response,) = recorded(tmp_path, rooms=[np.eye(1, rate // 4, rate // 20)[0]], rate=rate).rooms
    heard = np.log(effects.convolve(MelSpace(FEATURES), np.exp(SPEECH), response, rng()))
    assert abs(heard - SPEECH).mean() < 0.2 * abs(SPEECH[1:] - SPEECH[:-1]).mean() + 0.1
    assert response[0].sum() > 0.95 * response.sum()


def test_a_room_at_another_rate_keeps_its_decay_time(tmp_path):
    tail = rng().normal(0, 0.1, 24000) * 10 ** (-3 * np.linspace(0, 1, 24000))  # 60 dB in 0.5 s
    (response,) = recorded(tmp_path, rooms=[np.r_[1, tail]]).rooms
    decibels = 10 * np.log10(response.sum(axis=1))[3:40]
    assert np.polyfit(np.arange(len(decibels)), decibels, 1)[0] == pytest.approx(-1.2, rel=0.1)


def test_each_of_the_user_s_noises_is_heard_and_a_silent_one_is_left_out(tmp_path):
    tones = [np.sin(2 * np.pi * hertz * np.arange(4800) / 48000) for hertz in (1500, 2500)]
    recordings = recorded(tmp_path, noises=[tones[0], np.zeros(4800), tones[1]])
    hiss = fbank(rng().normal(0, 100, RATE).astype(np.float32))
    changed = corrupt([hiss] * 150, FEATURES, Corrupt(share=1), recordings, None, rng())
    peaks = [np.diff((u.frames - hiss).mean(axis=0), 2) for u in changed]
    assert len(recordings.noises) == 2
    for noise in recordings.noises:
        assert sum(peak[noise.mean(axis=0).argmax() - 1] < -0.5 for peak in peaks) >= 4
    with pytest.raises(WerflowError, match="every noise file is silent"):
        recorded(tmp_path, noises=[np.zeros(100)])


def test_the_user_s_noise_counts_by_its_contents(tunes):
    def key(folder):
        tunes.configure(model="chain", train={"corrupt": {"noise": [folder]}})
        return {step.key for step in tunes.steps("train_chunk")}

    for name, seed in [("a", 0), ("same", 0), ("other", 1)]:
        (tunes / name).mkdir()
        soundfile.write(tunes / f"{name}/fan.wav", rng(seed).normal(0, 0.1, RATE), RATE)
    assert key("a") == key("same") != key("other")
    tunes.configure(train={"corrupt": {"noise": ["absent"]}})
    assert "train.corrupt.noise: absent is not a folder" in tunes.problems()


@pytest.mark.parametrize("seed", range(5))
def test_nothing_of_the_speech_is_left_beyond_a_channel_s_band(seed):
    space = MelSpace(Features(type="fbank", cmvn="running", sample_rate=16000))
    sound = space.flutter(200, rng()) * space.white
    louder = sound * np.where(np.arange(40) == 39, np.arange(200)[:, None] % 2 * 99 + 1, 1)
    plain, marked = (effects.limit_band(space, x, rng(seed))[:, 39] for x in (sound, louder))
    passes = plain.mean() > 1e-4 * sound[:, 39].mean()
    assert passes or np.median(marked / plain) < 1.1 or marked.max() < 1e-7 * louder[:, 39].max()
