"""Every lock, on a file system that has none, as Lustre can be mounted."""

import errno
import fcntl
import os
from contextlib import chdir

import pytest

from werflow.common import locks
from werflow.common.errors import WerflowError
from werflow.common.screen import Screen
from werflow.engine.session import take_lock
from werflow.kaldi import install
from werflow.remote.bring import bring
from werflow.remote.storage.local import cache_entry
from werflow.tools.track import workdir
from werflow.training.gpus import claim


@pytest.fixture(autouse=True, params=[errno.ENOSYS, errno.ENOLCK])
def lustre(request, monkeypatch, tmp_path):
    """The working folder, the cache and TMPDIR."""
    folder, flock = tmp_path / "lustre", fcntl.flock

    def refusing(descriptor, operation):
        if os.readlink(f"/proc/self/fd/{descriptor}").startswith(str(folder)):
            raise OSError(request.param, os.strerror(request.param))
        flock(descriptor, operation)

    folder.mkdir()
    monkeypatch.setattr(fcntl, "flock", refusing)
    monkeypatch.setattr(locks, "IN_MEMORY", tmp_path)
    monkeypatch.setattr(locks, "screen", Screen())
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    monkeypatch.setenv("WERFLOW_CACHE", str(folder))
    with chdir(folder):
        yield folder


def test_a_second_run_on_this_host_is_still_refused_by_any_path(lustre, monkeypatch, capfd):
    monkeypatch.setattr("werflow.engine.session.LOCK_PATIENCE", 0)
    (link := lustre.with_name("link")).symlink_to(lustre)
    first = take_lock()
    with chdir(link), pytest.raises(WerflowError, match="Another run"):
        take_lock()
    with pytest.raises(BlockingIOError):
        locks.acquire(link / "results/work/.lock", 0)
    os.close(first)
    os.close(take_lock())
    assert capfd.readouterr().err.count("has no locks") == 1


def test_a_second_tracker_is_still_refused(lustre, monkeypatch):
    monkeypatch.setattr(workdir, "LOCK_PATIENCE", 0)
    with (
        workdir.opened(lustre),
        pytest.raises(WerflowError, match="another tracker"),
        workdir.opened(lustre),
    ):
        pass


def test_jobs_still_get_a_gpu_each():
    with claim(["a", "b"], 1) as first, claim(["a", "b"], 1) as second:
        assert (first, second) == (["a"], ["b"])


def test_kaldi_and_downloads_still_reach_the_cache(lustre, monkeypatch):
    monkeypatch.delenv("KALDI_ROOT", raising=False)
    monkeypatch.setattr(install, "_install", lambda prefix: prefix.mkdir())
    monkeypatch.setattr(install, "program_folders", lambda prefix: [prefix])
    assert (install.locate()[0] / "installed").exists()
    bring([])
    with cache_entry("web", "key") as folder, pytest.raises(BlockingIOError):
        locks.acquire(folder / "lock", 0)
