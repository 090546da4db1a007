import math
import shutil
import struct

import pytest

from storage.loopback import Reply, serving
from watch.support import append, eventually, ramp, train, watcher
from werflow.cli.watch import watch
from werflow.common.errors import WerflowError


def test_each_point_is_drawn_once_after_killing_the_watcher_and_the_server(tmp_path, server):
    root, log = tmp_path / "results", tmp_path / "log"
    append(root / "spinn" / "loss.metric", struct.pack("<di", 0.5, 100))
    expected = {
        ("a", "loss"): train(root / "a", ramp(1, 3)),
        ("a", "dev/error"): train(root / "a", [(3, 0.5)], "dev/error"),
        ("spinn", "loss"): [(100, 0.5)],
    }

    def caught_up():
        eventually(lambda: server.points("werflow-results"), expected)

    server.start()
    with watcher(root, "--visdom", server.url):
        caught_up()
        server.post("save", data=["werflow-results"])
        eventually((server.saves / "werflow-results.json").exists, True)
        shutil.copy(server.saves / "werflow-results.json", tmp_path)
        expected["a", "loss"] += train(root / "a", ramp(4, 5))
    expected["b", "loss"] = train(root / "b", ramp(1, 2))
    with log.open("w") as errors, watcher(root, "--visdom", server.url, stderr=errors):
        caught_up()

        server.kill()
        expected["a", "loss"] += train(root / "a", ramp(6, 7))
        eventually(lambda: "no answer" in log.read_text(), True)
        shutil.copy(tmp_path / "werflow-results.json", server.saves)
        server.start()  # from a save that lacks the later points
        caught_up()

        server.kill()
        (server.saves / "werflow-results.json").unlink()
        server.start()  # empty, and with no new point to prompt the watcher
        caught_up()

        expected["a", "loss"] = ramp(1, 1) + train(root / "a", ramp(2, 3, base=10))
        caught_up()
    assert log.read_text().count("no answer") <= 2


def test_only_what_differs_is_redrawn_and_only_our_windows_closed(tmp_path, server):
    def windows():
        return server.post("win_data", eid="lab", win=None).json()

    server.start()
    theirs = [{"type": "scatter", "name": "mine", "x": [1], "y": [2]}]
    server.post("events", eid="lab", win="theirs", data=theirs, layout={}, opts={"title": "notes"})
    train(tmp_path / "<b>a", [(1, 1.0), (2, math.nan), (3, math.inf)])
    train(tmp_path / "gone", ramp(1, 2), "cost")
    watch(tmp_path, visdom=server.url, visdom_env="lab", once=True)
    before = windows()
    shutil.rmtree(tmp_path / "gone")
    watch(tmp_path, visdom=server.url + "/", visdom_env="lab", once=True)
    assert before.keys() - windows().keys() == {"cost"}
    assert windows()["loss"]["contentID"] == before["loss"]["contentID"]
    assert server.points("lab") == {
        ("mine", "notes"): [(1, 2)],
        ("&lt;b&gt;a", "loss"): [(1, 1.0), (2, None), (3, None)],
    }


def test_a_server_that_is_away_or_refuses_is_an_error_but_tensorboard_is_served(tmp_path, server):
    train(tmp_path / "a", ramp(1, 2))
    with pytest.raises(WerflowError, match="no answer") as raised:
        watch(tmp_path, tmp_path / "board", server.url.replace("//", "//me:secret@"), once=True)
    assert "secret" not in str(raised.value)
    assert list((tmp_path / "board" / "a").glob("*tfevents*"))
    server.start(readonly=True)
    with pytest.raises(WerflowError, match=r"HTTP 403.*read-only"):
        watch(tmp_path, visdom=server.url, once=True)


def test_visdom_0_2_which_answers_500_for_a_new_environment_is_drawn_on(tmp_path):
    statuses, asked = {"/win_data": 500, "/events": 200}, []
    train(tmp_path / "a", ramp(1, 2))
    with serving(lambda got: asked.append(got.path) or Reply(statuses[got.path])) as url:
        watch(tmp_path, visdom=url, once=True)
        assert asked == ["/win_data", "/events"]
        statuses["/events"] = 500
        with pytest.raises(WerflowError, match=r"HTTP 500 from /events\. See the server's own log"):
            watch(tmp_path, visdom=url, once=True)
