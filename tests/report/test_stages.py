import pytest

from report.synthetic import DAY
from werflow.monitor import gpu_energy
from werflow.report.stages import stages


def table(folder):
    return {stage.name: stage for stage in stages(folder.run.jobs, folder.run.samples)}


def test_overlapping_jobs_count_once_on_the_clock(folder):
    folder.job("features", 0, 10)
    folder.job("features", 5, 10)
    folder.job("align", 10, 10)
    folder.job("features", DAY, 1)
    folder.samples(0, 30)
    rows = [(s.name, s.jobs, s.seconds, s.job_seconds, s.joules) for s in table(folder).values()]
    assert rows == [
        ("features", 3, 16, 21, None),
        ("align", 1, 10, 10, None),
        ("All", 4, 21, 31, None),
    ]


def test_each_joule_is_charged_once_and_to_a_network_first(folder):
    folder.job("features", 0, 20)
    folder.job("align", 10, 20)
    folder.job("train_chunk", 20, 80)
    folder.job("decode_chunk", 50, 10)
    folder.job("score", DAY, 5)
    folder.samples(0, 100, gpus=2)
    joules = {name: stage.joules for name, stage in table(folder).items()}
    assert joules.pop("score") is None
    assert joules.pop("All") == pytest.approx(gpu_energy(folder.run.samples))
    expected = {"features": 3000, "align": 1000, "train_chunk": 16000, "decode_chunk": 0}
    assert joules == pytest.approx(expected)


def test_a_job_between_two_samples_has_its_share(folder):
    folder.job("validate", 3.25, 0.5)
    folder.samples(0, 10, gpus=1)
    assert table(folder)["validate"].joules == pytest.approx(50)


def test_lost_and_damaged_records_are_left_out(folder, tmp_path):
    folder.job("features", 0, 1)
    (tmp_path / "cut.json").write_text('{"format": 1, "ru')
    folder.run.record_files |= {str(tmp_path / name): None for name in ("cut.json", "gone.json")}
    assert table(folder)["All"].jobs == 1
