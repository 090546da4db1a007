"""A run's pictures. Each is drawn for any run, if only to say that it has nothing to show."""

from collections.abc import Callable
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from werflow.report.charts import learning, model, scores, style, usage
from werflow.report.run import FinishedRun

CHARTS: dict[str, Callable[[FinishedRun], Figure]] = {
    "learning": learning.draw,
    "wer": scores.by_system,
    "speakers": scores.by_speaker,
    "lm_weight": scores.by_weight,
    "resources": usage.resources,
    "timeline": usage.timeline,
    "model": model.draw,
}


def save(name: str, run: FinishedRun, path: Path, kind: str = "png") -> None:
    with matplotlib.rc_context(style.SETTINGS):
        CHARTS[name](run).savefig(path, format=kind, dpi=style.DPI)
