import os
import struct
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from watch.support import append, eventually, line, open_tree, points, ramp, train
from werflow.cli.watch import watch
from werflow.common.errors import WerflowError
from werflow.tools.watch.tree import Tree


def test_experiments_are_found_at_any_depth_but_not_in_scratch_folders(tmp_path):
    found = ["results/mlp", "old/2025/results/lstm", "work/gru"]
    for folder in [*found, "results/work/x", ".snakemake/x", "old/.venv/x", ".git/x"]:
        train(tmp_path / folder, ramp(1, 1))
    assert open_tree(tmp_path).poll().keys() == set(found)
    assert open_tree(tmp_path / "results").poll().keys() == {"mlp"}
    assert open_tree(tmp_path / "results" / "mlp").poll().keys() == {"mlp"}


def test_links_are_followed_once_and_pipes_never_opened(tmp_path):
    root = tmp_path / "root"
    train(tmp_path / "scratch" / "mlp", ramp(1, 1))
    train(root / "runs" / "real", ramp(1, 1))
    (root / "results").symlink_to(tmp_path / "scratch")
    (root / "alias").symlink_to(root / "runs" / "real")
    (root / "runs" / "up").symlink_to(root)
    (root / "loop.metric").symlink_to("loop.metric")
    os.mkfifo(root / "metrics.jsonl")
    assert open_tree(root).poll().keys() == {"results/mlp", "runs/real"}


def test_a_new_experiment_appears_and_a_deleted_one_goes(tmp_path):
    tree = open_tree(tmp_path)
    assert points(tree) == {}
    train(tmp_path / "a", ramp(1, 2))
    eventually(lambda: points(tree), {("a", "loss"): ramp(1, 2)})
    (tmp_path / "a" / "metrics.jsonl").unlink()
    assert points(tree) == {}


def test_validation_shares_a_step_and_a_rerun_replaces_only_its_own_metric(tmp_path):
    train(tmp_path / "a", ramp(1, 4))
    train(tmp_path / "a", [(4, 9.0)], "valid")
    tree = open_tree(tmp_path)
    assert points(tree) == {("a", "loss"): ramp(1, 4), ("a", "valid"): [(4, 9.0)]}
    train(tmp_path / "a", [(2, 7.0)])
    assert points(tree) == {("a", "loss"): [(1, 0.25), (2, 7.0)], ("a", "valid"): [(4, 9.0)]}


@pytest.mark.parametrize("length", [1, 3, 5])
def test_a_file_rewritten_in_place_is_read_again(tmp_path, length):
    train(tmp_path / "a", ramp(1, 3), "old")
    path = tmp_path / "a" / "metrics.jsonl"
    os.utime(path, (1, 1))
    tree = open_tree(tmp_path)
    tree.poll()
    path.write_text("".join(line(step, {"new": value}) for step, value in ramp(1, length)))
    assert points(tree) == {("a", "new"): ramp(1, length)}


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    written=st.lists(st.tuples(st.integers(0, 6), st.floats(allow_nan=False)), max_size=12),
    piece=st.integers(1, 40),
    spinn=st.booleans(),
)
def test_however_the_bytes_arrive_the_curve_is_that_of_the_whole_records(written, piece, spinn):
    records = [struct.pack("<di", v, s) if spinn else line(s, {"loss": v}) for s, v in written]
    with tempfile.TemporaryDirectory() as root:
        path = Path(root, "a", "loss.metric" if spinn else "metrics.jsonl")
        append(path, b"")
        tree, expected = open_tree(Path(root), pytest.fail), []
        for point, record in zip(written, records, strict=True):
            for start in range(0, len(record), piece):
                assert points(tree).get(("a", "loss"), []) == expected
                append(path, record[start : start + piece])
            expected = [*(old for old in expected if old[0] < point[0]), point]
        assert points(tree).get(("a", "loss"), []) == expected


def test_the_suffix_picks_spinns_files(tmp_path):
    append(tmp_path / "a" / "acc.bin", struct.pack("<di", 0.5, 100))
    append(tmp_path / "a" / "cost.bin", struct.pack("<di", 2.5, 100))
    append(tmp_path / "a" / "other.metric", struct.pack("<di", 1, 1))
    expected = {("a", "acc"): [(100, 0.5)], ("a", "cost"): [(100, 2.5)]}
    assert points(Tree(tmp_path, ".bin", pytest.fail)) == expected
    assert points(Tree(tmp_path, "bin", pytest.fail)) == expected


def test_a_line_appended_to_half_a_line_is_kept(tmp_path):
    append(tmp_path / "a" / "metrics.jsonl", line(1, {"loss": 9})[:30])
    train(tmp_path / "a", ramp(1, 2))
    assert points(open_tree(tmp_path, pytest.fail)) == {("a", "loss"): ramp(1, 2)}


@pytest.mark.parametrize(
    "bad",
    [
        b"\xff\0",
        b"[" * 5000,
        b'{"format": 2, "step": 1, "metrics": {"loss": 1}}',
        b'{"format": 1, "step": 99999999999999999999, "metrics": {"loss": 1}}',
        b'{"format": 1, "step": 1, "metrics": {"loss": "low"}}',
    ],
    ids=["binary", "nested", "newer", "huge step", "text value"],
)
def test_bad_lines_are_skipped_with_one_warning(tmp_path, bad):
    train(tmp_path / "a", ramp(1, 1))
    append(tmp_path / "a" / "metrics.jsonl", 2 * (bad + b"\n"))
    train(tmp_path / "a", ramp(2, 2))
    warnings = []
    assert points(open_tree(tmp_path, warnings.append)) == {("a", "loss"): ramp(1, 2)}
    assert [text.split(": ")[0] for text in warnings] == [f"{tmp_path}/a/metrics.jsonl:2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"root": Path("no/such/folder")}, "no such folder"),
        ({"interval": 0}, "--interval"),
        ({"suffix": ""}, "--suffix"),
        ({"visdom": "localhost:8097"}, "such as http://"),
        ({"visdom": "http://localhost:port"}, "such as http://"),
        ({"tensorboard": Path(os.devnull)}, "cannot be used as a folder"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(WerflowError, match=message):
        watch(**{"root": tmp_path, "once": True, **options})
