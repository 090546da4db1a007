"""A stand-in for NVIDIA's shared library. The real `pynvml` bindings run on top of it."""

import time

import pynvml
import pytest

from werflow.monitor.sampler import say_once

# Power, temperature, utilisation, memory and SM clock are from an H100 under load. It has no fan.
H100 = {
    "GetName": b"NVIDIA H100 80GB HBM3",
    "GetPowerUsage": 185188,
    "GetTemperatureV": {"temperature": 42},
    "GetUtilizationRates": {"gpu": 98, "memory": 30},
    "GetMemoryInfo": {"used": 2016215040, "total": 85520809984},
    "GetClockInfo": lambda kind: {pynvml.NVML_CLOCK_SM: 1980, pynvml.NVML_CLOCK_MEM: 2619}[kind],
    "GetPcieThroughput": lambda kind: 10 if kind == pynvml.NVML_PCIE_UTIL_TX_BYTES else 2000,
    "GetCurrentClocksEventReasons": 0,
    "GetTotalEnergyConsumption": 5_000_250,
}


class Driver:
    """Each GPU maps a query to its answer: a value, an NVMLError, or a function giving either."""

    def __init__(self):
        self.gpus = []
        self.users = 0
        self.init_status = pynvml.NVML_SUCCESS
        self.absent = set()

    def add_gpu(self, **answers):
        self.gpus.append({"GetUUID": f"GPU-{len(self.gpus)}".encode(), **H100, **answers})
        return self.gpus[-1]

    def nvmlInitWithFlags(self, flags):
        self.users += self.init_status == pynvml.NVML_SUCCESS
        return self.init_status

    def nvmlShutdown(self):
        if not self.users:
            return pynvml.NVML_ERROR_UNINITIALIZED
        self.users -= 1
        return pynvml.NVML_SUCCESS

    def nvmlDeviceGetCount_v2(self, count):
        count._obj.value = len(self.gpus)
        return pynvml.NVML_SUCCESS

    def nvmlDeviceGetHandleByIndex_v2(self, index, handle):
        handle._obj.index = index.value
        return self.gpus[index.value].get("handle_status", pynvml.NVML_SUCCESS)

    def __getattr__(self, name):
        query = name.removeprefix("nvmlDevice")
        if query == name or query in self.absent:
            raise AttributeError(name)
        return lambda handle, *arguments: self._answer(self.gpus[handle.index], query, arguments)

    def _answer(self, gpu, query, arguments):
        answer = gpu.get(query, pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED))
        if callable(answer):
            answer = answer(*(argument.value for argument in arguments[:-1]))
        if isinstance(answer, pynvml.NVMLError):
            return answer.value
        if isinstance(answer, bytes):
            arguments[0].value = answer
        else:
            for field, value in (answer if isinstance(answer, dict) else {"value": answer}).items():
                setattr(arguments[-1]._obj, field, value)
        return pynvml.NVML_SUCCESS


@pytest.fixture
def driver(monkeypatch):
    stand_in = Driver()
    monkeypatch.setattr(pynvml, "nvmlLib", stand_in)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
    return stand_in


@pytest.fixture(autouse=True)
def _nothing_said_yet():
    say_once.cache_clear()


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.01)

    return wait
