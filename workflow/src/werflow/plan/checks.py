"""Faults that show only when an experiment's sets are seen side by side."""

from werflow.errors import WerflowError
from werflow.plan.sets import Sets


def _check_text(sets: Sets, name: str) -> None:
    config = sets.config
    needed = name in config.labelled_sets and not config.from_kaldi
    needed |= name in config.use.dev and bool(config.decoded_outputs)
    if needed and not any(utterance.text for utterance in sets.utterances(name)):
        raise WerflowError(
            f"{sets.location(name)}: a training or dev set needs transcripts. Add a `text` file, "
            "or a text column."
        )


def _check_width(sets: Sets, name: str, stream: str) -> None:
    first = sets.config.use.train[0]
    dim, expected = sets.source(name, stream).dim, sets.source(first, stream).dim
    if dim and expected and dim != expected:
        raise WerflowError(
            f"{sets.location(name)}: the features have {dim} columns, but those of "
            f"{sets.location(first)} have {expected}. Make them with the same settings."
        )
    cmvn = sets.given_cmvn(name, stream)
    if cmvn and dim and cmvn.dim not in (0, dim + 1):
        raise WerflowError(
            f"{sets.location(name)}/cmvn.scp is for {cmvn.dim - 1} columns, but the features have "
            f"{dim}. Make it again, or delete it to have the means computed."
        )


def _check_overlap(sets: Sets, name: str) -> None:
    """By content: ids may repeat between corpora, and a copy may have another id."""
    stream, problems = next(iter(sets.streams)), sets.survey.problems
    held_out = {item.digest: key for key, item in sets.source(name, stream).items.items()}
    for train in sets.config.use.train:
        items = sets.source(train, stream).items
        twins = [(held_out[i.digest], key) for key, i in items.items() if i.digest in held_out]
        if twins and name != train:
            said = (
                f"{sets.location(name)}: {len(twins)} utterances are also in the training set "
                f"{sets.location(train)}, such as {twins[0][0]!r} (there {twins[0][1]!r})."
            )
            if name in sets.config.test_sets:
                problems.error(f"{said} Remove them from one: the WER would be too low.")
            else:
                problems.warn(f"{said} Its figures will be too good.")
        elif name != train and (same := [key for key in held_out.values() if key in items]):
            problems.warn(
                f"{sets.location(name)}: {len(same)} ids, such as {same[0]!r}, are also in "
                f"{sets.location(train)}. Make sure that they are not the same speech."
            )


def check_sets(sets: Sets) -> None:
    problems = sets.survey.problems
    for name in sets.config.used_sets:
        with problems.collect():
            _check_text(sets, name)
        for stream in sets.streams:
            with problems.collect():
                sets.source(name, stream)
            with problems.collect():
                _check_width(sets, name, stream)
    for name in sets.config.decoded_sets:
        with problems.collect():
            _check_overlap(sets, name)
