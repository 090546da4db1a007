"""Reading stored chunks."""

import resource

import numpy as np

from werflow.training.store import gather, row_type


def test_more_tables_are_gathered_than_a_process_may_open(tmp_path):
    row, count = row_type({}, ["pdf"]), 2304
    paths = [tmp_path / str(number) for number in range(count)]
    for number, path in enumerate(paths):
        np.array([-1, number], "<i4").tofile(path)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(1024, limits[0]), limits[1]))
    try:
        table = gather(paths, row, [(number, 1, 1) for number in range(count)])
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert table["pdf"].tolist() == list(range(count))
