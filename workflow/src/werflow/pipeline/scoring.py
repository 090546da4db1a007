"""A system's errors, at the weights that do best on dev."""

from dataclasses import dataclass

from werflow.engine.inputs import File
from werflow.pipeline.decoding import System
from werflow.steps.scoring import Decoded, Score, TuneWeights

TUNING_THREADS = 8


@dataclass(frozen=True)
class Scored:
    system: System
    weights: File
    sets: dict[str, Score]


def score(system: System) -> Scored:
    corpus, config = system.corpus, system.corpus.config
    decoded = {
        name: Decoded(
            lattices=each, words=system.graphs[name].words, references=corpus.references(name)
        )
        for name, each in system.lattices.items()
    }
    mapping = corpus.survey.file(config.score.map) if config.score.map else None
    grid = {
        key: sorted(set(map(float, getattr(config.score, key))))
        for key in ("lm_weights", "penalties")
    }
    settings = config.score.model_copy(update=grid | {"map": None})  # the map counts by its content
    weights = TuneWeights(
        at={"output": system.output},
        size=corpus.frames(*config.use.dev),
        threads=TUNING_THREADS,
        dev=[decoded[name] for name in config.use.dev],
        score=settings,
        map=mapping,
        spelling=corpus.spelling,
    ).out.weights
    sets = {
        name: Score(
            at={"system": system.name, "set": name},
            size=corpus.frames(name),
            decoded=each,
            weights=weights,
            score=settings,
            map=mapping,
            spelling=corpus.spelling,
            role="dev" if name in config.use.dev else "test",
        )
        for name, each in decoded.items()
    }
    return Scored(system, weights, sets)
