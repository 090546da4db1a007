"""The charts, given the samples of many jobs' monitors."""

from pathlib import Path

from report.synthetic import START, Folder
from werflow.monitor import GpuSample
from werflow.monitor.samples import append_rows
from werflow.report.charts.usage import resources


def test_each_job_may_see_its_gpu_as_number_0(tmp_path):
    folder = Folder(tmp_path)
    folder.job("train_chunk", 0, 40)
    # Two jobs side by side, and a third on the first one's GPU after a stranger had it.
    for monitor, uuid, start, counter in [
        ("a", "A", 0, 0),
        ("b", "B", 0, 9e6),
        ("c", "A", 30, 7e6),
    ]:
        rows = [
            GpuSample(
                START + start + n, monitor, "node", (), 0, uuid, energy_joules=counter + 360 * n
            )
            for n in range(11)
        ]
        append_rows(Path(folder.run.monitor, f"gpu-{monitor}.csv"), rows)
    figure = resources(folder.run)
    assert [text.get_text() for text in figure.legends[0].texts] == ["GPU 0", "GPU 1"]
    (energy,) = figure.axes[:1]
    assert energy.get_title().startswith("GPU energy")
    assert [round(line.get_ydata()[-1], 6) for line in energy.lines] == [2.0, 1.0]
