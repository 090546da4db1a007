import io
import math
import os
import signal
from subprocess import PIPE

import pytest
from rich.console import Console

from watch.support import append, line, open_tree, ramp, train, watcher
from werflow.cli.watch import watch
from werflow.tools.watch.terminal import render


def screen(root, width=80, height=None):
    console = Console(file=io.StringIO(), width=width, force_terminal=False)
    console.print(render(open_tree(root).poll(), 1.7e9 + 130, width, height))
    return console.file.getvalue().splitlines()


def test_the_table_has_the_position_figures_and_trend(tmp_path):
    train(tmp_path / "mlp", [(1, 3.0), (2, 1.0), (3, 2.0)], "train/loss")
    train(tmp_path / "mlp", [(2, 0.5), (3, math.nan)], "valid/dev/error")
    assert [" ".join(text.split()) for text in screen(tmp_path)] == [
        "latest lowest highest trend",
        "mlp epoch 1, chunk 3, step 3, 2 min ago",
        "valid/dev/error nan 0.5 0.5 ▁!",
        "train/loss 2 1 3 █▁▅",
    ]


@pytest.mark.parametrize(("width", "height"), [(80, 23), (40, 9), (200, 60), (30, 3)])
@pytest.mark.parametrize("count", [1, 4, 30])
def test_the_view_fits_and_favours_the_latest_experiment(tmp_path, width, height, count):
    for index in range(count):
        metrics = {f"train/a_long_metric_name_{letter}": 1.5 for letter in "abcde"}
        append(tmp_path / f"run{index:02}" / "metrics.jsonl", line(index + 1, metrics))
    rows = screen(tmp_path, width, height)
    assert len(rows) <= height
    names = [row.split()[0] for row in rows if row.startswith("run")]
    assert f"run{count - 1:02}" in names
    assert len(names) == count or rows[-1].startswith(f"and {count - len(names)} older")
    assert height < 9 or sum(row.startswith("  train/") for row in rows) >= 5


def test_names_are_shown_as_text(tmp_path, capsys):
    train(tmp_path / "[red]a\x1b[2J", ramp(1, 1), "[/x]\x07")
    watch(tmp_path, once=True)
    out = capsys.readouterr().out
    assert r"[red]a\x1b[2J" in out
    assert r"[/x]\x07" in out
    assert not {"\x1b", "\x07"} & set(out)


def test_in_a_pipe_each_change_is_printed_and_ctrl_c_ends_it(tmp_path):
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    with watcher(tmp_path, stdout=PIPE, stderr=PIPE, env=env) as process:
        assert process.stdout.readline().startswith("No metrics yet")
        train(tmp_path / "mlp", ramp(1, 2))
        assert any("_#" in row for row in process.stdout)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == ("", "")
        assert process.returncode == 0
