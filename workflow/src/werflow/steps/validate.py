"""A checkpoint's loss and frame error on the dev sets, and from them the next rates."""

from typing import Any

from werflow.steps.progress import clock, log_metrics, screen
from werflow.steps.task import Task
from werflow.steps.unaligned import check_aligned
from werflow.training.acoustic import Acoustic
from werflow.training.device import computing
from werflow.training.history import History
from werflow.training.inference import measure


def _row(task: Task) -> dict[str, Any]:
    with computing(task.settings["device"], task.threads) as device:
        acoustic = Acoustic.load(task.inputs["checkpoint"], device)
        dev = {name: measure(acoustic, chunks) for name, chunks in task.inputs["sets"].items()}
    progress = acoustic.header["progress"]
    sums = progress["sums"]
    return {
        "epoch": progress["epoch"],
        "chunk": progress["chunk"],
        "train": sums | {key: sums[key] / sums["frames"] for key in ("loss", "error")},
        "rates": dict(progress["rates"]),
        "dev": dev,
    }


def _show(notes: dict[str, Any], row: dict[str, Any]) -> None:
    train, dev = row["train"], row["dev"]
    parts = [
        f"{name} loss {each['loss']:.3f} error {each['error']:.1%}"
        for name, each in [("train", train), *dev.items()]
    ]
    parts.append("lr " + "/".join(dict.fromkeys(f"{rate:.3g}" for rate in row["rates"].values())))
    part = "" if row["chunk"] == notes["chunks"] else f" chunk {row['chunk']}"
    head = f"{notes['experiment']}: epoch {row['epoch']}/{notes['epochs']}{part}"
    screen.say(" | ".join([head, *parts, clock(train["seconds"])]))
    metrics = {f"valid/{name}/{key}": dev[name][key] for name in dev for key in ("loss", "error")}
    log_metrics(notes, row["epoch"], row["chunk"], metrics)


def run(task: Task) -> None:
    history = History.load(task.inputs["history"])
    for name, chunks in task.inputs["sets"].items() if not history.rows else ():
        check_aligned(name, [chunk["index"] for chunk in chunks], task.notes)
    if not history.stopped:
        history.add(_row(task), task.settings["halving"], task.settings["patience"])
        _show(task.notes, history.rows[-1])
        if history.stopped:
            screen.say(f"{task.notes['experiment']}: stopped, as the dev error no longer falls")
    history.save(task.outputs["history"])
