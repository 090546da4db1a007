"""Running one commit and gathering what it produced."""

import json
import os
import shlex
import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.files import read_text
from werflow.common.redact import redact
from werflow.monitor import Monitor, Samples, gpu_energy, read_samples
from werflow.remote.storage.repositories import Mirror
from werflow.tools.track import charts, process, scores, trees
from werflow.tools.track.options import TrackOptions
from werflow.tools.track.records import CommitRecord, Running
from werflow.tools.track.workdir import Workdir

WITHHELD = ("GITHUB_TOKEN", "GH_TOKEN", "WERFLOW_RESTORE")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def measure(
    running: Running, mirror: Mirror, workdir: Workdir, options: TrackOptions
) -> CommitRecord:
    """The commit's record, not yet judged. A fault of the commit is recorded, not raised."""
    commit, outputs = running.commit, workdir.outputs(running.commit)
    described = mirror.git("log", "-1", "--no-show-signature", "--format=%cI %s", commit)
    committed, _, subject = described.encode(errors="replace").decode().partition(" ")
    log = outputs / "log.txt"
    record = CommitRecord(
        commit=commit,
        subject=redact(subject),
        committed=committed,
        restored=running.checkpoint_sha256,
        log=workdir.relative(log),
    )
    outputs.mkdir(parents=True, exist_ok=True)
    log.touch()
    earlier, start = _seconds_sampled(read_samples(outputs / "monitor")), time.monotonic()
    try:
        tree = trees.prepare(mirror, commit, workdir, options)
        arguments = options.arguments(tree)
        record.command = redact(options.command or shlex.join(["python", *arguments[1:]]))
        environment = {name: value for name, value in os.environ.items() if name not in WITHHELD}
        environment["PWD"] = str(tree)
        if running.checkpoint:
            environment["WERFLOW_RESTORE"] = running.checkpoint
        with Monitor(outputs / "monitor", lambda: [commit[:12]]):
            printed = process.run(arguments, tree, environment, log, workdir.lock, options.timeout)
        _gather(record, tree / options.wer_file, printed, workdir)
    except WerflowError as error:
        record.status, record.error = "failed", redact(str(error))
    record.finished, record.seconds = now(), round(earlier + time.monotonic() - start, 2)
    samples = read_samples(outputs / "monitor")
    record.energy_joules = gpu_energy(samples)
    charts.draw_usage(samples, outputs / "charts/machine_usage.png")
    record.charts = [workdir.relative(path) for path in sorted(outputs.glob("charts/*.png"))]
    return record


def _seconds_sampled(samples: Samples) -> float:
    times: dict[str, list[float]] = {}
    for sample in samples.system:
        times.setdefault(sample.monitor, []).append(sample.time)
    return sum(max(attempt) - min(attempt) for attempt in times.values())


def _gather(record: CommitRecord, wer_file: Path, printed: list[str], workdir: Workdir) -> None:
    tree, outputs = workdir.tree(record.commit), workdir.outputs(record.commit)
    lines = redact(read_text(wer_file)).splitlines() if wer_file.exists() else printed
    record.results = scores.parse(lines)
    if not record.results:
        raise WerflowError(f"the command left no %WER line in {wer_file.relative_to(tree)}")
    results = tree / "results"
    for number, score in enumerate(record.results, 1):
        scores.attach_alignment(score, results, outputs / f"alignment-{number}.txt", workdir)
    for chart in filter(Path.is_file, results.glob("charts/*.png")):
        (outputs / "charts").mkdir(exist_ok=True)
        shutil.copyfile(chart, outputs / "charts" / chart.name)
    # wer.json is optional, and a custom command may mean something else by that name.
    with suppress(WerflowError, ValueError, LookupError, TypeError):
        details = json.loads(redact(read_text(results / "wer.json")))
        if details["format"] == 1:
            record.provenance = dict(details["provenance"])
            stated = {f"{row['experiment']}/{row['set']}": row for row in details["results"]}
            for score in record.results:
                if score.name in stated and not score.interval:
                    low, high = stated[score.name]["interval"]
                    score.interval = float(low), float(high)
