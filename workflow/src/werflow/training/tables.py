"""A history as `epochs.csv`, and as pytorch-kaldi's `res.res`."""

import csv
import io
from collections.abc import Sequence

from werflow.training.history import History, Validation


def _cells(row: Validation) -> dict[str, object]:
    train = row.train
    cells: dict[str, object] = {"epoch": row.epoch, "chunk": row.chunk}
    for name, measures in {"train": train, **row.dev}.items():
        prefix = name if measures is train else f"valid_{name}"
        cells |= {
            f"{prefix}_loss": f"{measures.loss:.5f}",
            f"{prefix}_error": f"{measures.error:.5f}",
        }
    cells |= {f"lr_{name}": f"{rate:.6g}" for name, rate in row.rates.items()}
    speed = round(train.frames / train.seconds)
    return cells | {"seconds": f"{train.seconds:.2f}", "frames_per_second": speed}


def epochs_csv(history: History, chosen: Sequence[int]) -> str:
    """A row per validation. `chosen` marks those whose weights are in the model."""
    rows = [_cells(row) | {"chosen": int(n in chosen)} for n, row in enumerate(history.rows)]
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def res_res(history: History, training_sets: Sequence[str]) -> str:
    """The text of `res.res`. Its epochs count from 0, and networks go by their number."""
    lines = []
    for row in history.rows:
        parts = [f"ep={row.epoch - 1}", f"tr={list(training_sets)}"]
        for name, measures in [(None, row.train), *row.dev.items()]:
            parts += [f"valid={name}"] if name else []
            parts.append(f"loss={measures.loss:.3f} err={measures.error:.3f}")
        parts += [f"lr_architecture{n}={r:g}" for n, r in enumerate(row.rates.values(), 1)]
        lines.append(" ".join([*parts, f"time(s)={row.train.seconds:.0f}\n"]))
    return "".join(lines)
