import os
import struct
from contextlib import closing

import pytest
from tensorboard.backend.event_processing import plugin_event_multiplexer
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.util.tensor_util import make_ndarray

from watch.support import append, eventually, line, ramp, train, watcher
from werflow.cli.watch import watch
from werflow.common.errors import WerflowError
from werflow.tools.watch.tensorboard import STATE_FILE, TensorBoard


@pytest.fixture
def root(tmp_path):
    (tmp_path / "results").mkdir()
    return tmp_path / "results"


@pytest.fixture
def board(tmp_path):
    return tmp_path / "board"


def stored(board):
    """Every point in the files, by TensorBoard's lowest reader, which would hide no duplicate."""
    found = {}
    for path in sorted(board.rglob("*tfevents*")):
        for event in LegacyEventFileLoader(str(path)).Load():
            for value in event.summary.value:
                key = path.parent.relative_to(board).as_posix(), value.tag
                found.setdefault(key, []).append((event.step, value.simple_value))
    return found


def served(multiplexer, board):
    """What a running TensorBoard shows after its next reload."""
    multiplexer.AddRunsFromDirectory(str(board)).Reload()
    return {
        (run, tag): [(event.step, make_ndarray(event.tensor_proto).item()) for event in events]
        for run, tags in multiplexer.Runs().items()
        for tag in tags["tensors"]
        if (events := multiplexer.Tensors(run, tag))
    }


def test_each_point_is_stored_once_though_the_watcher_is_killed(root, board):
    append(root / "old" / "spinn" / "acc.metric", struct.pack("<di", 0.5, 100) + b"half")
    expected = {("old/spinn", "acc"): [(100, 0.5)], ("a", "loss"): []}
    for first in (1, 11):
        expected["a", "loss"] += train(root / "a", ramp(first, first + 2))
        with watcher(root, "--tensorboard", board):
            eventually(lambda: stored(board), expected)
            expected["a", "loss"] += train(root / "a", ramp(first + 3, first + 5))
            eventually(lambda: stored(board), expected)
            expected["a", "loss"] += train(root / "a", ramp(first + 6, first + 9))
    watch(root, board, once=True)
    assert stored(board) == expected
    assert served(plugin_event_multiplexer.EventMultiplexer(), board) == expected


def test_a_restart_appends_from_its_offsets(root, board):
    train(root / "a", ramp(1, 3))
    watch(root, board, once=True)
    (path,) = (board / "a").iterdir()
    before = path.read_bytes()
    watch(root, board, once=True)
    assert path.read_bytes() == before
    train(root / "a", ramp(4, 5))
    watch(root, board, once=True)
    assert path.read_bytes().startswith(before)
    assert stored(board) == {("a", "loss"): ramp(1, 5)}
    assert list(LegacyEventFileLoader(str(path)).Load())[-1].wall_time == 1.7e9 + 5


@pytest.mark.parametrize("mishap", ["old state", "torn event", "no state", "no event file"])
def test_each_point_is_stored_once_after_a_mishap(root, board, mishap):
    train(root / "a", ramp(1, 3))
    watch(root, board, once=True)
    state, (events,) = (board / STATE_FILE).read_bytes(), (board / "a").iterdir()
    train(root / "a", ramp(4, 6))
    watch(root, board, once=True)
    if mishap in ("old state", "torn event"):
        (board / STATE_FILE).write_bytes(state)
        os.truncate(events, events.stat().st_size - (5 if mishap == "torn event" else 0))
    else:
        (board / STATE_FILE if mishap == "no state" else events).unlink()
    train(root / "a", ramp(7, 8))
    watch(root, board, once=True)
    assert stored(board) == {("a", "loss"): ramp(1, 8)}


def test_a_running_tensorboard_follows_reruns_replacement_and_deletion(root, board):
    running = plugin_event_multiplexer.EventMultiplexer()

    def check(expected):
        watch(root, board, once=True)
        assert stored(board) == expected
        assert served(running, board) == expected

    valid = {("a", "valid"): train(root / "a", [(4, 9.0)], "valid")}
    check({("a", "loss"): train(root / "a", ramp(1, 4)), **valid})
    check({("a", "loss"): ramp(1, 1) + train(root / "a", ramp(2, 4, base=10)), **valid})
    check({("a", "loss"): ramp(1, 1) + train(root / "a", ramp(2, 2, base=20)), **valid})
    (root / "a" / "metrics.jsonl").write_text(line(1, {"other": 2}))
    check({("a", "other"): [(1, 2.0)]})
    (root / "a" / "metrics.jsonl").unlink()
    check({})
    check({("a", "loss"): train(root / "a", ramp(1, 2))})


def test_other_event_files_are_left_alone(root, board):
    theirs = board / "a" / "events.out.tfevents.1700000000.laptop"
    append(theirs, b"theirs")
    train(root / "a", ramp(1, 2))
    watch(root, board, once=True)
    assert theirs.read_bytes() == b"theirs"
    theirs.unlink()
    assert stored(board) == {("a", "loss"): ramp(1, 2)}


def test_a_folder_serves_one_watcher_and_one_root(root, board, tmp_path):
    train(root / "a", ramp(1, 2))
    with closing(TensorBoard(board, root)), pytest.raises(WerflowError, match="another `werflow"):
        watch(root, board, once=True)
    watch(root, board, once=True)
    with pytest.raises(WerflowError, match="shows the experiments under"):
        watch(tmp_path, board, once=True)
    assert stored(board) == {("a", "loss"): ramp(1, 2)}


@pytest.mark.parametrize("state", ["{", '{"format": 2, "root": "../results"}'])
def test_a_state_file_that_cannot_be_used_is_reported(root, board, state):
    append(board / STATE_FILE, state)
    with pytest.raises(WerflowError, match="Delete it"):
        watch(root, board, once=True)
