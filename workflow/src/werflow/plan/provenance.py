"""What a result was made from."""

from importlib import metadata
from typing import Any

from werflow import __version__
from werflow.plan.digests import digest_lines
from werflow.plan.sets import Sets
from werflow.plan.training import Training

PACKAGES = ("torch", "numpy", "snakemake", "kaldi-native-fbank", "kaldialign")


def _data_digest(sets: Sets, name: str) -> str:
    items, utterances = sets.source(name, next(iter(sets.streams))).items, sets.utterances(name)
    lines = (f"{u.id} {u.speaker} {items[u.id].digest} {u.text}" for u in utterances)
    return sets.survey.once(("digest", id(items)), lambda: digest_lines(lines))


def of_run(experiments: dict[str, Training]) -> dict[str, Any]:
    return {
        "versions": {"werflow": __version__} | {p: metadata.version(p) for p in PACKAGES},
        "experiments": {
            name: {
                "config": training.config.model_dump(mode="json", by_alias=True),
                "data": {s: _data_digest(training.sets, s) for s in training.config.used_sets},
            }
            for name, training in experiments.items()
        },
    }
