import pytest

from werflow.monitor import GpuSample, Samples, gpu_energy, read_samples
from werflow.monitor.samples import append_rows


def row(time, joules=None, watts=None, monitor="m", uuid="GPU-0", node="n"):
    return GpuSample(time, monitor, node, (), 0, uuid, power_watts=watts, energy_joules=joules)


def energy(rows, *period, **options):
    return gpu_energy(Samples([], sorted(rows, key=lambda r: r.time)), *period, **options)


def test_a_file_cut_at_any_byte_gives_its_whole_rows(tmp_path, caplog):
    rows, path = [row(1.0, 1000.5), row(2.0, 1234.5)], tmp_path / "gpu-m.csv"
    for each in rows:
        append_rows(path, [each])
    data = path.read_bytes()
    for size in range(len(data) + 1):
        path.write_bytes(data[:size])
        assert read_samples(tmp_path).gpu == rows[: max(data[:size].count(b"\n") - 1, 0)]
    assert caplog.text == ""


@pytest.mark.parametrize("damage", [b"\0\0\xff", b"1,2", b"", b"2,1.5,m,n,,0" + b"," * 15])
def test_a_damaged_or_newer_row_is_reported_and_left_out(tmp_path, caplog, damage):
    path = tmp_path / "gpu-m.csv"
    append_rows(path, [row(1.0)])
    path.write_bytes(path.read_bytes() + damage + b"\n")
    append_rows(path, [row(2.0)])
    assert read_samples(tmp_path).gpu == [row(1.0), row(2.0)]
    assert "gpu-m.csv:3: left out 1 row" in caplog.text


def test_a_missing_folder_has_no_samples(tmp_path):
    assert read_samples(tmp_path / "none") == ([], [])


def test_the_counter_is_preferred_and_shared_out_over_a_period():
    rows = [row(0, 1000, watts=1), row(1, 1100, watts=1), row(2, 1400, watts=1)]
    assert energy(rows) == 400
    assert energy(rows, 0.5, 1.25) == 50 + 75
    assert energy(rows, 1, 1) == 0
    assert energy(rows, 5, 6) is None


def test_power_stands_in_for_a_counter_that_is_missing_or_reset():
    assert energy([row(0, watts=100), row(2, watts=200)]) == 300
    assert energy([row(0, 9000, 100), row(1, 5, 100), row(2, 55, 100)]) == 150
    assert energy([row(0), row(1)]) is None


def test_the_counter_bridges_a_failed_reading():
    assert energy([row(0, 0), row(1), row(2, 500)]) == 500


def test_time_between_runs_is_not_counted():
    rows = [row(0, 0), row(1, 100), row(50, 9000, monitor="later"), row(51, 9200, monitor="later")]
    assert energy(rows) == 300


def test_two_monitors_of_one_gpu_count_it_once():
    first = [row(time, 100 * time) for time in (0, 1, 2, 3)]
    second = [row(time, 100 * time, monitor="other") for time in (1.5, 2.5, 3.5)]
    assert energy(first + second) == 350


def test_gpus_add_up_and_can_be_picked():
    rows = [row(0, 0), row(1, 100), row(0, 0, uuid="GPU-1"), row(1, 30, uuid="GPU-1")]
    assert energy(rows) == 130
    assert energy(rows, uuids=["GPU-1"]) == 30


def test_without_uuids_the_same_index_on_two_nodes_is_two_gpus():
    assert (
        energy([row(t, 10 * t, monitor=n, node=n, uuid=None) for n in "ab" for t in (0, 1)]) == 20
    )
