"""The jobs that take lattices to scores, for a network's output or for the GMM."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from werflow.plan.hmm import File, Graph
from werflow.plan.jobs import Given, Job, Output
from werflow.plan.sets import Chunk, Sets
from werflow.plan.training import Training

TUNING_THREADS = 8


@dataclass(frozen=True)
class System:
    """Something that recognises speech, and gets lines in `wer.txt` under its name."""

    name: str
    output: str
    lattices: Callable[[Chunk], Output]
    graph: Callable[[str], Graph]


def network_system(training: Training, name: str, output: str) -> System:
    sets, label = training.sets, training.config.model.outputs[output].priors

    def graph(set_name: str) -> Graph:
        return training.hmm.graph(set_name, label)

    def lattices(chunk: Chunk) -> Output:
        inputs = {"scores": training.scores(chunk, output)} | graph(chunk.set).search
        wildcards = chunk.wildcards | {"output": output}
        return sets.add("decode_chunk", wildcards, inputs, sets.config.decode.model_dump())[
            "lattices"
        ]

    return System(name, output, lattices, graph)


def _references(sets: Sets, name: str) -> Given:
    utterances = sets.utterances(name)
    return sets.survey.once(
        ("references", id(utterances)),
        lambda: Given.of([[u.id, u.speaker, u.text] for u in utterances]),
    )


def _decoded(sets: Sets, system: System, name: str) -> dict[str, Any]:
    return {
        "lattices": [system.lattices(chunk) for chunk in sets.chunks(name)],
        "words": system.graph(name).words,
        "references": _references(sets, name),
    }


def _scoring(sets: Sets) -> tuple[dict[str, File | None], dict[str, Any]]:
    score = sets.config.score
    files: dict[str, File | None] = {"map": sets.survey.file(score.map) if score.map else None}
    return files, score.model_dump(exclude={"map", "lm_weights", "penalties"})


def weights(sets: Sets, system: System) -> Output:
    """The LM weight and penalty, chosen on the dev sets."""
    files, settings = _scoring(sets)
    dev = [_decoded(sets, system, name) for name in sets.config.use.dev]
    score = sets.config.score
    grid = {
        key: sorted(set(map(float, getattr(score, key)))) for key in ("lm_weights", "penalties")
    }
    at, inputs = {"output": system.output}, {"sets": dev} | files
    return sets.add(
        "tune_weights",
        at,
        inputs,
        settings | grid,
        threads=TUNING_THREADS,
        frames=sets.frames(*sets.config.use.dev),
    )["weights"]


def scores(sets: Sets, system: System) -> list[Job]:
    (files, settings), chosen = _scoring(sets), weights(sets, system)
    return [
        sets.add(
            "score",
            {"owner": system.name, "set": name},
            _decoded(sets, system, name) | files | {"weights": chosen},
            settings | {"role": "dev" if name in sets.config.use.dev else "test"},
        )
        for name in sets.config.decoded_sets
    ]
