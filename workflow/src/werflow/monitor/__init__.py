"""Recording what the GPUs, CPU and memory do during a run, without ever getting in its way."""

from werflow.monitor.command import run_monitored
from werflow.monitor.energy import gpu_energy
from werflow.monitor.sampler import Monitor
from werflow.monitor.samples import GpuSample, Samples, SystemSample, read_samples

__all__ = [
    "GpuSample",
    "Monitor",
    "Samples",
    "SystemSample",
    "gpu_energy",
    "read_samples",
    "run_monitored",
]
