"""What the monitor costs a run, as a share of one core. Exits 1 unless that is under 1%.

The share is the monitor's CPU time over that of a busy Python loop beside it: the most that it can
take from a run, even one with no core to spare. Clock time is shown too, from alternating rounds
with and without it, but that is only as exact as the machine is quiet.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from werflow.monitor import Monitor, read_samples

LIMIT = 0.01


def work(seconds: float) -> float:
    """Keep a core busy, and return the loops done per second."""
    start, loops = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        sum(range(20_000))
        loops += 1
    return loops / elapsed


def thread_form(folder: Path, rounds: int, seconds: float) -> tuple[float, list[float]]:
    """The CPU share, with start-up, and each round's ratio of clock times."""
    total, own = time.process_time(), time.thread_time()
    ratios = []
    for index in range(rounds):
        speed = {}
        for monitored in (index % 2 == 0, index % 2 == 1):
            with Monitor(folder, lambda: ["work"]) if monitored else nullcontext():
                speed[monitored] = work(seconds)
        ratios.append(speed[False] / speed[True])
    total, own = time.process_time() - total, time.thread_time() - own
    return (total - own) / (own / 2), ratios


def process_cpu(folder: Path, seconds: float) -> tuple[float, float]:
    """CPU seconds of a monitor process from start to exit, and of the work beside it."""
    command = [sys.executable, "-m", "werflow.monitor", str(folder), "--running", str(folder)]
    before, own = resource.getrusage(resource.RUSAGE_CHILDREN), time.thread_time()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL):
        work(seconds)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return used, time.thread_time() - own


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=2.0, help="the length of a round")
    args = parser.parse_args()
    if args.rounds < 2 or args.seconds <= 0:
        parser.error("it takes at least two rounds, of some length")
    length = args.rounds * args.seconds
    with tempfile.TemporaryDirectory() as scratch:
        folders = Path(scratch, "thread"), Path(scratch, "process")
        thread_share, ratios = thread_form(folders[0], args.rounds, args.seconds)
        used, worked = process_cpu(folders[1], length)
        samples = [read_samples(folder) for folder in folders]
    print(f"GPUs: {len({row.device for row in samples[0].gpu})}")
    print(f"samples in {length:.0f} s: {' and '.join(str(len(s.system)) for s in samples)}")
    print(f"as a thread:  {thread_share:.2%} of a core")
    print(f"as a process: {used / worked:.2%} of a core, with Python's start-up ({used:.2f} s)")
    error = statistics.stdev(ratios) / len(ratios) ** 0.5
    print(f"clock time with the thread / without: {statistics.mean(ratios):.3f} ± {error:.3f} (SE)")
    sampled = all(len(each.system) >= 0.9 * length for each in samples)
    return 0 if sampled and max(thread_share, used / worked) < LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
