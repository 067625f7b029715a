"""Fitting a learned graph into a number of traced edges."""

import numpy as np

from pgmbridge.core.ordering import find_cycle
from pgmbridge.learn.cases import from_table
from pgmbridge.learn.networks.narrowing import narrowed, quick_plan, scopes_of, traced_edges


def test_the_strong_arcs_of_a_grid_outlast_the_weak_ones():
    """Each cell nearly copies the one to its left, and leans a little towards the one above."""
    side, rng = 7, np.random.default_rng(0)
    graph = [tuple(u for u in (v - side, v - 1 if v % side else -1) if u >= 0) for v in range(side**2)]
    spins = np.empty((5000, side**2))
    for v, parents in enumerate(graph):
        field = sum((2.0 if u == v - 1 else 0.4) * spins[:, u] for u in parents)
        spins[:, v] = np.sign(field + rng.logistic(size=len(spins)))
    domain, cases, _ = from_table(spins > 0, None, None, None)
    room = traced_edges(quick_plan(graph, domain.cards)) / 4
    narrow, plan = narrowed(graph, cases, domain.cards, room)
    assert not find_cycle(narrow)
    assert np.array_equal(plan.graph.scope, scopes_of(narrow, domain.cards).scope)
    assert traced_edges(plan) <= room
    links = {frozenset((u, v)) for v, parents in enumerate(narrow) for u in parents}
    assert all({v - 1, v} in links for v in range(side**2) if v % side)
    assert len(links) > side**2
