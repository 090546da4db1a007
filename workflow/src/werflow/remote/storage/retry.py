"""Which failures of a remote service pass by themselves, and how long to wait for that."""

import random
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from time import sleep, time

ATTEMPTS = 7
LONGEST_WAIT = 300.0  # seconds; a server that asks for more is left for the next run
TIMEOUT = (15, 60)  # seconds to connect, and of silence
TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504})


class Transient(Exception):
    """A failure that is worth another attempt, after `wait` seconds if the server said so."""

    def __init__(self, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.wait = wait


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds asked for by `Retry-After`, which is a number or a date.

    >>> retry_after({"Retry-After": "7"}), retry_after({"Retry-After": "soon"})
    (7.0, None)
    """
    value = headers.get("Retry-After", "").strip()
    try:
        if value.isdecimal():
            return float(value)
        return max(0.0, parsedate_to_datetime(value).timestamp() - time())
    except ValueError:
        return None


def back_off(failure: Transient, failures: int, attempts: int = ATTEMPTS) -> bool:
    """Wait before the next attempt. False when there should be none."""
    wait = failure.wait
    if wait is None:
        wait = 2 ** (failures - 1) * random.uniform(0.5, 1.0)
    if failures >= attempts or wait > LONGEST_WAIT:
        return False
    sleep(wait)
    return True
