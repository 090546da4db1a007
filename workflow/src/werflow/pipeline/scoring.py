"""A system's errors, at the weights that do best on dev."""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from werflow.engine.inputs import File
from werflow.pipeline.data import overlap
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.data.vocabulary import Words
from werflow.pipeline.decoding import System
from werflow.scoring.results import Overlap
from werflow.steps.scoring import Decoded, Score, Scoring, TuneWeights

TUNING_THREADS = 8


@dataclass(frozen=True)
class Scored:
    """A system, its tuned weights and its score on each set."""

    system: System
    weights: File
    sets: dict[str, Score]


def scoring(corpus: Corpus) -> Scoring:
    """The scoring settings as keys hold them: the grid in order, and the map by its content."""
    given = corpus.config.score
    axes = ("lm_weights", "penalties")
    grid = {axis: sorted(set(map(float, getattr(given, axis)))) for axis in axes}
    by_letters = not (corpus.config.lexicon or corpus.config.from_kaldi)
    characters = given.unit == "word" and (
        by_letters if given.characters is None else given.characters
    )
    return Scoring(
        score=given.model_copy(update=grid | {"map": None, "characters": characters}),
        map=corpus.survey.file(given.map) if given.map else None,
        spelling=corpus.spelling,
    )


def _overlap(corpus: Corpus, name: str) -> Overlap:
    speakers, named = overlap.shared_speakers(corpus, name)
    in_lm = (Words.of(corpus).held_out_in(path).long for path in overlap.lm_texts(corpus))
    return Overlap(
        sentences=len(overlap.trained_sentences(corpus, name)),
        speakers=len(speakers) if named else None,
        left_out_of_lm=len(overlap.ids_in(name, chain.from_iterable(in_lm))),
        oov=None if corpus.config.from_kaldi else Words.of(corpus).outside(name).total(),
    )


def errors_fields(corpus: Corpus, system: str, name: str) -> dict[str, Any]:
    """The fields of an `Errors` step, which scores a system on the set `name`."""
    role = "dev" if name in corpus.config.use.dev else "test"
    return {"at": {"system": system, "set": name}, "role": role, **dict(scoring(corpus))}


def score(system: System) -> Scored:
    """Plan the tuning of a system's weights on dev, and its scores at those weights."""
    corpus, config = system.corpus, system.corpus.config
    decoded = {
        name: Decoded(
            lattices=lattices,
            segments=system.segments(name),
            words=system.graphs[name].words,
            references=corpus.references(name),
        )
        for name, lattices in system.lattices.items()
    }
    weights = TuneWeights(
        at={"output": system.output},
        size=corpus.frames(*config.use.dev),
        threads=TUNING_THREADS,
        dev=[decoded[name] for name in config.use.dev],
        **dict(scoring(corpus)),
    ).out.weights
    sets = {
        name: Score(
            size=corpus.frames(name),
            decoded=decoded_set,
            weights=weights,
            overlap=corpus.survey.once((corpus, name, Overlap), partial(_overlap, corpus, name)),
            **errors_fields(corpus, system.name, name),
        )
        for name, decoded_set in decoded.items()
    }
    return Scored(system, weights, sets)
