"""The time left in a stage of many jobs."""

import logging

from werflow.engine.stages import StageProgress


def run(rules, *events):
    progress = StageProgress(dict(enumerate(rules)))
    for second, fields in events:
        assert progress.filter(
            logging.makeLogRecord({"created": second, "levelno": logging.INFO, **fields})
        )


def in_turn(*seconds):
    now = 1000
    for job, taken in enumerate(seconds):
        yield now, {"jobs": [job]}
        yield (now := now + taken), {"job_id": job}


def test_short_jobs_add_up_to_a_line_every_half_minute(capfd):
    run(["features"] * 8, *in_turn(*[10] * 8))
    assert capfd.readouterr().err == "features: 38%, 0:50 left\nfeatures: 75%, 0:20 left\n"


def test_the_time_of_another_stage_is_not_counted(capfd):
    run(["align", "train_tri", "align", "align"], *in_turn(20, 600, 20, 20))
    assert capfd.readouterr().err == "align: 67%, 0:20 left\n"


def test_jobs_side_by_side_share_their_time(capfd):
    run(["align"] * 4, (0, {"jobs": [0, 1]}), (25, {"job_id": 0}), (40, {"job_id": 1}))
    assert capfd.readouterr().err == "align: 50%, 0:40 left\n"


def test_the_clock_stops_when_a_job_fails(capfd):
    failure = {"jobid": 0, "levelno": logging.ERROR}
    retry = (600, {"jobs": [0]}), (630, {"job_id": 0})
    run(["align"] * 2, (0, {"jobs": [0]}), (10, failure), *retry)
    assert capfd.readouterr().err == "align: 50%, 0:40 left\n"


def test_quick_stages_and_jobs_that_are_not_followed_say_nothing(capfd):
    run(["score"] * 3, *in_turn(5, 5, 5, 60, 60, 60))
    assert not capfd.readouterr().err


def test_only_training_shows_its_own_time_left(tunes):
    """Every other stage gets its line from `StageProgress`."""
    assert {s.rule for s in tunes.plan().steps if s.counts_down} == {"train_chunk", "validate"}
