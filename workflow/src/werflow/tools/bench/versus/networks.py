"""Whole runs from a Kaldi experiment to a WER: werflow's, then the rival's."""

from pathlib import Path

from werflow.common.files import read_json
from werflow.config.load import DEFAULT_EXPERIMENT
from werflow.kaldi.transitions import read_transitions
from werflow.tools.bench.versus import pytorch_kaldi
from werflow.tools.bench.versus.corpus import GRAPH, alignments_of, link, outputs, planned, prepare
from werflow.tools.bench.versus.scoring import DECODED, our_rates, rivals_rates
from werflow.tools.bench.versus.setup import Cost, Metrics, Setup, speedups
from werflow.tools.bench.versus.system import SCORE, System
from werflow.training.history import History

MLP, LIGRU = System("mlp", 4, 512), System("ligru", 2, 128)


def training_totals(folder: Path) -> tuple[int, float]:
    """The frames that a finished run trained on, and the seconds of its loops over batches."""
    rows = History.load(str(folder / outputs(folder, planned(folder)["validate"])[-1])).rows
    return sum(r.train.frames for r in rows), sum(r.train.seconds for r in rows)


def _ceiling(setup: Setup, system: System) -> float:
    folder = setup.folder("ceiling")
    setup.module(folder, f"{__package__}.ceiling", system.device, setup.threads, "rate.json")
    return read_json(folder / "rate.json")


def _rival(
    setup: Setup, system: System, experiment: Path, folder: Path
) -> tuple[Cost, float, Metrics]:
    if setup.pytorch_kaldi:
        cost, training = pytorch_kaldi.run(setup, system, experiment, folder)
        decodings = pytorch_kaldi.DECODINGS
    else:
        link(experiment, folder, ("data", "exp"))
        cost = setup.module(folder, f"{__package__}.plain", system.as_json(), setup.epochs)
        training, decodings = read_json(folder / "training_seconds.json"), {n: n for n in DECODED}
    started = Cost.so_far()
    rates = rivals_rates(setup, folder, decodings, f"{GRAPH}/words.txt", SCORE)
    return cost + (Cost.so_far() - started), training, rates


def compare(setup: Setup, system: System, experiment: Path | None = None) -> Metrics:
    """`speedup` is for the whole run, and `training_speedup` for the loops over batches."""
    ceiling = _ceiling(setup, system)
    experiment, name = experiment or prepare(setup), f"{system.kind}_{system.device}"
    system.configure(setup, experiment, folder := setup.folder(name))
    cost = setup.werflow(folder, "results/wer.txt")
    frames, training = training_totals(folder)
    rivals, rival_training, rates = _rival(setup, system, experiment, setup.folder(f"{name}_rival"))
    pdfs = read_transitions(experiment / alignments_of("train") / "final.mdl").size("pdf")
    least = frames * system.operations(pdfs) / ceiling
    speeds = {
        "training_speedup": rival_training / training,
        "frames_per_second": frames / training,
        "rival_frames_per_second": frames / rival_training,
        "ceiling_gflops": ceiling / 1e9,
        "share_of_ceiling": least / training,
        "rival_share_of_ceiling": least / rival_training,
    }
    return speedups(cost, rivals) | speeds | our_rates(folder, DEFAULT_EXPERIMENT) | rates


def ligru(setup: Setup) -> Metrics:
    """A bidirectional liGRU, 2 x 128, in batches of 8 utterances."""
    return compare(setup, LIGRU)


def mlp(setup: Setup) -> Metrics:
    """An MLP, 4 x 512, in batches of 128 frames."""
    return compare(setup, MLP)


def ligru_gpu(setup: Setup) -> Metrics:
    """A bidirectional liGRU, 5 x 550, on a GPU."""
    return compare(setup, System("ligru", 5, 550, "cuda"))


def mlp_gpu(setup: Setup) -> Metrics:
    """An MLP, 5 x 1024, on a GPU."""
    return compare(setup, System("mlp", 5, 1024, "cuda"))
