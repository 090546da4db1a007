"""What a result was made from, as far as the plan knows. The `wer` step adds the rest."""

from collections.abc import Mapping
from importlib import metadata

from pydantic import JsonValue

from werflow import __version__
from werflow.common.redact import environment_secrets, redact
from werflow.config.lm import TextLm
from werflow.corpus.chunks import MINUTE
from werflow.engine.digests import digest_lines
from werflow.models.pretrained.catalogue import wanted_models
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.data.vocabulary import Words
from werflow.pipeline.experiment import PlannedExperiment
from werflow.pipeline.pretrained import model_files
from werflow.pipeline.training import given_files
from werflow.remote.localise import as_written, repositories_in_use
from werflow.scoring.results import ExperimentProvenance, Provenance

PACKAGES = ("torch", "numpy", "snakemake", "kaldi-native-fbank", "kaldialign")


def _data_digest(corpus: Corpus, name: str) -> str:
    items = corpus.source(name, stream := next(iter(corpus.streams))).items
    lines = (f"{u.id} {u.speaker} {items[u.id].digest} {u.text}" for u in corpus.utterances(name))
    return corpus.survey.once(
        ("digest", corpus.origin(name, stream), corpus.text_key(name)), lambda: digest_lines(lines)
    )


def _file_digests(results: PlannedExperiment) -> dict[str, str]:
    config, survey = results.corpus.config, results.corpus.survey
    digests = {f"pretrained.{n}": f.digest for n, f in given_files(results.corpus)[0].items()}
    for key, lm in (("lm", config.lm), ("rescore.lm", config.rescore and config.rescore.lm)):
        if isinstance(lm, TextLm):
            digests[key] = digest_lines(survey.file(path).digest for path in lm.text)
        elif isinstance(lm, str):
            digests[key] = survey.file(lm).digest
    for key in wanted_models(config):
        digests[key] = digest_lines(f.digest for f in model_files(results.corpus, key).values())
    if config.lexicon and results.lang:
        # Just the words in use, so that other entries may change without a new result.
        digests["lexicon"] = results.lang.words.vocabulary.digest
    return digests


def _redacted(value: JsonValue, secrets: list[str]) -> JsonValue:
    if isinstance(value, dict):
        return {key: _redacted(inner, secrets) for key, inner in value.items()}
    if isinstance(value, list):
        return [_redacted(inner, secrets) for inner in value]
    return redact(value, secrets) if isinstance(value, str) else value


def _of_experiment(results: PlannedExperiment, secrets: list[str]) -> ExperimentProvenance:
    corpus = results.corpus
    config = as_written(corpus.config).model_dump(mode="json", by_alias=True)
    return ExperimentProvenance(
        config={key: _redacted(value, secrets) for key, value in config.items()},
        data={name: _data_digest(corpus, name) for name in corpus.config.read_sets},
        minutes={name: round(corpus.frames(name) / MINUTE, 1) for name in corpus.config.read_sets},
        g2p=Words.of(corpus).uses_g2p,
        files=_file_digests(results),
    )


def of_run(experiments: Mapping[str, PlannedExperiment]) -> Provenance:
    secrets = environment_secrets()
    return Provenance(
        versions={"werflow": __version__, **{p: metadata.version(p) for p in PACKAGES}},
        repositories=repositories_in_use(),
        experiments={name: _of_experiment(plan, secrets) for name, plan in experiments.items()},
    )
