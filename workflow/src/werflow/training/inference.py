"""Running a model without training it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from werflow.common.errors import WerflowError
from werflow.common.screen import Countdown
from werflow.config.model import SEQUENCE_SCORE_SCALE
from werflow.decoding.scores import write_scores
from werflow.hmm.targets import Target
from werflow.kaldi.ark import Matrix, write_ark
from werflow.training.acoustic import Acoustic, Frames
from werflow.training.device import computing
from werflow.training.history import Measures
from werflow.training.store import Index, StoredChunk, Table, gather_targets, runs

BATCH_FRAMES = 4000


@torch.no_grad()
def _evaluate(
    acoustic: Acoustic,
    table: Table,
    lengths: list[int],
    wanted: Sequence[str],
    targets: Sequence[Target] | None = None,
) -> list[Tensor]:
    model = acoustic.model.eval()
    inputs = Frames(acoustic, table, lengths).take(torch.arange(len(table), device=acoustic.device))
    return list(model(inputs, lengths, wanted, targets=targets).values())


def measure(acoustic: Acoustic, chunks: Sequence[StoredChunk]) -> Measures:
    """Mean loss and error over the labelled frames of stored chunks."""
    totals, frames = np.zeros(2), 0
    for chunk in chunks:
        index = Index.load(chunk.index)
        spans = index.spans()
        wanted = sorted(np.flatnonzero(index.labelled).tolist(), key=index.frames.__getitem__)
        for members, table in runs(chunk.frames, index, wanted, BATCH_FRAMES):
            lengths = [index.frames[number] for number in members]
            targets = gather_targets([chunk.frames], index.objective, spans[members])
            means = _evaluate(acoustic, table, lengths, ("loss_final", "err_final"), targets)
            totals += [mean.item() * len(table) for mean in means]
            frames += len(table)
    return Measures(loss=totals[0] / frames, error=totals[1] / frames, frames=frames)


def scores(acoustic: Acoustic, table: Table, lengths: list[int], output: str) -> list[Matrix]:
    """An output for each utterance: for the decoder, log posteriors less log priors.

    A sequence objective's scores are then scaled to suit the same weights.
    """
    (values,) = _evaluate(acoustic, table, lengths, [output])
    model = acoustic.model
    if label := model.config.outputs[output].priors:
        values = values - acoustic.log_priors(label)
    if model.objective != "frames" and model.config.outputs[output].decode:
        values = values * SEQUENCE_SCORE_SCALE
    if not values.sum().isfinite():
        raise WerflowError("the model's output is not finite. Train it with a lower train.lr.")
    return np.split(values.cpu().numpy(), np.cumsum(model.output_lengths(output, lengths))[:-1])


def _forward(acoustic: Acoustic, chunk: StoredChunk, output: str) -> Iterator[tuple[str, Matrix]]:
    index, countdown = Index.load(chunk.index), Countdown("Forward pass")
    for members, table in runs(chunk.frames, index, range(len(index.ids)), BATCH_FRAMES):
        matrices = scores(acoustic, table, [index.frames[n] for n in members], output)
        yield from zip((index.ids[n] for n in members), matrices, strict=True)
        countdown(members[-1] + 1, len(index.ids))


def forward_chunk(
    model: str | Path,
    chunk: StoredChunk,
    out: Path,
    *,
    output: str,
    device: str,
    threads: int,
    packed: bool = False,
) -> None:
    """Write one of the model's outputs: `packed` for the decoder, or else as a Kaldi archive."""
    with computing(device, threads) as where:
        write = write_scores if packed else write_ark
        write(out, _forward(Acoustic.load(model, where), chunk, output))
