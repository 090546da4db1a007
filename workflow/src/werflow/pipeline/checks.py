"""Every check of an experiment's files that comes before any work."""

from pathlib import Path

from werflow.pipeline.data import word_checks
from werflow.pipeline.data.checks import check_sets
from werflow.pipeline.data.kaldi_experiment import KaldiExperiment
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.data.vocabulary import Words
from werflow.pipeline.networks import check_own_code
from werflow.pipeline.pretrained import check_models
from werflow.pipeline.training import given_files
from werflow.scoring.tokens import read_map


def _check_words(corpus: Corpus) -> None:
    config, problems, words = corpus.config, corpus.survey.problems, Words.of(corpus)
    if config.lm:
        with problems.collect():
            words.of_lm(config.lm)
    for name in config.labelled_sets:
        with problems.collect():
            word_checks.check_transcripts(words, name)
    with problems.collect():
        word_checks.check_vocabulary(words)
        for name in config.decoded_sets:
            word_checks.check_coverage(words, name)


def _check_refinements(corpus: Corpus) -> None:
    config, survey = corpus.config, corpus.survey
    stored = [name for name, stream in corpus.streams.items() if stream.type == "kaldi"]
    if config.perturb.active and stored:
        survey.problems.error(
            f"perturb: stream {stored[0]!r} is read from Kaldi's archives, and only audio can be "
            "perturbed. Remove `perturb`, or give the sets a wav.scp and the stream another type."
        )
    if config.rescore:
        with survey.problems.collect():
            Words.of(corpus).of_lm(config.rescore.lm)
            if config.rescore.replaces:
                survey.graph_labels(Path(config.rescore.replaces).expanduser())
            if not config.from_kaldi:
                word_checks.check_rescoring(Words.of(corpus), config.rescore.lm)


def check(corpus: Corpus) -> None:
    """Check an experiment's files. Faults go to the survey's problems, to be reported at once."""
    config, survey = corpus.config, corpus.survey
    check_sets(corpus)
    if config.from_kaldi:
        with survey.problems.collect():
            KaldiExperiment(corpus).check()
    else:
        _check_words(corpus)
    _check_refinements(corpus)
    check_models(corpus)
    with survey.problems.collect():
        given_files(corpus)
    with survey.problems.collect():
        check_own_code(config.model, survey)
    if config.score.map:
        with survey.problems.collect():
            read_map(survey.file(config.score.map).path)
