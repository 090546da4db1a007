"""What the user sees of a run: a status line, and lasting lines."""

import os
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress
from typing import TypeVar

TERMINAL_INTERVAL, FILE_INTERVAL = 0.25, 15.0  # seconds between status lines
QUIET = 30.0  # seconds of work before a file hears of its progress
ERASE = "\r\x1b[K"

Frames = TypeVar("Frames", bound=Sized)


class Screen:
    """Writes status lines and lasting lines to the standard error of whoever asked for the job."""

    def __init__(self) -> None:
        self.descriptor = 2
        self._shown = -FILE_INTERVAL
        self._said: set[str] = set()

    def _write(self, text: str) -> None:
        with suppress(OSError):  # a closed terminal must not fail the training
            os.write(self.descriptor, text.encode(errors="replace"))

    def say(self, line: str) -> None:
        self._write(f"{ERASE if os.isatty(self.descriptor) else ''}{line}\n")

    def say_once(self, line: str) -> None:
        """Print a line the first time only, where every job of a resident worker would
        repeat it.
        """
        if line not in self._said:
            self._said.add(line)
            self.say(line)

    def due(self) -> bool:
        """Whether it is time for another status line."""
        interval = TERMINAL_INTERVAL if os.isatty(self.descriptor) else FILE_INTERVAL
        return time.monotonic() - self._shown >= interval

    def status(self, line: str) -> None:
        """On a terminal, a line that the next one replaces. Elsewhere, one now and then."""
        self._shown = time.monotonic()
        if os.isatty(self.descriptor):
            width = os.get_terminal_size(self.descriptor).columns or 80
            self._write(ERASE + line[: width - 1])
        else:
            self._write(f"{line}\n")

    def passing(self, line: str) -> None:
        """A status that only a terminal shows."""
        if os.isatty(self.descriptor):
            self.status(line)


screen = Screen()


def clock(seconds: float) -> str:
    """A duration as minutes and seconds, with hours if need be.

    >>> clock(59.6), clock(3725)
    ('1:00', '1:02:05')
    """
    minutes, second = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{second:02}"
        if minutes >= 60
        else f"{minutes}:{second:02}"
    )


def progress_line(name: str, done: int, total: int, seconds: float) -> str:
    return f"{name}: {done / total:.0%}, {clock(seconds / done * (total - done))} left"


class Countdown:
    """The status of work that may be long, with the time left at its pace so far."""

    def __init__(self, name: str) -> None:
        self.name, self._started = name, time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def __call__(self, done: int, total: int) -> None:
        worth_showing = os.isatty(screen.descriptor) or self.seconds >= QUIET
        if worth_showing and 0 < done <= total and screen.due():
            screen.status(progress_line(self.name, done, total, self.seconds))


def with_progress(
    name: str, utterances: Iterable[tuple[str, Frames]], frames: int
) -> Iterator[tuple[str, Frames]]:
    """The same utterances, counted down as they are drawn. `frames` is their total."""
    countdown, done = Countdown(name), 0
    for key, matrix in utterances:
        yield key, matrix
        countdown(done := done + len(matrix), frames)
