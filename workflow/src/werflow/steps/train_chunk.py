"""One chunk of one epoch: a checkpoint in, a checkpoint out."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from werflow.data import store, tensors
from werflow.data.batching import Integers, chunk_members
from werflow.errors import WerflowError
from werflow.files import link_or_copy
from werflow.steps.progress import clock, log_metrics, screen
from werflow.steps.task import Task
from werflow.training import augment, loop
from werflow.training.acoustic import Acoustic, Frames
from werflow.training.device import computing, reserved
from werflow.training.history import History
from werflow.training.optimizers import Optimizers, rate_factor
from werflow.training.team import Team, Work, assist, lead


def _reporter(task: Task) -> Callable[[float, float], None]:
    epoch, chunk, chunks = (task.settings[key] for key in ("epoch", "chunk", "chunks"))
    epochs, started = task.notes["epochs"], time.monotonic()
    where = f"{task.notes['experiment']}: epoch {epoch}/{epochs}, chunk {chunk}/{chunks}"
    later = (epochs - epoch) * chunks + chunks - chunk

    def report(share: float, loss: float) -> None:
        if share >= 0.05 and screen.due():
            left = (time.monotonic() - started) / share * (later + 1 - share)
            screen.status(f"{where} ({share:.0%}), loss {loss:.3f}, {clock(left)} left")

    return report


def _account(
    task: Task, acoustic: Acoustic, sums: dict[str, float], rates: dict[str, float]
) -> None:
    """Add to the sums since the last validation, which travel in the checkpoint."""
    settings = task.settings
    epoch, chunk = settings["epoch"], settings["chunk"]
    middle = epoch - 1 + (chunk - 0.5) / settings["chunks"]
    factor = rate_factor(middle, settings["warmup"], settings["cosine"])
    rates = {name: rate * factor for name, rate in rates.items()}
    before = {} if settings["fresh"] else acoustic.header["progress"]["sums"]
    total = {key: value + before.get(key, 0) for key, value in sums.items()}
    acoustic.header["progress"] = {
        "epoch": epoch,
        "chunk": chunk,
        "sums": total,
        "rates": list(rates.items()),
    }
    metrics = {f"train/{key}": sums[key] / sums["frames"] for key in ("loss", "error")}
    metrics["train/frames_per_second"] = sums["frames"] / sums["seconds"]
    log_metrics(task.notes, epoch, chunk, metrics | {f"lr/{n}": rate for n, rate in rates.items()})


def _spans(inputs: Mapping[str, Any], settings: loop.Settings) -> Integers:
    catalogue = tensors.load(inputs["statistics"], ("spans",))[0]["spans"]
    place = (settings[key] for key in ("seed", "epoch", "chunk", "chunks"))
    return catalogue[chunk_members(len(catalogue), *place)]


def _train(work: Work, device_name: str, team: Team | None, task: Task | None = None) -> None:
    """What every process of a team does. Only the one with the task reports and saves."""
    inputs, settings, rates = work["inputs"], work["settings"], work["rates"]
    with computing(device_name, work["threads"], settings["precision"]) as device:
        arrays, header = tensors.load(inputs["checkpoint"])
        acoustic = Acoustic.from_arrays(arrays, header, device)
        optimizers = Optimizers(acoustic.model, settings["networks"], arrays)
        spans, row = _spans(inputs, settings), store.row_type(header["dims"], header["sizes"])
        frames = Frames(acoustic, store.gather(inputs["data"], row, spans), spans[:, 2].tolist())
        augment.mask(frames.features, header["features"], spans[:, 2], settings)
        batches = loop.prepare(acoustic.model, spans[:, 2], settings)
        report, started = _reporter(task) if task else lambda *_: None, time.monotonic()
        try:
            loss, error = loop.train(
                acoustic.model, optimizers, frames, batches, rates, settings, report, team
            )
        except WerflowError as failure:
            raise WerflowError(
                f"{failure} The last good checkpoint is {inputs['checkpoint']}."
            ) from None
        if task:
            sums = {"loss": loss, "error": error, "frames": int(spans[:, 2].sum())}
            _account(task, acoustic, sums | {"seconds": time.monotonic() - started}, rates)
            acoustic.save(task.outputs["checkpoint"], optimizers.state())


def run(task: Task) -> None:
    settings, inputs = task.settings, task.inputs
    history = History.load(inputs["history"])
    if history.stopped or not len(_spans(inputs, settings)):
        link_or_copy(inputs["checkpoint"], task.outputs["checkpoint"])
        return
    rates = {n: net["rate"] * history.scales.get(n, 1) for n, net in settings["networks"].items()}
    threads = max(task.threads // settings["devices"], 1)
    work = {"inputs": inputs, "settings": settings, "rates": rates, "threads": threads}
    with (
        reserved(settings["device"], settings["devices"]) as devices,
        lead(__name__, work, devices, task.scratch) as team,
    ):
        _train(work, devices[0], team, task)


if __name__ == "__main__":
    assist(_train)
