import os

from werflow.common.machine import usable_cpus


def test_a_pinned_process_has_only_its_own_cpus():
    before = os.sched_getaffinity(0)
    assert usable_cpus() == sorted(before)
    os.sched_setaffinity(0, {max(before)})
    try:
        assert usable_cpus() == [max(before)]
    finally:
        os.sched_setaffinity(0, before)


def test_without_affinities_every_cpu_is_usable(monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity")
    monkeypatch.setattr(os, "cpu_count", lambda: 3)
    assert usable_cpus() == [0, 1, 2]
