import pytest

import pgmbridge as pb
from pgmbridge.core.ordering import check_acyclic, find_cycle, topological_order


def test_parents_come_first_in_a_long_chain():
    assert topological_order([[v + 1] for v in range(20_000)]) == list(range(20_000, -1, -1))


def test_a_cycle_follows_its_arcs():
    parents = {"a": ["c"], "b": ["a"], "c": ["b"], "d": ["a"]}
    cycle = find_cycle(parents)
    assert cycle[0] == cycle[-1]
    assert len(cycle) == 4
    assert all(cycle[i] in parents[cycle[i + 1]] for i in range(3))
    assert find_cycle({"b": ["a"]}) is None


def test_a_long_cycle_is_shown_in_part():
    with pytest.raises(pb.InvalidModel, match=r"cycle: (v\d+ → ){18}… → v\d+\. Remove"):
        check_acyclic([[(v + 1) % 50] for v in range(50)], "v{}".format)
