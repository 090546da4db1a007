"""A chunk's features, normalised and with deltas, from audio or from Kaldi's archives."""

from werflow.config.data import Features
from werflow.features.extractors import Perturbation
from werflow.features.streams import FeatureSource, write_features
from werflow.steps.task import Task


def run(task: Task) -> None:
    inputs, settings = task.inputs, dict(task.settings)
    changes = settings.pop("perturb", None)
    write_features(
        task.kaldi,
        [FeatureSource(*row) for row in inputs["utterances"]],
        Features(**settings),
        task.outputs["features"],
        cmvn=inputs["cmvn"],
        pipe=inputs["pipe"],
        perturbation=Perturbation(**changes) if changes else None,
    )
