"""Checks on perturbation and rescoring, and the jobs that combine experiments."""

from collections.abc import Sequence
from pathlib import Path

from werflow.corpus.lexicon import is_marker
from werflow.errors import WerflowError
from werflow.plan import recognition
from werflow.plan.hmm import Hmm
from werflow.plan.jobs import Job, Output
from werflow.plan.sets import Sets
from werflow.plan.trained_hmm import TrainedHmm
from werflow.plan.training import Training


def _check_coverage(sets: Sets, lm: str, hmm: TrainedHmm) -> None:
    known = {word.lower() for word in sets.survey.lm_vocabulary(lm)}
    words = [word for word in hmm.words.decodable if not is_marker(word)]
    if lacking := [word for word in words if word.lower() not in known]:
        said = f"{lm} lacks {len(lacking)} of {len(words)} words, such as {lacking[0]!r}."
        if len(lacking) > len(words) / 2:
            raise WerflowError(f"{said} Is it for the same language and spelling?")
        sets.survey.problems.warn(f"{said} Rescoring makes them as rare as its rarest.")


def check(sets: Sets, hmm: Hmm) -> None:
    config, survey = sets.config, sets.survey
    stored = [name for name, stream in sets.streams.items() if stream.type == "kaldi"]
    if config.perturb.active and stored:
        survey.problems.error(
            f"perturb: stream {stored[0]!r} is read from Kaldi's archives, and only audio can be "
            "perturbed. Remove `perturb`, or give the sets a wav.scp and the stream another type."
        )
    if config.rescore:
        with survey.problems.collect():
            survey.lm_vocabulary(config.rescore.lm)
            if config.rescore.replaces:
                survey.graph_labels(Path(config.rescore.replaces).expanduser())
            if isinstance(hmm, TrainedHmm):
                _check_coverage(sets, config.rescore.lm, hmm)


def _member(name: str, training: Training) -> recognition.System:
    if not (outputs := training.config.decoded_outputs):
        raise WerflowError(f"combine.{name}: {training.sets.name!r} has no decoded output.")
    return recognition.network_system(training, training.sets.name, outputs[0])


def _task(sets: Sets, system: recognition.System) -> dict[str, tuple[str, str]]:
    """What must be the same for lattices to be combined."""
    return {
        name: (recognition.references(sets, name).digest, system.graph(name).vocabulary)
        for name in sets.config.decoded_sets
    }


def combination(name: str, members: Sequence[Training]) -> list[Job]:
    """Scored with the first member's `score` settings."""
    sets, systems = members[0].sets, [_member(name, training) for training in members]
    for training, system in zip(members, systems, strict=True):
        if _task(training.sets, system) != _task(sets, systems[0]):
            raise WerflowError(
                f"combine.{name}: {system.name!r} and {sets.name!r} differ in their dev and test "
                "sets, or in the words that they can recognise. Combine those that do not."
            )

    def lattices(each: str) -> list[list[Output]]:
        return [chunks for system in systems for chunks in system.lattices(each)]

    combined = recognition.System(name, "combined", lattices, systems[0].graph, combined=True)
    return recognition.scores(sets, combined)
