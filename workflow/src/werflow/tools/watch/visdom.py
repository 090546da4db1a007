"""Keeping a Visdom environment equal to the experiments, over Visdom's HTTP protocol.

Only the server knows what it holds: it may have restarted empty or from an older save, and a
request that timed out may have been applied. So its windows are read back, and one that differs is
sent whole, which is harmless to repeat where appending would draw a step twice.
"""

import html
import math
import time
from collections import defaultdict
from typing import Any
from urllib.parse import urlsplit

import requests

from werflow.common.errors import WerflowError
from werflow.tools.watch.curves import Curve, Mark, WatchedExperiment

TIMEOUT = (3.0, 10.0)  # seconds to connect, and to wait for the next bytes
REST_PER_CHECK = 20  # with nothing new, reading back takes at most a twentieth of the time
OURS = "werflow"


class Visdom:
    """A dashboard that draws a window for each metric on a Visdom server."""

    def __init__(self, url: str, environment: str) -> None:
        self._url = url.rstrip("/")
        self._environment = environment
        self.label = f"Visdom at {_printable_url(self._url)}, environment {environment}"
        self._session = requests.Session()
        self._shown: dict[tuple[str, str], Mark] | None = None
        self._next_check = time.monotonic()

    def close(self) -> None:
        self._session.close()

    def show(self, experiments: dict[str, WatchedExperiment]) -> None:
        ends = {(n, m): c.end for n, e in experiments.items() for m, c in e.curves.items()}
        start = time.monotonic()
        if ends == self._shown and start < self._next_check:
            return
        self._shown = None
        held, wanted = self._read_windows(), _windows(experiments)
        self._next_check = start + REST_PER_CHECK * (time.monotonic() - start)
        for metric, traces in sorted(wanted.items()):
            if held.get(metric) != traces:
                self._draw(metric, traces)
        for metric in held.keys() - wanted.keys():
            self._post("close", win=metric)
        self._shown = ends

    def _read_windows(self) -> dict[str, Any]:
        """The traces of each window that we drew. Other windows are the user's to keep."""
        if (reply := self._post("win_data", (200, 500), win=None)).status_code == 500:
            return {}  # how Visdom 0.2 says that it has no such environment yet
        try:
            plots = {k: v["content"] for k, v in reply.json().items() if v.get("type") == "plot"}
            return {k: v["data"] for k, v in plots.items() if v["layout"].get("meta") == OURS}
        except (ValueError, AttributeError, KeyError, TypeError):
            raise WerflowError(f"{self.label}: the reply is not Visdom's. Check the URL.") from None

    def _draw(self, metric: str, traces: list[dict[str, Any]]) -> None:
        title = html.escape(metric, quote=False)  # Plotly reads its labels as HTML
        layout = {
            "title": {"text": title},
            "xaxis": {"title": {"text": "step"}},
            "showlegend": True,
            "margin": {"l": 60, "r": 20, "t": 50, "b": 50},
            "uirevision": OURS,  # keeps the user's zoom when the window is replaced
            "meta": OURS,
        }
        self._post("events", win=metric, data=traces, layout=layout, opts={"title": metric})

    def _post(
        self, route: str, fine: tuple[int, ...] = (200,), **body: object
    ) -> requests.Response:
        try:
            reply = self._session.post(
                f"{self._url}/{route}",
                json={"eid": self._environment, **body},
                timeout=TIMEOUT,
                allow_redirects=False,
            )
        except requests.exceptions.SSLError:
            raise WerflowError(f"{self.label}: TLS failed. Check the certificate.") from None
        except requests.RequestException:
            raise WerflowError(f"{self.label}: no answer. Is the server running?") from None
        if reply.status_code not in fine:
            cure = "Check the URL, and that the server is not read-only and needs no login."
            cure = "See the server's own log." if reply.status_code >= 500 else cure
            raise WerflowError(f"{self.label}: HTTP {reply.status_code} from /{route}. {cure}")
        return reply


def _printable_url(url: str) -> str:
    """The URL without any password in it."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    except ValueError:
        pass
    raise WerflowError("--visdom takes the server's URL, such as http://localhost:8097.")


def _windows(experiments: dict[str, WatchedExperiment]) -> dict[str, list[dict[str, Any]]]:
    windows = defaultdict(list)
    for name, experiment in sorted(experiments.items()):
        for metric, curve in experiment.curves.items():
            windows[metric].append(_trace(name, curve))
    return windows


def _trace(name: str, curve: Curve) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines+markers" if len(curve.steps) < 50 else "lines",
        "name": html.escape(name, quote=False),
        "x": curve.steps.tolist(),
        "y": [value if math.isfinite(value) else None for value in curve.values],
    }
