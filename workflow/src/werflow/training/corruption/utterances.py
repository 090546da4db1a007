"""Which effects each training utterance gets, and the pauses around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from werflow.config.train import Corrupt
from werflow.training.corruption import effects
from werflow.training.corruption.mel import SILENT, Energies, MelSpace, excerpt, gain
from werflow.training.corruption.recordings import Recordings
from werflow_runtime.running_mean import LogMel
from werflow_runtime.settings import Features

LONGEST_PAUSE = 250  # frames
NOISE_ALONE = 0.15  # utterances of noise alone that are added, for each that gets pauses
# The chance of each, for an utterance that is corrupted.
ROOM, NOISE, BABBLE = 0.35, 0.45, 0.25
CHANNEL_EFFECTS = {  # in the order in which a recording meets them
    effects.clip: 0.08,
    effects.compress: 0.2,
    effects.limit_band: 0.35,
    effects.vary_level: 0.2,
}
HUM = 0.12  # of noises
NOISE_SNR, BABBLE_SNR, PAUSE_SNR = (2, 25), (6, 22), (20, 60)  # decibels


@dataclass(frozen=True)
class Corrupted:
    """An utterance, and the frames of pause that were added at its ends."""

    frames: LogMel
    before: int
    after: int


@dataclass(frozen=True)
class _Corrupter:
    space: MelSpace
    talkers: Sequence[Energies]
    recordings: Recordings
    random: Generator

    def _recorded(self, sounds: Sequence[Energies]) -> Energies | None:
        """One of the user's recordings, half of the time."""
        if sounds and self.random.random() < 0.5:
            return sounds[int(self.random.integers(len(sounds)))]
        return None

    def _in_room(self, sound: Energies) -> Energies:
        if (response := self._recorded(self.recordings.rooms)) is None:
            return effects.reverberate(self.space, sound, self.random)
        return effects.convolve(self.space, sound, response, self.random)

    def _noise(self, frames: int) -> Energies:
        if (noise := self._recorded(self.recordings.noises)) is not None:
            return excerpt(noise, frames, self.random)
        family = effects.hum if self.random.random() < HUM else effects.coloured_noise
        return family(self.space, frames, self.random)

    def _under(self, level: float, snr: tuple[float, float], noise: Energies) -> Energies:
        """The noise, so many decibels below `level`."""
        return self.space.at_level(noise, level) * gain(-self.random.uniform(*snr))

    def pause(self, speech: Energies, frames: int) -> Energies:
        """Digital silence, the utterance's own background, or another faint noise."""
        kind = self.random.random()
        if kind < 0.2:
            return np.zeros((frames, speech.shape[1]), np.float32)
        if kind < 0.6:
            return effects.room_tone(self.space, speech, frames, self.random)
        return self.faint_noise(speech, frames)

    def faint_noise(self, speech: Energies, frames: int) -> Energies:
        return self._under(self.space.level(speech), PAUSE_SNR, self._noise(frames))

    def record(self, sound: Energies, speech: slice) -> Energies:
        """The sound in some room, among some noise, and through some channel."""
        space, random = self.space, self.random
        if random.random() < ROOM:
            sound = self._in_room(sound)
        level, kind = space.level(sound[speech]), random.random()
        if kind < NOISE:
            sound = space.mix(sound, self._under(level, NOISE_SNR, self._noise(len(sound))), random)
        elif kind < NOISE + BABBLE:
            babble = effects.babble(space, self.talkers, len(sound), random)
            sound = space.mix(sound, self._under(level, BABBLE_SNR, babble), random)
        sound = sound * space.equaliser(3, random)
        for effect, chance in CHANNEL_EFFECTS.items():
            if random.random() < chance:
                sound = effect(space, sound, random)
        return sound


_space = cache(MelSpace)


def corrupt(
    utterances: Sequence[LogMel],
    features: Features,
    settings: Corrupt,
    recordings: Recordings,
    pause_step: int | None,
    random: Generator,
) -> list[Corrupted]:
    """Each utterance, changed at random. Its speech is never moved, except by a leading pause.

    Pauses are multiples of `pause_step` frames, and there are none without it.
    """
    clean = [np.exp(frames, dtype=np.float32) for frames in utterances]
    corrupter, results = _Corrupter(_space(features), clean, recordings, random), []
    for speech in clean:
        sound, before, after = speech, 0, 0
        if pause_step and random.random() < settings.pauses:
            steps = min(len(speech), LONGEST_PAUSE) * random.random(2) ** 2 // pause_step
            before, after = (int(count) * pause_step for count in steps)
        if before + after:
            pause = corrupter.pause(speech, before + after)
            sound = np.concatenate([pause[:before], speech, pause[before:]])
        if random.random() < settings.share:
            sound = corrupter.record(sound, slice(before, before + len(speech)))
        results.append(Corrupted(np.log(sound + SILENT), before, after))
    return results


def noise_alone(
    utterances: Sequence[LogMel],
    features: Features,
    settings: Corrupt,
    recordings: Recordings,
    random: Generator,
) -> list[LogMel]:
    """A few utterances with no speech, as long as some of `utterances`, to learn silence from."""
    corrupter = _Corrupter(_space(features), (), recordings, random)
    chosen = np.flatnonzero(random.random(len(utterances)) < settings.pauses * NOISE_ALONE)
    clean = (np.exp(utterances[number], dtype=np.float32) for number in chosen.tolist())
    return [np.log(corrupter.faint_noise(speech, len(speech)) + SILENT) for speech in clean]
