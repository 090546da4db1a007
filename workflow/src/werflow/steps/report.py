"""The run as one page."""

from werflow.files import read_json
from werflow.screen import screen
from werflow.steps.task import Task


def run(task: Task) -> None:
    # Loaded late, or the worker would carry pandas into every job of the run.
    from werflow.report import page
    from werflow.report.clips import Dataset
    from werflow.report.run import Run

    inputs = task.inputs
    evidence = [page.Evidence(e["alignment"], Dataset(**e["dataset"])) for e in inputs["evidence"]]
    provenance = read_json(inputs["summary"])["provenance"]
    finished = Run(**inputs["run"])
    text = page.render(inputs["template"], finished, evidence, inputs["charts"], provenance)
    task.outputs["page"].write_text(text, encoding="utf-8")
    screen.say(f"The report is {task.destinations['page']}")
