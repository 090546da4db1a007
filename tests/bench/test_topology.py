import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from werflow.common.errors import WerflowError
from werflow.tools.bench import topology


@pytest.fixture
def server(tmp_path):
    """Two sockets of six cores, numbered alternately. CPUs 12 to 23 are the second threads."""
    for number in range(24):
        core = number % 12
        folder = tmp_path / f"cpu{number}"
        (folder / f"node{core % 2}").mkdir(parents=True)
        (folder / "topology").mkdir()
        (folder / "topology/physical_package_id").write_text(f"{core % 2}\n")
        (folder / "topology/thread_siblings_list").write_text(f"{core},{core + 12}\n")
    return tmp_path


def shares(root, copies=1, threads=None, socket=None, listed=None, allowed=range(24)):
    cpus = topology.choose(topology.read(root, allowed), socket, listed)
    return [topology.spell(share) for share in topology.divide(cpus, copies, threads)]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({}, ["0-11"]),
        ({"socket": 1}, ["1,3,5,7,9,11"]),
        ({"copies": 2}, ["0,2,4,6,8,10", "1,3,5,7,9,11"]),
        ({"copies": 2, "threads": 4}, ["0,2,4,6", "1,3,5,7"]),
        ({"copies": 3}, ["0,2,4,6", "1,3,8,10", "5,7,9,11"]),
        ({"copies": 2, "listed": "0,2,12,14"}, ["0,12", "2,14"]),
        ({"allowed": [2, 12, 14]}, ["2,12"]),
    ],
)
def test_copies_get_whole_cores_of_one_node_where_they_can(server, asked, expected):
    assert shares(server, **asked) == expected


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"socket": 2}, "the sockets here are 0-1"),
        ({"listed": "20-24"}, "can be used are 0-23"),
        ({"socket": 0, "listed": "1"}, "can be used are 0,2,"),
        ({"copies": 13}, "need 13 CPUs, but there are 12"),
        ({"listed": "3-1"}, "not a list of CPUs"),
        ({"listed": ""}, "not a list of CPUs"),
    ],
)
def test_cpus_that_are_not_there_are_refused(server, asked, message):
    with pytest.raises(WerflowError, match=message):
        shares(server, **asked)


def test_without_a_description_each_cpu_is_a_core(tmp_path):
    assert shares(tmp_path, copies=2, allowed=range(4)) == ["0-1", "2-3"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=40), st.data())
def test_shares_are_equal_and_never_overlap(nodes, data):
    cpus = sorted(topology.Cpu(node // 2, node, n, n) for n, node in enumerate(nodes))
    copies = data.draw(st.integers(1, len(cpus)))
    divided = topology.divide(cpus, copies, None)
    assert [len(share) for share in divided] == [len(cpus) // copies] * copies
    assert len({number for share in divided for number in share}) == len(cpus) // copies * copies
    assert all(topology.parse_list(topology.spell(share)) == share for share in divided)
