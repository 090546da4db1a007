"""The run's pictures, clips and page. They load pandas and matplotlib only when they run."""

from typing import TYPE_CHECKING

from werflow.common.files import read_json, write_json
from werflow.common.screen import screen
from werflow.corpus.datasets import Reading
from werflow.engine.inputs import File, Manifest
from werflow.engine.layout import MONITOR
from werflow.engine.step import Files, Job, Result, Unkeyed, Value

if TYPE_CHECKING:
    from werflow.report.run import FinishedRun


def _names(files: dict[str, File]) -> dict[str, str]:
    return {name: file.location for name, file in files.items()}


class OfTheRun(Result):
    """A step that reads all of a run's results."""

    # The summary comes first: it leads Snakemake through the epochs in order.
    summary: File
    scores: list[File]
    epochs: dict[str, File]
    models: dict[str, File]
    records: Unkeyed[Manifest[dict[str, str | None]]]
    """Each job's, with its key. Times and samples are no reason to draw again."""

    def _run(self) -> "FinishedRun":
        from werflow.report.run import FinishedRun

        scores = [file.location for file in self.scores]
        return FinishedRun(
            scores, _names(self.epochs), _names(self.models), self.records.read(), MONITOR
        )


class Charts(OfTheRun):
    """The run's pictures."""

    class Outputs(Files):
        learning: File
        wer: File
        speakers: File
        lm_weight: File
        resources: File
        timeline: File
        model: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.report import charts

        finished = self._run()
        for name, file in out.by_name().items():
            charts.save(name, finished, file.path)


class ClipSource(Value):
    """A table that ranks a set's utterances, and the dataset that has their audio."""

    table: File
    dataset: Manifest[tuple[str, bool, Reading]]
    """Its place, whether its commands may be run, and how it is read."""


class Clips(Result):
    """The utterances that the page plays."""

    alignments: list[ClipSource]
    qualities: list[ClipSource]

    class Outputs(Files):
        folder: File
        index: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.report.clips import AudioDataset, write_clips

        alignments, qualities = (
            [(source.table.location, AudioDataset(*source.dataset.read())) for source in sources]
            for sources in (self.alignments, self.qualities)
        )
        write_json(out.index.path, write_clips(alignments, qualities, out.folder.path))


class Report(OfTheRun):
    """The page."""

    charts: dict[str, File]
    alignments: list[File]
    qualities: list[File]
    clip_index: File
    conditions: dict[str, File]
    curves: dict[str, File]
    template: File

    class Outputs(Files):
        page: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.report import page

        text = page.render(
            self.template.location,
            self._run(),
            [file.location for file in self.alignments],
            [file.location for file in self.qualities],
            self.clip_index.path,
            _names(self.charts),
            read_json(self.summary.path)["provenance"],
            tables={"conditions": _names(self.conditions), "curves": _names(self.curves)},
        )
        out.page.path.write_text(text, encoding="utf-8")
        screen.say(f"The report is {job.destinations['page']}")
