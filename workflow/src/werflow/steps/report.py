"""The run's pictures, and its page. They load pandas and matplotlib only when they run."""

from typing import TYPE_CHECKING

from werflow.common.files import read_json
from werflow.common.screen import screen
from werflow.corpus.datasets import Reading
from werflow.engine.inputs import File, Manifest
from werflow.engine.layout import MONITOR
from werflow.engine.step import Files, Job, Result, Unkeyed, Value

if TYPE_CHECKING:
    from werflow.report.run import Run


def _names(files: dict[str, File]) -> dict[str, str]:
    return {name: file.location for name, file in files.items()}


class OfTheRun(Result):
    # The summary comes first: it leads Snakemake through the epochs in order.
    summary: File
    scores: list[File]
    epochs: dict[str, File]
    models: dict[str, File]
    records: Unkeyed[Manifest[dict[str, str | None]]]
    """Each job's, with its key. Times and samples are no reason to draw again."""

    def _run(self) -> "Run":
        from werflow.report.run import Run

        scores = [file.location for file in self.scores]
        return Run(scores, _names(self.epochs), _names(self.models), self.records.read(), MONITOR)


class Charts(OfTheRun):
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


class Evidence(Value):
    """What lets the page show and play a set's errors: a system's, or its transcripts'."""

    alignment: File
    dataset: Manifest[tuple[str, bool, Reading]]
    """Its place, whether its commands may be run, and how it is read."""


class Report(OfTheRun):
    charts: dict[str, File]
    evidence: list[Evidence]
    suspects: list[Evidence]
    template: File

    class Outputs(Files):
        page: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.report import page
        from werflow.report.clips import Dataset

        evidence, suspects = (
            [page.Evidence(each.alignment.location, Dataset(*each.dataset.read())) for each in own]
            for own in (self.evidence, self.suspects)
        )
        provenance, charts = read_json(self.summary.path)["provenance"], _names(self.charts)
        template = self.template.location
        text = page.render(template, self._run(), evidence, charts, provenance, suspects)
        out.page.path.write_text(text, encoding="utf-8")
        screen.say(f"The report is {job.destinations['page']}")
