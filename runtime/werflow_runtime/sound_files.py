"""Audio files as libsndfile reads them: WAV, FLAC, Ogg, MP3 and a few more."""

from collections.abc import Iterator
from contextlib import contextmanager

import soundfile

from werflow_runtime.audio import Samples, one_channel
from werflow_runtime.errors import WerflowError


class SoundFile:
    def __init__(self, file: soundfile.SoundFile) -> None:
        self._file = file
        self.rate: int = file.samplerate
        self.seconds: float = file.frames / self.rate

    def read(self, first: int, count: int) -> Samples:
        self._file.seek(min(first, self._file.frames))
        return one_channel(self._file.read(count, "float32", always_2d=True).T)


@contextmanager
def open_sound_file(path: str) -> Iterator[SoundFile]:
    try:
        with open(path, "rb") as stream, soundfile.SoundFile(stream) as file:
            yield SoundFile(file)
    except OSError as error:
        raise WerflowError(f"{path}: cannot be read ({error.strerror}).") from None
    except soundfile.LibsndfileError as error:
        raise WerflowError(
            f"{path}: not readable as audio ({error.error_string.rstrip('.')}). Convert it to "
            "WAV, FLAC, Ogg or MP3, or copy it again."
        ) from None
