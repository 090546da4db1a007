"""Summaries side by side."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from werflow.common.errors import WerflowError
from werflow.common.files import read_text
from werflow.tools.bench.folder import SUMMARY
from werflow.tools.bench.summary import FORMAT

ABSENT = "-"


@dataclass(frozen=True)
class RunColumn:
    """One run's summary, as a column of the table."""

    id: str
    started: float
    succeeded: bool
    facts: dict[str, str]
    metrics: dict[str, float | None]


def _facts(summary: Mapping[str, Any]) -> dict[str, str]:
    chosen, setup = dict(summary["benchmark_info"]), summary["setup_info"]
    settings, git = chosen.pop("settings"), setup["git"] or {}
    facts = chosen | {f"{name}=": value for name, value in settings.items()}
    facts |= {key: summary["system_info"][key] for key in ("cpu_model", "accelerator_model")}
    facts |= {"image": setup["image"], "framework": summary["ml_framework_info"].get("version")}
    if git:
        facts["commit"] = git["commit"][:8] + (" (dirty)" if git["dirty"] else "")
    return {name: str(value) for name, value in facts.items() if value is not None}


def read(path: Path) -> RunColumn:
    try:
        summary = json.loads(read_text(path))
        if summary["format"] > FORMAT:
            raise WerflowError(f"{path}: made by a later release of werflow. Upgrade to read it.")
        result = summary["benchmark_result"]
        values = {str(metric["name"]): metric["value"] for metric in result["metrics"]}
        return RunColumn(
            str(summary["execution_id"]),
            float(summary["execution_timestamp"]),
            result["succeeded"] is True,
            _facts(summary),
            {name: None if value is None else float(value) for name, value in values.items()},
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise WerflowError(f"{path}: not a summary of `werflow bench`, or damaged.") from None


def find(places: Sequence[Path]) -> list[Path]:
    """The summary files in `places`: in the order given, and oldest first within a folder."""
    files = []
    for place in places:
        inside = [*place.glob(SUMMARY), *place.glob(f"*/{SUMMARY}")]
        if not (inside or place.is_file()):
            raise WerflowError(f"{place}: there is no {SUMMARY} here. Run `werflow bench` first.")
        files += sorted(inside, key=lambda path: read(path).started) or [place]
    return list(dict.fromkeys(files))


def _number(value: float | None) -> str:
    """A metric as the table shows it.

    >>> [_number(value) for value in (123456.7, 12.3456, 0.00012346, None)]
    ['123,457', '12.35', '0.0001235', '-']
    """
    if value is None:
        return ABSENT
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _metric_row(name: str, columns: Sequence[RunColumn]) -> list[str]:
    first, *others = (column.metrics.get(name) for column in columns)
    ratios = [f" ({v / first:.2f}×)" if first and v is not None else "" for v in others]
    return [name, _number(first), *(_number(v) + r for v, r in zip(others, ratios, strict=True))]


def table(columns: Sequence[RunColumn]) -> str:
    """Markdown, with the choices and facts that differ, and ratios to the first run."""
    rows = [["", *(column.id for column in columns)]]
    for name in dict.fromkeys(name for column in columns for name in column.facts):
        if len(set(values := [column.facts.get(name, ABSENT) for column in columns])) > 1:
            rows.append([name, *(value.replace("|", "\\|") for value in values)])
    names = dict.fromkeys(name for column in columns for name in column.metrics)
    rows += [_metric_row(name, columns) for name in names]
    rows.append(["succeeded", *("yes" if column.succeeded else "no" for column in columns)])
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
