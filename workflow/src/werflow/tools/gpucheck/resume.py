"""A run that is killed and resumed must end with the bytes of one that was left alone.

As a program, this trains the chunks that a folder lacks.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from werflow.common import tensors
from werflow.common.files import replacing
from werflow.config.epoch import Epoch
from werflow.engine.layout import python_path
from werflow.tools.gpucheck.summary import CheckResult
from werflow.tools.gpucheck.trial import Case, small_encoder
from werflow.training.chunk import train_chunk
from werflow.training.progress import Progress

CHUNKS = 2


def _case(preset: str, kind: str) -> Case:
    """A case with dropout and CUDA graphs. On a GPU, long enough for kernels to split sums."""
    longest = 300 if kind == "cuda" else 30
    lengths = np.random.default_rng(0).integers(longest * 85 // 100, longest, 10 * CHUNKS)
    sequential = Case(preset, lengths, 11, small_encoder(preset)).config("cpu").model.sequential
    train = {"batch_size": 2 if sequential else longest, "cuda_graphs": True}
    return Case(preset, lengths, 11, small_encoder(preset), train)


def _train(case: Case, kind: str, chunk: int, folder: Path) -> None:
    if chunk == 1:
        folder.mkdir(parents=True, exist_ok=True)
        case.acoustic().save(folder / "0")
        table, targets = case.table().tobytes(), [t.tobytes() for t in case.targets() or ()]
        (folder / "table").write_bytes(b"".join([table, *targets]))
        spans = [0 * case.lengths, np.cumsum(case.lengths) - case.lengths, case.lengths]
        if sizes := [len(target) for target in targets]:
            spans += [len(table) + np.cumsum(sizes) - sizes, np.array(sizes)]
        tensors.save(folder / "statistics", {"spans": np.stack(spans, axis=1)}, {})
    with replacing(folder / str(chunk)) as out:
        train_chunk(
            folder / str(chunk - 1),
            out,
            epoch=Epoch.of(case.config(kind), 1, CHUNKS),
            chunk=chunk,
            fresh=chunk == 1,
            statistics=folder / "statistics",
            tables=[folder / "table"],
            history=None,
            progress=Progress(case.preset, 1, CHUNKS, os.devnull),
            threads=1,
            scratch=folder,
        )


def _run(folder: Path, kind: str, presets: Sequence[str], kill: bool) -> None:
    command = [sys.executable, "-P", "-m", __name__, str(folder), kind, *presets]
    environment = os.environ | {"PYTHONPATH": python_path()}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as run:
        assert run.stdout
        output = []
        for line in run.stdout:
            output.append(line)
            if kill and line == f"chunk {CHUNKS}\n":
                run.kill()
                return
    if run.returncode:
        raise RuntimeError(f"the training process failed:\n{''.join(output[-30:])}")


def check_resume(presets: Sequence[str], kind: str) -> Iterator[CheckResult]:
    with tempfile.TemporaryDirectory() as name:
        whole, broken = Path(name, "whole"), Path(name, "broken")
        for kill in (True, False):
            _run(broken, kind, presets, kill)
        for preset in presets:
            for chunk in range(1, CHUNKS + 1):
                _train(_case(preset, kind), kind, chunk, whole / preset)
            a, b = (tensors.load(run / preset / str(CHUNKS))[0] for run in (whole, broken))
            unlike = [key for key in a if a[key].tobytes() != b[key].tobytes()]
            detail = f"{len(unlike)} tensors differ, as {unlike[0]}" if unlike else "the same bytes"
            yield CheckResult(preset, not unlike, detail)


def _main(folder: str, kind: str, *presets: str) -> None:
    """Train chunk by chunk across the presets, so that one kill interrupts every run."""
    torch.set_num_threads(1)  # an orthogonal start depends on their number
    for chunk in range(1, CHUNKS + 1):
        print("chunk", chunk, flush=True)
        for preset in presets:
            if not Path(folder, preset, str(chunk)).exists():
                _train(_case(preset, kind), kind, chunk, Path(folder, preset))


if __name__ == "__main__":
    _main(*sys.argv[1:])
