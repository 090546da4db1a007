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
    lattices: Callable[[str], list[list[Output]]]
    """A set's, by chunk, from each recogniser that has a say."""
    graph: Callable[[str], Graph]
    combined: bool = False


def rescoring_lms(sets: Sets, graph: Graph) -> dict[str, Output]:
    """The `old` and the `new` language model, if the lattices are to be rescored."""
    if not (rescore := sets.config.rescore):
        return {}
    old = sets.survey.file(rescore.replaces) if rescore.replaces else graph.lm
    inputs = {"old": old, "new": sets.survey.file(rescore.lm), "words": graph.words}
    job = sets.add("rescoring_lm", {}, inputs)
    return {"old": job["old"], "new": job["new"]}


def single_system(
    sets: Sets,
    name: str,
    output: str,
    decode: Callable[[Chunk], Output],
    graph: Callable[[str], Graph],
) -> System:
    def final(chunk: Chunk) -> Output:
        if not (lms := rescoring_lms(sets, graph(chunk.set))):
            return decode(chunk)
        at, inputs = chunk.wildcards | {"output": output}, {"lattices": decode(chunk)} | lms
        return sets.add("rescore_chunk", at, inputs)["lattices"]

    return System(name, output, lambda each: [list(map(final, sets.chunks(each)))], graph)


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

    return single_system(sets, name, output, lattices, graph)


def references(sets: Sets, name: str) -> Given:
    utterances = sets.utterances(name)
    return sets.survey.once(
        ("references", id(utterances)),
        lambda: Given.of([[u.id, u.speaker, u.text] for u in utterances]),
    )


def _decoded(sets: Sets, system: System, name: str) -> dict[str, Any]:
    return {
        "lattices": system.lattices(name),
        "words": system.graph(name).words,
        "references": references(sets, name),
    }


def _scoring(sets: Sets, system: System) -> tuple[dict[str, File | None], dict[str, Any]]:
    score = sets.config.score
    files: dict[str, File | None] = {"map": sets.survey.file(score.map) if score.map else None}
    settings = score.model_dump(exclude={"map", "lm_weights", "penalties"})
    return files, settings | {"mbr": score.mbr or system.combined}


def weights(sets: Sets, system: System) -> Output:
    """The LM weight and penalty, chosen on the dev sets."""
    files, settings = _scoring(sets, system)
    dev = [_decoded(sets, system, name) for name in sets.config.use.dev]
    score = sets.config.score
    grid = {
        key: sorted(set(map(float, getattr(score, key)))) for key in ("lm_weights", "penalties")
    }
    at = {"output": system.output} | ({"owner": system.name} if system.combined else {})
    inputs = {"sets": dev} | files
    return sets.add(
        "tune_weights",
        at,
        inputs,
        settings | grid,
        threads=TUNING_THREADS,
        frames=sets.frames(*sets.config.use.dev),
    )["weights"]


def scores(sets: Sets, system: System) -> list[Job]:
    (files, settings), chosen = _scoring(sets, system), weights(sets, system)
    return [
        sets.add(
            "score",
            {"owner": system.name, "set": name},
            _decoded(sets, system, name) | files | {"weights": chosen},
            settings | {"role": "dev" if name in sets.config.use.dev else "test"},
        )
        for name in sets.config.decoded_sets
    ]
