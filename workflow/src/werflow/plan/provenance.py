"""What a result was made from, as far as the plan knows. The `wer` step adds the rest."""

from importlib import metadata
from typing import Any

from werflow import __version__
from werflow.engine.digests import digest_lines
from werflow.plan import remote
from werflow.plan.sets import Sets
from werflow.plan.trained_hmm import TrainedHmm
from werflow.plan.training import Training
from werflow.redact import environment_secrets, redact

PACKAGES = ("torch", "numpy", "snakemake", "kaldi-native-fbank", "kaldialign")


def _data_digest(sets: Sets, name: str) -> str:
    items, utterances = sets.source(name, next(iter(sets.streams))).items, sets.utterances(name)
    lines = (f"{u.id} {u.speaker} {items[u.id].digest} {u.text}" for u in utterances)
    return sets.survey.once(("digest", id(items)), lambda: digest_lines(lines))


def _file_digests(training: Training) -> dict[str, str]:
    files = {f"pretrained.{n}": file for n, file in training.files()["pretrained"].items()}
    if training.config.lm:
        files["lm"] = training.sets.survey.file(training.config.lm)
    if training.config.rescore:
        files["rescore.lm"] = training.sets.survey.file(training.config.rescore.lm)
    if training.config.lexicon and isinstance(training.hmm, TrainedHmm):
        # Just the words in use, so that other entries may change without a new result.
        files["lexicon"] = training.hmm.words.vocabulary
    return {name: file.digest for name, file in files.items()}


def _redacted(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(inner, secrets) for key, inner in value.items()}
    if isinstance(value, list):
        return [_redacted(inner, secrets) for inner in value]
    return redact(value, secrets) if isinstance(value, str) else value


def _of_experiment(training: Training, secrets: list[str]) -> dict[str, Any]:
    config = remote.as_written(training.config).model_dump(mode="json", by_alias=True)
    return {
        "config": _redacted(config, secrets),
        "data": {name: _data_digest(training.sets, name) for name in training.config.used_sets},
        "files": _file_digests(training),
    }


def of_run(experiments: dict[str, Training]) -> dict[str, Any]:
    secrets = environment_secrets()
    return {
        "versions": {"werflow": __version__} | {p: metadata.version(p) for p in PACKAGES},
        "repositories": remote.repositories_in_use(),
        "experiments": {name: _of_experiment(each, secrets) for name, each in experiments.items()},
    }
