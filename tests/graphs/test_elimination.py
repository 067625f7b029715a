import itertools
import math
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, strategies as st

import pgmbridge as pb
from pgmbridge.core.arrays import flatten
from pgmbridge.graphs.elimination import THOROUGH, plan_elimination
from pgmbridge.graphs.greedy import HEURISTICS
from pgmbridge.graphs.plan import Hypergraph, Plan


def hypergraph(cards, scopes):
    return Hypergraph(np.array(cards, np.int64), *flatten(scopes))


@st.composite
def problems(draw):
    cards = draw(st.lists(st.integers(1, 4), min_size=1, max_size=10))
    scope = st.lists(st.integers(0, len(cards) - 1), unique=True, max_size=4)
    return cards, draw(st.lists(scope, max_size=14)), draw(st.permutations(range(len(cards))))


def eliminate(cards, scopes, order):
    """Yields each variable with the graph just before it is eliminated."""
    graph = nx.empty_graph(len(cards))
    graph.add_edges_from(pair for scope in scopes for pair in itertools.combinations(scope, 2))
    for v in order:
        yield v, graph
        graph.add_edges_from(itertools.combinations(graph[v], 2))
        graph.remove_node(v)


@given(problems())
def test_a_plan_matches_elimination_by_hand(problem):
    cards, scopes, order = problem
    plan = Plan.of(hypergraph(cards, scopes), np.array(order))
    buckets = [(v, *sorted(graph[v], key=order.index)) for v, graph in eliminate(*problem)]
    maximal = [not any(set(bucket) < set(other) for other in buckets) for bucket in buckets]
    assert plan.buckets == buckets
    assert plan.maximal.tolist() == maximal
    assert plan.parent.tolist() == [order.index(bucket[1]) if bucket[1:] else -1 for bucket in buckets]
    assert plan.home.tolist() == [min(map(order.index, scope), default=-1) for scope in scopes]
    assert plan.size == sum(math.prod(cards[v] for v in bucket) for bucket in itertools.compress(buckets, maximal))


@pytest.mark.parametrize("heuristic", HEURISTICS)
@given(problem=problems())
def test_each_greedy_step_takes_a_best_variable(heuristic, problem):
    cards, scopes, _ = problem

    def score(graph, v):
        missing = [(a, b) for a, b in itertools.combinations(graph[v], 2) if not graph.has_edge(a, b)]
        return {
            "min-fill": len(missing),
            "weighted-min-fill": sum(cards[a] * cards[b] for a, b in missing),
            "min-size": math.log2(cards[v] * math.prod(cards[u] for u in graph[v])),
            "min-degree": len(graph[v]),
        }[heuristic]

    order = plan_elimination(hypergraph(cards, scopes), heuristic=heuristic).order.tolist()
    assert sorted(order) == list(range(len(cards)))
    for v, graph in eliminate(cards, scopes, order):
        assert score(graph, v) <= min(score(graph, u) for u in graph) + 1e-3


@given(problems(), st.integers(0, 4))
def test_the_search_is_repeatable_and_keeps_late_variables_last(problem, count):
    cards, scopes, order = problem
    late = order[:count]
    first, second = (plan_elimination(hypergraph(cards, scopes), uses=THOROUGH, late=late) for _ in range(2))
    assert first.order.tolist() == second.order.tolist()
    assert sorted(first.order.tolist()) == list(range(len(cards)))
    assert set(first.order[len(cards) - len(late) :].tolist()) == set(late)


def test_a_large_grid_is_swept():
    edges = list(nx.convert_node_labels_to_integers(nx.grid_2d_graph(40, 40)).edges)
    assert plan_elimination(hypergraph([2] * 1600, edges), uses=1e-9).width <= 41


@pytest.mark.parametrize(
    ("name", "target"), [("alarm", 996), ("hailfinder", 9_406), ("pathfinder", 182_641), ("andes", 267_822)]
)
def test_junction_trees_of_published_networks_are_small(shared_data, name, target):
    assert pb.graphs.junction_tree(pb.load(shared_data / "bn" / f"{name}.bif.gz")).size <= target


def test_planning_and_separation_do_not_load_networkx():
    code = "import sys, pgmbridge.graphs.elimination, pgmbridge.models.model; print('networkx' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
