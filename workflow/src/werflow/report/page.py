"""The report: one HTML file that needs no network, runs no script and holds no speech."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2
import yaml
from markupsafe import Markup

from werflow.common.files import read_json, read_text
from werflow.common.redact import environment_secrets, redact
from werflow.common.spreadsheet import read_csv
from werflow.report import mistakes
from werflow.report.advice import advice
from werflow.report.privacy import shareable
from werflow.report.run import MEASURES, FinishedRun, Score
from werflow.report.stages import stages
from werflow.report.suspects import read_suspects
from werflow.scoring.errors import Pair
from werflow.scoring.summary import read_alignments


@dataclass(frozen=True)
class _SetErrors:
    """What the page shows of one system on one set."""

    score: Score
    table: str
    """The path of its `alignment.txt`."""
    confusions: dict[str, list[tuple[Pair, int]]]
    worst: list[mistakes.Misheard]

    @property
    def speakers(self) -> list[Score]:
        """The speakers with the highest error rates."""
        return sorted(self.score["speakers"], key=lambda row: -row["wer"])[: mistakes.SHOWN]


def _results(run: FinishedRun, alignments: Sequence[str]) -> list[_SetErrors]:
    results = []
    for score, table in zip(run.decoded, alignments, strict=True):
        if "wer" in score:
            pairs = read_alignments(table)
            results.append(
                _SetErrors(score, table, mistakes.confusions(pairs), mistakes.worst(pairs))
            )
    return sorted(results, key=lambda result: run.systems.index(result.score["experiment"]))


def _overlaps(results: Sequence[_SetErrors]) -> list[list[Score]]:
    """The scores, grouped by their set and its overlap with training, which most systems share."""
    groups: dict[tuple[object, ...], list[Score]] = {}
    for score in (result.score for result in results if result.score.get("overlap")):
        identity = (score["set"], score["utterances"], *score["overlap"].values())
        groups.setdefault(identity, []).append(score)
    return list(groups.values())


def duration(seconds: float) -> str:
    """A duration as the page shows it.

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
    run: FinishedRun,
    alignments: Sequence[str],
    qualities: Sequence[str],
    clip_index: Path,
    charts: Mapping[str, str],
    provenance: Mapping[str, Any],
    tables: Mapping[str, Mapping[str, str]],
) -> str:
    """The page's HTML.

    `alignments` has an `alignment.txt` for each of `run.score_files`, and `qualities` has sets'
    `quality.csv`. `clip_index` is in the folder of clips, which is to lie beside the page.
    `tables` has the `conditions` and the `curves`, each a CSV file by experiment.
    """
    results = _results(run, alignments)
    values = {
        "run": run,
        "results": results,
        "overlaps": _overlaps(results),
        "advice": advice(run.scores, provenance.get("experiments", {})),
        "tables": {
            kind: {name: list(read_csv(read_text(p).splitlines())) for name, p in paths.items()}
            for kind, paths in tables.items()
        },
        "suspects": {table: read_suspects(table) for table in qualities},
        "clips": read_json(clip_index),
        "clip_folder": clip_index.parent.name,
        "measures": MEASURES,
        "charts": {name: Path(path).read_bytes() for name, path in charts.items()},
        "stages": stages(run.jobs, run.samples),
        "provenance": shareable(provenance),
    }
    return _environment().from_string(Path(template).read_text("utf-8")).render(values)
