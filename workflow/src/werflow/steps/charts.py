"""The run's pictures."""

from werflow.steps.task import Task


def run(task: Task) -> None:
    # Loaded late, or the worker would carry pandas and matplotlib into every job of the run.
    from werflow.report import charts
    from werflow.report.run import Run

    finished = Run(**task.inputs["run"])
    for name, path in task.outputs.items():
        charts.save(name, finished, path)
