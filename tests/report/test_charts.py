import subprocess
import sys
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text

from report.synthetic import DAY, TWO_STREAMS, Folder
from support import ROOT
from werflow.report import charts
from werflow.report.charts import style
from werflow.report.run import FinishedRun
from werflow.steps.report import Charts

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture(autouse=True)
def _settings():
    with matplotlib.rc_context(style.SETTINGS):
        yield


def draw(name, folder):
    return charts.CHARTS[name](folder.run)


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_text()]


def panel(figure, title):
    return next(axes for axes in figure.axes if axes.get_title() == title)


def assert_legible(figure):
    """No text that is drawn leaves the picture or lies on another."""
    boxes, original = {}, Text.draw

    def note(text, renderer):
        if text.get_visible() and text.get_text():
            boxes[text] = text.get_window_extent(renderer)
        original(text, renderer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", note)
        figure.draw_without_rendering()
    assert boxes
    for text, box in boxes.items():
        assert all(figure.bbox.padded(1).contains(*corner) for corner in box.corners()), text
    for (one, first), (other, second) in combinations(boxes.items(), 2):
        assert not first.padded(-1).overlaps(second.padded(-1)), (one, other)


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("crowded"))
    for number in range(30):
        name = f"trial-{number}" + "-with-a-name-that-goes-on-and-on" * (number % 3)
        folder.experiment(name, number, speakers=500 if number < 2 else 26)
    for start in (0, 2 * DAY, 2 * DAY + 200, 9 * DAY):
        folder.job("features", start, 10)
        folder.job("train_chunk", start + 10, 50)
        folder.samples(start, 60, gpus=8)
    return folder


def test_the_rule_makes_every_chart():
    assert list(charts.CHARTS) == list(Charts.Outputs.__annotations__)


@pytest.mark.parametrize("name", charts.CHARTS)
def test_a_large_search_stays_legible(crowded, name):
    assert_legible(draw(name, crowded))


@pytest.mark.parametrize("name", charts.CHARTS)
def test_an_empty_run_says_what_it_lacks(name):
    (reason,) = texts(charts.CHARTS[name](FinishedRun()))
    assert reason.startswith(("No ", "The monitor has no"))


def test_the_best_on_dev_are_named_and_the_rest_counted(folder):
    for number in range(9):
        folder.score(f"s{number}", "dev", {"u": "x" * 9}, {"u": "x" * number})
        folder.score(f"s{number}", "test", {"u": "x" * 9}, {"u": "x" * (9 - number)})
    named = texts(draw("speakers", folder).legends[0])
    assert set(named) == {*(f"s{number}" for number in range(2, 9)), "2 more"}


def test_rates_are_drawn_with_their_intervals_and_units_kept_apart(folder):
    folder.noisy_score("words", "dev", 0.2, speakers=6)
    folder.noisy_score("letters", "dev", 0.1, speakers=6, unit="character")
    folder.score("words", "blind", {}, {})
    figure = draw("wer", folder)
    assert [axes.get_xlabel()[:3] for axes in figure.axes] == ["WER", "CER"]
    for axes, score in zip(figure.axes, folder.run.scores, strict=True):
        assert axes.lines[0].get_xdata() == [score["wer"]]
        assert list(axes.collections[0].get_segments()[0][:, 0]) == score["interval"]


def test_speakers_are_named_worst_first_whatever_their_letters(folder):
    references = {"a": ["x"], "b": ["x"], "c": ["x", "y"]}
    speakers = {"a": "$\\broken{$", "b": "話者", "c": "_c"}
    folder.score("only", "dev", references, {"a": ["x"], "c": ["x"]}, speakers)
    figure = draw("speakers", folder)
    names = [text.get_text() for text in figure.axes[0].get_yticklabels()]
    assert names == ["<8A71><8005>", "_c", "$\\broken{$"]
    assert list(figure.axes[0].lines[0].get_xdata()) == [100, 50, 0]
    assert_legible(figure)


def test_the_weight_curves_pass_through_the_chosen_point(folder):
    folder.score("only", "dev", {"a": ["x", "y"]}, {"a": ["x"]})
    weight, penalty = draw("lm_weight", folder).axes
    assert weight.lines[0].get_xydata()[[0, 3]].tolist() == [[2, 54], [8, 50]]
    assert weight.lines[1].get_xydata().tolist() == [[8, 50]]
    assert penalty.lines[0].get_xydata().tolist() == [[-1, 51], [0, 50], [1, 51]]


