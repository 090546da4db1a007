"""A model's header is read and written as the releases stored it."""

import numpy as np
import pytest

from release.folder import RELEASES, unpack
from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.training.header import read_model, save_model


def holds(now, then):
    """Whether `now` has all that `then` has."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    return now == then


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_stored_header_opens_and_is_written_again_whole(release, tmp_path):
    results = unpack(release, tmp_path / "stored") / "results"
    files = [*results.glob("*/model.safetensors"), *results.glob("work/*/checkpoints/*")]
    assert len(files) > 5
    for file in files:
        save_model(tmp_path / "again", *read_model(file, ()))
        then, now = (tensors.load(path, ())[1] for path in (file, tmp_path / "again"))
        assert now.keys() == then.keys() | {"compact"}
        assert holds(now, then), file
    header = read_model(results / "adapted/model.safetensors", ())[1]
    assert header.features["features"].source.type == "mfcc"


def test_a_file_of_other_arrays_is_named(tmp_path):
    tensors.save(tmp_path / "statistics", {"mean": np.zeros(1)}, {"dims": {}, "sizes": {}})
    with pytest.raises(WerflowError, match="statistics: this holds no network"):
        read_model(tmp_path / "statistics")
