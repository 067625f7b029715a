import itertools
import json
import random
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest

import pgmbridge as pb
from pgmbridge import graphs

CASES = Path(__file__).parents[1] / "cases"


def random_graph(seed, directed, most=8):
    rng = random.Random(seed)
    nodes = rng.sample(range(20), rng.randint(3, most))
    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_nodes_from(sorted(nodes))
    density = rng.uniform(0.15, 0.6)
    graph.add_edges_from(edge for edge in itertools.combinations(nodes, 2) if rng.random() < density)
    return graph, rng


def random_sets(graph, rng):
    nodes = rng.sample(list(graph), len(graph))
    i = rng.choice([1, 1, 2])
    j = min(i + rng.choice([1, 1, 2]), len(nodes))
    return set(nodes[:i]), set(nodes[i:j]), {v for v in nodes[j:] if rng.random() < 0.4}


def reference(graph, a, b, given):
    if graph.is_directed():
        return nx.is_d_separator(graph, set(a), set(b), set(given))
    rest = graph.subgraph(set(graph) - set(given))
    return not any(nx.has_path(rest, u, v) for u in a for v in b)


def subsets(items):
    return [set(part) for size in range(len(items) + 1) for part in itertools.combinations(items, size)]


@pytest.mark.parametrize("directed", [True, False])
def test_separation_and_its_reasons_agree_with_networkx(directed):
    for seed in range(400):
        graph, rng = random_graph(seed, directed)
        a, b, given = random_sets(graph, rng)
        answer = graphs.why(graph, a, b, given, limit=5000)
        assert graphs.separated(graph, a, b, given) is answer.separated is reference(graph, a, b, given)
        for trail in answer.trails:
            assert trail.active != answer.separated
            assert all(graph.has_edge(*edge) for edge in trail.edges)
            assert len(set(trail.nodes)) == len(trail.nodes)
            assert (trail.nodes[0] in a, trail.nodes[-1] in b) == (True, True)
        if answer:
            paths = (path for u in a for path in nx.all_simple_paths(graph.to_undirected(), u, b))
            wanted = [tuple(path) for path in paths if not (a | b) & set(path[1:-1])]
            assert answer.complete
            assert sorted(trail.nodes for trail in answer.trails) == sorted(wanted)
        else:
            assert len(answer.trails) == 1


@pytest.mark.parametrize("directed", [True, False])
def test_minimal_separators_and_blankets_agree_with_enumeration(directed):
    for seed in range(120):
        graph, rng = random_graph(seed, directed, most=7)
        a, b, _ = random_sets(graph, rng)
        separators = [given for given in subsets(set(graph) - a - b) if reference(graph, a, b, given)]
        minimal = [given for given in separators if not any(other < given for other in separators)]
        assert sorted(map(sorted, graphs.minimal_separators(graph, a, b))) == sorted(map(sorted, minimal))
        assert (graphs.minimal_separator(graph, a, b) is None) == (not minimal)
        moral = nx.moral_graph(graph) if directed else graph
        assert graphs.markov_blanket(graph, a) == nx.node_boundary(moral, a)


def test_equivalence_and_imaps_follow_the_listed_independences():
    rng, pool = random.Random(0), []
    for _ in range(70):
        graph = rng.choice([nx.DiGraph, nx.DiGraph, nx.Graph])()
        graph.add_nodes_from(rng.sample("abcd", 4))
        graph.add_edges_from(e for e in itertools.combinations(rng.sample("abcd", 4), 2) if rng.random() < 0.55)
        listed = {(frozenset(s[:2]), frozenset(s.given)) for s in graphs.independences(graph)}
        assert listed == {
            (frozenset((a, b)), frozenset(given))
            for a, b in itertools.combinations(graph, 2)
            for given in subsets(set(graph) - {a, b})
            if reference(graph, {a}, {b}, given)
        }
        pool.append((graph, listed))
    for (one, mine), (other, theirs) in itertools.product(pool, repeat=2):
        assert graphs.markov_equivalent(one, other) == (mine == theirs)
        assert graphs.is_imap(one, of=other) == (mine <= theirs)


