"""Running a model without training it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from werflow.common.errors import WerflowError
from werflow.common.screen import with_progress
from werflow.config.model import SEQUENCE_SCORE_SCALE
from werflow.decoding.scores import write_scores
from werflow.hmm.targets import Target
from werflow.kaldi.ark import Matrix, write_ark
from werflow.training.acoustic import Acoustic, Frames
from werflow.training.device import computing
from werflow.training.history import Measures
from werflow.training.store import Index, StoredChunk, Table, gather_targets, runs
from werflow_runtime.rounding import RoundedScores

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


def _batches(tables: Iterable[Table], frames: int) -> Iterator[list[Table]]:
    batch, size = [], 0
    for table in tables:
        batch.append(table)
        if (size := size + len(table)) >= frames:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@dataclass(frozen=True)
class TorchNetwork:
    """The recogniser's network stage: from a segment's features to one of the model's outputs."""

    acoustic: Acoustic
    output: str
    rounded: bool
    context: Callable[[], AbstractContextManager[object]] = nullcontext
    """Entered for each batch."""

    def of_tables(self, tables: Iterable[Table]) -> Iterator[Matrix | RoundedScores]:
        """The output for each table. Under a sequence objective each goes through alone.

        A batch's shape moves the last bits of a product. Recurrent models of frame labels are
        batched all the same, as they would be slow otherwise.
        """
        together = BATCH_FRAMES if self.acoustic.model.objective == "frames" else 1
        for batch in _batches(tables, together):
            with self.context():
                lengths = [len(table) for table in batch]
                matrices = scores(self.acoustic, np.concatenate(batch), lengths, self.output)
            yield from map(RoundedScores.of, matrices) if self.rounded else matrices

    def __call__(
        self, features: Iterable[Mapping[str, Matrix]]
    ) -> Iterator[Matrix | RoundedScores]:
        index = Index(sizes={}, compact=self.acoustic.compact)
        return self.of_tables(index.add(str(n), named, None) for n, named in enumerate(features))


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
    index = Index.load(chunk.index)
    tables = (table for _, table in runs(chunk.frames, index, range(len(index.ids)), 1))
    counted = with_progress("Forward pass", zip(index.ids, tables, strict=True), sum(index.frames))
    with computing(device, threads) as where:
        network = TorchNetwork(Acoustic.load(model, where), output, packed)
        matrices = network.of_tables(table for _, table in counted)
        write: Callable[..., object] = write_scores if packed else write_ark
        write(out, zip(index.ids, matrices, strict=True))