def test_learning_curves_survive_divergence_and_frozen_networks(folder):
    rows = [[1, 2, 3, 0.7, 2, 0.75, 0.1, 0, 1], [1, 4, "inf", 1, "nan", 1, 0.001, 0, 0]]
    folder.epochs("only", rows)
    figure = draw("learning", folder)
    _, accuracy, rate = figure.axes
    assert accuracy.lines[1].get_xydata().tolist() == [[0.5, 25], [1, 0]]
    assert accuracy.lines[2].get_xydata().tolist() == [[0.5, 25]]
    assert [list(line.get_ydata()) for line in rate.lines] == [[0.1, 0.001]]
    assert_legible(figure)


def test_the_timeline_leaves_out_pauses_and_other_runs_jobs(folder):
    folder.job("features", 0, 10)
    folder.job("train_chunk", 3 * DAY, 30)
    folder.job("align", DAY, 500, key="of an earlier config")
    (axes,) = draw("timeline", folder).axes
    bars = [bars.get_paths()[0].get_extents().intervalx.tolist() for bars in axes.collections]
    assert bars == [[0, 10], [10, 40]]
    assert axes.get_xlabel() == "Time (s), without 1 pause"


def test_only_what_was_measured_during_the_run_gets_a_panel(folder):
    folder.job("train_chunk", 100, 36)
    folder.samples(
        0, 200, gpus=1, throttling=lambda second, _: "power_cap" if second > 118 else "none"
    )
    figure = draw("resources", folder)
    titles = [axes.get_title().partition(" (")[0] for axes in figure.axes]
    assert titles == ["CPU busy", "RAM used", "GPU power", "GPU energy so far", "Time throttled"]
    energy = panel(figure, "GPU energy so far (Wh)").lines[0].get_xydata()
    assert energy[-1].tolist() == pytest.approx([36, 1])
    throttled = panel(figure, "Time throttled (%)").lines[0].get_ydata()
    assert throttled.tolist() == [0] * 19 + [100] * 18


def test_a_spike_survives_the_averaging_of_a_long_run(folder):
    folder.samples(0, 3000, gpus=1, watts=lambda second: 700 if second == 1234 else 100)
    axes = panel(draw("resources", folder), "GPU power (W)")
    assert np.nanmax(axes.lines[0].get_ydata()) < 200
    assert axes.collections[0].get_paths()[0].vertices[:, 1].max() == 700


@pytest.mark.parametrize(
    ("gpus", "named"),
    [(0, []), (1, ["machine 1, GPU 0", "machine 2, GPU 0"]), (8, ["mean of 16 GPUs"])],
)
def test_machines_are_numbered(folder, gpus, named):
    for node in ("first-label", "second-label"):
        folder.samples(0, 5, gpus, node)
    assert texts(draw("resources", folder).legends[0]) == ["machine 1", "machine 2", *named]


def test_the_model_graph_has_every_node_once_for_experiments_that_share_it(folder):
    for name in ("seed1", "seed2"):
        folder.model(name, TWO_STREAMS)
    figure = draw("model", folder)
    shown = [text.get_text() for text in figure.axes[0].texts]
    for text in (
        "seed1 and 1 more",
        "bi-ligru 5 × 550",
        "mlp 256-42",
        "mult_constant 0.5",
        "fbank",
    ):
        assert shown.count(text) == 1
    assert_legible(figure)


def test_a_network_whose_sizes_do_not_fit_its_box_is_named_whole(folder):
    encoder = {"type": "ligru", "size": [1024, 512, 256, 128]}
    folder.model("wide", TWO_STREAMS | {"networks": TWO_STREAMS["networks"] | {"encoder": encoder}})
    assert "ligru" in [text.get_text() for text in draw("model", folder).axes[0].texts]


def script(*arguments):
    command = [sys.executable, ROOT / "scripts/charts.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_script_draws_chosen_experiments_as_vectors(folder, tmp_path):
    for number, name in enumerate(["kept", "dropped"]):
        folder.experiment(name, number, speakers=2)
    folder.job("train_chunk", 0, 5)
    options = ["--format", "svg", "--charts", "wer", "timeline", "--experiments", "kept"]
    done = script(folder.path, "--out", tmp_path / "paper", *options)
    assert done.returncode == 0, done.stderr
    picture = (tmp_path / "paper/wer.svg").read_text()
    assert "kept" in picture
    assert "dropped" not in picture
    assert "train_chunk (1)" in (tmp_path / "paper/timeline.svg").read_text()


def test_the_script_refuses_a_folder_without_results(tmp_path):
    done = script(tmp_path)
    assert done.returncode == 1
    assert "has no results" in done.stderr
    assert not list(tmp_path.iterdir())
