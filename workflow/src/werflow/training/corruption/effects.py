"""Families of noises, rooms and channels. Each call draws a new member of its family."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from werflow.training.corruption.mel import Energies, MelSpace, drift, excerpt, gain

HUM_SECONDS = 1


def coloured_noise(space: MelSpace, frames: int, random: Generator) -> Energies:
    """Noise from hiss to rumble, steady or swelling."""
    slope = (space.hertz / 1000 + random.uniform(0.02, 0.5)) ** random.uniform(-2.2, 0.3)
    noise = space.flutter(frames, random) * (space.white * slope * space.equaliser(4, random))
    if random.random() < 0.3:
        noise *= gain(drift(frames, int(random.integers(5, 100)), random) * random.uniform(2, 8))
    return np.asarray(noise)


def hum(space: MelSpace, frames: int, random: Generator) -> Energies:
    """The mains or a whine, with its harmonics, over faint hiss."""
    whines = random.integers([80, 300], [300, 1000]).tolist()
    pitch = random.choice([50, 60, 100, 120, *whines])
    orders = np.arange(1, random.integers(2, 12))
    amplitudes = random.uniform(0, 1, len(orders)) * orders ** -random.uniform(0, 2)
    times = np.arange(HUM_SECONDS * space.rate) / space.rate
    turns = pitch * orders[:, None] * times + random.random((len(orders), 1))
    tone = space.energies(amplitudes @ np.sin(2 * np.pi * (turns % 1), dtype=np.float32))
    hiss = space.flutter(frames, random) * space.white * gain(random.uniform(-70, -15))
    return space.at_level(excerpt(tone, frames, random), 1) + hiss


def babble(
    space: MelSpace, talkers: Sequence[Energies], frames: int, random: Generator
) -> Energies:
    """Babble: several of `talkers` at once, equally loud."""
    chosen = (
        talkers[number] for number in random.integers(len(talkers), size=random.integers(3, 9))
    )
    return np.sum([excerpt(space.at_level(v, 1), frames, random) for v in chosen], axis=0)


def room_tone(space: MelSpace, speech: Energies, frames: int, random: Generator) -> Energies:
    """Noise like the quietest twentieth of an utterance."""
    quietest = speech[np.argsort(space.power(speech), kind="stable")[: len(speech) // 20 + 1]]
    return np.asarray(np.exp(np.log(quietest).mean(axis=0)) * space.flutter(frames, random))


def reverberate(space: MelSpace, sound: Energies, random: Generator) -> Energies:
    """The sound in a room whose echo falls by 60 dB in 0.15 to 0.9 s, sooner if high-pitched."""
    seconds = random.uniform(0.15, 0.9) * (space.hertz / 1000).clip(0.5) ** random.uniform(-0.4, 0)
    decay, delay = gain(-0.6 / seconds), random.integers(1, 3)
    echo = np.zeros_like(sound)
    echo[delay:] = sound[:-delay] * (1 - decay)
    for lag in (1, 2, 4, 8, 16, 32, 64):  # each doubles the length of the exponential tail
        echo[lag:] += echo[:-lag] * decay**lag
    colour = space.equaliser(1.5, random) * np.sqrt(space.flutter(1, random))
    echo *= gain(random.uniform(-12, 4)) * colour * space.flutter(len(sound), random)
    return space.mix(sound, echo, random)


def convolve(space: MelSpace, sound: Energies, response: Energies, random: Generator) -> Energies:
    """The sound in a measured room, whose `response` has a gain for each delay and bin."""
    echo = np.zeros_like(sound)
    for lag, gains in enumerate(response[1 : len(sound)], 1):
        echo[lag:] += sound[:-lag] * gains
    return space.mix(sound * response[0], echo * space.flutter(len(sound), random), random)


def limit_band(space: MelSpace, sound: Energies, random: Generator) -> Energies:
    """The sound through a band-pass channel, most often about as narrow as a telephone's.

    Nothing of the sound stays outside the band, or the running mean would raise it again. What is
    there is the window's leakage, and quantisation noise up to the channel's Nyquist frequency.
    """
    # A bin at the low edge keeps or loses a whole harmonic as the pitch moves, so the edge wanders.
    low = random.uniform(50, 450) * np.exp(random.uniform(0, 0.25) * drift(len(sound), 6, random))
    high = random.uniform(2800, 4000) if random.random() < 0.75 else random.uniform(4000, 8000)
    hertz = space.hertz.astype(np.float64)
    loss = (1 + (hertz / high) ** random.uniform(30, 150)) * (
        1 + (low / hertz) ** (2 ** random.uniform(2, 6))
    )
    passed = (sound / loss) @ (1 + abs(hertz - hertz[:, None]) / 50) ** -random.uniform(4, 9)
    power = space.power(passed)[:, None]
    noise = power * gain(random.uniform(-60, -30)) + power.mean() * gain(random.uniform(-70, -35))
    sampled = space.white * (hertz < high * random.uniform(1, 1.25))
    return np.asarray(passed + noise * sampled * space.flutter(len(sound), random), np.float32)


def compress(space: MelSpace, sound: Energies, random: Generator) -> Energies:
    """The sound through a lossy codec: smeared in bins and frames, with noise that follows it."""
    coded, frames = sound.copy(), len(sound)
    coded[:, 1:-1] += random.uniform(0, 0.3) * (sound[:, 2:] + sound[:, :-2])
    coded[:-1] += random.uniform(0, 0.2) * coded[1:]
    coded *= space.flutter(frames, random) ** random.uniform(0, 0.8)
    noise = space.power(coded)[:, None] * space.white * space.flutter(frames, random)
    return np.asarray(coded + noise * gain(random.uniform(-45, -25)))


def clip(space: MelSpace, sound: Energies, random: Generator) -> Energies:
    """The sound overdriven: the loudest frames are flattened, and spill into all bins."""
    power = space.power(sound)[:, None]
    excess = (power / float(np.quantile(power, random.uniform(0.6, 0.95)))).clip(min=1)
    spectrum = space.at_level(np.asarray(space.white / (1 + (space.hertz / 2000) ** 2)), 0.1)
    distortion = (1 - excess**-0.5) * power * spectrum * space.flutter(len(sound), random)
    return np.asarray((sound + distortion) / excess**0.8)


def vary_level(space: MelSpace, sound: Energies, random: Generator) -> Energies:
    """The sound with a drifting level, as from a moving speaker or an automatic gain control."""
    return sound * gain(3 * drift(len(sound), int(random.integers(50, 300)), random))
