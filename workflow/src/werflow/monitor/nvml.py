"""Reading GPUs through NVML, where any one field may be unsupported or fail."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any

import pynvml

# Idling and clocks that an administrator has set are reasons too, but they are not throttling.
THROTTLES = {
    "power_cap": pynvml.nvmlClocksEventReasonSwPowerCap,
    "hardware_slowdown": pynvml.nvmlClocksEventReasonHwSlowdown,
    "sync_boost": pynvml.nvmlClocksEventReasonSyncBoost,
    "software_thermal": pynvml.nvmlClocksEventReasonSwThermalSlowdown,
    "hardware_thermal": pynvml.nvmlClocksEventReasonHwThermalSlowdown,
    "power_brake": pynvml.nvmlClocksEventReasonHwPowerBrakeSlowdown,
}


class Gpu:
    """One GPU's NVML handle."""

    def __init__(self, index: int) -> None:
        self.index = index
        self._handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        self._uuid = self._ask(pynvml.nvmlDeviceGetUUID)
        self._name = self._ask(pynvml.nvmlDeviceGetName)

    def read(self) -> dict[str, Any]:
        """The fields of a `GpuSample`. The PCIe queries block for 21 ms each, so they go last."""
        ask = self._ask
        energy = ask(pynvml.nvmlDeviceGetTotalEnergyConsumption)
        busy = ask(pynvml.nvmlDeviceGetUtilizationRates)
        memory = ask(pynvml.nvmlDeviceGetMemoryInfo)
        return {
            "gpu": self.index,
            "uuid": self._uuid,
            "name": self._name,
            "energy_joules": _from_milli(energy),
            "power_watts": _from_milli(ask(pynvml.nvmlDeviceGetPowerUsage)),
            "temperature_celsius": self._temperature(),
            "sm_percent": getattr(busy, "gpu", None),
            "memory_busy_percent": getattr(busy, "memory", None),
            "memory_used_bytes": getattr(memory, "used", None),
            "memory_total_bytes": getattr(memory, "total", None),
            "sm_clock_mhz": ask(pynvml.nvmlDeviceGetClockInfo, pynvml.NVML_CLOCK_SM),
            "memory_clock_mhz": ask(pynvml.nvmlDeviceGetClockInfo, pynvml.NVML_CLOCK_MEM),
            "fan_percent": ask(pynvml.nvmlDeviceGetFanSpeed),
            "throttling": self._throttling(),
            "pcie_tx_bytes_per_second": self._pcie(pynvml.NVML_PCIE_UTIL_TX_BYTES),
            "pcie_rx_bytes_per_second": self._pcie(pynvml.NVML_PCIE_UTIL_RX_BYTES),
        }

    def _ask(self, query: Callable[..., Any], *arguments: int) -> Any:
        try:
            return query(self._handle, *arguments)
        except (pynvml.NVMLError, UnicodeDecodeError):
            return None

    def _temperature(self) -> int | None:
        value = self._ask(pynvml.nvmlDeviceGetTemperatureV, pynvml.NVML_TEMPERATURE_GPU)
        if value is None:  # older drivers have only the older call
            return self._ask(pynvml.nvmlDeviceGetTemperature, pynvml.NVML_TEMPERATURE_GPU)
        return value

    def _throttling(self) -> str | None:
        mask = self._ask(pynvml.nvmlDeviceGetCurrentClocksEventReasons)
        if mask is None:
            mask = self._ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons)
        if mask is None:
            return None
        return ";".join(name for name, bit in THROTTLES.items() if mask & bit) or "none"

    def _pcie(self, direction: int) -> int | None:
        kilobytes = self._ask(pynvml.nvmlDeviceGetPcieThroughput, direction)
        return None if kilobytes is None else kilobytes * 1024


def _from_milli(value: int | None) -> float | None:
    return None if value is None else value / 1000


@contextmanager
def open_gpus(say: Callable[[str], None]) -> Iterator[list[Gpu]]:
    """The GPUs that NVML lets us read, which may be none."""
    gpus, reason = [], ""
    try:
        pynvml.nvmlInit()
        for index in range(pynvml.nvmlDeviceGetCount()):
            try:
                gpus.append(Gpu(index))
            except pynvml.NVMLError as error:
                say(f"GPU {index} is left out ({error}).")
    except pynvml.NVMLError as error:
        if error.value != pynvml.NVML_ERROR_LIBRARY_NOT_FOUND:
            reason = f" ({error})"
    if not gpus:
        say(f"no GPU found{reason}; recording CPU and RAM only.")
    try:
        yield gpus
    finally:
        with suppress(pynvml.NVMLError):
            pynvml.nvmlShutdown()


def gpu_driver() -> str | None:
    """The NVIDIA driver's version, or None if this process is shown no GPU."""
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            return pynvml.nvmlSystemGetDriverVersion() if pynvml.nvmlDeviceGetCount() else None
        finally:
            pynvml.nvmlShutdown()
    return None


def visible_gpus() -> int:
    """The number of GPUs that CUDA would show, found without starting CUDA."""
    with open_gpus(lambda _: None) as gpus:
        listed = os.environ.get("CUDA_VISIBLE_DEVICES")
        if listed is None or not gpus:
            return len(gpus)
    # CUDA reads up to the first entry that names no GPU.
    entries = (entry.strip() for entry in listed.split(","))
    names = tuple(str(gpu.index) for gpu in gpus)
    return len(list(takewhile(lambda e: e in names or e.startswith(("GPU-", "MIG-")), entries)))
