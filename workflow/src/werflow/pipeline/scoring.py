"""A system's errors, at the weights that do best on dev."""

from dataclasses import dataclass

from werflow.engine.inputs import File
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.decoding import System
from werflow.steps.scoring import Decoded, Score, Scoring, TuneWeights

TUNING_THREADS = 8


@dataclass(frozen=True)
class Scored:
    system: System
    weights: File
    sets: dict[str, Score]


def scoring(corpus: Corpus) -> Scoring:
    """The grid counts whatever its order, and the map by its content."""
    given = corpus.config.score
    axes = ("lm_weights", "penalties")
    grid = {axis: sorted(set(map(float, getattr(given, axis)))) for axis in axes}
    return Scoring(
        score=given.model_copy(update=grid | {"map": None}),
        map=corpus.survey.file(given.map) if given.map else None,
        spelling=corpus.spelling,
    )


def score(system: System) -> Scored:
    corpus, config = system.corpus, system.corpus.config
    decoded = {
        name: Decoded(
            lattices=each, words=system.graphs[name].words, references=corpus.references(name)
        )
        for name, each in system.lattices.items()
    }
    settings = dict(scoring(corpus))
    weights = TuneWeights(
        at={"output": system.output},
        size=corpus.frames(*config.use.dev),
        threads=TUNING_THREADS,
        dev=[decoded[name] for name in config.use.dev],
        **settings,
    ).out.weights
    sets = {
        name: Score(
            at={"system": system.name, "set": name},
            size=corpus.frames(name),
            decoded=each,
            weights=weights,
            role="dev" if name in config.use.dev else "test",
            **settings,
        )
        for name, each in decoded.items()
    }
    return Scored(system, weights, sets)
