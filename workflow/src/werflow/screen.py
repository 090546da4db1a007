"""What the user sees of a run: a status line, and lasting lines."""

import os
import time
from contextlib import suppress

TERMINAL_INTERVAL, FILE_INTERVAL = 0.25, 15.0  # seconds between status lines
ERASE = "\r\x1b[K"


class Screen:
    """The standard error of whoever asked for the job."""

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
        """For what every job of a resident worker would repeat."""
        if line not in self._said:
            self._said.add(line)
            self.say(line)

    def due(self) -> bool:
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
    """
    >>> clock(59.6), clock(3725)
    ('1:00', '1:02:05')
    """
    minutes, second = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{second:02}"
        if minutes >= 60
        else f"{minutes}:{second:02}"
    )
