"""The bandwidth of speech, which a file's sample rate does not tell once it has been resampled."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from werflow_runtime.audio import Opener, Samples, read_waveforms
from werflow_runtime.segments import Segment

RATE, WINDOW = 16000, 256
FAINTEST = 1e-4  # 40 dB below the power from 0.5 to 3 kHz, per bin
MEASURED_UTTERANCES, MEASURED_SECONDS = 8, 20
FAR_LESS = 0.7  # of the training speech's bandwidth


def bandwidth(samples: Samples) -> float:
    """The highest frequency in Hz that holds sound, of samples at `RATE`. 0 for silence."""
    frames = samples[: len(samples) // WINDOW * WINDOW].reshape(-1, WINDOW) * np.blackman(WINDOW)
    power = np.square(np.abs(np.fft.rfft(frames))).sum(axis=0)
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    reference = power[(hertz >= 500) & (hertz <= 3000)].mean()
    return float(hertz[power > FAINTEST * reference].max(initial=0))


def bandwidths(utterances: Sequence[Segment], open_audio: Opener) -> dict[str, float]:
    """The bandwidth of the start of a few of the utterances, by id. Silent ones are left out."""
    chosen = utterances[:: -(-len(utterances) // MEASURED_UTTERANCES) or 1]
    starts = [replace(u, span=(u.start, min(u.end, u.start + MEASURED_SECONDS))) for u in chosen]
    measured = map(bandwidth, read_waveforms(starts, RATE, open_audio))
    return {u.id: hertz for u, hertz in zip(chosen, measured, strict=True) if hertz}


def narrow_band_warnings(
    utterances: Sequence[Segment], open_audio: Opener, trained: float | None
) -> Iterable[str]:
    """A warning if some of the audio has far less bandwidth than the model was `trained` on."""
    measured = bandwidths(utterances, open_audio) if trained else {}
    for key in sorted(measured, key=measured.__getitem__)[:1]:
        if trained and measured[key] < FAR_LESS * trained:
            yield (
                f"{key} has no sound above {measured[key] / 1000:.1f} kHz, but the model was "
                f"trained on up to {trained / 1000:.1f} kHz. Expect more errors than in wer.txt."
            )
