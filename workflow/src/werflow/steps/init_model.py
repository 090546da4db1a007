"""The checkpoint that training starts from."""

from werflow.config.model import ModelConfig
from werflow.steps.task import Task
from werflow.training.start import init_model


def run(task: Task) -> None:
    init_model(
        ModelConfig.model_validate(task.settings["model"]),
        task.outputs["checkpoint"],
        features=task.settings["features"],
        seed=task.settings["seed"],
        statistics=task.inputs["statistics"],
        counts=task.inputs["counts"],
        pretrained=task.inputs["pretrained"],
    )
