import csv
import itertools
import shutil
import socket
import threading
import time

import pynvml
import pytest

from werflow.common.errors import WerflowError
from werflow.monitor import Monitor, gpu_energy, read_samples, sampler

UNSUPPORTED = pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
LOST = pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST)


def sample(folder, steps=None):
    with Monitor(folder, steps):
        pass
    return read_samples(folder)


def test_a_gpu_row_has_every_measure_in_the_units_of_its_column(tmp_path, driver, capsys):
    driver.add_gpu()
    start = time.time()
    row = sample(tmp_path, lambda: ["train_chunk", "decode_chunk"]).gpu[0]
    assert start - 0.001 <= row.time <= time.time() + 0.001
    assert dict(list(row._asdict().items())[3:]) == {
        "steps": ("train_chunk", "decode_chunk"),
        "gpu": 0,
        "uuid": "GPU-0",
        "name": "NVIDIA H100 80GB HBM3",
        "power_watts": 185.188,
        "temperature_celsius": 42,
        "sm_percent": 98,
        "memory_busy_percent": 30,
        "memory_used_bytes": 2016215040,
        "memory_total_bytes": 85520809984,
        "sm_clock_mhz": 1980,
        "memory_clock_mhz": 2619,
        "pcie_tx_bytes_per_second": 10240,
        "pcie_rx_bytes_per_second": 2048000,
        "fan_percent": None,
        "throttling": "none",
        "energy_joules": 5000.25,
    }
    assert capsys.readouterr().err == ""
    assert driver.users == 0


def test_unsupported_fields_are_empty_cells_and_zero_is_zero(tmp_path, driver):
    driver.add_gpu(GetPowerUsage=UNSUPPORTED, GetUtilizationRates=UNSUPPORTED, GetFanSpeed=0)
    driver.add_gpu()
    sample(tmp_path)
    (path,) = tmp_path.glob("gpu-*.csv")
    first, second, *_ = csv.DictReader(path.read_text().splitlines())
    columns = "gpu", "power_watts", "sm_percent", "fan_percent", "temperature_celsius"
    assert [first[column] for column in columns] == ["0", "", "", "0", "42"]
    assert [second[column] for column in columns] == ["1", "185.188", "98", "", "42"]


def test_an_old_driver_is_asked_by_the_old_calls(tmp_path, driver):
    driver.absent = {"GetTemperatureV", "GetCurrentClocksEventReasons"}
    driver.add_gpu(GetTemperature=71, GetCurrentClocksThrottleReasons=0x1 | 0x4 | 0x40)
    row = sample(tmp_path).gpu[0]
    assert (row.temperature_celsius, row.throttling) == (71, "power_cap;hardware_thermal")


def test_a_forbidden_gpu_and_a_lost_one_leave_the_others(tmp_path, driver, capsys, wait_until):
    driver.add_gpu(handle_status=pynvml.NVML_ERROR_NO_PERMISSION)
    failing = driver.add_gpu()
    driver.add_gpu()
    with Monitor(tmp_path, interval=0.01):
        wait_until(lambda: read_samples(tmp_path).gpu)
        failing.update(dict.fromkeys(failing, LOST))
    rows = read_samples(tmp_path).gpu
    powers = [(row.uuid, row.power_watts) for row in rows[:2] + rows[-2:]]
    assert powers == [("GPU-1", 185.188), ("GPU-2", 185.188), ("GPU-1", None), ("GPU-2", 185.188)]
    assert capsys.readouterr().err == "monitor: GPU 0 is left out (Insufficient Permissions).\n"


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, ""),
        (pynvml.NVML_SUCCESS, ""),
        (pynvml.NVML_ERROR_DRIVER_NOT_LOADED, " (Driver Not Loaded)"),
    ],
)
def test_without_a_gpu_it_says_so_once_and_records_the_rest(
    tmp_path, driver, capsys, wait_until, status, reason
):
    driver.init_status = status
    with Monitor(tmp_path, interval=0.02):
        wait_until(lambda: any(r.cpu_percent is not None for r in read_samples(tmp_path).system))
    system, gpu = sample(tmp_path)
    said = capsys.readouterr().err
    assert said == f"monitor: no GPU found{reason}; recording CPU and RAM only.\n"
    assert system[0].cpu_percent is None  # there is no earlier reading to compare with
    assert all(0 < row.ram_used_bytes < row.ram_total_bytes for row in system)
    assert gpu == []
    assert gpu_energy(tmp_path) is None


