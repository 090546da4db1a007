"""Learning from untranscribed audio, and the further experiments that a config stands for."""

from collections.abc import Iterator, Mapping

from werflow.common.errors import suggest
from werflow.config.experiment import Experiment
from werflow.config.merge import Tree, merge

SUPERVISED = "supervised"
ALONE: Tree = {"curve": [], "conditions": False, "runtime": False, "baseline": None}
"""What is done only for the experiment that the user wrote."""


def _untaught(config: Tree) -> Tree:
    return merge(config, ALONE | {"use": {"untranscribed": []}}) | {"teacher": None}


def share_name(name: str, share: float) -> str:
    """The name of the experiment that trains on a share of `name`'s transcripts.

    >>> share_name("default", 0.25)
    'default.25percent'
    """
    return f"{name}.{100 * share:g}percent"


def with_companions(name: str, config: Tree, experiment: Experiment) -> Iterator[tuple[str, Tree]]:
    """An experiment's config with its teacher named, and then those of the experiments it needs.

    They are its round without untranscribed audio, the rounds between, and the points of `curve`.
    """
    companions: dict[str, Tree] = {}
    if experiment.use.untranscribed:
        companions[f"{name}.{SUPERVISED}"] = _untaught(config)
        teacher = experiment.teacher or f"{name}.{SUPERVISED}"
        for number in range(1, experiment.labelling.rounds):
            companions[f"{name}.round{number}"] = merge(config, ALONE) | {"teacher": teacher}
            teacher = f"{name}.round{number}"
        config = config | {"teacher": teacher}
    for share in experiment.curve:
        datasets = {
            set_name: {"share": share * experiment.datasets[set_name].share}
            for set_name in experiment.use.train
        }
        smaller = merge(_untaught(config), {"datasets": datasets, "gmm": {"decode": False}})
        companions[share_name(name, share)] = smaller
    yield name, config
    yield from companions.items()


def teacher_faults(name: str, experiments: Mapping[str, Experiment]) -> Iterator[str]:
    """What keeps an experiment's teacher from teaching it."""
    teacher, seen = experiments[name].teacher, [name]
    if teacher and teacher not in experiments:
        yield f"no experiment is named {teacher!r}.{suggest(teacher, experiments)}"
    elif teacher and not experiments[teacher].can_teach:
        yield f"{teacher!r} must train with LF-MMI on audio, and without fMLLR, as `chain` does."
    while teacher and teacher in experiments and teacher not in seen:
        seen.append(teacher)
        teacher = experiments[teacher].teacher
    if teacher == name:
        yield f"it would teach itself, by way of {', '.join(seen)}. Remove one `teacher`."
