#!/usr/bin/env python3
"""Draw the charts of the results in a working folder, without running the workflow."""

import argparse
import glob
import sys
from pathlib import Path

from werflow.common.errors import WerflowError, suggest
from werflow.common.files import replacing
from werflow.engine import layout
from werflow.report import charts
from werflow.report.run import FinishedRun


def find_run(folder: Path, monitor: Path, only: list[str] | None) -> FinishedRun:
    """Whatever lies in the folder, also from experiments that the config no longer has."""

    def published(pattern: str) -> list[tuple[str, str]]:
        paths = sorted(glob.glob(f"{layout.RESULTS}/*/{pattern}", root_dir=folder))
        return [(Path(path).parts[1], str(folder / path)) for path in paths]

    scores, epochs = published("decode/*/score.json"), published("epochs.csv")
    known = {owner for owner, _ in scores + epochs}
    for name in sorted(set(only or ()) - known):
        raise WerflowError(f"{folder} has no results of {name!r}.{suggest(name, known)}")
    wanted = set(only or known)
    records = sorted((folder / layout.RECORDS).glob("*/*.json"))
    return FinishedRun(
        [path for owner, path in scores if owner in wanted],
        {owner: path for owner, path in epochs if owner in wanted},
        {owner: path for owner, path in published("model.safetensors") if owner in wanted},
        {
            str(path): None
            for path in records
            if path.parent.name not in ("charts", "clips", "report")
        },
        str(monitor),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default=".", help="the working folder; default: this one")
    add("--out", type=Path, metavar="DIR", help="default: results/charts in it")
    add("--monitor", type=Path, metavar="DIR", help="default: results/monitor in it")
    add("--format", choices=["png", "svg", "pdf"], default="png", help="default: %(default)s")
    add("--charts", nargs="+", choices=charts.CHARTS, default=charts.CHARTS, help="default: all")
    add("--experiments", nargs="+", metavar="NAME", help="default: all")
    args = parser.parse_args()
    out = args.out or args.folder / layout.RESULTS / "charts"
    try:
        run = find_run(args.folder, args.monitor or args.folder / layout.MONITOR, args.experiments)
        if not (run.score_files or run.epoch_files or run.record_files or any(run.samples)):
            raise WerflowError(f"{args.folder} has no results. Name the folder of a run.")
        for name in args.charts:
            with replacing(path := out / f"{name}.{args.format}") as scratch:
                charts.save(name, run, scratch, args.format)
            print(path)
    except (WerflowError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