def test_energy_follows_the_counter_from_first_sample_to_last(tmp_path, driver, wait_until):
    millijoules = itertools.count(7_000_000, 2500)

    def read_counter():
        time.sleep(0.002)  # samples are stamped to the millisecond
        return next(millijoules)

    driver.add_gpu(GetTotalEnergyConsumption=read_counter)
    with Monitor(tmp_path, interval=0.01):
        wait_until(lambda: len(read_samples(tmp_path).gpu) > 3)
    assert gpu_energy(tmp_path) == pytest.approx(2.5 * (len(read_samples(tmp_path).gpu) - 1))


def test_monitors_share_a_folder_and_name_no_host(tmp_path, driver, wait_until):
    driver.add_gpu()
    with Monitor(tmp_path, lambda: ["a"], 0.01), Monitor(tmp_path, lambda: ["b"], 0.01):
        wait_until(lambda: len(read_samples(tmp_path).gpu) > 10)
    rows = sample(tmp_path, lambda: ["later"]).gpu
    by_monitor = {(row.monitor, row.steps) for row in rows}
    assert sorted(steps for _, steps in by_monitor) == [("a",), ("b",), ("later",)]
    assert len({monitor for monitor, _ in by_monitor}) == 3
    assert [row.time for row in rows] == sorted(row.time for row in rows)
    words = {word for path in tmp_path.iterdir() for word in path.stem.split("-")}
    assert socket.gethostname() not in words | {rows[0].node, rows[0].node.removeprefix("node-")}


def test_any_step_name_comes_back_and_is_no_formula(tmp_path, driver):
    names = ("=1+1", 'train exp=a,b "x"', "a;b", "100%3B", "two\nlines", "żółć")
    assert sample(tmp_path, lambda: names).system[0].steps == names
    (path,) = tmp_path.iterdir()
    assert next(csv.DictReader(path.read_text("utf-8").splitlines()))["steps"].startswith("%3D")


def test_a_failing_steps_function_costs_only_the_labels(tmp_path, driver, capsys):
    driver.add_gpu()
    assert [row.steps for row in sample(tmp_path, lambda: 1 / 0).gpu] == [(), ()]
    assert capsys.readouterr().err.count("cannot tell which steps are running") == 1


def test_sampling_resumes_when_the_folder_can_be_written(tmp_path, driver, capsys, wait_until):
    driver.add_gpu()
    folder, beats = tmp_path / "monitor", []
    folder.touch()
    with Monitor(folder, lambda: beats.append(1) or [], interval=0.01):
        wait_until(lambda: len(beats) > 3)
        assert capsys.readouterr().err.count("samples are missing") == 1
        folder.unlink()
        wait_until(lambda: read_samples(folder).gpu)
        shutil.move(folder, tmp_path / "moved")
    assert read_samples(folder).gpu


def test_a_hung_driver_does_not_hold_the_run(tmp_path, driver, monkeypatch, wait_until):
    monkeypatch.setattr(sampler, "PATIENCE", 0.01)
    entered, release = threading.Event(), threading.Event()
    driver.add_gpu(GetPowerUsage=lambda: entered.set() or release.wait(60))
    with Monitor(tmp_path):
        assert entered.wait(60)
    assert read_samples(tmp_path).gpu == []
    release.set()
    wait_until(lambda: driver.users == 0)


def test_the_runs_own_exception_passes_through(tmp_path, driver):
    with pytest.raises(KeyError), Monitor(tmp_path):
        raise KeyError
    assert len(read_samples(tmp_path).system) == 2


@pytest.mark.parametrize("interval", [0, -1, float("nan"), float("inf")])
def test_a_bad_interval_is_refused(tmp_path, interval):
    with pytest.raises(WerflowError, match="positive number of seconds"):
        Monitor(tmp_path, interval=interval)


def test_a_real_gpu(tmp_path, wait_until):
    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
        pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        pytest.skip(f"needs an NVIDIA GPU ({error})")
    with Monitor(tmp_path, interval=0.2):
        wait_until(lambda: len(read_samples(tmp_path).gpu) >= 5 * count)
    rows = read_samples(tmp_path).gpu
    assert len({row.uuid for row in rows}) == count
    assert all(0 < row.temperature_celsius < 110 and 1 < row.power_watts < 2000 for row in rows)
    mean_power = sum(row.power_watts for row in rows) / len(rows)
    expected = mean_power * count * (rows[-1].time - rows[0].time)
    assert gpu_energy(tmp_path) == pytest.approx(expected, rel=0.5)
