"""Check that training on this machine gives the right numbers, and time it."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import torch

from werflow.common.errors import WerflowError
from werflow.config.presets import PRESETS
from werflow.monitor import Monitor, read_samples
from werflow.monitor.nvml import gpu_driver
from werflow.tools.gpucheck.gradients import check_gradients
from werflow.tools.gpucheck.resume import check_resume
from werflow.tools.gpucheck.speed import RACES, time_chain, time_training
from werflow.tools.gpucheck.summary import CheckResult, Summary, machine
from werflow.training.device import computing

THREADS = 1
HAS_TRANSFORMERS = bool(find_spec("transformers"))
MODELS = [name for name in PRESETS if HAS_TRANSFORMERS or name != "fine_tuned"]
SAMPLE_EVERY = 0.25  # seconds
PARTS = ("gradients", "resume", "speed")
READINGS = {"sm_percent": "% busy", "memory_used_bytes": "bytes", "power_watts": "W"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("check-gpu", description=__doc__)
    add = parser.add_argument
    add("--device", choices=("cuda", "cpu"), default="cuda", help="default: %(default)s")
    add("--out", type=Path, default="check-gpu.txt", help="the summary; default: %(default)s")
    add("--force", action="store_true", help="replace a summary that was edited, or is not ours")
    add("--presets", nargs="+", choices=MODELS, default=MODELS, metavar="PRESET")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add("--samples", type=Path, metavar="DIR", help="keep the monitor's samples here")
    return parser


def _check_samples(folder: Path, device: torch.device) -> Iterator[CheckResult]:
    samples = read_samples(folder)
    yield CheckResult("CPU and RAM", bool(samples.system), f"{len(samples.system)} samples")
    if device.type == "cuda":
        uuid = str(torch.cuda.get_device_properties(device).uuid)
        rows = [row for row in samples.gpu if uuid in row.device]
        yield CheckResult("NVML", bool(rows), f"{len(rows)} samples of this GPU")
        for name, unit in READINGS.items():
            values = [value for row in rows if (value := getattr(row, name)) is not None]
            detail = f"at most {max(values):,.0f} {unit}" if values else f"no {name} is reported"
            yield CheckResult("NVML", not values or max(values) > 0, detail)


def _check_encoders(kind: str) -> Iterator[CheckResult]:
    from werflow.tools.gpucheck.encoders import check_encoders  # transformers is an extra

    yield from check_encoders(kind, THREADS)


def _check(options: argparse.Namespace, summary: Summary) -> None:
    kind = options.device
    if "gradients" in options.parts:
        for preset in options.presets:
            summary.add(preset, check_gradients(preset, kind, THREADS))
    if "gradients" in options.parts and "pretrained" in options.presets:
        if HAS_TRANSFORMERS:
            summary.add("encoder", _check_encoders(kind))
        else:
            summary.say("Encoders are not checked, as transformers is not installed.")
    if "resume" in options.parts:
        summary.add("resume", check_resume(options.presets, kind))
    for race in RACES[kind] if "speed" in options.parts else ():
        if race.preset in options.presets:
            summary.add(
                f"{race.preset} {race.layers}x{race.size}", time_training(race, kind, THREADS)
            )
    if "speed" in options.parts and "chain" in options.presets:
        summary.add("chain", time_chain(kind, THREADS))


def main(arguments: list[str] | None = None) -> int:
    parser, started = _parser(), time.monotonic()
    options = parser.parse_args(arguments)
    try:
        summary = Summary(options.out, options.force)
    except WerflowError as error:
        parser.error(str(error))
    try:
        with computing(options.device, THREADS) as device:
            summary.say(*machine(device, gpu_driver()), "")
    except WerflowError as error:
        summary.say(f"FAILED {error}", "`--device cpu` runs the checks that need no GPU.")
        return 1
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.samples or Path(scratch)
        with Monitor(folder, interval=SAMPLE_EVERY, gpus=device.type == "cuda"):
            _check(options, summary)
        summary.add("monitor", _check_samples(folder, device))
    seconds = time.monotonic() - started
    summary.say("", f"{summary.failures} of {summary.checks} checks failed, in {seconds:.0f} s.")
    print(f"The summary is in {options.out}.")
    return 1 if summary.failures else 0