def test_published_cases():
    cases = json.loads((CASES / "cases.json").read_text())
    cases = [case for case in cases if case["kind"] == "d-separation"]
    assert len(cases) >= 3
    for case in cases:
        model = pb.load(CASES / case["file"])
        if case["task"] == "dsep":
            assert model.independent(*case["targets"], given=case["evidence"]) is case["expected"]
        else:
            with pytest.raises(pb.InvalidQuery, match="overlap"):
                model.independent(*case["targets"], given=case["evidence"])


def test_a_long_chain_and_a_wide_star():
    n = 30_000
    chain, star = nx.path_graph(n, nx.DiGraph), nx.DiGraph((v, "hub") for v in range(n))
    assert len(graphs.why(chain, 0, n - 1).trails[0].nodes) == n
    blocked = graphs.why(chain, 0, n - 1, given=7)
    assert (blocked.complete, list(blocked.trails[0].blockers)) == (True, [7])
    assert len(repr(blocked)) < 400
    assert graphs.why(star, 0, 1, given="hub").trails[0].opened == {"hub": "hub"}
    assert graphs.minimal_separator(star, 0, 1) == set()


def test_the_list_of_trails_says_when_it_is_cut_short():
    answer = graphs.why(nx.grid_2d_graph(12, 12), (0, 0), (11, 11), given=[(0, 1), (1, 0)], limit=3)
    assert (answer.separated, answer.complete, len(answer.trails)) == (True, False, 3)


def test_names_stay_text_in_html():
    assert "<script>" not in graphs.why(nx.Graph([("<script>", "b")]), "<script>", "b")._repr_html_()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda g: graphs.separated(g, "rain", "hosse"), pb.InvalidQuery, "Did you mean 'hose'"),
        (lambda g: graphs.separated(g, "rain", ["rain"]), pb.InvalidQuery, "both sides"),
        (lambda g: graphs.separated(g, [["rain"]], "hose"), pb.InvalidQuery, "flat list"),
        (lambda g: graphs.separated(g, [], "rain"), pb.InvalidQuery, "at least one"),
        (lambda g: graphs.separated([1], 1, 2), pb.InvalidQuery, "model or a NetworkX graph"),
        (lambda g: graphs.why(g, "rain", "hose", limit=0), pb.InvalidQuery, "limit"),
        (lambda g: graphs.is_imap(g, nx.path_graph(2)), pb.InvalidQuery, "same variables"),
        (lambda g: graphs.separated(nx.DiGraph(["ab", "ba"]), "a", "b"), pb.InvalidModel, "cycle"),
        (lambda g: graphs.independences(nx.path_graph(40)), pb.TooLarge, "max_given=2"),
    ],
)
def test_bad_questions(call, error, words):
    with pytest.raises(error, match=words):
        call(nx.DiGraph([("rain", "wet"), ("hose", "wet")]))


def test_a_series_of_nodes_is_not_taken_for_evidence():
    with pytest.raises(pb.InvalidQuery, match="Pass a list or a dict"):
        graphs.separated(nx.path_graph(4), 1, 3, given=pd.Series([2]))


@pytest.mark.parametrize("bare", [False, True])
def test_a_set_is_soft_evidence_and_a_missing_value_is_none(bare):
    asia = pb.catalog.asia().graph if bare else pb.catalog.asia()
    assert graphs.separated(asia, "smoke", "either", given={"lung": "yes"})
    for value in ({"yes", "no"}, None, float("nan")):
        assert not graphs.separated(asia, "smoke", "either", given={"lung": value})
        assert graphs.why(asia, "tub", "lung", given={"xray": value}).separated == (not isinstance(value, set))


def test_a_state_that_the_model_lacks_is_refused():
    with pytest.raises(pb.InvalidQuery, match="yess"):
        graphs.separated(pb.catalog.asia(), "smoke", "either", given={"lung": "yess"})


@pytest.mark.parametrize("states", [5, range(5), list("abcde"), pd.Index(list("abcde"))])
def test_the_states_of_a_bare_graph_count(states):
    graph = nx.Graph(["ab"])
    graph.nodes["a"]["states"] = states
    assert graphs.junction_tree(graph).size == 10
    graph.nodes["a"]["states"] = "many"
    with pytest.raises(pb.InvalidQuery, match="states"):
        graphs.junction_tree(graph)
