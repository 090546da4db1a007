"""The report: one HTML file that needs no network and runs no script."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2
import yaml
from markupsafe import Markup

from werflow.common.redact import environment_secrets, redact
from werflow.report import mistakes
from werflow.report.clips import Clip, Clips, Dataset
from werflow.report.privacy import shareable
from werflow.report.run import MEASURES, Run, Score
from werflow.report.stages import stages
from werflow.report.suspects import Suspects, read_suspects
from werflow.scoring.errors import Pair
from werflow.scoring.summary import read_alignments


@dataclass(frozen=True)
class Evidence:
    """Where the words and the sound behind a score are."""

    alignment: str
    dataset: Dataset


@dataclass
class _Result:
    score: Score
    dataset: Dataset
    confusions: dict[str, list[tuple[Pair, int]]]
    worst: list[mistakes.Misheard]
    clips: dict[str, Clip] = field(default_factory=dict)

    @property
    def speakers(self) -> list[Score]:
        return sorted(self.score["speakers"], key=lambda row: -row["wer"])[: mistakes.SHOWN]


def _results(run: Run, evidence: Sequence[Evidence]) -> list[_Result]:
    results = []
    for score, source in zip(run.decoded, evidence, strict=True):
        if "wer" in score:
            aligned = read_alignments(source.alignment)
            found = mistakes.confusions(aligned), mistakes.worst(aligned)
            results.append(_Result(score, source.dataset, *found))
    return sorted(results, key=lambda result: run.systems.index(result.score["experiment"]))


def _add_clips(results: list[_Result], suspects: list[Suspects]) -> None:
    """Rank by rank, so that a budget that runs out has served every result's worst."""
    clips = Clips()
    for rank in range(mistakes.SHOWN):
        for result in (each for each in results if rank < len(each.worst)):
            key = result.worst[rank].id
            result.clips[key] = clips.take(result.dataset, key)
        for table in (each for each in suspects if rank < len(each.rows)):
            key, start, end = (table.rows[rank][name] for name in ("utterance", "start", "end"))
            table.clips[key] = clips.take(table.dataset, key, (float(start), float(end)))


def duration(seconds: float) -> str:
    """
    >>> [duration(seconds) for seconds in (0.04, 59.97, 3599.6, 90000)]
    ['0.0 s', '1 min 00 s', '1 h 00 min', '25 h 00 min']
    """
    if round(seconds, 1) < 60:
        return f"{seconds:.1f} s"
    if round(seconds) < 3600:
        return "{} min {:02} s".format(*divmod(round(seconds), 60))
    return "{} h {:02} min".format(*divmod(round(seconds / 60), 60))


def _data_uri(data: bytes, kind: str) -> Markup:
    return Markup(f"data:{kind};base64,{base64.b64encode(data).decode()}")


def _environment() -> jinja2.Environment:
    secrets = environment_secrets()
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup is left alone: it is redacted already, or base64 that a mask would break.
        finalize=lambda value: redact(value, secrets) if type(value) is str else value,
    )
    environment.filters |= {
        "data_uri": _data_uri,
        "duration": duration,
        "png_width": lambda png: int.from_bytes(png[16:20]),
        "date": lambda time: f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC",
        "yaml": lambda value: yaml.safe_dump(value, sort_keys=False, allow_unicode=True),
    }
    return environment


def render(
    template: str,
    run: Run,
    evidence: Sequence[Evidence],
    charts: Mapping[str, str],
    provenance: Mapping[str, Any],
    quality: Sequence[Evidence] = (),
) -> str:
    """`evidence` goes with `run.score_files`, one for one. `quality` has sets' `quality.csv`."""
    results = _results(run, evidence)
    suspects = [read_suspects(each.alignment, each.dataset) for each in quality]
    _add_clips(results, suspects)
    values = {
        "run": run,
        "results": results,
        "suspects": suspects,
        "measures": MEASURES,
        "charts": {name: Path(path).read_bytes() for name, path in charts.items()},
        "stages": stages(run.jobs, run.samples),
        "provenance": shareable(provenance),
    }
    return _environment().from_string(Path(template).read_text("utf-8")).render(values)
