"""Counting the GPUs that CUDA_VISIBLE_DEVICES leaves, as CUDA's guide says that it reads them."""

import pytest

from werflow.monitor.nvml import visible_gpus


@pytest.mark.parametrize(
    ("listed", "count"),
    [(None, 3), ("", 0), ("-1", 0), ("2,0", 2), ("0,2,-1,1", 2), ("1,7", 1), ("GPU-1,GPU-2", 2)],
)
def test_the_count(driver, monkeypatch, listed, count):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if listed is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert visible_gpus() == 0
    for _ in range(3):
        driver.add_gpu()
    assert visible_gpus() == count
